//! From a verdict to a task's end: the settlement table, holds, stops and the final record.

use tenderbus_proto::event::Change;
use tenderbus_proto::{
    Action, Attempt, Held, Judged, Money, Outcome, Reason, ReasonCode, Settlement, State, Task,
    TaskNumber, Timestamp, Verdict,
};

use super::Market;
use crate::tables::Facts;

impl Market {
    /// Records the verdict on a task's latest attempt, and does what the settlement table says.
    pub(super) fn judge(&mut self, number: TaskNumber, verdict: Verdict, note: String) {
        self.record(
            number,
            Change::Judged(Judged {
                verdict: verdict.into(),
                note,
            }),
        );
        let Some(task) = self.book.task(number) else {
            return;
        };
        let Some(attempt) = task.attempts.last() else {
            return;
        };
        let outcome = outcome_of(task, attempt, self.now);
        let facts = self.facts(task, attempt);
        let mut settlement = self.settings.tables.settle(&facts);
        // Whatever an operator's table says, a task is auctioned again only while it can be.
        if settlement.action() == Action::RefundRepost && facts.reposts_left == 0 {
            settlement.set_action(Action::Fail);
        }
        let reason = why(settlement, &facts, task, attempt);
        self.draft.push_outcome(outcome);
        self.settle(number, settlement, reason);
    }

    fn facts(&self, task: &Task, attempt: &Attempt) -> Facts {
        let policy = self.policy(task);
        let failures = task.attempts_with(Verdict::Fail).count() as u32;
        let may_repost =
            attempt.verdict() == Verdict::Fail && !self.screen(task).suitable.is_empty();
        let ceiling = || {
            let (passes, attempts) = self.reputation.verified(&attempt.agent);
            self.settings.tables.ceiling(passes, attempts)
        };
        Facts {
            verdict: attempt.verdict(),
            escrowed: attempt.escrowed && !task.is_errand(),
            auto_approve: policy.auto_approve() || task.is_errand(),
            within_ceiling: attempt.due.amount.is_zero() || attempt.due.amount <= ceiling(),
            reposts_left: if may_repost {
                (policy.reposts() + 1).saturating_sub(failures)
            } else {
                0
            },
        }
    }

    /// Carries out a settlement. `reason` is for one that holds or fails the task.
    pub(super) fn settle(
        &mut self,
        number: TaskNumber,
        settlement: Settlement,
        reason: Option<Reason>,
    ) {
        let attempt = self.book.task(number).and_then(|task| task.attempts.last());
        if let Some(attempt) = attempt.filter(|_| settlement.action() == Action::AutoRelease) {
            self.charge_attempt(number, attempt.due);
        }
        self.record(number, Change::Settled(settlement));
        self.lanes.offer_money();
        match settlement.action() {
            Action::AutoRelease => self.wind_up(number),
            Action::RefundRepost => {
                self.stop_children(number, "its parent's attempt failed");
                self.enqueue(number);
            }
            Action::Fail => self.stop(number, reason.unwrap_or_default()),
            Action::ManualReview | Action::Wait => {
                self.hold(number, reason.unwrap_or_default(), None)
            }
        }
    }

    /// Makes a task wait for its owner, until the given time or for as long as holds last.
    pub(super) fn hold(&mut self, number: TaskNumber, reason: Reason, until: Option<Timestamp>) {
        let Some(task) = self.book.task(number) else {
            return;
        };
        let until = until.unwrap_or(self.now + self.settings.timing.hold);
        self.deadlines.remove(&(task.deadline, number));
        self.deadlines.insert((until, number));
        self.record(number, Change::Held(Held { reason, until }));
    }

    /// A task's deadline has come, or its hold has run out.
    pub(super) fn expire(&mut self, number: TaskNumber) {
        let Some(task) = self.book.task(number) else {
            return;
        };
        let is_accepted = task
            .attempts
            .last()
            .and_then(|it| it.settlement)
            .is_some_and(|it| it.action() == Action::AutoRelease);
        match (task.state(), &task.tally) {
            (State::Held, Some(undecided)) => {
                self.record(number, Change::Tallied(undecided.clone()));
                self.wind_up(number);
            }
            (State::Held, None) => {
                self.fail(
                    number,
                    ReasonCode::HoldExpired,
                    "its owner neither approved nor rejected it in time",
                );
            }
            // It waits only for its children, whose deadlines are no later than its own.
            _ if is_accepted || task.tally.is_some() => {}
            (state, _) => {
                let allowed = task.time_allowed();
                self.fail(
                    number,
                    ReasonCode::Deadline,
                    format!("still {} after {allowed}", state.name()),
                );
            }
        }
    }

    /// Binds a task and its descendants to end for `reason`, and interrupts what is under way.
    pub(super) fn stop(&mut self, number: TaskNumber, reason: Reason) {
        if self.book.task(number).is_none_or(Task::is_stopping) {
            return;
        }
        if let Some(lane) = self.lanes.of_task(number) {
            if self.lanes.get(lane).is_some_and(|lane| lane.len() == 1) {
                self.close_round(lane);
            }
            self.lanes.remove(number, self.now);
        }
        self.recall_job(number);
        let for_children = parent_ended(&reason);
        self.record(number, Change::Stopping(reason));
        self.stop_children(number, &for_children);
        if self.leases.contains_key(&number) {
            self.interrupt(number);
        } else if self
            .book
            .task(number)
            .is_some_and(|task| task.state() == State::Working)
        {
            self.adopt_lease(number);
        } else {
            self.wind_up(number);
        }
    }

    /// Stops the children that an earlier owner had yet to reach when it was stopping a task.
    pub(super) fn finish_stopping(&mut self, number: TaskNumber) {
        let parent = self
            .book
            .children(number)
            .next()
            .and_then(|_| self.book.task(number));
        let reason = parent
            .filter(|it| it.is_stopping())
            .and_then(|it| it.reason.as_ref());
        if let Some(why) = reason.map(parent_ended) {
            self.draft.checkpoint();
            self.stop_children(number, &why);
        }
    }

    pub(super) fn stop_children(&mut self, parent: TaskNumber, why: &str) {
        for child in self.book.children(parent).collect::<Vec<_>>() {
            self.stop(child, Reason::new(ReasonCode::Cancelled, why));
        }
    }

    /// Ends a task whose fate is decided, unless an agent or a child is still at work on it. A
    /// parent outlasts its children so that its record holds all that they cost.
    pub(super) fn wind_up(&mut self, number: TaskNumber) {
        let Some(task) = self.book.task(number).filter(|task| is_decided(task)) else {
            return;
        };
        if self.book.children(number).next().is_some() {
            return;
        }
        let (parent, freed) = (task.parent, task.held);
        self.deadlines.remove(&(task.deadline, number));
        self.dormant.remove(&number);
        self.relays.remove(&number);
        let record = Box::new(final_record(task, self.now));
        self.draft.count_ending(record.state());
        self.record(number, Change::Ended(record));
        if !freed.is_zero() {
            self.lanes.offer_money();
        }
        if parent != TaskNumber::default() {
            self.reopen_plan(parent);
            // Safe to split here: a new owner winds up the parent, and stops the other children.
            self.draft.checkpoint();
            self.wind_up(parent);
        }
    }
}

fn parent_ended(reason: &Reason) -> String {
    format!("its parent ended: {}", reason.code().name())
}

/// Whether nothing but its children stands between a task and its end.
fn is_decided(task: &Task) -> bool {
    let action = task
        .attempts
        .last()
        .and_then(|it| it.settlement)
        .map(|it| it.action());
    match task.state() {
        State::Working | State::Held => false,
        _ if task.is_conducted() && task.output.is_some() => true,
        _ => task.reason.is_some() || task.tally.is_some() || action == Some(Action::AutoRelease),
    }
}

fn final_record(task: &Task, now: Timestamp) -> Task {
    let mut record = task.clone();
    record.set_state(match task.reason.as_ref().map(Reason::code) {
        None => State::Done,
        Some(ReasonCode::Cancelled | ReasonCode::Superseded) => State::Cancelled,
        Some(_) => State::Failed,
    });
    record.verified &= task.reason.is_none();
    record.ended_at = Some(now);
    (record.held, record.review_reserve, record.bid_reserve) =
        (Money::ZERO, Money::ZERO, Money::ZERO);
    record.allowance = Money::ZERO;
    if let Some(run) = &mut record.run {
        run.earmarks.clear();
    }
    if let Some(attempt) = record.attempts.last_mut() {
        (attempt.hold, attempt.from_reserve) = (Money::ZERO, Money::ZERO);
        if attempt.verdict() == Verdict::Pending {
            attempt.set_verdict(Verdict::Unchecked);
        }
    }
    record
}

/// What the reputation service is told of a judged attempt.
pub(super) fn outcome_of(task: &Task, attempt: &Attempt, now: Timestamp) -> Outcome {
    let is_fail = attempt.verdict() == Verdict::Fail;
    // An escrowed failure, or a free reread, says nothing of whether the agent's quotes are honest.
    let billed =
        Some(attempt.cost.max(attempt.due.amount)).filter(|it| !(attempt.escrowed && it.is_zero()));
    Outcome {
        agent: attempt.agent.clone(),
        domain: task.spec.domain.clone(),
        passed: (attempt.verdict() != Verdict::Unchecked).then_some(!is_fail),
        repost: task.attempts_with(Verdict::Fail).count() > usize::from(is_fail),
        confidence: attempt.confidence,
        quote: attempt.quote,
        billed,
        took: attempt.took,
        at: now,
        ..Outcome::default()
    }
}

/// The reason on the record of a task that a settlement holds or fails.
fn why(settlement: Settlement, facts: &Facts, task: &Task, attempt: &Attempt) -> Option<Reason> {
    let (agent, note) = (&attempt.agent, &attempt.note);
    let has_failed = facts.verdict == Verdict::Fail;
    let (code, message) = match settlement.action() {
        Action::AutoRelease | Action::RefundRepost => return None,
        Action::Fail if has_failed => {
            let message = match task.attempts_with(Verdict::Fail).count() {
                1 => format!("{agent} failed, and no repost is possible: {note}"),
                failures => format!("{failures} agents failed; the last, {agent}: {note}"),
            };
            (ReasonCode::AttemptsExhausted, message)
        }
        Action::Fail => (
            ReasonCode::Rejected,
            format!("row {} of the settlement table fails it", settlement.row),
        ),
        Action::ManualReview | Action::Wait => {
            let message = if has_failed {
                format!("the last attempt failed, and its pay is in escrow: {note}")
            } else if !facts.auto_approve {
                "auto_approve is off".to_owned()
            } else if !facts.within_ceiling {
                format!(
                    "{} is above {agent}'s auto-release ceiling",
                    attempt.due.amount
                )
            } else {
                "the settlement table leaves it to its owner".to_owned()
            };
            (ReasonCode::NeedsApproval, message)
        }
    };
    Some(Reason::new(code, message))
}
