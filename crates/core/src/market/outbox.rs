//! What the market has decided, and its caller has yet to carry out.

use std::collections::BTreeMap;
use std::sync::Arc;

use tenderbus_proto::event::Change;
use tenderbus_proto::limits::FULL_MESSAGE;
use tenderbus_proto::{
    Event, Money, Orders, Outcome, PackedEntry, Packer, State, StoredOutcomes, Task, TaskNumber,
    Ticket,
};

use super::Desk;
use crate::book::Position;

/// One instance of one agent.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    /// The agent's name.
    pub agent: Arc<str>,
    /// The instance's id.
    pub instance: Arc<str>,
}

/// Journal entries to append in order, then messages to send.
#[derive(Debug, Default)]
pub struct Outbox {
    /// Each with the sequence number that it must get. Any prefix of them is a consistent state.
    pub entries: Vec<(u64, PackedEntry)>,
    /// What happens in them.
    pub counts: Counts,
    /// For the reputation service: the outcomes in each of them.
    pub outcomes: Vec<StoredOutcomes>,
    /// For bidders.
    pub orders: BTreeMap<Address, Orders>,
    /// For the reviewer and the tally.
    pub jobs: BTreeMap<Desk, Vec<Task>>,
    /// Jobs to interrupt.
    pub recalls: Vec<Ticket>,
    /// Plans whose steps are to be started, from wherever they have come to.
    pub plans: Vec<TaskNumber>,
}

/// The sums of some events, for metrics.
#[derive(Debug, Default)]
pub struct Counts {
    /// Awards made.
    pub awards: u64,
    /// Money charged.
    pub spent: Money,
    /// Tasks that have ended, by state.
    pub ended: BTreeMap<State, u64>,
}

/// The outbox while it fills.
#[derive(Debug)]
pub(super) struct Draft {
    pub outbox: Outbox,
    entry: Packer,
    /// Those in the open entry.
    outcomes: Vec<Outcome>,
    /// The sequence number of the last entry that was closed.
    closed: u64,
    /// How many of the open entry's first events nobody is waiting for.
    unawaited: u32,
}

impl Draft {
    pub fn after(head: u64) -> Self {
        Self {
            outbox: Outbox::default(),
            entry: Packer::default(),
            outcomes: Vec::new(),
            closed: head,
            unawaited: 0,
        }
    }

    /// The last entry that nothing more can be added to.
    pub fn closed(&self) -> u64 {
        self.closed
    }

    /// Adds an event, and returns where it stands.
    pub fn push_event(&mut self, event: &mut Event) -> Position {
        let counts = &mut self.outbox.counts;
        match &event.change {
            Some(Change::Awarded(_)) => counts.awards += 1,
            Some(Change::Charged(charge)) => counts.spent += charge.amount,
            _ => {}
        }
        let position = Position {
            entry: self.closed + 1,
            event: self.entry.events(),
        };
        self.entry.push_event(event);
        position
    }

    /// Apart from the events, since feedback on a task records its ending again.
    pub fn count_ending(&mut self, state: State) {
        *self.outbox.counts.ended.entry(state).or_default() += 1;
    }

    pub fn push_outcome(&mut self, outcome: Outcome) {
        self.entry.push_outcome(&outcome);
        self.outcomes.push(outcome);
    }

    pub fn orders(&mut self, address: &Address) -> &mut Orders {
        self.outbox.orders.entry(address.clone()).or_default()
    }

    /// Whether anybody may be waiting for an event that has not been taken.
    pub fn is_awaited(&self) -> bool {
        !self.outbox.entries.is_empty() || self.entry.events() > self.unawaited
    }

    /// Whether there are events, and nobody is waiting for any.
    pub fn can_wait(&self) -> bool {
        self.unawaited > 0 && !self.is_awaited()
    }

    /// Notes that nobody is waiting for the events so far.
    pub fn mark_unawaited(&mut self) {
        self.unawaited = self.entry.events();
    }

    /// Marks a point where the book is consistent. Entries end only at these, so a crash never
    /// separates, say, a result from its charge.
    pub fn checkpoint(&mut self) {
        if self.entry.size() >= FULL_MESSAGE {
            self.close_entry();
        }
    }

    pub fn take(&mut self) -> Outbox {
        self.close_entry();
        std::mem::take(&mut self.outbox)
    }

    fn close_entry(&mut self) {
        if self.entry.size() > 0 {
            self.closed += 1;
            self.unawaited = 0;
            self.outbox.entries.push((self.closed, self.entry.finish()));
            self.outbox.outcomes.push(StoredOutcomes {
                entry: self.closed,
                outcomes: std::mem::take(&mut self.outcomes),
            });
        }
    }
}
