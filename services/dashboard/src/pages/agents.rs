//! The pools of agents: how each stands now, and how its record has moved in each domain.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, html};
use serde::Deserialize;
use tenderbus_core::reputation::counts;
use tenderbus_formats::overview;
use tenderbus_formats::standing::Standing;
use tenderbus_proto::{AgentRecord, AgentStatus, Timestamp, WorkRecord};
use tenderbus_service::added::AddedAgent;

use super::add_agent;
use crate::account::TICK;
use crate::error::Result;
use crate::link;
use crate::view::figures::{ago, count, counted, share, span};
use crate::view::frame::{Page, Section};
use crate::view::{chart, parts};
use crate::viewer::Viewer;

/// How many of an agent's domains are shown beside other agents.
const DOMAINS_SHOWN: usize = 4;

#[derive(Clone, Deserialize)]
pub struct Choice {
    /// Show this agent alone, with all its domains.
    agent: Option<String>,
}

pub async fn show(viewer: Viewer, choice: Choice) -> Result<Page> {
    let (standings, added) = tokio::join!(viewer.account.standings(), add_agent::added(&viewer));
    let added = added?;
    let records = standings.iter().flat_map(|it| &it.agents);
    let records: BTreeMap<_, _> = records.map(|it| (&it.agent, it)).collect();
    let is_chosen = |name: &String| choice.agent.as_ref().is_none_or(|it| it == name);
    let known = &viewer.overview.agents;
    let is_unknown = |name: &String| !known.iter().any(|it| it.profile.name == *name);
    let domains = choice.agent.as_ref().map_or(DOMAINS_SHOWN, |_| usize::MAX);

    let purpose = "Who can bid, at what price, and how often their work has passed. Instances \
                   that share a name are one pool, with one record.";
    let actions = html! {
        @if choice.agent.is_some() { a.button href="/agents" { "All agents" } }
        @if viewer.key.is_operator { a.button.primary href="/agents/add" { "Add an agent" } }
    };
    let body = html! {
        (parts::heading("Agents", purpose, actions))
        @if standings.is_none() { p.note.warn { "The reputation service is not answering, so no records are shown." } }
        @if known.is_empty() && added.is_empty() { div.card { (none()) } }
        div.cards {
            @for agent in known.iter().filter(|it| is_chosen(&it.profile.name)) {
                @let name = &agent.profile.name;
                article.card.stack id=(card_id(name)) data-agent=(name) {
                    (pool(agent))
                    (reputation(name, records.get(name).copied(), domains))
                    @if let Some(added) = added.get(name) { (add_agent::removal(&viewer, added, agent.instances > 0)) }
                }
            }
            @for added in added.values().filter(|it| is_chosen(&it.name) && is_unknown(&it.name)) {
                (awaited(&viewer, added))
            }
        }
    };
    Ok(Page::new(Section::Agents, "Agents", body).every(TICK))
}

/// With its own id, a card never turns into another agent's under somebody's pointer.
fn card_id(name: &str) -> String {
    format!("agent-{}", tenderbus_bus::subject::token(name))
}

pub fn none() -> Markup {
    let advice = html! { "List some in " code { "tenderbus.toml" } ", or " a href="/agents/add" { "add a model" } " here." };
    parts::empty("No agents yet", advice)
}

pub fn state(agent: &AgentStatus) -> Markup {
    let state = overview::agent_state(agent);
    let tone = match state {
        "ready" => "good",
        "busy" => "busy",
        "throttled" => "warn",
        "offline" => "idle",
        _ => "bad",
    };
    parts::pill(tone, &state.replace('_', " "))
}

fn pool(agent: &AgentStatus) -> Markup {
    let (profile, in_use) = (&agent.profile, agent.slots.saturating_sub(agent.free_slots));
    let resumes_in = agent.resumes_at.map(|at| span(at - Timestamp::now()));
    html! {
        div {
            div.between { h2 { (profile.name) } (state(agent)) }
            small {
                (overview::price(profile.tariff))
                @if profile.paid_on_approval { ", on approval" }
                " · serves " (profile.domains.join(", ").replace('*', "all domains"))
            }
        }
        @if !agent.fault.is_empty() {
            p.note.bad { (agent.fault) @if let Some(wait) = resumes_in { " (tried again in " (wait) ")" } }
        } @else if let Some(wait) = resumes_in {
            p.note.warn { "Its provider has asked for a pause of " (wait) "." }
        }
        dl.figures {
            div { dt { "Instances" } dd { (agent.instances) } }
            div { dt { "Slots in use" } dd { (in_use) " of " (agent.slots) } }
            div { dt { "Waiting" } dd { (count(agent.waiting)) } }
            div { dt { "Takes" } dd { (agent.typical_time.map_or_else(|| "–".into(), span)) } }
        }
        (chart::bar(&[("busy", in_use.into())], agent.slots.into()))
    }
}

fn reputation(name: &str, record: Option<&AgentRecord>, most: usize) -> Markup {
    let standing = record.map(Standing::new);
    let distinct = standing.iter().flat_map(|it| it.distinct_domains());
    let mut domains =
        Vec::from_iter(distinct.filter_map(|it| record?.domains.get_key_value(it.domain)));
    domains.sort_by_key(|(_, work)| Reverse(counts(work).1));
    html! {
        h3 { "Pass rate over time" }
        @if domains.is_empty() { p.muted { "None of its work has been checked yet." } }
        @for (domain, work) in domains.iter().take(most) { (trail(domain, work)) }
        @if domains.len() > most {
            a href=(link::to("/agents", &[("agent", name)])) { "All " (domains.len()) " domains" }
        }
    }
}

fn trail(domain: &str, work: &WorkRecord) -> Markup {
    let (trail, (passes, attempts)) = (&work.trail, counts(work));
    let now = 100.0 * work.evidence.passes / work.evidence.tries.max(f64::MIN_POSITIVE);
    let rates = trail.percents.iter().map(|&it| f64::from(it)).chain([now]);
    let last = trail.percents.len().max(1) as f64;
    let points: Vec<_> = (0..).map(|it| f64::from(it) / last).zip(rates).collect();
    let description = format!("From {} to now, when it is {now:.0}%", ago(trail.since));
    html! {
        div.trail title=(description) {
            div { span { (domain) } small { (counted(attempts, "checked job")) } }
            (chart::area(&points, 100.0, &description))
            strong { (share(passes, attempts)) }
        }
    }
}

/// An agent that has been added, and that the market has yet to hear from.
fn awaited(viewer: &Viewer, added: &AddedAgent) -> Markup {
    html! {
        article.card.stack id=(card_id(&added.name)) data-agent=(added.name) {
            div.between { h2 { (added.name) } (parts::pill("warn", "starting")) }
            (add_agent::removal(viewer, added, false))
        }
    }
}
