//! A vote as users write it, and its part of the record.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value};
use tenderbus_proto::{Ballot, OptionTotal, Task, TaskSpec, TiePolicy, Vote, VoteMethod};

use crate::{Fault, Field, task, unknown_name};

const OWN_NAMES: [&str; 10] = [
    "vote",
    "options",
    "options_from",
    "voters",
    "method",
    "quorum",
    "weights",
    "weight_by_confidence",
    "tie",
    "moderator",
];

/// The fields of a task that a vote takes too.
const TASK_NAMES: [&str; 9] = [
    "id",
    "domain",
    "deadline",
    "max_cost",
    "max_turns",
    "payer",
    "parent",
    "priority",
    "zdr",
];

const METHODS: [(&str, VoteMethod); 2] = [
    ("majority", VoteMethod::Majority),
    ("approval", VoteMethod::Approval),
];

const TIES: [(&str, TiePolicy); 3] = [
    ("no_decision", TiePolicy::NoDecision),
    ("moderator", TiePolicy::Moderator),
    ("human", TiePolicy::Human),
];

/// Whether these are the fields of a vote.
pub(crate) fn is_vote(fields: &[Field<'_>]) -> bool {
    (fields.iter()).any(|field| matches!(field.name(), "vote" | "voters") && !field.is_absent())
}

/// Reads a vote. Those of a file's `defaults` that mean nothing to a vote are passed over.
pub(crate) fn from_fields(
    fields: &[Field<'_>],
    defaults: &[(String, String)],
) -> Result<TaskSpec, Fault> {
    let mut spec = TaskSpec::default();
    let mut vote = Vote::default();
    for (name, text) in defaults
        .iter()
        .filter(|(name, _)| TASK_NAMES.contains(&&**name))
    {
        task::set(&mut spec, &Field::plain(name, text))?;
    }
    for field in fields {
        match field.name() {
            name if TASK_NAMES.contains(&name) => task::set(&mut spec, field)?,
            name if !OWN_NAMES.contains(&name) => {
                let names = [OWN_NAMES.as_slice(), &TASK_NAMES].concat();
                return Err(unknown_name("vote setting", name, &names));
            }
            _ if field.is_absent() => {}
            "vote" => spec.prompt = field.word()?.into(),
            _ => set(&mut vote, field)?,
        }
    }
    if spec.prompt.text.is_empty() {
        return Err(Fault::new(r#"no "vote"; it holds the question to decide"#));
    }
    task::check_prompt(&spec)?;
    spec.vote = Some(Box::new(vote));
    Ok(spec)
}

fn set(vote: &mut Vote, field: &Field<'_>) -> Result<(), Fault> {
    match field.name() {
        "options" if !field.is_list() => {
            return Err(field.fault(r#"is not a list such as ["Postgres", "SQLite"]"#));
        }
        "options" => vote.options = field.names()?,
        "options_from" => vote.options_from = field.text()?.into(),
        "voters" => vote.voters = field.names()?,
        "method" => vote.set_method(field.choice(&METHODS)?),
        "quorum" => vote.quorum = Some(field.share()?),
        "weights" => vote.weights = weights(field)?,
        "weight_by_confidence" => vote.weight_by_confidence = field.flag()?,
        "tie" => vote.set_tie(field.choice(&TIES)?),
        _ => vote.moderator = field.word()?,
    }
    Ok(())
}

fn weights(field: &Field<'_>) -> Result<BTreeMap<String, f64>, Fault> {
    let members = field.members(r#"{"architect": 2, "intern": 0.5}"#)?;
    (members.iter())
        .map(|member| Ok((member.name().to_owned(), member.number()?)))
        .collect()
}

/// What a vote adds to a task's record. Until the vote closes, only its question is known.
#[derive(Clone, Debug, Default, Serialize)]
pub struct VoteRecord<'a> {
    /// Null if the question is too long to have come with the record.
    vote: Option<&'a str>,
    winner: Option<&'a str>,
    decided_by: Option<&'static str>,
    deadlock: Option<&'static str>,
    totals: Map<String, Value>,
    ballots: Vec<BallotRecord<'a>>,
    dissents: Vec<DissentRecord<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tie_break: Option<BallotRecord<'a>>,
}

#[derive(Clone, Debug, Serialize)]
struct BallotRecord<'a> {
    voter: &'a str,
    raw: &'a str,
    choices: Vec<&'a str>,
    valid: bool,
    confidence: Option<f64>,
    statement: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    fault: &'a str,
    task: &'a str,
}

#[derive(Clone, Debug, Serialize)]
struct DissentRecord<'a> {
    voter: &'a str,
    statement: &'a str,
}

impl<'a> VoteRecord<'a> {
    /// The vote's part of the record of `task`, if that is a vote.
    pub fn new(task: &'a Task) -> Option<Self> {
        let open = Self {
            vote: Some(task.spec.prompt.text.as_str()).filter(|text| !text.is_empty()),
            ..Self::default()
        };
        let Some(result) = &task.tally else {
            return task.spec.vote.as_ref().map(|_| open);
        };
        let ballot = |ballot| BallotRecord::new(ballot, &result.totals);
        let total = |total: &OptionTotal| (total.option.clone(), total.weight.into());
        let dissents = result.dissents.iter().map(|dissent| DissentRecord {
            voter: &dissent.voter,
            statement: &dissent.statement,
        });
        Some(Self {
            winner: result.winner.as_deref(),
            decided_by: result.decided_by.map(|_| result.decided_by().name()),
            deadlock: result.deadlock.map(|_| result.deadlock().name()),
            totals: result.totals.iter().map(total).collect(),
            ballots: result.ballots.iter().map(ballot).collect(),
            dissents: dissents.collect(),
            tie_break: result.tie_break.as_ref().map(ballot),
            ..open
        })
    }
}

impl<'a> BallotRecord<'a> {
    fn new(ballot: &'a Ballot, totals: &'a [OptionTotal]) -> Self {
        let chosen = (ballot.choices.iter()).filter_map(|&choice| totals.get(choice as usize));
        Self {
            voter: &ballot.voter,
            raw: &ballot.raw,
            choices: chosen.map(|total| total.option.as_str()).collect(),
            valid: ballot.is_valid(),
            confidence: ballot.confidence,
            statement: &ballot.statement,
            fault: &ballot.fault,
            task: &ballot.errand,
        }
    }
}

#[cfg(test)]
mod tests {
    use tenderbus_proto::Span;

    use super::*;

    fn read(json: &str) -> Result<TaskSpec, String> {
        crate::task_from_json(json.as_bytes()).map_err(|fault| fault.to_string())
    }

    #[test]
    fn a_vote_has_its_own_settings_and_a_tasks_limits() {
        let spec = read(
            r#"{"vote": "Which?", "options": ["a, b", 2], "voters": ["x", "y"], "tie": "human",
                "weights": {"x": 2}, "quorum": "75%", "deadline": "5m", "max_turns": 3}"#,
        );
        let spec = spec.unwrap();
        let (vote, terms) = (spec.vote.unwrap(), spec.terms.unwrap());
        assert_eq!(spec.prompt.text, "Which?");
        assert_eq!(vote.options, ["a, b", "2"]);
        assert_eq!((vote.tie(), vote.quorum), (TiePolicy::Human, Some(0.75)));
        assert_eq!(vote.weights["x"], 2.0);
        assert_eq!(terms.deadline, Some(Span::from_secs(300)));
        assert_eq!((terms.max_turns, terms.weights), (Some(3), None));
    }

    #[test]
    fn faults_name_the_setting() {
        for (json, expected) in [
            (r#"{"vote": "q", "blind": false}"#, "unknown vote setting"),
            (r#"{"vote": "q", "options": "a, b"}"#, "is not a list"),
            (r#"{"vote": "q", "quorum": 1.5}"#, "from 0 to 1"),
            (r#"{"vote": "q", "weights": {"a": "NaN"}}"#, "not a number"),
            (r#"{"voters": ["a"]}"#, r#"no "vote""#),
        ] {
            assert!(read(json).unwrap_err().contains(expected), "{json}");
        }
    }
}
