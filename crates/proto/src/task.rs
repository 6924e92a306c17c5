use crate::{Attempt, Reason, ReasonCode, State, Task, TaskName, TaskSpec, Ticket, Verdict};

/// A task's place in its shard's order of arrival, from 1.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message)]
pub struct TaskNumber(#[prost(uint64, tag = "1")] pub u64);

impl TaskNumber {
    /// Above every real number.
    pub const MAX: Self = Self(u64::MAX);

    /// The number that follows.
    pub const fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

impl TaskSpec {
    /// A task with nothing but a prompt.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self {
            prompt: prompt.into().into(),
            ..Self::default()
        }
    }
}

impl Task {
    /// The task's full name.
    pub fn name(&self) -> TaskName {
        TaskName {
            account: self.account.clone(),
            batch: self.batch.clone(),
            id: self.spec.id.clone(),
        }
    }

    /// The ticket of its latest award.
    pub fn ticket(&self) -> Ticket {
        Ticket {
            task: self.number,
            serial: self.serial,
        }
    }

    /// The agent of its latest attempt.
    pub fn agent(&self) -> Option<&str> {
        self.attempts.last().map(|attempt| attempt.agent.as_str())
    }

    /// Its attempts that ended in `verdict`, oldest first.
    pub fn attempts_with(&self, verdict: Verdict) -> impl DoubleEndedIterator<Item = &Attempt> {
        self.attempts
            .iter()
            .filter(move |attempt| attempt.verdict() == verdict)
    }

    /// Why its latest failed attempt failed, or nothing.
    pub fn previous_note(&self) -> &str {
        self.attempts_with(Verdict::Fail)
            .next_back()
            .map_or("", |attempt| &attempt.note)
    }
}

impl State {
    /// Whether nothing more will happen to a task in this state.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}

impl Reason {
    /// A reason with its message for people.
    pub fn new(code: ReasonCode, message: impl Into<String>) -> Self {
        Self {
            code: code.into(),
            message: message.into(),
        }
    }
}
