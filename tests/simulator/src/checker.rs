//! The invariants, checked against every entry that becomes durable.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use tenderbus_core::book::{Book, Position, Slot};
use tenderbus_core::reputation::Reputation;
use tenderbus_core::review::MAX_REVISIONS;
use tenderbus_proto::event::Change;
use tenderbus_proto::{
    Attempt, Charged, DecodeError, Entry, Event, Money, State, Task, TaskNumber, Ticket, Verdict,
};

use crate::bidder::stamp;
use crate::owner::ACCOUNT;
use crate::scenario::Scenario;

/// The largest backlog whose sums are checked after every entry.
const SUMMED: u64 = 200;

/// An invariant that does not hold.
#[derive(Debug)]
pub struct Violation(pub(crate) String);

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<DecodeError> for Violation {
    fn from(error: DecodeError) -> Self {
        Self(format!("what was stored cannot be read back: {error}"))
    }
}

macro_rules! require {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err($crate::Violation(format!($($message)*)));
        }
    };
}
pub(crate) use require;

/// Follows the journal with a book of its own, and with sums that owe nothing to the book's.
#[derive(Default)]
pub struct Checker {
    pub book: Book,
    pub events: Vec<Event>,
    pub records: BTreeMap<TaskNumber, Task>,
    pub reputation: Reputation,
    slots: BTreeMap<String, u32>,
    names: BTreeSet<(String, String, u64)>,
    delivered: BTreeSet<Ticket>,
    paid: BTreeSet<Ticket>,
    /// By wallet; the empty name stands for none.
    spent: BTreeMap<String, Money>,
}

impl Checker {
    pub fn new(scenario: &Scenario) -> Self {
        let slots = scenario
            .agents
            .iter()
            .map(|it| (it.profile.name.clone(), it.slots));
        Self {
            slots: slots.collect(),
            ..Self::default()
        }
    }

    pub fn check(&mut self, sequence: u64, entry: &Entry) -> Result<(), Violation> {
        for (event, place) in entry.events.iter().zip(0..) {
            let task = self.book.task(event.task).cloned();
            self.check_event(event, task)
                .map_err(|it| Violation(format!("{it}\nin {event:?}")))?;
            self.book.apply(
                &mut event.clone(),
                Position {
                    entry: sequence,
                    event: place,
                },
            );
            self.events.push(event.clone());
        }
        if self.book.backlog().0 <= SUMMED {
            self.check_slots()?;
            self.check_holds()?;
            self.check_wallets()?;
        }
        Ok(())
    }

    fn check_event(&mut self, event: &Event, task: Option<Task>) -> Result<(), Violation> {
        let (Some(change), Some(task)) = (&event.change, task) else {
            if let Some(Change::Submitted(new)) = &event.change {
                let is_first =
                    self.names
                        .insert((new.batch.clone(), new.spec.id.clone(), new.digest));
                require!(
                    is_first || !new.batch.is_empty(),
                    "a repeated submission made a second task"
                );
            } else {
                require!(
                    event.task == TaskNumber::default(),
                    "an event follows its task's end"
                );
            }
            return Ok(());
        };
        let attempt = task.attempts.last().cloned().unwrap_or_default();
        match change {
            Change::Awarded(award) => check_award(&task, award)?,
            Change::Resumed(_) => {
                require!(attempt.revisions <= MAX_REVISIONS, "revisions do not end")
            }
            Change::Delivered(delivered) => {
                let expected = stamp(&attempt.instance, task.ticket());
                require!(
                    delivered.output.text.starts_with(&expected),
                    "a superseded attempt's result was accepted; expected {expected}"
                );
                require!(
                    self.delivered.insert(task.ticket()),
                    "an award had two results"
                );
            }
            Change::Charged(charge) => self.check_charge(&task, &attempt, charge)?,
            Change::Ended(record) => {
                require!(
                    self.book.children(task.number).next().is_none(),
                    "a parent ended before its children"
                );
                require!(
                    record.state() != State::Done || record.output.is_some(),
                    "done with no result"
                );
                require!(
                    !record.verified || attempt.verdict() == Verdict::Pass,
                    "verified without a pass"
                );
                self.records.insert(task.number, Task::clone(record));
            }
            _ => {}
        }
        Ok(())
    }

    fn check_charge(
        &mut self,
        task: &Task,
        attempt: &Attempt,
        charge: &Charged,
    ) -> Result<(), Violation> {
        require!(
            charge.for_bid || self.paid.insert(task.ticket()),
            "an award was paid twice"
        );
        require!(
            charge.for_bid
                || !attempt.escrowed
                || attempt.verdict() == Verdict::Pass
                || attempt.verdict() == Verdict::Unchecked,
            "escrow was paid for work that was not accepted"
        );
        // No simulated agent bills past its cap.
        require!(
            charge.overrun.is_zero(),
            "a charge was not covered by its hold"
        );
        *self.spent.entry(task.payer.clone()).or_default() += charge.amount;
        Ok(())
    }

    fn check_slots(&self) -> Result<(), Violation> {
        let mut busy = BTreeMap::<_, u32>::new();
        let working = self
            .book
            .tasks()
            .filter(|task| task.state() == State::Working);
        for attempt in working.filter_map(|task| task.attempts.last()) {
            let count = busy.entry(&attempt.instance).or_default();
            *count += 1;
            require!(
                Some(&*count) <= self.slots.get(&attempt.agent),
                "{} has more awards than slots",
                attempt.instance
            );
        }
        Ok(())
    }

    fn check_holds(&self) -> Result<(), Violation> {
        for task in self.book.tasks() {
            let children = self
                .book
                .children(task.number)
                .filter_map(|child| self.book.task(child));
            let attempts = task.attempts.iter().map(|attempt| attempt.hold);
            let parts = attempts
                .chain(children.map(|child| child.held))
                .sum::<Money>()
                + task.review_reserve
                + task.bid_reserve;
            require!(
                task.held == parts && parts >= Money::ZERO,
                "what a task holds does not add up: {task:?}"
            );
            let cap = task.spec.terms.as_ref().and_then(|terms| terms.max_cost);
            require!(
                cap.is_none_or(|cap| task.cost + task.held <= cap),
                "max_cost is exceeded: {task:?}"
            );
        }
        for batch in self.book.index().batches().all() {
            let committed = batch.totals.spent + batch.totals.reserved;
            require!(
                batch.budget.is_none_or(|budget| committed <= budget),
                "a budget is exceeded: {batch:?}"
            );
        }
        Ok(())
    }

    fn check_wallets(&self) -> Result<(), Violation> {
        for wallet in self.book.ledger().wallets(ACCOUNT) {
            let roots = self
                .book
                .tasks()
                .filter(|task| task.payer == wallet.name && !task.has_parent());
            require!(
                wallet.available + wallet.held + wallet.spent == wallet.funded,
                "money is not conserved: {wallet:?}"
            );
            require!(
                wallet.available >= Money::ZERO,
                "a wallet is overdrawn: {wallet:?}"
            );
            require!(
                wallet.held == roots.map(|task| task.held).sum(),
                "a hold has no task: {wallet:?}"
            );
            require!(
                wallet.spent == self.spent.get(&wallet.name).copied().unwrap_or_default(),
                "spending is not its charges: {wallet:?}"
            );
        }
        Ok(())
    }

    pub fn check_at_rest(
        &self,
        acknowledged: &BTreeSet<(String, String)>,
    ) -> Result<(), Violation> {
        for (batch, id) in acknowledged {
            let slot = self.book.index().get(ACCOUNT, batch, id);
            require!(
                matches!(slot, Some(Slot::Closed(_))),
                "the acknowledged task {id} was lost"
            );
        }
        let charged: Money = self.spent.values().copied().sum();
        let roots = self.records.values().filter(|task| !task.has_parent());
        require!(
            charged == roots.map(|task| task.cost).sum(),
            "the records do not show all that was charged"
        );
        require!(
            charged
                == self
                    .book
                    .ledger()
                    .earnings(ACCOUNT)
                    .map(|it| it.amount)
                    .sum(),
            "earnings are not what was charged"
        );
        for batch in self.book.index().batches().all() {
            let totals = batch.totals;
            let unfinished = totals.queued + totals.working + totals.reviewing + totals.held;
            require!(
                unfinished == 0 && totals.reserved.is_zero(),
                "a batch's totals are off: {batch:?}"
            );
        }
        self.check_wallets()
    }
}

fn check_award(task: &Task, award: &Attempt) -> Result<(), Violation> {
    let failed: Vec<_> = task.attempts_with(Verdict::Fail).collect();
    let reposts = task
        .spec
        .terms
        .as_ref()
        .and_then(|terms| terms.reposts)
        .unwrap_or(2);
    require!(
        task.state() == State::Queued && task.reason.is_none(),
        "a task was awarded while {}",
        task.state().name()
    );
    require!(
        failed.iter().all(|it| it.agent != award.agent),
        "an agent got a task that it had failed"
    );
    require!(
        failed.len() as u32 <= reposts,
        "a task was reposted too often"
    );
    require!(
        task.attempts_with(Verdict::Lost).count() < 5,
        "a task went on after five losses"
    );
    Ok(())
}
