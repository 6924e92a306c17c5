//! A gateway's requests. Their callers are waiting, and their text is with the gateway alone.

use std::collections::BTreeMap;

use tenderbus_proto::{
    Ending, ReasonCode, Span, State, Task, TaskNumber, Timestamp, Verdict, WorkResult,
};

use super::Market;
use super::desks::Desk;
use super::field::Field;
use super::lanes::LaneId;
use super::waiting::Choice;

/// When each request is given up, unless its gateway renews it first.
pub(super) type Relays = BTreeMap<TaskNumber, Timestamp>;

impl Market {
    /// Whether the next step would only end requests whose callers have their answers.
    pub fn can_wait(&self) -> bool {
        self.draft.can_wait() && !self.lanes.has_tasks()
    }

    /// An answer that nothing checks has reached its caller before its result reaches the market.
    pub(super) fn is_answered(&self, result: &WorkResult) -> bool {
        let is_unchecked = |task: &Task| task.is_relayed() && !task.spec.is_checked_or_reviewed();
        result.ending() == Ending::Delivered
            && self.book.task(result.ticket.task).is_some_and(is_unchecked)
    }

    pub(super) fn keep_relay(&mut self, number: TaskNumber) {
        if self.book.task(number).is_some_and(Task::is_relayed) {
            self.relays
                .insert(number, self.now + self.settings.timing.lease);
        }
    }

    /// Gateways are not to blame for renewals that the market could not hear.
    pub(super) fn extend_relays(&mut self, by: Span) {
        let latest = self.now + self.settings.timing.lease;
        for lapses_at in self.relays.values_mut() {
            *lapses_at = latest.min(*lapses_at + by);
        }
    }

    pub(super) fn sweep_relays(&mut self) {
        let now = self.now;
        let lapsed = self.relays.extract_if(.., |_, lapses_at| *lapses_at <= now);
        for (number, _) in lapsed.collect::<Vec<_>>() {
            // One that is held waits only for its pay to be approved.
            if (self.book.task(number)).is_some_and(|task| task.state() != State::Held) {
                self.draft.checkpoint();
                self.fail(number, ReasonCode::Cancelled, "its gateway has gone");
            }
        }
    }

    /// Tells a request's gateway who has won, so that it speaks to nobody else.
    pub(super) fn name_winner(&mut self, number: TaskNumber) {
        if let Some(task) = self.book.task(number).filter(|task| task.is_relayed()) {
            let mut notice = task.clone();
            notice.drop_scoreboards();
            let jobs = self.draft.outbox.jobs.entry(Desk::Gateway);
            jobs.or_default().push(notice);
        }
    }

    /// Ends a request whose caller has part of an answer, which no other agent can finish.
    pub(super) fn end_broken_answer(&mut self, number: TaskNumber) {
        let task = self.book.task(number);
        let task = task.filter(|task| task.is_relayed() && task.state() == State::Queued);
        let Some(task) = task else { return };
        let code = match task.attempts.last().map(|attempt| attempt.verdict()) {
            Some(Verdict::Fail) => ReasonCode::AttemptsExhausted,
            _ => ReasonCode::Unavailable,
        };
        self.fail(number, code, "the answer broke off after it had begun");
    }

    /// The emitter's place among the contenders, and whether it has room. A tool loop waits for a
    /// busy emitter, but not for one whose provider is turning it away.
    pub(super) fn back_to_emitter(
        &self,
        lane: LaneId,
        task: &Task,
        field: &Field,
    ) -> Option<(usize, Choice)> {
        let emitter = self.roster.id(&task.spec.relay.as_ref()?.emitter)?;
        let place = (field.contenders.iter()).position(|it| it.agent == emitter)?;
        let alone = field.contenders.get(place..=place)?;
        let is_throttled = self.roster.get(emitter)?.throttled_until > self.now;
        (!is_throttled).then(|| (place, self.choose(lane, task, alone)))
    }

    /// Until when a request waits for an agent that is down. Other tasks wait until their deadline.
    pub(super) fn patience_for_news(&self, task: &Task) -> Timestamp {
        match task.is_relayed() {
            true => task.submitted_at + self.policy(task).max_wait().unwrap_or_default(),
            false => Timestamp::NEVER,
        }
    }
}
