use crate::{Attempt, Body, Reason, ReasonCode, State, Task, TaskName, TaskSpec, Ticket, Verdict};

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
    /// The JSON Schema that a model is asked to answer in, or nothing.
    pub fn reply_schema(&self) -> &str {
        let checked = self
            .check
            .as_ref()
            .and_then(|check| check.schema.as_deref());
        checked
            .or(self
                .errand
                .as_ref()
                .map(|errand| errand.reply_schema.as_str()))
            .unwrap_or(&self.schema_hint)
    }

    /// The texts that are stored in chunks if they are large.
    pub fn bodies_mut(&mut self) -> impl Iterator<Item = &mut Body> {
        let expected = self.check.as_mut().and_then(|check| check.equals.as_mut());
        expected.into_iter().chain([&mut self.prompt])
    }

    /// Whether its result is checked, by the reviewer or by its gateway.
    pub fn is_checked(&self) -> bool {
        self.check.is_some() || self.relay.as_ref().is_some_and(|relay| relay.checked)
    }

    /// Whether a check or a peer review can find its result wanting.
    pub fn is_checked_or_reviewed(&self) -> bool {
        self.is_checked() || self.review.is_some()
    }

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

    /// The time that it was last given, from then to its deadline.
    pub fn time_allowed(&self) -> crate::Span {
        self.deadline - self.rescheduled_at.unwrap_or(self.submitted_at)
    }

    /// Whether it spends another task's budget.
    pub fn has_parent(&self) -> bool {
        self.parent != TaskNumber::default()
    }

    /// Whether it is the market's own: a review, a ballot or a tie-break.
    pub fn is_errand(&self) -> bool {
        self.spec.errand.is_some()
    }

    /// Whether it is a gateway's request, whose text the market never has.
    pub fn is_relayed(&self) -> bool {
        self.spec.relay.is_some()
    }

    /// Whether `agent` has had its go. A gateway's caller is waiting, so there a lost attempt
    /// counts too, and the next bidder is tried at once.
    pub fn has_used_up(&self, agent: &str) -> bool {
        self.spent_attempts().any(|attempt| attempt.agent == agent)
    }

    /// The attempts whose agents may not try again.
    pub fn spent_attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().filter(|it| match it.verdict() {
            Verdict::Lost => self.is_relayed(),
            verdict => verdict == Verdict::Fail,
        })
    }

    /// Whether it is a peer review of its parent.
    pub fn is_review(&self) -> bool {
        self.spec
            .errand
            .as_ref()
            .is_some_and(|errand| errand.is_review)
    }

    /// Whether it is a ballot or a tie-break, which no account sees while its parent is open.
    pub fn is_sealed(&self) -> bool {
        self.is_errand() && !self.is_review()
    }

    /// Whether it is bound to end for its `reason`, once its agent and children have stopped.
    pub fn is_stopping(&self) -> bool {
        self.reason.is_some() && self.state() != State::Held
    }

    /// What a reviewer has asked its author to change, until the author delivers again.
    pub fn revision_request(&self) -> Option<&Body> {
        self.attempts.last()?.request.as_deref()
    }

    /// The agent of its latest attempt.
    pub fn agent(&self) -> Option<&str> {
        self.attempts.last().map(|attempt| attempt.agent.as_str())
    }

    /// Leaves out the auctions, which are most of a record and which only `explain` reads.
    pub fn drop_scoreboards(&mut self) {
        self.unfilled.clear();
        self.attempts
            .iter_mut()
            .for_each(|attempt| attempt.scoreboard.clear());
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
