//! What each event does to the book.

use tenderbus_proto::event::Change;
use tenderbus_proto::{
    Action, Attempt, Delivered, Entry, Event, Judged, Message, Profile, Reviewed, Settlement,
    State, Task, TaskNumber, Timestamp, Verdict, Wallet,
};

use super::{Book, Live, Position};

impl Book {
    /// Applies every event of the entry with that sequence number.
    pub fn replay(&mut self, sequence: u64, entry: &Entry) {
        for (event, place) in entry.events.iter().zip(0..) {
            self.apply(
                event,
                Position {
                    entry: sequence,
                    event: place,
                },
            );
        }
    }

    /// Applies an event that stands at `position`. This cannot fail: the event is already a fact.
    pub fn apply(&mut self, event: &Event, position: Position) {
        let (number, name) = (event.task, &event.name);
        let Some(change) = &event.change else { return };
        match change {
            Change::Submitted(task) => self.admit(task),
            Change::BidsCalled(call) => {
                self.reserve_for_bids(number, call.reserve);
                self.count_turns(number, call.calls.cast_signed());
            }
            Change::Reserved(amount) => self.reserve_for_review(number, *amount),
            Change::Awarded(attempt) => self.award(number, attempt),
            Change::Resumed(attempt) => self.resume(number, attempt),
            Change::Withdrawn(_) => self.withdraw(number),
            Change::Charged(charge) => self.charge(number, charge),
            Change::Delivered(delivered) => self.deliver(number, delivered, event.at),
            Change::Reviewed(reviewed) => self.review(number, reviewed),
            Change::Judged(judged) => self.judge(number, judged, event.at),
            Change::Settled(settlement) => self.settle(number, *settlement),
            Change::Tallied(result) => self.update(number, |task| {
                task.tally = Some(result.clone());
                task.reason = None;
                State::Reviewing
            }),
            Change::Unfilled(board) => self.update(number, |task| {
                task.unfilled = board.clone();
                task.state()
            }),
            Change::Rescheduled(deadline) => self.update(number, |task| {
                task.deadline = *deadline;
                task.state()
            }),
            Change::Held(held) => self.update(number, |task| {
                task.reason = Some(held.reason.clone());
                task.deadline = held.until;
                State::Held
            }),
            Change::Stopping(reason) => self.update(number, |task| {
                task.reason = Some(reason.clone());
                if task.state() == State::Working {
                    State::Working
                } else {
                    State::Reviewing
                }
            }),
            Change::StepKept(step) => self.start_step(number, step, None),
            Change::Concluded(output) => self.update(number, |task| {
                task.output = Some(output.clone());
                State::Reviewing
            }),
            Change::Reopened(deadline) => self.update(number, |task| {
                (task.reason, task.deadline) = (None, *deadline);
                State::Reviewing
            }),
            Change::Ended(record) => self.end(record, position),
            Change::Registered(profile) => {
                self.registered
                    .insert(profile.name.clone(), Profile::clone(profile));
            }
            Change::IntakeRead(sequence) => self.intake_read = *sequence,
            Change::Funded(deposit) => self.ledger.fund(&name.account, deposit),
            Change::Renewed(wallet) => self.ledger.replace(Wallet::clone(wallet)),
            Change::Budgeted(budget) => {
                let batch = self.index.intern(&name.account, &name.batch);
                if let Some(batch) = self.index.batch_mut(batch) {
                    batch.budget = Some(*budget);
                }
            }
            Change::Trimmed(entry) => self.index.trim(*entry),
            Change::EpochBegan(_) => {}
        }
    }

    /// Changes a live task, and moves it to the state that `change` returns.
    fn update(&mut self, number: TaskNumber, change: impl FnOnce(&mut Task) -> State) {
        let Some(live) = self.live.get_mut(&number) else {
            return;
        };
        let before = live.task.state();
        let after = change(&mut live.task);
        live.task.set_state(after);
        if before != after && !live.task.is_errand() {
            self.index.recount(live.batch(), Some(before), Some(after));
        }
    }

    /// Changes a live task's latest attempt, and moves the task to `state`.
    fn update_attempt(
        &mut self,
        number: TaskNumber,
        state: State,
        change: impl FnOnce(&mut Attempt),
    ) {
        self.update(number, |task| {
            if let Some(attempt) = task.attempts.last_mut() {
                change(attempt);
            }
            state
        });
    }

    fn admit(&mut self, task: &Task) {
        let key = self.insert_live(task.clone());
        self.index.open(key, task.number);
        self.last_task = task.number;
        if !task.is_errand() {
            self.index.recount(key.batch, None, Some(task.state()));
        }
        self.reserve_for_plan(task);
    }

    pub(super) fn insert_live(&mut self, task: Task) -> super::Key {
        let key = self.index.key_of(&task);
        self.live_bytes += task.spec.encoded_len() as u64;
        if task.has_parent() {
            self.family.insert((task.parent, task.number));
        }
        self.live.insert(task.number, Box::new(Live { task, key }));
        key
    }

    fn award(&mut self, number: TaskNumber, attempt: &Attempt) {
        self.update(number, |task| {
            // Most tasks take one attempt, and a `Vec` would otherwise make room for four.
            task.attempts.reserve_exact(1);
            task.attempts.push(attempt.clone());
            (task.output, task.diff) = (None, None);
            task.serial += 1;
            State::Working
        });
        self.hold_for(number, attempt);
        self.count_turns(number, 1);
    }

    fn resume(&mut self, number: TaskNumber, resumed: &Attempt) {
        self.update(number, |task| {
            if let Some(attempt) = task.attempts.last_mut() {
                attempt.instance.clone_from(&resumed.instance);
                attempt.awarded_at = resumed.awarded_at;
                attempt.tariff = resumed.tariff;
                attempt.max_output_tokens = resumed.max_output_tokens;
                attempt.hold += resumed.hold;
            }
            task.serial += 1;
            State::Working
        });
        self.hold(number, resumed.hold);
        self.count_turns(number, 1);
    }

    fn withdraw(&mut self, number: TaskNumber) {
        let is_revision = self
            .task(number)
            .is_some_and(|task| task.revision_request().is_some());
        if is_revision {
            self.release_unless_escrowed(number);
        } else {
            self.release_attempt(number);
        }
        self.count_turns(number, -1);
        self.update(number, |task| {
            if !is_revision {
                task.attempts.pop();
            }
            State::Queued
        });
    }

    fn deliver(&mut self, number: TaskNumber, delivered: &Delivered, at: Timestamp) {
        self.update(number, |task| {
            task.output = Some(delivered.output.clone());
            task.files_read.extend(&delivered.files_read);
            task.files_read.sort_unstable();
            task.files_read.dedup();
            task.diff = delivered.diff.clone().map(Box::new);
            if let Some(attempt) = task.attempts.last_mut() {
                attempt.took = Some(at - attempt.awarded_at);
                attempt.request = None;
                attempt.due = delivered.due;
            }
            State::Reviewing
        });
        self.release_unless_escrowed(number);
    }

    fn review(&mut self, number: TaskNumber, reviewed: &Reviewed) {
        let state = if reviewed.request.is_some() {
            State::Queued
        } else {
            State::Reviewing
        };
        self.update_attempt(number, state, |attempt| {
            attempt.reviews.extend_from_slice(&reviewed.notes);
            attempt.request = reviewed.request.clone().map(Box::new);
            attempt.revisions += u32::from(reviewed.request.is_some());
        });
    }

    fn judge(&mut self, number: TaskNumber, judged: &Judged, at: Timestamp) {
        let is_lost = judged.verdict() == Verdict::Lost;
        self.update(number, |task| {
            if let Some(attempt) = task.attempts.last_mut() {
                attempt.verdict = judged.verdict;
                attempt.note.clone_from(&judged.note);
                attempt.request = None;
                attempt.took.get_or_insert(at - attempt.awarded_at);
            }
            task.verified = judged.verdict() == Verdict::Pass;
            match task.state() {
                State::Held => State::Held,
                _ if is_lost => State::Queued,
                _ => State::Reviewing,
            }
        });
        if is_lost {
            self.release_attempt(number);
        } else {
            self.release_unless_escrowed(number);
        }
    }

    fn settle(&mut self, number: TaskNumber, settlement: Settlement) {
        let action = settlement.action();
        self.update(number, |task| {
            if let Some(attempt) = task.attempts.last_mut() {
                attempt.settlement = Some(settlement);
            }
            task.reason = None;
            if action == Action::RefundRepost {
                State::Queued
            } else {
                State::Reviewing
            }
        });
        if !matches!(action, Action::ManualReview | Action::Wait) {
            self.release_attempt(number);
        }
    }

    fn release_unless_escrowed(&mut self, number: TaskNumber) {
        let attempt = self.task(number).and_then(|task| task.attempts.last());
        if attempt.is_some_and(|attempt| !attempt.escrowed && !attempt.hold.is_zero()) {
            self.release_attempt(number);
        }
    }

    fn end(&mut self, record: &Task, position: Position) {
        self.release_all(record.number);
        let Some(live) = self.live.remove(&record.number) else {
            // The owner's feedback has amended a task that had already ended.
            let key = self.index.key_of(record);
            return self.index.amend(key, record, position);
        };
        self.live_bytes = self
            .live_bytes
            .saturating_sub(live.task.spec.encoded_len() as u64);
        self.family.remove(&(record.parent, record.number));
        if !record.is_errand() {
            self.index
                .recount(live.batch(), Some(live.task.state()), None);
        }
        self.index.close(live.key, record, position);
    }
}
