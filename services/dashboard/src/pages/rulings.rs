//! The owner's say: approve, reject, decide, cancel and feedback.

use axum::response::Redirect;
use maud::{Markup, html};
use serde::Deserialize;
use tenderbus_proto::{Ruling, State, Target, Task, cancel, ruling};

use crate::error::{Error, Result};
use crate::link;
use crate::view::parts;
use crate::viewer::{Posted, Viewer};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Said {
    id: String,
    batch: String,
    say: String,
    /// The option that wins a vote.
    option: Option<String>,
    next: String,
}

pub async fn rule(Posted(viewer, said): Posted<Said>) -> Result<Redirect> {
    let (client, target) = (viewer.client(), Target::in_batch(said.id, said.batch));
    let settle = async |ruling| {
        let (target, ruling) = (target.clone(), Some(ruling));
        client.rule(Ruling { target, ruling }).await.map(drop)
    };
    match (said.say.as_str(), said.option) {
        (_, Some(option)) => settle(ruling::Ruling::Option(option)).await?,
        ("approve", _) => settle(ruling::Ruling::Approved(true)).await?,
        ("reject", _) => settle(ruling::Ruling::Approved(false)).await?,
        ("cancel", _) => _ = client.cancel(cancel::Scope::Task(target)).await?,
        (verdict @ ("pass" | "fail"), _) => _ = client.feedback(target, verdict == "pass").await?,
        _ => {
            return Err(Error::invalid(
                "`say` is approve, reject, cancel, pass or fail.",
            ));
        }
    }
    Ok(Redirect::to(link::local(&said.next)))
}

/// What the owner can say of a task's result now. The browser then goes to `next`.
pub fn buttons(viewer: &Viewer, task: &Task, next: &str) -> Markup {
    let choices = match (task.state(), &task.tally) {
        (State::Held, Some(tally)) => html! {
            span.muted { "Decide for" }
            @for total in &tally.totals { button name="option" value=(total.option) { (total.option) } }
        },
        (State::Held, None) => html! {
            @if task.output.is_some() { button.primary name="say" value="approve" { "Approve" } }
            button.danger name="say" value="reject" { "Reject" }
        },
        (State::Done, None) if !task.attempts.is_empty() && !task.is_errand() => html! {
            span.muted { "Your word on the result goes into the agent's record." }
            @if !task.verified { button name="say" value="pass" { "It is right" } }
            button name="say" value="fail" { "It is wrong" }
        },
        _ => return html! {},
    };
    form(viewer, task, next, choices)
}

pub fn cancel(viewer: &Viewer, task: &Task) -> Markup {
    let button = html! { button name="say" value="cancel" { "Cancel it" } };
    html! {
        @if !task.state().is_final() && !task.is_errand() { (form(viewer, task, &link::task(task), button)) }
    }
}

fn form(viewer: &Viewer, task: &Task, next: &str, choices: Markup) -> Markup {
    let fields =
        html! { (parts::naming(task)) (parts::hidden("next", next)) div.row { (choices) } };
    parts::form(viewer, "/task", fields)
}
