//! The form that puts one task up for auction.

use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;
use tenderbus_core::award::BALANCED;
use tenderbus_core::domain;
use tenderbus_formats::{Field, overview, task_from_json};
use tenderbus_proto::{AgentStatus, TaskSpec};

use super::agents;
use crate::error::{Error, Result};
use crate::link;
use crate::view::frame::{Page, Section};
use crate::view::parts;
use crate::view::weights::{self, Sliders};
use crate::viewer::{Posted, Viewer, id_for};

const AGENTS_SHOWN: usize = 12;
const CHECKS: [(&str, &str); 6] = [
    ("equals", "equals"),
    ("contains", "contains"),
    ("regex", "matches the pattern"),
    ("schema", "fits the JSON Schema"),
    ("run", "passes the named check"),
    ("review", "is approved by a peer, for"),
];

struct Preset {
    name: &'static str,
    title: &'static str,
    domain: &'static str,
    prompt: &'static str,
    /// One of [`CHECKS`], and what it takes.
    check: (&'static str, &'static str),
}

const PRESETS: [Preset; 4] = [
    Preset {
        name: "sum",
        title: "Arithmetic",
        domain: "math.integer",
        prompt: "8408 * 840",
        check: ("contains", "7062720"),
    },
    Preset {
        name: "extraction",
        title: "Extraction",
        domain: "text.extract",
        prompt: "Reply with the invoice number alone: \"Please settle INV-2041 ($1,280) by 3 May.\"",
        check: ("equals", "INV-2041"),
    },
    Preset {
        name: "review",
        title: "Peer review",
        domain: "text",
        prompt: "Explain a sealed-bid auction in two sentences.",
        check: ("review", "It is correct, and has at most two sentences."),
    },
    Preset {
        name: "approval",
        title: "Your approval",
        domain: "text",
        prompt: "Write a short apology to a customer whose order is a week late.",
        check: ("equals", ""),
    },
];

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Order {
    preset: String,
    nonce: String,
    prompt: String,
    domain: String,
    check: String,
    expected: String,
    max_cost: String,
    hold: String,
    #[serde(flatten)]
    sliders: Sliders,
}

pub async fn show(viewer: Viewer, asked: Order) -> Result<Page> {
    let is_wanted = |preset: &&Preset| match asked.preset.as_str() {
        "" => serves(&viewer, preset.domain),
        name => preset.name == name,
    };
    let order = PRESETS.iter().find(is_wanted).map(Preset::order);
    let own = || Order {
        preset: "own".into(),
        ..Order::default()
    };
    Ok(page(&viewer, &order.unwrap_or_else(own), None))
}

pub async fn start(Posted(viewer, order): Posted<Order>) -> Response {
    let started = async {
        let mut spec = order.spec()?;
        spec.id = id_for("task", &order.nonce, &spec);
        let url = link::named(&spec.id, "");
        viewer.submit(spec).await.map(|()| Redirect::to(&url))
    };
    match started.await {
        Ok(onward) => onward.into_response(),
        Err(error) => page(&viewer, &order, Some(&error)).respond(&viewer),
    }
}

impl Preset {
    fn order(&self) -> Order {
        Order {
            preset: self.name.into(),
            prompt: self.prompt.into(),
            domain: self.domain.into(),
            check: self.check.0.into(),
            expected: self.check.1.into(),
            hold: if self.check.1.is_empty() { "on" } else { "" }.into(),
            ..Order::default()
        }
    }
}

impl Order {
    /// The form is read as a task file is, so the two take and refuse the same things.
    fn spec(&self) -> Result<TaskSpec> {
        let given = |text: &str| Some(text.trim().to_owned()).filter(|it| !it.is_empty());
        let check = match given(&self.expected) {
            Some(_) => Field::plain("check", &self.check).choice(&CHECKS.map(|it| (it.0, it.0)))?,
            None => "check",
        };
        let task = json!({
            "prompt": self.prompt.replace("\r\n", "\n"),
            "domain": given(&self.domain),
            "max_cost": given(&self.max_cost),
            "auto_approve": given(&self.hold).map(|_| false),
            check: given(&self.expected),
        });
        let mut spec = task_from_json(task.to_string().as_bytes())?;
        spec.terms.get_or_insert_default().weights = Some(self.sliders.read(BALANCED)?);
        Ok(spec)
    }
}

fn serves(viewer: &Viewer, name: &str) -> bool {
    let serves = |it: &AgentStatus| domain::specificity(&it.profile.domains, name).is_some();
    viewer.overview.agents.iter().any(serves)
}

fn page(viewer: &Viewer, order: &Order, error: Option<&Error>) -> Page {
    let purpose = "Pick a task or write one, and say what matters to you. Your real agents bid on \
                   it, and the winner is paid.";
    let usual = viewer.dashboard.context.config.market.defaults.weights;
    let usual = usual.unwrap_or(BALANCED);
    let fields = html! {
        (parts::hidden("nonce", &viewer.nonce))
        (parts::hidden("preset", &order.preset))
        div.split {
            section.card.stack { h2 { "1. The task" } (presets(&order.preset)) (task_fields(viewer, order)) }
            section.card.stack {
                h2 { "2. What matters" }
                p.muted { "Each weight is how much that counts when bids are scored." }
                (weights::sliders(order.sliders.read(usual).unwrap_or(usual)))
                button.primary #start { "Start the auction" }
            }
        }
    };
    let body = html! {
        (parts::heading("Run an auction", purpose, html! {}))
        (parts::refusal(error))
        (parts::form(viewer, "/auction", fields))
        section.card.flush { header { h2 { "Who can bid" } } (bidders(&viewer.overview.agents)) }
    };
    Page::new(Section::Auction, "Run an auction", body).refusing(error)
}

fn presets(chosen: &str) -> Markup {
    let named = PRESETS.iter().map(|preset| (preset.name, preset.title));
    html! {
        nav.segments aria-label="Preset tasks" {
            @for (name, title) in named.chain([("own", "Write your own")]) {
                a href={ "/auction?preset=" (name) } aria-current=[(name == chosen).then_some("true")] { (title) }
            }
        }
    }
}

fn task_fields(viewer: &Viewer, order: &Order) -> Markup {
    html! {
        (parts::textarea("Prompt", "prompt", &order.prompt, 4))
        div.fields {
            label { "A good result" select name="check" {
                @for (name, words) in CHECKS { option value=(name) selected[name == order.check] { (words) } }
            } }
            (parts::input("The text, pattern or criteria", "expected", &order.expected, "Leave it empty for no check"))
            (parts::input("Domain", "domain", &order.domain, domain::GENERAL))
            (parts::input("Spend at most, in dollars", "max_cost", &order.max_cost, "No limit"))
        }
        @if !order.domain.is_empty() && !serves(viewer, &order.domain) {
            p.note.warn { "No known agent serves " (order.domain) ". Name a domain from the list below." }
        }
        label.choice { input type="checkbox" name="hold" checked[!order.hold.is_empty()]; "Hold the result for my approval" }
    }
}

fn bidders(all: &[AgentStatus]) -> Markup {
    let rows = html! {
        thead { tr { th { "Agent" } th.wide { "Domains" } th { "Price" } th.number { "State" } } }
        tbody { @for agent in all.iter().take(AGENTS_SHOWN) { tr {
            th scope="row" { (agent.profile.name) }
            td.wrap.wide { (agent.profile.domains.join(", ")) }
            td.wrap { (overview::price(agent.profile.tariff)) }
            td.number { (agents::state(agent)) }
        } } }
    };
    html! {
        @if all.is_empty() { (agents::none()) } @else { (parts::table("Agents", rows)) }
        @if all.len() > AGENTS_SHOWN { footer { a href="/agents" { "All " (all.len()) " agents" } } }
    }
}
