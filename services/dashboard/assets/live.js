// Keeps a page current, and makes its sliders answer at once. Every page also works without this.
"use strict";

const RETRY_MS = 2000;
const SLIDE_MS = 60;
let source, timer;

// A form's `id` property is its field of that name, if it has one.
const idOf = (node) => node.getAttribute?.("id");

// Changes `old` to match `fresh` in place, so that focus, selection and typed text survive.
function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName || idOf(old) !== idOf(fresh)) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-still") && fresh.hasAttribute("data-still")) return;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const [had, has] = [[...old.childNodes], [...fresh.childNodes]];
  has.forEach((node, place) => (had[place] ? morph(had[place], node) : old.append(node)));
  had.slice(has.length).forEach((node) => node.remove());
}

const isLive = () => document.getElementById("page")?.hasAttribute("data-live");

function say(state) {
  const link = document.getElementById("link");
  link.textContent = link.className = state;
}

function stop() {
  clearTimeout(timer);
  source?.close();
}

// The page's own URL, asked for as an event stream, sends the page whenever it changes.
function follow() {
  stop();
  source = new EventSource(location.pathname + location.search);
  source.onopen = () => say(isLive() ? "live" : "");
  source.onmessage = (event) => {
    const sent = new DOMParser().parseFromString(JSON.parse(event.data), "text/html");
    morph(document.getElementById("page"), sent.getElementById("page"));
    if (isLive()) return;
    stop();
    say("");
  };
  source.onerror = () => {
    say("reconnecting");
    if (source.readyState === EventSource.CLOSED) timer = setTimeout(retry, RETRY_MS);
  };
}

// An EventSource does not tell why it was refused.
async function retry() {
  const answer = await fetch(location.href, { method: "HEAD" }).catch(() => null);
  answer?.status === 401 ? location.reload() : follow();
}

const slidersOf = (form) => [...form.querySelectorAll("input[type=range]")];

function slid(form) {
  const sliders = slidersOf(form);
  sliders.forEach((slider) => (slider.previousElementSibling.value = slider.value));
  const weights = sliders.map((slider) => slider.value).join(" ");
  for (const preset of form.querySelectorAll("[data-weights]")) {
    preset.setAttribute("aria-pressed", preset.dataset.weights === weights);
  }
  if (!form.hasAttribute("data-reranks")) return;
  stop();
  timer = setTimeout(() => {
    history.replaceState(null, "", "?" + new URLSearchParams(new FormData(form)));
    follow();
  }, SLIDE_MS);
}

document.addEventListener("input", ({ target }) => target.type === "range" && slid(target.form));

document.addEventListener("click", ({ target }) => {
  const weights = target.dataset?.weights?.split(" ");
  if (!weights) return;
  slidersOf(target.form).forEach((slider, place) => (slider.value = weights[place]));
  slid(target.form);
});

// A browser allows about six connections to a host, and a hidden tab needs none.
function attend() {
  if (isLive()) document.hidden ? stop() : follow();
}
document.addEventListener("visibilitychange", attend);
attend();

// A search that was told to go further back goes on until it finds something.
const onward = document.querySelector("a[data-onward]");
if (onward) location.replace(onward.href);
