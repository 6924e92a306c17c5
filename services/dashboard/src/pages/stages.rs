//! How far a task's latest attempt has come, from announcement to review.

use maud::{Markup, html};
use tenderbus_proto::{Scoreboard, State, Task, Verdict};

use crate::view::figures::{counted, money, span};

const NAMES: [&str; 6] = ["Announce", "Bid", "Score", "Award", "Work", "Review"];
const BID: usize = 1;
const WORK: usize = 4;
const REVIEW: usize = 5;

pub fn show(task: &Task, board: Option<&Scoreboard>) -> Markup {
    let (reached, standing) = progress(task);
    let stages = NAMES.into_iter().zip(details(task, board)).enumerate();
    html! {
        ol.stages.card aria-label="Progress" {
            @for (place, (name, detail)) in stages {
                @let class = if place < reached { "passed" } else if place == reached { standing } else { "ahead" };
                li class=(class) aria-current=[(class == "now").then_some("step")] {
                    strong { (name) }
                    small { @if place <= reached { (detail) } }
                }
            }
        }
    }
}

/// The stage that the task is in or ended at, and how it stands there.
fn progress(task: &Task) -> (usize, &'static str) {
    let stopped_at = match task.attempts.last() {
        _ if !task.unfilled.is_empty() => BID,
        None => BID,
        Some(_) if task.output.is_none() => WORK,
        Some(_) => REVIEW,
    };
    match task.state() {
        State::Queued if task.revision_request().is_some() => (WORK, "now"),
        State::Queued | State::Bidding => (BID, "now"),
        State::Working => (WORK, "now"),
        State::Reviewing => (REVIEW, "now"),
        State::Held => (stopped_at, "held"),
        State::Done if task.verified => (REVIEW, "passed"),
        State::Done => (REVIEW, "ahead"),
        State::Failed | State::Cancelled => (stopped_at, "stopped"),
    }
}

fn details(task: &Task, board: Option<&Scoreboard>) -> [String; 6] {
    let is_open = matches!(task.state(), State::Queued | State::Bidding);
    let board = board.filter(|_| !is_open || task.revision_request().is_some());
    let attempt = task.attempts.last();
    let review = attempt.map(|it| match it.verdict() {
        _ if task.state() == State::Held => "waits for you",
        Verdict::Pass => "passed",
        Verdict::Fail => "failed",
        Verdict::Unchecked => "nothing checked it",
        Verdict::Pending | Verdict::Lost => "under way",
    });
    [
        Some(task.spec.domain.clone()),
        board.map(|it| counted(it.ranking.bids.len() as u64, "bid")),
        board.map(|it| format!("{} rule", it.ranking.rule().name())),
        attempt.map(|it| format!("{}, {}", it.agent, money(it.quote))),
        attempt.map(|it| it.took.map_or_else(|| "under way".into(), span)),
        review.map(String::from),
    ]
    .map(Option::unwrap_or_default)
}
