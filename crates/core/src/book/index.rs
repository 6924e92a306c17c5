//! Finds any task by name in about 60 bytes each.

use std::collections::BTreeMap;
use std::ops::Bound;

use tenderbus_proto::{ClosedTask, ReasonCode, State, Task, TaskNumber};
use xxhash_rust::xxh3::xxh3_128;

use super::batches::{BatchId, Batches};

/// The place of an event in the journal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The entry's sequence number.
    pub entry: u64,
    /// The event's place in that entry, from 0.
    pub event: u32,
}

/// Stands for a task's name. The id sorts first, so that one id's tasks in all batches are
/// neighbours. Among a billion ids in one batch, two share 96 bits with odds of 1 in 10^11.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    id_high: u64,
    id_low: u32,
    pub batch: BatchId,
}

impl Key {
    fn new(id: &str, batch: BatchId) -> Self {
        let hash = xxh3_128(id.as_bytes());
        Self {
            id_high: (hash >> 64) as u64,
            id_low: hash as u32,
            batch,
        }
    }
}

/// The latest task of some name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// It is unfinished.
    Live(TaskNumber),
    /// It has ended.
    Closed(Closed),
}

/// What stays in memory of a finished task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Closed {
    /// The hash of its spec.
    pub digest: u64,
    // A `Position` in two fields, and the enums as bytes, so that the whole takes 24 bytes.
    entry: u64,
    event: u32,
    state: u8,
    code: u8,
    is_errand: bool,
}

impl Closed {
    fn stored(&self, key: Key) -> ClosedTask {
        ClosedTask {
            id_high: key.id_high,
            id_low: key.id_low,
            batch: key.batch.0,
            digest: self.digest,
            entry: self.entry,
            event: self.event,
            state: self.state.into(),
            code: self.code.into(),
            is_errand: self.is_errand,
        }
    }

    fn of(task: &Task, at: Position) -> Self {
        Self {
            digest: task.digest,
            entry: at.entry,
            event: at.event,
            state: task.state as u8,
            code: task.reason.as_ref().map_or(0, |reason| reason.code as u8),
            is_errand: task.is_errand(),
        }
    }

    /// Where its record is.
    pub fn position(&self) -> Position {
        Position {
            entry: self.entry,
            event: self.event,
        }
    }

    /// How it ended.
    pub fn state(&self) -> State {
        State::try_from(i32::from(self.state)).unwrap_or(State::Failed)
    }

    /// Why it ended, unless it is done.
    pub fn code(&self) -> Option<ReasonCode> {
        let code = ReasonCode::try_from(i32::from(self.code)).ok();
        code.filter(|_| self.state() != State::Done)
    }
}

/// Every task by name, and every batch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Index {
    slots: BTreeMap<Key, Slot>,
    pub(super) batches: Batches,
    /// While a snapshot is being taken: the finished tasks whose slots have since been changed.
    displaced: Option<Vec<ClosedTask>>,
    /// How many unfinished children each task has, if any.
    children: BTreeMap<TaskNumber, usize>,
}

impl Index {
    /// The latest task of that name.
    pub fn get(&self, account: &str, batch: &str, id: &str) -> Option<Slot> {
        let key = Key::new(id, self.batches.id(account, batch)?);
        self.slots.get(&key).copied()
    }

    /// The account's tasks that have this id, each with the name of its batch.
    pub fn search(&self, account: &str, id: &str) -> impl Iterator<Item = (&str, Slot)> {
        let keys = Key::new(id, BatchId(0))..=Key::new(id, BatchId(u32::MAX));
        self.slots.range(keys).filter_map(move |(key, &slot)| {
            let batch = self.batches.at(key.batch)?;
            (batch.account == account).then_some((batch.name.as_str(), slot))
        })
    }

    /// How many names there are, of unfinished tasks and finished ones.
    pub fn names(&self) -> u64 {
        self.slots.len() as u64
    }

    /// The batches that the names are in.
    pub fn batches(&self) -> &Batches {
        &self.batches
    }

    /// How many unfinished children a task has.
    pub fn children(&self, parent: TaskNumber) -> usize {
        self.children.get(&parent).copied().unwrap_or(0)
    }

    pub(super) fn count_children(&mut self, parent: TaskNumber, change: isize) {
        match self.children(parent).saturating_add_signed(change) {
            0 => self.children.remove(&parent),
            count => self.children.insert(parent, count),
        };
    }

    pub(super) fn key_of(&mut self, task: &Task) -> Key {
        Key::new(
            &task.spec.id,
            self.batches.intern(&task.account, &task.batch),
        )
    }

    /// Gives the name to a new task. A finished namesake no longer counts in the totals.
    pub(super) fn open(&mut self, key: Key, number: TaskNumber) {
        if let Some(Slot::Closed(old)) = self.slots.insert(key, Slot::Live(number)) {
            self.uncount(key, old);
        }
    }

    /// Notes where a task's record is, unless a newer task has taken its name.
    pub(super) fn close(&mut self, key: Key, record: &Task, at: Position) {
        let closed = Closed::of(record, at);
        let Some(slot) = self.slots.get_mut(&key) else {
            return;
        };
        if *slot == Slot::Live(record.number) {
            *slot = Slot::Closed(closed);
            if !closed.is_errand {
                self.batches.recount(key.batch, None, Some(record.state()));
            }
        }
    }

    /// Points a finished task's name at its amended record.
    pub(super) fn amend(&mut self, key: Key, record: &Task, at: Position) {
        if let Some(Slot::Closed(closed)) = self.slots.get_mut(&key) {
            let old = std::mem::replace(closed, Closed::of(record, at));
            self.displace(key, old);
        }
    }

    /// Forgets the tasks whose records stood before `entry`.
    pub(super) fn trim(&mut self, entry: u64) {
        let is_gone =
            |_: &Key, slot: &mut Slot| matches!(slot, Slot::Closed(it) if it.entry < entry);
        for (key, slot) in self.slots.extract_if(.., is_gone).collect::<Vec<_>>() {
            if let Slot::Closed(closed) = slot {
                self.uncount(key, closed);
            }
        }
    }

    fn uncount(&mut self, key: Key, closed: Closed) {
        self.displace(key, closed);
        if !closed.is_errand {
            self.batches.recount(key.batch, Some(closed.state()), None);
        }
    }

    /// The finished tasks among the next `names` names, and the last of those if more may follow.
    pub(super) fn closed(&self, from: Bound<Key>, names: usize) -> (Vec<ClosedTask>, Option<Key>) {
        let (mut tasks, mut last) = (Vec::new(), None);
        let mut slots = self.slots.range((from, Bound::Unbounded));
        for (&key, slot) in slots.by_ref().take(names) {
            last = Some(key);
            if let Slot::Closed(closed) = slot {
                tasks.push(closed.stored(key));
            }
        }
        (tasks, slots.next().and(last))
    }

    /// From now on, keeps each finished task that [`Self::closed`] can no longer find.
    pub(super) fn keep_displaced(&mut self) {
        self.displaced = Some(Vec::new());
    }

    pub(super) fn take_displaced(&mut self) -> Vec<ClosedTask> {
        self.displaced.take().unwrap_or_default()
    }

    fn displace(&mut self, key: Key, old: Closed) {
        if let Some(displaced) = &mut self.displaced {
            displaced.push(old.stored(key));
        }
    }

    /// Puts back what [`Self::closed`] listed.
    pub(super) fn restore_closed(&mut self, task: ClosedTask) {
        let key = Key {
            id_high: task.id_high,
            id_low: task.id_low,
            batch: BatchId(task.batch),
        };
        let closed = Closed {
            digest: task.digest,
            entry: task.entry,
            event: task.event,
            state: task.state as u8,
            code: task.code as u8,
            is_errand: task.is_errand,
        };
        self.slots.insert(key, Slot::Closed(closed));
    }

    /// Puts back a live task's name. Live tasks come back oldest first and before the finished
    /// ones, so that the latest of a name is the one that stays.
    pub(super) fn restore_live(&mut self, key: Key, number: TaskNumber) {
        self.slots.insert(key, Slot::Live(number));
    }
}

#[cfg(test)]
mod tests {
    use super::{Key, Slot};

    /// A B-tree's nodes are at least 5/11 full, so this keeps a finished task under 100 bytes.
    #[test]
    fn an_entry_takes_forty_bytes() {
        assert_eq!(size_of::<Key>() + size_of::<Slot>(), 40);
    }
}
