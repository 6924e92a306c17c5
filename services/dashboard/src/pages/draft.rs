//! Has a planner agent draft a plan. The drafting is a task, so its page needs no state here.

use axum::response::Redirect;
use maud::{Markup, html};
use serde::Deserialize;
use tenderbus_formats::Field;
use tenderbus_formats::plan::View;
use tenderbus_formats::plan::draft::{self, Commission};
use tenderbus_proto::{Money, State, Target, Task, TaskSpec};

use super::{plans, stages, task};
use crate::account::TICK;
use crate::error::{Error, Result};
use crate::link;
use crate::view::figures::money;
use crate::view::frame::{Page, Section};
use crate::view::{parts, text};
use crate::viewer::{Posted, Viewer, id_for};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Goal {
    goal: String,
    budget: String,
    nonce: String,
}

#[derive(Clone, Deserialize)]
pub struct Drafting {
    id: String,
}

pub fn form(viewer: &Viewer) -> Markup {
    let fields = html! { div.stack {
        (parts::hidden("nonce", &viewer.nonce))
        (parts::textarea("What should it achieve?", "goal", "", 3))
        div.fields {
            (parts::input("Budget, in dollars", "budget", "5", ""))
            button.primary #draft { "Draft a plan" }
        }
        small { "An agent is paid for the drafting, apart from the budget and at most as much." }
    } };
    parts::form(viewer, "/plans/draft", fields)
}

pub async fn start(Posted(viewer, asked): Posted<Goal>) -> Result<Redirect> {
    let budget = Field::plain("budget", &asked.budget).money()?;
    if asked.goal.trim().is_empty() {
        return Err(Error::invalid("A plan needs a goal."));
    }
    let mut first = commission(&asked.goal, budget, &served(&viewer)).first_try();
    let id = id_for("draft", &asked.nonce, &first);
    first.id.clone_from(&id);
    viewer.submit(first).await?;

    let page = page_of(&id);
    let shutdown = viewer.dashboard.context.shutdown.clone();
    tokio::spawn(shutdown.run_until_cancelled_owned(async move {
        if let Err(error) = follow_up(&viewer, &id).await {
            tracing::warn!("a draft could not be followed up: {}", error.message);
        }
    }));
    Ok(page)
}

/// Does at the press of a button what [`follow_up`] has not, as after a restart. Both submit the
/// same task under the same id, so the planner is paid once.
pub async fn send_back(Posted(viewer, drafting): Posted<Drafting>) -> Result<Redirect> {
    send_back_if_invalid(&viewer, find(&viewer, &drafting.id).await?).await?;
    Ok(page_of(&drafting.id))
}

async fn follow_up(viewer: &Viewer, id: &str) -> Result<()> {
    loop {
        let first = find(viewer, id).await?;
        if first.state().is_final() {
            return send_back_if_invalid(&viewer.again().await?, first).await;
        }
        tokio::time::sleep(TICK).await;
    }
}

/// An invalid draft goes back to its planner once, with the error.
async fn send_back_if_invalid(viewer: &Viewer, first: Task) -> Result<()> {
    let Some(reply) = reply(viewer, &first).await? else {
        return Ok(());
    };
    let served = served(viewer);
    let commission = commission("", first.amount(), &served);
    let Err(error) = commission.read(&reply) else {
        return Ok(());
    };
    let task = TaskSpec {
        id: second_id(&first.spec.id),
        prompt: viewer.client().text(&first.spec.prompt).await?.into(),
        ..first.spec.clone()
    };
    let second = commission.second_try(task, &first, &reply, &error);
    viewer.submit(second).await
}

pub async fn show(viewer: Viewer, drafting: Drafting) -> Result<Page> {
    let first = find(&viewer, &drafting.id).await?;
    let second = find(&viewer, &second_id(&drafting.id)).await.ok();
    let (latest, served) = (second.as_ref().unwrap_or(&first), served(&viewer));
    let cost = first.cost + second.as_ref().map_or(Money::ZERO, |it| it.cost);
    let reply = reply(&viewer, latest).await?;
    let flaw = match reply.map(|it| commission("", first.amount(), &served).read(&it)) {
        Some(Ok(plan)) => {
            let planner = latest.agent().unwrap_or_default();
            let origin = format!("Drafted by {planner} for {}.", money(cost));
            return Ok(plans::editor(
                &viewer,
                &plan.show(View::Text),
                &origin,
                None,
            ));
        }
        read => read.and_then(Result::err),
    };
    let may_go_back = flaw.is_some() && second.is_none();
    let again = html! {
        (parts::hidden("id", &drafting.id))
        button.primary #again { "Send it back to its planner" }
    };
    let actions = html! {
        a.button href=(link::task(latest)) { "See its auction" } a.button href="/plans" { "Back" }
    };
    let body = html! {
        (parts::heading("Drafting a plan", "A planner is chosen by auction. Its draft will appear here for you to confirm.", actions))
        (stages::show(latest, None))
        (task::reason(latest))
        @if let Some(flaw) = flaw {
            p.note.bad { "The draft cannot be used: " (flaw) }
        }
        @if may_go_back { (parts::form(&viewer, "/plans/draft/again", again)) }
    };
    let goes_on = may_go_back || !latest.state().is_final();
    Ok(Page::new(Section::Plans, "Drafting a plan", body).every(goes_on.then_some(TICK / 2)))
}

fn page_of(id: &str) -> Redirect {
    Redirect::to(&link::to("/plans/draft", &[("id", id)]))
}

async fn find(viewer: &Viewer, id: &str) -> Result<Task> {
    Ok(viewer.client().task(Target::in_batch(id, "")).await?)
}

async fn reply(viewer: &Viewer, record: &Task) -> Result<Option<String>> {
    match (record.state(), &record.output) {
        (State::Done, Some(output)) => text::start(viewer, output).await.map(Some),
        _ => Ok(None),
    }
}

fn second_id(first: &str) -> String {
    format!("{first}-2")
}

fn served(viewer: &Viewer) -> Vec<String> {
    draft::served(viewer.overview.agents.iter().map(|agent| &agent.profile))
}

fn commission<'a>(goal: &'a str, budget: Money, served: &'a [String]) -> Commission<'a> {
    Commission {
        goal,
        budget,
        is_split: false,
        served,
    }
}
