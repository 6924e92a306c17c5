//! The JSON that users read for a task.

use serde::Serialize;
use tenderbus_proto::{Attempt, Money, Reason, Task, Verdict};

use crate::VoteRecord;
use crate::review::NoteRecord;

/// The public record of a task.
#[derive(Clone, Debug, Serialize)]
pub struct Record<'a> {
    id: &'a str,
    state: &'static str,
    verified: bool,
    agent: Option<&'a str>,
    output: Option<&'a str>,
    cost: f64,
    reason: Option<ReasonRecord<'a>>,
    attempts: Vec<AttemptRecord<'a>>,
    domain: &'a str,
    batch: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    payer: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<&'a str>,
    #[serde(flatten)]
    vote: Option<VoteRecord<'a>>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct ReasonRecord<'a> {
    code: &'static str,
    message: &'a str,
}

#[derive(Clone, Debug, Serialize)]
struct AttemptRecord<'a> {
    agent: &'a str,
    /// Null while the attempt is under way.
    verdict: Option<&'static str>,
    cost: f64,
    note: Option<&'a str>,
    seconds: Option<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    estimated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    overrun: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reviews: Vec<NoteRecord<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    settlement: Option<SettlementRecord>,
}

#[derive(Clone, Debug, Serialize)]
struct SettlementRecord {
    action: &'static str,
    /// Null if no row matched.
    row: Option<u32>,
}

impl<'a> Record<'a> {
    /// The record of `task`. `output` is the text of its result, which may have had to be fetched.
    /// A stored diff must have been fetched into the task.
    pub fn new(task: &'a Task, output: Option<&'a str>) -> Self {
        Self {
            id: &task.spec.id,
            state: task.state().name(),
            verified: task.verified,
            agent: task.agent(),
            // A gateway's caller alone has had the answer.
            output: output.filter(|_| !task.is_relayed()),
            cost: task.cost.dollars(),
            reason: task.reason.as_ref().map(ReasonRecord::new),
            attempts: task.attempts.iter().map(AttemptRecord::new).collect(),
            domain: &task.spec.domain,
            batch: unless_empty(&task.batch),
            payer: unless_empty(&task.payer),
            parent: unless_empty(&task.spec.parent),
            diff: task.diff.as_ref().map(|diff| diff.text.as_str()),
            vote: VoteRecord::new(task),
        }
    }
}

impl<'a> ReasonRecord<'a> {
    pub(crate) fn new(reason: &'a Reason) -> Self {
        Self {
            code: reason.code().name(),
            message: &reason.message,
        }
    }
}

impl<'a> AttemptRecord<'a> {
    fn new(attempt: &'a Attempt) -> Self {
        let verdict = Some(attempt.verdict()).filter(|&verdict| verdict != Verdict::Pending);
        let overrun = Some(attempt.overrun).filter(|overrun| !overrun.is_zero());
        Self {
            agent: &attempt.agent,
            verdict: verdict.map(Verdict::name),
            cost: attempt.cost.dollars(),
            note: unless_empty(&attempt.note),
            seconds: attempt.took.map(|took| took.secs_f64()),
            estimated: attempt.estimated,
            overrun: overrun.map(Money::dollars),
            reviews: attempt.reviews.iter().map(NoteRecord::new).collect(),
            settlement: attempt.settlement.map(|settlement| SettlementRecord {
                action: settlement.action().name(),
                row: Some(settlement.row).filter(|&row| row > 0),
            }),
        }
    }
}

fn unless_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenderbus_proto::{State, TaskSpec};

    use super::*;

    #[test]
    fn a_record_has_the_public_shape() {
        let cost = Money::from_nanos(12_100_000);
        let task = Task {
            spec: TaskSpec {
                id: "t2".into(),
                domain: "code".into(),
                ..TaskSpec::default()
            },
            state: State::Done.into(),
            verified: true,
            cost,
            attempts: vec![Attempt {
                agent: "frontier".into(),
                verdict: Verdict::Pass.into(),
                cost,
                ..Attempt::default()
            }],
            ..Task::default()
        };
        let expected = json!({
            "id": "t2", "state": "done", "verified": true, "agent": "frontier", "output": "ok",
            "cost": 0.0121, "reason": null, "domain": "code", "batch": null,
            "attempts": [
                {"agent": "frontier", "verdict": "pass", "cost": 0.0121, "note": null, "seconds": null}
            ],
        });
        assert_eq!(json!(Record::new(&task, Some("ok"))), expected);
    }
}
