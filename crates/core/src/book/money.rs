//! Moves a task's money. Each move shows in its wallet, in its ancestors and in its root's batch.

use tenderbus_proto::{Charged, Money, TaskNumber};

use super::ledger::Pot;
use super::{Book, Live};

impl Book {
    /// Sets `amount` aside for a task, or frees it if it is negative.
    pub(super) fn hold(&mut self, number: TaskNumber, amount: Money) {
        if amount.is_zero() {
            return;
        }
        self.transfer(number, [Pot::Available, Pot::Held], amount);
        self.roll_up(number, amount, Money::ZERO, 0);
    }

    /// Holds what a new attempt needs, drawing first on the parent's review reserve.
    pub(super) fn hold_for_attempt(
        &mut self,
        number: TaskNumber,
        hold: Money,
        from_reserve: Money,
    ) {
        self.reserve_in_parent(number, -from_reserve);
        self.hold(number, hold);
    }

    /// Frees what is left of the latest attempt's hold.
    pub(super) fn release_attempt(&mut self, number: TaskNumber) {
        let attempt = self
            .task_mut(number)
            .and_then(|task| task.attempts.last_mut());
        let Some(attempt) = attempt else { return };
        let hold = std::mem::take(&mut attempt.hold);
        let from_reserve = std::mem::take(&mut attempt.from_reserve);
        self.hold(number, -hold);
        self.reserve_in_parent(number, from_reserve.min(hold));
    }

    /// Adds to the money that waits for a task's reviews.
    pub(super) fn reserve_for_review(&mut self, number: TaskNumber, amount: Money) {
        if let Some(task) = self.task_mut(number) {
            task.review_reserve += amount;
            self.hold(number, amount);
        }
    }

    /// Sets the money that waits for a task's model bids.
    pub(super) fn reserve_for_bids(&mut self, number: TaskNumber, amount: Money) {
        if let Some(task) = self.task_mut(number) {
            let change = amount - std::mem::replace(&mut task.bid_reserve, amount);
            self.hold(number, change);
        }
    }

    /// Frees all that a task holds.
    pub(super) fn release_all(&mut self, number: TaskNumber) {
        let Some(task) = self.task(number).filter(|task| !task.held.is_zero()) else {
            return;
        };
        self.reserve_for_review(number, -task.review_reserve);
        self.reserve_for_bids(number, Money::ZERO);
        self.release_attempt(number);
        self.release_for_plan(number);
    }

    /// Pays an agent from what was held for it, and from what is available if that falls short.
    pub(super) fn charge(&mut self, number: TaskNumber, charge: &Charged) {
        let Some(task) = self.live.get_mut(number).and_then(Live::task_mut) else {
            return;
        };
        let held = match task.attempts.last_mut().filter(|_| !charge.for_bid) {
            Some(attempt) => {
                attempt.cost += charge.amount;
                attempt.overrun += charge.overrun;
                attempt.estimated |= charge.estimated;
                attempt.from_reserve = (attempt.from_reserve - charge.amount).max(Money::ZERO);
                &mut attempt.hold
            }
            None => &mut task.bid_reserve,
        };
        let covered = charge.amount.min(*held);
        *held -= covered;
        self.ledger
            .earn(&task.account, &charge.agent, charge.amount);
        self.transfer(number, [Pot::Held, Pot::Spent], covered);
        self.transfer(
            number,
            [Pot::Available, Pot::Spent],
            charge.amount - covered,
        );
        self.roll_up(number, -covered, charge.amount, 0);
    }

    /// Counts agent calls against a task and its ancestors.
    pub(super) fn count_turns(&mut self, number: TaskNumber, turns: i32) {
        self.roll_up(number, Money::ZERO, Money::ZERO, turns);
    }

    fn reserve_in_parent(&mut self, child: TaskNumber, amount: Money) {
        if !amount.is_zero()
            && let Some(parent) = self.task(child).map(|task| task.parent)
        {
            self.reserve_for_review(parent, amount);
        }
    }

    fn transfer(&mut self, number: TaskNumber, route: [Pot; 2], amount: Money) {
        if let Some(live) = self.live.get(number).filter(|_| !amount.is_zero()) {
            let task = live.task();
            self.ledger
                .transfer(&task.account, &task.payer, route, amount);
        }
    }

    pub(super) fn roll_up(
        &mut self,
        mut number: TaskNumber,
        mut held: Money,
        spent: Money,
        turns: i32,
    ) {
        while let Some(live) = self.live.get_mut(number)
            && let Some(task) = live.task_mut()
        {
            task.held += held;
            task.cost += spent;
            task.turns = task.turns.saturating_add_signed(turns);
            if task.is_step() {
                held += super::plans::top_up(task, &mut self.ledger);
            }
            if task.has_parent() {
                number = task.parent;
                continue;
            }
            self.index.batches.add_money(live.batch(), held, spent);
            return;
        }
    }
}
