//! Tells the user of each step's progress, on stderr.

use std::io::{self, IsTerminal};

use tenderbus_client::Client;
use tenderbus_proto::event::Change;
use tenderbus_proto::{Follow, TaskSpec};
use tenderbus_service::Failure;

use crate::market::failure;
use crate::terminal::{note, one_line};

/// A larger plan would flood a log, so only a terminal is told of its steps.
const LOGGED_STEPS: usize = 50;
const NOTE_WIDTH: usize = 100;

/// Returns when the plan has ended or is held, or at once if there is nothing to show.
pub async fn follow(
    client: &Client,
    mut after: u64,
    batch: &str,
    plan: &TaskSpec,
) -> Result<(), Failure> {
    let steps = plan.plan.as_ref().map_or(&[][..], |plan| &plan.steps);
    if steps.len() > LOGGED_STEPS && !io::stderr().is_terminal() {
        return Ok(());
    }
    let width = steps
        .iter()
        .map(|it| it.name.chars().count())
        .max()
        .unwrap_or(0);
    loop {
        let feed = client
            .follow(Follow {
                after,
                ..Follow::default()
            })
            .await
            .map_err(failure)?;
        for event in feed.events.iter().filter(|event| event.name.batch == batch) {
            let (Some(rest), Some(change)) = (event.name.id.strip_prefix(&plan.id), &event.change)
            else {
                continue;
            };
            let is_replaced =
                |it: &tenderbus_proto::Reason| it.code() == tenderbus_proto::ReasonCode::Superseded;
            match (rest.strip_prefix('/'), change) {
                (Some(step), _) => words(change)
                    .into_iter()
                    .for_each(|it| note(format_args!("{step:width$}  {it}"))),
                (None, Change::StepKept(step)) => {
                    note(format_args!("{:width$}  kept from before", step.name))
                }
                (None, Change::Ended(old)) if old.reason.as_ref().is_some_and(is_replaced) => {}
                (None, Change::Ended(_) | Change::Held(_)) if rest.is_empty() => return Ok(()),
                _ => {}
            }
        }
        after = feed.through;
    }
}

fn words(change: &Change) -> Option<String> {
    let words = match change {
        Change::Awarded(attempt) => format!("working: {}", attempt.agent),
        Change::Judged(judged) if !judged.note.is_empty() => {
            format!("{}: {}", judged.verdict().name(), judged.note)
        }
        Change::Reviewed(reviewed) if reviewed.request.is_some() => {
            format!("sent back: {}", reviewed.notes.last()?.note)
        }
        Change::Held(held) => format!("held: {}", held.reason.message),
        Change::Ended(step) => match &step.reason {
            Some(reason) => format!("{}: {}", step.state().name(), reason.message),
            None => format!("done, for {}", step.cost),
        },
        _ => return None,
    };
    Some(one_line(&words, NOTE_WIDTH))
}
