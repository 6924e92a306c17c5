//! Tasks as users are shown them.

use std::io;

use tenderbus_client::Client;
use tenderbus_formats::Record;
use tenderbus_proto::{Attempt, Body, State, Task, Verdict};
use tenderbus_service::Failure;

use crate::market::failure;
use crate::terminal::{Output, one_line};
use crate::verdicts;

/// How much of an output or a reason a table shows.
const EXCERPT_WIDTH: usize = 60;

/// A task, with its stored texts fetched.
pub struct Fetched(pub Box<Task>);

impl Fetched {
    pub async fn new(client: &Client, mut task: Box<Task>) -> Result<Self, Failure> {
        client.fetch_texts(&mut task).await.map_err(failure)?;
        Ok(Self(task))
    }

    pub fn record(&self) -> Record<'_> {
        Record::new(
            &self.0,
            self.0.output.as_ref().map(|body| body.text.as_str()),
        )
    }
}

/// Prints one task: its record as JSON, or all of it for people.
pub async fn print_one(client: &Client, task: Task, as_json: bool) -> Result<(), Failure> {
    if task.spec.plan.is_some() {
        return crate::plan::print(client, task, as_json, None).await;
    }
    let fetched = Fetched::new(client, task.into()).await?;
    let mut output = Output::new();
    if as_json {
        output.json(&fetched.record())?;
    } else {
        describe(&mut output, &fetched.0)?;
    }
    Ok(output.flush()?)
}

/// Prints a task's state, its attempts and its whole result.
pub fn describe(output: &mut Output, task: &Task) -> io::Result<()> {
    let id = one_line(&task.spec.id, usize::MAX);
    output.line(format_args!("{id}: {}, cost {}", standing(task), task.cost))?;
    if let Some(reason) = &task.reason {
        output.line(format_args!("{}: {}", reason.code().name(), reason.message))?;
    }
    if !task.attempts.is_empty() {
        let row = |attempt: &Attempt| {
            [
                attempt.agent.clone(),
                attempt.verdict().name().into(),
                attempt.cost.to_string(),
                attempt
                    .took
                    .map(|took| took.to_string())
                    .unwrap_or_default(),
                one_line(&attempt.note, 2 * EXCERPT_WIDTH),
            ]
        };
        output.line("")?;
        output.table(
            &["AGENT", "VERDICT", "COST", "TOOK", "NOTE"],
            task.attempts.iter().map(row),
        )?;
    }
    verdicts::describe(output, task)?;
    for body in task.output.iter().chain(task.diff.as_deref()) {
        output.line(format_args!("\n{}", body.text.trim_end()))?;
    }
    Ok(())
}

/// Prints who did each task, whether it was verified, and what it cost.
pub fn print_table<'a>(
    output: &mut Output,
    tasks: impl IntoIterator<Item = &'a Task>,
) -> io::Result<()> {
    let row = |task: &Task| {
        [
            one_line(&task.spec.id, EXCERPT_WIDTH),
            standing(task),
            agents_in_turn(task),
            task.cost.to_string(),
            outcome(task),
        ]
    };
    output.table(
        &["ID", "STATE", "AGENT", "COST", "RESULT"],
        tasks.into_iter().map(row),
    )
}

fn standing(task: &Task) -> String {
    match (task.state(), task.verified) {
        (State::Done, _) if task.tally.is_some() => "done".into(),
        (State::Done, true) => "done, verified".into(),
        (State::Done, false) => "done, unchecked".into(),
        (state, _) => state.name().into(),
    }
}

/// `abacus ✗ → pocket`: each agent that tried, with a mark on those that failed.
fn agents_in_turn(task: &Task) -> String {
    let turn = |attempt: &Attempt| match attempt.verdict() {
        Verdict::Fail => format!("{} ✗", attempt.agent),
        Verdict::Lost => format!("{} (lost)", attempt.agent),
        _ => attempt.agent.clone(),
    };
    let mut turns: Vec<_> = task.attempts.iter().map(turn).collect();
    turns.dedup();
    turns.join(" → ")
}

/// The start of a task's result, or why it has none.
pub fn outcome(task: &Task) -> String {
    match (&task.reason, &task.output) {
        (Some(reason), _) => one_line(
            &format!("{}: {}", reason.code().name(), reason.message),
            3 * EXCERPT_WIDTH,
        ),
        (None, Some(body @ Body { blob: Some(_), .. })) => {
            format!("({})", indicatif::HumanBytes(body.size()))
        }
        (None, Some(body)) => one_line(&body.text, EXCERPT_WIDTH),
        (None, None) => task
            .tally
            .as_deref()
            .map(verdicts::decision)
            .unwrap_or_default(),
    }
}
