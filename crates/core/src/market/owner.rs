//! The owner's say: cancel, approve, reject, decide and feedback.

use tenderbus_proto::event::Change;
use tenderbus_proto::{
    Action, Attempt, Event, Judged, Outcome, Reason, ReasonCode, Refusal, RefusalKind, Ruling,
    Settlement, State, Target, Task, TaskNumber, Timestamp, Verdict, cancel, ruling,
};

use super::Market;
use super::settle::outcome_of;
use crate::book::{Position, Slot};
use crate::vote;

impl Market {
    /// Cancels tasks and their descendants, and returns how many were unfinished.
    pub fn cancel(
        &mut self,
        account: &str,
        scope: &cancel::Scope,
        now: Timestamp,
    ) -> Result<u64, Refusal> {
        self.advance(now);
        let mut reason = Reason::new(ReasonCode::Cancelled, "cancelled by its owner");
        let mut numbers: Vec<_> = match scope {
            cancel::Scope::Task(target) => self
                .live(self.resolve(account, target)?)
                .map(|task| task.number)
                .into_iter()
                .collect(),
            cancel::Scope::Batch(batch) => {
                let unknown = || {
                    Refusal::new(
                        RefusalKind::NotFound,
                        format!("there is no batch named {batch:?}"),
                    )
                };
                self.book
                    .index()
                    .batches()
                    .get(account, batch)
                    .ok_or_else(unknown)?;
                let all = self.book.glimpses(TaskNumber::MAX);
                all.filter(|it| it.batch.account == account && it.batch.name == *batch)
                    .map(|it| it.number)
                    .collect()
            }
            cancel::Scope::Superseded(tasks) => {
                reason = Reason::new(ReasonCode::Superseded, "its row has left the batch");
                tasks.numbers.clone()
            }
        };
        let is_own = |task: &Task| task.account == account && !task.is_errand();
        numbers.retain(|&number| self.book.glance(number).is_some_and(|it| is_own(&it)));
        for &number in &numbers {
            self.draft.checkpoint();
            self.stop(number, reason.clone());
        }
        Ok(numbers.len() as u64)
    }

    /// Settles a held task as its owner says.
    pub fn rule(&mut self, account: &str, ruling: &Ruling, now: Timestamp) -> Result<(), Refusal> {
        self.advance(now);
        let slot = self.resolve(account, &ruling.target)?;
        let id = &ruling.target.id;
        let Some(task) = self.live(slot).filter(|task| task.state() == State::Held) else {
            let state = match slot {
                Slot::Closed(closed) => closed.state(),
                Slot::Live(_) => self.live(slot).map(Task::state).unwrap_or_default(),
            };
            return Err(Refusal::new(
                RefusalKind::Conflict,
                format!("{id:?} is {}, not held", state.name()),
            ));
        };
        let number = task.number;
        match (&ruling.ruling, &task.spec.vote, &task.tally) {
            (Some(ruling::Ruling::Approved(approved)), ..) if task.spec.plan.is_some() => {
                for step in self.held_work(number, *approved)? {
                    self.draft.checkpoint();
                    self.approve(step, *approved);
                }
            }
            (Some(ruling::Ruling::Approved(true)), None, _) if task.output.is_none() => {
                let message =
                    format!("{id:?} has no result to approve: its last attempt gave none");
                return Err(Refusal::new(RefusalKind::Conflict, message));
            }
            (Some(ruling::Ruling::Approved(approved)), None, _) => self.approve(number, *approved),
            (Some(ruling::Ruling::Option(option)), Some(_), Some(count)) => {
                let mut count = count.clone();
                vote::decide(&mut count, option)
                    .map_err(|error| Refusal::new(RefusalKind::Invalid, error))?;
                self.record(number, Change::Tallied(count));
                self.wind_up(number);
            }
            (_, None, _) => {
                return Err(Refusal::new(
                    RefusalKind::Invalid,
                    format!("{id:?} is no vote: approve or reject it"),
                ));
            }
            _ => {
                return Err(Refusal::new(
                    RefusalKind::Invalid,
                    format!("{id:?} is a vote: decide it by naming an option"),
                ));
            }
        }
        Ok(())
    }

    fn approve(&mut self, number: TaskNumber, approved: bool) {
        let Some(mut task) = self.book.task(number).cloned() else {
            return;
        };
        if let Some(judged) = self.overrule(&mut task, approved) {
            self.record(number, Change::Judged(judged));
        }
        let action = if approved {
            Action::AutoRelease
        } else {
            Action::Fail
        };
        let row = task
            .attempts
            .last()
            .and_then(|it| it.settlement)
            .map_or(0, |it| it.row);
        let reason = Reason::new(ReasonCode::Rejected, "rejected by its owner");
        self.settle(
            number,
            Settlement {
                action: action.into(),
                row,
            },
            Some(reason),
        );
    }

    /// Where the record is that [`Self::feedback`] would amend.
    pub fn feedback_target(&self, account: &str, target: &Target) -> Result<Position, Refusal> {
        match self.resolve(account, target)? {
            Slot::Closed(closed) if closed.state() == State::Done => Ok(closed.position()),
            _ => Err(Refusal::new(
                RefusalKind::Conflict,
                format!("{:?} is not done, so has no result to judge", target.id),
            )),
        }
    }

    /// Takes the owner's verdict on a finished task, whose `record` was read from `position`, and
    /// returns the record as it then stands.
    pub fn feedback(
        &mut self,
        mut record: Task,
        position: Position,
        passed: bool,
        now: Timestamp,
    ) -> Result<Task, Refusal> {
        self.advance(now);
        if !self.is_current(&record, position) {
            return Err(Refusal::new(
                RefusalKind::Unavailable,
                "the task changed meanwhile",
            ));
        }
        if record.attempts.is_empty() {
            return Err(Refusal::new(
                RefusalKind::Invalid,
                "no agent's work is on this record",
            ));
        }
        let was_verified = record.verified;
        if self.overrule(&mut record, passed).is_some() {
            record.retracted = was_verified;
            self.commit(Event::about(&record, self.now).with(Change::Ended(record.clone().into())));
        }
        Ok(record)
    }

    /// Puts the owner's verdict on a task's latest attempt and tells reputation, unless that is
    /// its verdict already.
    fn overrule(&mut self, task: &mut Task, passed: bool) -> Option<Judged> {
        let (verdict, note) = if passed {
            (Verdict::Pass, "")
        } else {
            (Verdict::Fail, "its owner found it wanting")
        };
        let attempt: &mut Attempt = task
            .attempts
            .last_mut()
            .filter(|it| it.verdict() != verdict)?;
        let earlier = attempt.verdict();
        attempt.set_verdict(verdict);
        note.clone_into(&mut attempt.note);
        task.verified = passed;
        let outcome = outcome_of(task, task.attempts.last()?, self.now);
        self.draft.push_outcome(match earlier {
            Verdict::Pending => outcome,
            _ => Outcome {
                billed: None,
                took: None,
                correction: earlier != Verdict::Unchecked,
                ..outcome
            },
        });
        Some(Judged {
            verdict: verdict.into(),
            note: note.to_owned(),
        })
    }
}
