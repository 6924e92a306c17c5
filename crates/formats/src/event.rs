//! The JSON that users read for an event.

use serde::Serialize;
use tenderbus_proto::event::Change;
use tenderbus_proto::{Event, Money, Reason};

/// An event as users see it.
#[derive(Default, Serialize)]
pub struct EventRecord<'a> {
    /// When it happened.
    pub at: String,
    /// What happened, such as `awarded`.
    pub event: &'static str,
    /// The task that it is about.
    pub id: Option<&'a str>,
    /// That task's batch.
    pub batch: Option<&'a str>,
    /// How the task ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<&'static str>,
    /// The agent that had a part in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<&'a str>,
    /// The verdict on an attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<&'static str>,
    /// What was quoted, charged or funded.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_dollars")]
    pub amount: Option<Money>,
    /// The cause, or other details.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub note: String,
}

impl<'a> EventRecord<'a> {
    /// `None` for the journal's own bookkeeping.
    pub fn new(event: &'a Event) -> Option<Self> {
        let unless_empty = |text: &'a str| Some(text).filter(|text| !text.is_empty());
        let mut line = Self {
            at: event.at.to_string(),
            id: unless_empty(&event.name.id),
            batch: unless_empty(&event.name.batch),
            ..Self::default()
        };
        line.event = line.take_in(event.change.as_ref()?)?;
        Some(line)
    }

    /// Fills in the details of `change`, and returns its name.
    fn take_in(&mut self, change: &'a Change) -> Option<&'static str> {
        let because = |reason: &Reason| format!("{}: {}", reason.code().name(), reason.message);
        let (name, note) = match change {
            Change::Submitted(task) => ("submitted", task.spec.domain.clone()),
            Change::Awarded(attempt) => {
                (self.agent, self.amount) = (Some(attempt.agent.as_str()), Some(attempt.quote));
                ("awarded", String::new())
            }
            Change::Withdrawn(cause) => ("withdrawn", cause.clone()),
            Change::Delivered(_) => ("delivered", String::new()),
            Change::Charged(charged) => {
                (self.agent, self.amount) = (Some(charged.agent.as_str()), Some(charged.amount));
                ("charged", charged.wallet.clone())
            }
            Change::Judged(judged) => {
                self.verdict = Some(judged.verdict().name());
                ("judged", judged.note.clone())
            }
            Change::Settled(settlement)
                if settlement.action() == tenderbus_proto::Action::RefundRepost =>
            {
                ("reposted", String::new())
            }
            Change::Reviewed(reviewed) if reviewed.request.is_some() => {
                ("sent_back", String::new())
            }
            Change::Reviewed(_) => ("reviewed", String::new()),
            Change::Tallied(tally) => {
                ("decision_reached", tally.winner.clone().unwrap_or_default())
            }
            Change::Held(held) => ("held", because(&held.reason)),
            Change::Stopping(reason) => ("stopping", because(reason)),
            Change::Ended(task) => {
                (self.state, self.agent, self.amount) =
                    (Some(task.state().name()), task.agent(), Some(task.cost));
                self.verdict = task.attempts.last().map(|attempt| attempt.verdict().name());
                (
                    "ended",
                    task.reason.as_ref().map(because).unwrap_or_default(),
                )
            }
            Change::Funded(funded) => {
                self.amount = Some(funded.amount);
                ("funded", funded.wallet.clone())
            }
            Change::Budgeted(budget) => {
                self.amount = Some(*budget);
                ("budgeted", String::new())
            }
            Change::Registered(profile) => {
                self.agent = Some(&profile.name);
                ("registered", profile.domains.join(", "))
            }
            _ => return None,
        };
        self.note = note;
        Some(name)
    }
}

fn as_dollars<S: serde::Serializer>(
    amount: &Option<Money>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    amount.map(Money::dollars).serialize(serializer)
}
