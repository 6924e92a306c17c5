//! What the market has decided, and its caller has yet to carry out.

use std::collections::BTreeMap;
use std::sync::Arc;

use tenderbus_proto::limits::FULL_MESSAGE;
use tenderbus_proto::{Entry, Event, Message, Orders, Outcome, Task, TaskNumber, Ticket};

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
    pub entries: Vec<(u64, Entry)>,
    /// For bidders.
    pub orders: BTreeMap<Address, Orders>,
    /// For the reviewer and the tally.
    pub jobs: BTreeMap<Desk, Vec<Task>>,
    /// Jobs to interrupt.
    pub recalls: Vec<Ticket>,
    /// Plans whose steps are to be started, from wherever they have come to.
    pub plans: Vec<TaskNumber>,
}

/// The outbox while it fills.
#[derive(Debug)]
pub(super) struct Draft {
    pub outbox: Outbox,
    entry: Entry,
    entry_bytes: usize,
    /// The sequence number of the last entry that was closed.
    closed: u64,
}

impl Draft {
    pub fn after(head: u64) -> Self {
        Self {
            outbox: Outbox::default(),
            entry: Entry::default(),
            entry_bytes: 0,
            closed: head,
        }
    }

    /// The last entry that nothing more can be added to.
    pub fn closed(&self) -> u64 {
        self.closed
    }

    /// Where the next event will stand.
    pub fn position(&self) -> Position {
        Position {
            entry: self.closed + 1,
            event: self.entry.events.len() as u32,
        }
    }

    pub fn push_event(&mut self, event: Event) {
        self.entry_bytes += event.encoded_len();
        self.entry.events.push(event);
    }

    pub fn push_outcome(&mut self, outcome: Outcome) {
        self.entry_bytes += outcome.encoded_len();
        self.entry.outcomes.push(outcome);
    }

    pub fn orders(&mut self, address: &Address) -> &mut Orders {
        self.outbox.orders.entry(address.clone()).or_default()
    }

    /// Marks a point where the book is consistent. Entries end only at these, so a crash never
    /// separates, say, a result from its charge.
    pub fn checkpoint(&mut self) {
        if self.entry_bytes >= FULL_MESSAGE {
            self.close_entry();
        }
    }

    pub fn take(&mut self) -> Outbox {
        self.close_entry();
        std::mem::take(&mut self.outbox)
    }

    fn close_entry(&mut self) {
        if std::mem::take(&mut self.entry_bytes) > 0 {
            self.closed += 1;
            self.outbox
                .entries
                .push((self.closed, std::mem::take(&mut self.entry)));
        }
    }
}
