//! Adding and removing model agents. Every account's tasks can go to one, and it can make the
//! market call a URL, so this is for the operator alone.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;
use tenderbus_formats::Field;
use tenderbus_proto::{AgentStatus, Overview};
use tenderbus_service::added::{self, AddedAgent, MAX_ADDED, Server};
use tokio::time::timeout;

use super::Nothing;
use crate::Dashboard;
use crate::error::{Error, Result};
use crate::view::frame::{Page, Section};
use crate::view::parts;
use crate::viewer::{Posted, Viewer};

const DEED: &str = "add or remove agents";
/// Storage keeps trying for as long as the broker is away.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Filled {
    name: String,
    domains: String,
    /// An agent of the config, or empty.
    like: String,
    url: String,
    model: String,
    input: String,
    output: String,
    slots: String,
    /// Such as `command` or `api_key_env`, which must be refused and not just ignored.
    #[serde(flatten)]
    others: BTreeMap<String, String>,
}

pub async fn show(viewer: Viewer, _: Nothing) -> Result<Page> {
    viewer.require_operator(DEED)?;
    Ok(page(&viewer, &Filled::default(), None))
}

pub async fn add(Posted(viewer, filled): Posted<Filled>) -> Result<Response> {
    viewer.require_operator(DEED)?;
    Ok(match in_time(store(&viewer, &filled)).await {
        Ok(()) => Redirect::to("/agents").into_response(),
        Err(error) => page(&viewer, &filled, Some(&error)).respond(&viewer),
    })
}

pub async fn remove(Posted(viewer, filled): Posted<Filled>) -> Result<Redirect> {
    viewer.require_operator(DEED)?;
    in_time(async {
        let mut register = viewer.dashboard.added.lock().await;
        if !register.read().await?.contains_key(&filled.name) {
            let message = format!("No agent named {:?} was added here.", filled.name);
            return Err(Error::new(StatusCode::NOT_FOUND, message));
        }
        register.remove(&filled.name).await?;
        Ok(Redirect::to("/agents"))
    })
    .await
}

/// The added agents by name. Their URLs are the operator's business, so others are shown none.
pub async fn added(viewer: &Viewer) -> Result<BTreeMap<String, AddedAgent>> {
    if !viewer.key.is_operator {
        return Ok(BTreeMap::new());
    }
    in_time(async { Ok(viewer.dashboard.added.lock().await.read().await?.clone()) }).await
}

/// Only a running bidder-agent can tell the market that an agent was removed, so the market still
/// lists one that was removed while none ran.
pub async fn without_removed(
    dashboard: &Dashboard,
    mut overview: Arc<Overview>,
) -> Result<Arc<Overview>> {
    let listed = &dashboard.context.config.agents;
    let may_be_removed = |agent: &AgentStatus| {
        agent.instances == 0 && !listed.iter().any(|it| it.name == agent.profile.name)
    };
    if !overview.agents.iter().any(may_be_removed) {
        return Ok(overview);
    }
    in_time(async {
        let mut register = dashboard.added.lock().await;
        register.read().await?;
        let agents = &mut Arc::make_mut(&mut overview).agents;
        agents.retain(|it| !(may_be_removed(it) && register.was_removed(&it.profile.name)));
        Ok(overview)
    })
    .await
}

async fn in_time<T>(job: impl Future<Output = Result<T>>) -> Result<T> {
    (timeout(PATIENCE, job).await).map_err(|_| Error::away("its broker is not answering"))?
}

async fn store(viewer: &Viewer, filled: &Filled) -> Result<()> {
    let agent = filled.read()?;
    (agent.resolve(&viewer.dashboard.context.config)).map_err(Error::invalid)?;
    let mut register = viewer.dashboard.added.lock().await;
    let (added, name) = (register.read().await?, &agent.name);
    let mut known = viewer.overview.agents.iter();
    if added.contains_key(name) || known.any(|it| it.profile.name == *name) {
        let message = format!("There is already an agent named {name:?}.");
        return Err(Error::new(StatusCode::CONFLICT, message));
    }
    if added.len() >= MAX_ADDED {
        let message =
            format!("At most {MAX_ADDED} agents can be added here; list more in the config.");
        return Err(Error::invalid(message));
    }
    Ok(register.add(&agent).await?)
}

impl Filled {
    fn read(&self) -> Result<AddedAgent> {
        if let Some(other) = self.others.keys().next() {
            return Err(Error::invalid(format!(
                "Only the config can give an agent {other:?}."
            )));
        }
        let server = match (self.like.as_str(), self.url.trim()) {
            ("", url) => Server::Url(url.into()),
            (like, "") => Server::Like(like.into()),
            _ => {
                return Err(Error::invalid(
                    "Choose a server of the config or give a URL, not both: a key never goes to a new URL.",
                ));
            }
        };
        let [input, output, slots] = [
            Field::plain("the input price", &self.input),
            Field::plain("the output price", &self.output),
            Field::plain("slots", &self.slots),
        ];
        let price = match input.is_absent() && output.is_absent() {
            true => None,
            false => Some((input.money()?.dollars(), output.money()?.dollars())),
        };
        let domains = self.domains.split([',', ' ']).filter(|it| !it.is_empty());
        Ok(AddedAgent {
            name: Field::plain("name", &self.name).word()?,
            domains: domains.map(String::from).collect(),
            model: self.model.trim().into(),
            slots: if slots.is_absent() {
                1
            } else {
                slots.whole(1, u32::MAX)?
            },
            server,
            price,
        })
    }
}

fn page(viewer: &Viewer, filled: &Filled, error: Option<&Error>) -> Page {
    let purpose = "A model on any OpenAI-compatible server. It starts to bid within a second, on \
                   every account's tasks.";
    let fields = html! { div.stack {
        div.fields {
            (parts::input("Name", "name", &filled.name, "mini"))
            (parts::input("Domains, or * for all", "domains", &filled.domains, "text, code.python"))
            label { "Server" select name="like" {
                option value="" { "At this URL, with no key" }
                @for (name, model) in added::servers(&viewer.dashboard.context.config) {
                    option value=(name) selected[name == filled.like] { "That of " (name) " (" (model.url.authority()) ")" }
                }
            } }
            (parts::input("URL", "url", &filled.url, "http://localhost:11434/v1"))
            (parts::input("Model", "model", &filled.model, "qwen3:4b"))
            (parts::input("Tasks at once", "slots", &filled.slots, "1"))
            (parts::input("Dollars per million tokens in", "input", &filled.input, "Free, if on this machine"))
            (parts::input("Dollars per million tokens out", "output", &filled.output, "Free, if on this machine"))
        }
        div.row { button.primary #add { "Add the agent" } a.button href="/agents" { "Back" } }
    } };
    let body = html! {
        (parts::heading("Add an agent", purpose, html! {}))
        (parts::refusal(error))
        div.split {
            section.card { (parts::form(viewer, "/agents/add", fields)) }
            aside.card.stack {
                h2 { "Keys and commands" }
                p.muted { "No key is typed here. For a paid model, choose the server of an agent in the config: the new agent then uses that agent's URL and key together." }
                p.muted { "An agent that runs a command, or needs a new key, belongs in " code { "tenderbus.toml" } "." }
            }
        }
    };
    Page::new(Section::Agents, "Add an agent", body).refusing(error)
}

/// Where an added agent's model is, why it is not running if it is not, and its way out.
pub fn removal(viewer: &Viewer, agent: &AddedAgent, is_running: bool) -> Markup {
    let remove = html! {
        (parts::hidden("name", &agent.name))
        button.danger aria-label={ "Remove " (agent.name) } { "Remove" }
    };
    html! {
        @if !is_running {
            p.note.warn { @match agent.resolve(&viewer.dashboard.context.config) {
                Err(why) => { "It cannot run: " (why) "." }
                Ok(config) => {
                    "It needs " code { "tenderbus up" } " or " code { "tenderbus-bidder-agent --added" } " to be running"
                    @if let Some(variable) = config.worker.api_key_env() { ", with " code { (variable) } " set" }
                    "."
                }
            } }
        }
        div.between.added {
            small { "Added here: " (agent.model) @match &agent.server {
                Server::Url(url) => { " at " (url) }
                Server::Like(name) => { " on the server of " (name) }
            } }
            (parts::form(viewer, "/agents/remove", remove))
        }
    }
}
