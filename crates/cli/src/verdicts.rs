//! Reviewers' notes and the count of a vote, for people.

use std::io;

use tenderbus_proto::{ReviewNote, Task, VoteResult};

use crate::terminal::{Output, one_line};

const BAR_WIDTH: f64 = 24.0;
const OPTION_WIDTH: usize = 48;
const NOTE_WIDTH: usize = 120;

/// Prints what a task's reviewers said, and its count if it is a vote that has closed.
pub fn describe(output: &mut Output, task: &Task) -> io::Result<()> {
    let notes: Vec<_> = task.attempts.iter().flat_map(|it| &it.reviews).collect();
    if !notes.is_empty() {
        let row = |note: &ReviewNote| {
            [
                note.reviewer.clone(),
                note.round.saturating_add(1).to_string(),
                note.verdict_name().into(),
                one_line(&note.note, NOTE_WIDTH),
            ]
        };
        output.line("")?;
        output.table(
            &["REVIEWER", "DRAFT", "VERDICT", "NOTE"],
            notes.into_iter().map(row),
        )?;
    }
    task.tally
        .as_deref()
        .map_or(Ok(()), |result| chart(output, result))
}

/// The winner, or why there is none.
pub fn decision(result: &VoteResult) -> String {
    match &result.winner {
        Some(winner) => {
            let decider = result.decided_by().name();
            format!("{}, decided by {decider}", one_line(winner, OPTION_WIDTH))
        }
        None => format!("no decision: {}", result.deadlock().describe()),
    }
}

fn chart(output: &mut Output, result: &VoteResult) -> io::Result<()> {
    let most = result.totals.iter().map(|it| it.weight).fold(0.0, f64::max);
    let rows = (0..).zip(&result.totals).map(|(index, total)| {
        let backers = result
            .ballots
            .iter()
            .filter(|it| it.choices.contains(&index));
        let backers: Vec<_> = backers.map(|ballot| ballot.voter.as_str()).collect();
        // With no weight at all this is NaN, which becomes 0.
        let filled = (total.weight / most * BAR_WIDTH).ceil() as usize;
        [
            one_line(&total.option, OPTION_WIDTH),
            "█".repeat(filled),
            ((total.weight * 1000.0).round() / 1000.0).to_string(),
            one_line(&backers.join(", "), OPTION_WIDTH),
        ]
    });
    output.line("")?;
    output.table(&["OPTION", "", "WEIGHT", "VOTERS"], rows)?;
    output.line(format_args!("\nResult: {}", decision(result)))?;
    let mut remark = |kind, voter, text| {
        output.line(one_line(&format!("{kind} {voter}: {text}"), 2 * NOTE_WIDTH))
    };
    for dissent in &result.dissents {
        remark("Dissent from", &dissent.voter, &dissent.statement)?;
    }
    for ballot in result
        .ballots
        .iter()
        .chain(&result.tie_break)
        .filter(|it| !it.is_valid())
    {
        remark("No ballot from", &ballot.voter, &ballot.fault)?;
    }
    Ok(())
}
