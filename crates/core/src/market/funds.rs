//! How much a task may spend: the least that its own cap, its ancestors' caps, its batch's budget
//! and its wallet leave.

use tenderbus_proto::{Money, Task};

use super::Market;

/// What a task can draw on. `None` means that nothing limits it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Funds {
    /// What can be held at this moment.
    pub now: Option<Money>,
    /// What could be held if other tasks' holds all came back unspent.
    pub at_best: Option<Money>,
    /// Agent calls that may still be made.
    pub turns: Option<u32>,
}

impl Funds {
    pub fn covers_now(&self, amount: Money) -> bool {
        covers(self.now, amount)
    }

    pub fn covers_at_best(&self, amount: Money) -> bool {
        covers(self.at_best, amount)
    }

    /// Applies one limit, of which `unspent` is left, `held` of that is set aside, and `pinned` of
    /// that will not come back before this task has ended.
    fn limit(&mut self, unspent: Money, held: Money, pinned: Money) {
        lower(&mut self.now, unspent - held);
        lower(&mut self.at_best, unspent - pinned);
    }
}

/// Free work goes ahead even after an overrun has taken a budget below zero.
fn covers(left: Option<Money>, amount: Money) -> bool {
    amount.is_zero() || left.is_none_or(|left| amount <= left)
}

fn lower<T: Ord + Copy>(least: &mut Option<T>, value: T) {
    *least = Some(least.map_or(value, |least| least.min(value)));
}

impl Market {
    pub(super) fn funds(&self, task: &Task) -> Funds {
        let mut funds = Funds::default();
        // A review may use its parent's reserve, so for the review that money is not held at all.
        let mut usable = Money::ZERO;
        let mut pinned = Money::ZERO;
        let mut root = task;
        // A step's amount is set aside in every budget above it, so those limit it no further.
        let mut is_in_step = false;
        for member in self.book.lineage(task) {
            if task.is_review() && member.number == task.parent {
                usable = member.review_reserve;
            }
            pinned += member.review_reserve;
            pinned += member
                .attempts
                .last()
                .map_or(Money::ZERO, |attempt| attempt.hold);
            let policy = self.policy(member);
            if let Some(cap) = policy.max_cost().filter(|_| !is_in_step) {
                funds.limit(
                    cap - member.cost + usable,
                    member.held - member.allowance,
                    pinned,
                );
            }
            is_in_step |= member.is_step();
            if let Some(cap) = policy.max_turns() {
                lower(&mut funds.turns, cap.saturating_sub(member.turns));
            }
            root = member;
        }
        if is_in_step {
            return funds;
        }
        if let Some(batch) = self.book.index().batches().get(&root.account, &root.batch)
            && let Some(budget) = batch.budget
        {
            funds.limit(
                budget - batch.totals.spent + usable,
                batch.totals.reserved,
                pinned,
            );
        }
        if !task.payer.is_empty() {
            let wallet = self.book.ledger().wallet(&task.account, &task.payer);
            let (available, held) = wallet.map(|it| (it.available, it.held)).unwrap_or_default();
            funds.limit(available + held + usable, held, pinned);
        }
        funds
    }
}
