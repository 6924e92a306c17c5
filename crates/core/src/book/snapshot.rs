//! The book as bytes, so that a restart need not replay the whole journal.
//!
//! The finished tasks are most of a snapshot, and grow without end. They are read a part at a time
//! while the book goes on, so that no task waits long for a snapshot.

use std::ops::Bound;
use std::sync::Arc;
use std::vec;

use tenderbus_proto::limits::FULL_MESSAGE;
use tenderbus_proto::{Bytes, DecodeError, Message, SnapshotHead, SnapshotPart, Task, TaskNumber};

use super::Book;
use super::index::Key;

/// How many names are looked at for one part. A debug build takes few, so that tests have many parts.
const NAMES_A_PART: usize = if cfg!(debug_assertions) { 64 } else { 8_192 };

/// What is left to write of a snapshot. A book has one at a time.
pub struct Snapshotting {
    through: u64,
    head: Option<SnapshotHead>,
    live: vec::IntoIter<Arc<[u8]>>,
    /// Where the walk through the finished tasks goes on, unless it is over.
    closed_from: Option<Bound<Key>>,
}

impl Snapshotting {
    /// The last entry that the snapshot includes.
    pub fn through(&self) -> u64 {
        self.through
    }

    fn take_live(&mut self) -> Vec<Bytes> {
        let (mut tasks, mut size) = (Vec::new(), 0);
        while size < FULL_MESSAGE
            && let Some(task) = self.live.next()
        {
            size += task.len();
            tasks.push(Bytes::from_owner(task));
        }
        tasks
    }
}

impl Book {
    /// The version of the snapshot format.
    pub const FORMAT: u32 = 1;

    /// Begins a snapshot of the book as it stands, which is after the entry `through`.
    pub fn begin_snapshot(&mut self, through: u64) -> Snapshotting {
        let mut head = SnapshotHead {
            through,
            last_task: self.last_task,
            intake_read: self.intake_read,
            registered: self.registered.values().cloned().collect(),
            batches: self.index.batches.all().to_vec(),
            activities: self.activities.0.clone(),
            ..SnapshotHead::default()
        };
        self.ledger.save(&mut head);
        self.index.keep_displaced();
        let live = self.live.below(TaskNumber::MAX);
        Snapshotting {
            through,
            head: Some(head),
            live: Vec::from_iter(live.map(|(_, live)| live.encoded())).into_iter(),
            closed_from: Some(Bound::Unbounded),
        }
    }

    /// The next part of a snapshot, whatever has been applied since it was begun.
    pub fn snapshot_part(&mut self, rest: &mut Snapshotting) -> Option<SnapshotPart> {
        let mut part = SnapshotPart {
            head: rest.head.take(),
            live: rest.take_live(),
            closed: Vec::new(),
        };
        if part.live.is_empty() {
            let (closed, last) = self.index.closed(rest.closed_from?, NAMES_A_PART);
            part.closed = closed;
            rest.closed_from = last.map(Bound::Excluded);
            if last.is_none() {
                part.closed.extend(self.index.take_displaced());
            }
            part.closed.retain(|task| task.entry <= rest.through);
        }
        Some(part)
    }

    /// A whole snapshot at once: each part, behind its length.
    pub fn snapshot(mut self, through: u64) -> Vec<u8> {
        let mut rest = self.begin_snapshot(through);
        let parts = std::iter::from_fn(|| self.snapshot_part(&mut rest));
        parts
            .flat_map(|part| part.encode_length_delimited_to_vec())
            .collect()
    }

    /// Reads back a [`Self::snapshot`], and the entry that it stands after.
    pub fn restore(mut bytes: &[u8]) -> Result<(Self, u64), DecodeError> {
        let (mut book, mut through) = (Self::default(), 0);
        while !bytes.is_empty() {
            let part = SnapshotPart::decode_length_delimited(&mut bytes)?;
            if let Some(head) = part.head {
                through = head.through;
                book.restore_head(head);
            }
            for task in part.live {
                // From a slice, or its scoreboards would keep the whole part in memory.
                let task = Task::decode(&*task)?;
                let number = task.number;
                let key = book.insert_live(task.into());
                book.index.restore_live(key, number);
                book.pack(number);
            }
            for task in part.closed {
                book.index.restore_closed(task);
            }
        }
        Ok((book, through))
    }

    fn restore_head(&mut self, head: SnapshotHead) {
        self.ledger.restore(&head);
        self.activities.0 = head.activities;
        self.last_task = head.last_task;
        self.intake_read = head.intake_read;
        let registered = head.registered.into_iter();
        self.registered = registered
            .map(|profile| (profile.name.clone(), profile))
            .collect();
        for batch in head.batches {
            self.index.batches.push(batch);
        }
    }
}
