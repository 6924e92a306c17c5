//! A shard's durable state. Only [`Book::apply`] changes it, so replaying the journal rebuilds it.

mod activity;
mod apply;
mod batches;
mod index;
mod ledger;
mod live;
mod money;
mod plans;
mod snapshot;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use tenderbus_proto::{Batch, Profile, State, Task, TaskNumber};

use self::activity::Activities;
pub use self::batches::Batches;
pub use self::index::{Closed, Index, Position, Slot};
pub use self::ledger::Ledger;
use self::live::Live;
pub use self::snapshot::Snapshotting;
use crate::numbered::Numbered;

/// A backlog of up to this many tasks is not worth packing. A debug build packs nearly all, so that
/// every test covers packing.
const ROOMY: usize = if cfg!(debug_assertions) { 8 } else { 50_000 };

/// Everything that a shard must not forget.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Book {
    live: Numbered<Live>,
    /// The encoded size of the live tasks' specs.
    live_bytes: u64,
    /// Pairs of a live parent and a live child.
    family: BTreeSet<(TaskNumber, TaskNumber)>,
    index: Index,
    ledger: Ledger,
    activities: Activities,
    registered: BTreeMap<String, Profile>,
    last_task: TaskNumber,
    intake_read: u64,
}

/// What can be told of an unfinished task without unpacking it.
pub struct Glimpse<'a> {
    /// Its number.
    pub number: TaskNumber,
    /// Its account and batch.
    pub batch: &'a Batch,
    /// Its state.
    pub state: State,
}

impl Book {
    /// An unfinished task.
    pub fn task(&self, number: TaskNumber) -> Option<&Task> {
        self.live.get(number).map(Live::task)
    }

    /// The same, but a task that is packed stays so.
    pub fn glance(&self, number: TaskNumber) -> Option<Cow<'_, Task>> {
        self.live.get(number).map(Live::glance)
    }

    /// The unfinished tasks numbered below `bound`, oldest first.
    pub fn glimpses(&self, bound: TaskNumber) -> impl DoubleEndedIterator<Item = Glimpse<'_>> {
        self.live.below(bound).filter_map(|(number, live)| {
            Some(Glimpse {
                number,
                batch: self.index.batches.at(live.batch())?,
                state: live.state(),
            })
        })
    }

    /// Every unfinished task, oldest first. This unpacks them, so a scan of a live market takes
    /// [`Self::glimpses`] instead.
    pub fn tasks(&self) -> impl DoubleEndedIterator<Item = &Task> {
        self.live.below(TaskNumber::MAX).map(|(_, it)| it.task())
    }

    /// Saves memory on a task that will be queued for a while. Nothing else can tell.
    pub(crate) fn pack(&mut self, number: TaskNumber) {
        let is_crowded = self.live.len() > ROOMY;
        if let Some(live) = self.live.get_mut(number).filter(|_| is_crowded) {
            live.pack();
        }
    }

    /// `task`, its parent, and so on up. A parent never ends before its children.
    pub fn lineage<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Task> {
        std::iter::successors(Some(task), |task| self.parent(task))
    }

    /// The task whose budget `task` spends.
    pub fn parent(&self, task: &Task) -> Option<&Task> {
        task.has_parent().then(|| self.task(task.parent)).flatten()
    }

    /// The unfinished children of a task.
    pub fn children(&self, parent: TaskNumber) -> impl Iterator<Item = TaskNumber> {
        let pairs = (parent, TaskNumber::default())..=(parent, TaskNumber::MAX);
        self.family.range(pairs).map(|&(_, child)| child)
    }

    /// How many tasks are unfinished, and the size of their specs.
    pub fn backlog(&self) -> (u64, u64) {
        (self.live.len() as u64, self.live_bytes)
    }

    /// Every task by name, and every batch.
    pub fn index(&self) -> &Index {
        &self.index
    }

    /// The wallets and earnings.
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// The agents that have joined without being in the config.
    pub fn registered(&self) -> &BTreeMap<String, Profile> {
        &self.registered
    }

    /// The number of the newest task.
    pub fn last_task(&self) -> TaskNumber {
        self.last_task
    }

    /// The last message on `tenderbus.submit` that has been dealt with.
    pub fn intake_read(&self) -> u64 {
        self.intake_read
    }

    fn task_mut(&mut self, number: TaskNumber) -> Option<&mut Task> {
        self.live.get_mut(number)?.task_mut()
    }
}
