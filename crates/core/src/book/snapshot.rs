//! The book as bytes, so that a restart need not replay the whole journal.

use tenderbus_proto::{Bytes, DecodeError, Message, SnapshotHead, SnapshotPart, Task, TaskNumber};

use super::Book;

/// Tasks in one part of a snapshot.
const PART: usize = 4096;

/// A snapshot that has yet to be encoded.
pub struct Copied(Vec<SnapshotPart>);

impl Copied {
    /// What [`Book::restore`] reads.
    pub fn encode(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for part in self.0 {
            bytes.extend(part.encode_length_delimited_to_vec());
        }
        bytes
    }
}

impl Book {
    /// The version of the snapshot format.
    pub const FORMAT: u32 = 1;

    /// The book as it stands after the entry `through`.
    pub fn snapshot(&self, through: u64) -> Vec<u8> {
        self.copy(through).encode()
    }

    /// The quick half of [`Self::snapshot`], which is all that the book must stand still for.
    pub fn copy(&self, through: u64) -> Copied {
        let mut head = SnapshotHead {
            through,
            last_task: self.last_task,
            intake_read: self.intake_read,
            registered: self.registered.values().cloned().collect(),
            batches: self.index.batches().to_vec(),
            activities: self.activities.0.clone(),
            ..SnapshotHead::default()
        };
        self.ledger.save(&mut head);

        let live = self.live.below(TaskNumber::MAX);
        let mut live = live.map(|(_, live)| Bytes::from(live.encoded()));
        let mut closed = self.index.closed();
        let mut part = SnapshotPart {
            head: Some(head),
            ..SnapshotPart::default()
        };
        let mut parts = Vec::new();
        while part != SnapshotPart::default() {
            parts.push(std::mem::take(&mut part));
            part.live.extend(live.by_ref().take(PART));
            if part.live.is_empty() {
                part.closed.extend(closed.by_ref().take(PART));
            }
        }
        Copied(parts)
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
            self.index.push_batch(batch);
        }
    }
}
