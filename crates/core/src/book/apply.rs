//! What each event does to the book.

use tenderbus_proto::event::Change;
use tenderbus_proto::{
    Action, Attempt, Delivered, Entry, Event, Judged, Reviewed, Settlement, State, Task,
    TaskNumber, Timestamp, Verdict,
};

use super::index::Key;
use super::{Book, Live, Position};

impl Book {
    /// Applies every event of the entry with that sequence number.
    pub fn replay(&mut self, sequence: u64, entry: Entry) {
        for (mut event, place) in entry.events.into_iter().zip(0..) {
            let number = event.task;
            let position = Position {
                entry: sequence,
                event: place,
            };
            self.apply(&mut event, position);
            self.pack(number);
        }
    }

    /// Takes the change out of an event that stands at `position`, and applies it. This cannot
    /// fail: the event is already a fact.
    pub fn apply(&mut self, event: &mut Event, position: Position) {
        let (number, name) = (event.task, &event.name);
        let Some(change) = event.change.take() else {
            return;
        };
        match change {
            Change::Submitted(task) => self.admit(task),
            Change::BidsCalled(call) => {
                self.reserve_for_bids(number, call.reserve);
                self.count_turns(number, call.calls.cast_signed());
            }
            Change::Reserved(amount) => self.reserve_for_review(number, amount),
            Change::Awarded(attempt) => self.award(number, *attempt),
            Change::Resumed(attempt) => self.resume(number, &attempt),
            Change::Withdrawn(_) => self.withdraw(number),
            Change::Charged(charge) => self.charge(number, &charge),
            Change::Delivered(delivered) => self.deliver(number, delivered, event.at),
            Change::Reviewed(reviewed) => self.review(number, reviewed),
            Change::Judged(judged) => self.judge(number, judged, event.at),
            Change::Settled(settlement) => self.settle(number, settlement),
            Change::Tallied(result) => self.update(number, |task| {
                task.tally = Some(result);
                task.reason = None;
                State::Reviewing
            }),
            Change::Unfilled(board) => self.update(number, |task| {
                task.unfilled = board;
                task.state()
            }),
            Change::Rescheduled(deadline) => self.update(number, |task| {
                (task.deadline, task.rescheduled_at) = (deadline, Some(event.at));
                task.state()
            }),
            Change::Held(held) => self.update(number, |task| {
                task.reason = Some(held.reason);
                task.deadline = held.until;
                State::Held
            }),
            Change::Stopping(reason) => self.update(number, |task| {
                task.reason = Some(reason);
                if task.state() == State::Working {
                    State::Working
                } else {
                    State::Reviewing
                }
            }),
            Change::StepKept(step) => self.start_step(number, &step, None),
            Change::Concluded(output) => self.update(number, |task| {
                task.output = Some(output);
                State::Reviewing
            }),
            Change::Reopened(deadline) => self.update(number, |task| {
                (task.reason, task.deadline, task.rescheduled_at) =
                    (None, deadline, Some(event.at));
                State::Reviewing
            }),
            Change::Ended(record) => self.end(&record, position),
            Change::Registered(profile) => {
                self.registered.insert(profile.name.clone(), *profile);
            }
            Change::IntakeRead(sequence) => self.intake_read = sequence,
            Change::Funded(deposit) => self.ledger.fund(&name.account, &deposit),
            Change::Renewed(wallet) => self.ledger.replace(*wallet),
            Change::Budgeted(budget) => {
                self.index
                    .batches
                    .set_budget(&name.account, &name.batch, budget)
            }
            Change::Trimmed(entry) => self.index.trim(entry),
            Change::EpochBegan(_) => {}
        }
    }

    /// Changes a live task, and moves it to the state that `change` returns.
    fn update(&mut self, number: TaskNumber, change: impl FnOnce(&mut Task) -> State) {
        let Some(live) = self.live.get_mut(number) else {
            return;
        };
        let Some(task) = live.task_mut() else { return };
        let before = task.state();
        let after = change(task);
        task.set_state(after);
        if before != after && !task.is_errand() {
            self.index
                .batches
                .recount(live.batch(), Some(before), Some(after));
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

    fn admit(&mut self, task: Box<Task>) {
        let (number, counted) = (task.number, (!task.is_errand()).then(|| task.state()));
        let of_plan = (task.run.is_some() || task.is_step()).then(|| task.clone());
        self.activities.admit(&task);
        let key = self.insert_live(task);
        self.index.open(key, number);
        self.index.batches.recount(key.batch, None, counted);
        self.last_task = number;
        if let Some(task) = of_plan {
            self.reserve_for_plan(&task);
        }
    }

    pub(super) fn insert_live(&mut self, task: Box<Task>) -> Key {
        let (number, key) = (task.number, self.index.key_of(&task));
        if task.has_parent() {
            self.family.insert((task.parent, number));
            self.index.count_children(task.parent, 1);
        }
        let live = Live::new(task, key);
        self.live_bytes += u64::from(live.spec_bytes);
        self.live.insert(number, live);
        key
    }

    fn award(&mut self, number: TaskNumber, attempt: Attempt) {
        let (hold, from_reserve) = (attempt.hold, attempt.from_reserve);
        self.update(number, |task| {
            // Most tasks take one attempt, and a `Vec` would otherwise make room for four.
            task.attempts.reserve_exact(1);
            task.attempts.push(attempt);
            (task.output, task.diff) = (None, None);
            task.serial += 1;
            State::Working
        });
        self.hold_for_attempt(number, hold, from_reserve);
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

    fn deliver(&mut self, number: TaskNumber, delivered: Delivered, at: Timestamp) {
        self.update(number, |task| {
            task.output = Some(delivered.output);
            task.files_read.extend(&delivered.files_read);
            task.files_read.sort_unstable();
            task.files_read.dedup();
            task.diff = delivered.diff.map(Box::new);
            if let Some(attempt) = task.attempts.last_mut() {
                attempt.took = Some(at - attempt.awarded_at);
                attempt.request = None;
                attempt.due = delivered.due;
            }
            State::Reviewing
        });
        self.release_unless_escrowed(number);
    }

    fn review(&mut self, number: TaskNumber, reviewed: Reviewed) {
        let state = if reviewed.request.is_some() {
            State::Queued
        } else {
            State::Reviewing
        };
        self.update_attempt(number, state, |attempt| {
            attempt.reviews.extend(reviewed.notes);
            attempt.revisions += u32::from(reviewed.request.is_some());
            attempt.request = reviewed.request.map(Box::new);
        });
    }

    fn judge(&mut self, number: TaskNumber, judged: Judged, at: Timestamp) {
        let verdict = judged.verdict();
        let is_lost = verdict == Verdict::Lost;
        self.update(number, |task| {
            if let Some(attempt) = task.attempts.last_mut() {
                attempt.verdict = judged.verdict;
                attempt.note = judged.note;
                attempt.request = None;
                attempt.took.get_or_insert(at - attempt.awarded_at);
            }
            task.verified = verdict == Verdict::Pass;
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
        let Some(live) = self.live.remove(record.number) else {
            // The owner's feedback has amended a task that had already ended.
            self.activities.amend(record);
            let key = self.index.key_of(record);
            return self.index.amend(key, record, position);
        };
        self.live_bytes -= u64::from(live.spec_bytes);
        if self.family.remove(&(record.parent, record.number)) {
            self.index.count_children(record.parent, -1);
        }
        if !record.is_errand() {
            self.index
                .batches
                .recount(live.batch(), Some(live.state()), None);
        }
        self.index.close(live.key, record, position);
        self.activities.end(record);
    }
}
