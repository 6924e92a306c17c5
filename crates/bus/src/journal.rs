//! A shard's journal: entries numbered from 1, with one fenced writer.
//!
//! A stored entry is a format version (1 byte), the id of its writer (8 bytes), and the `Entry`
//! compressed with LZ4 behind its length. The id lets a writer recognise its own append.

use std::collections::VecDeque;
use std::marker::PhantomData;

use bytes::Bytes;
use tenderbus_proto::{DecodeError, Entry, EntryOutcomes, Message, PackedEntry, Timestamp};

use crate::cursor::Cursor;
use crate::stream::Stream;
use crate::{AppendError, StorageError, subject};

/// Format 1 differs only in that each attempt holds its own scoreboard, so one decoder reads both.
const FORMAT: u8 = 2;

type WriterId = [u8; 8];

/// A form in which entries are read.
pub trait Reading: Sized {
    /// Reads an encoded `Entry`.
    fn of(entry: Bytes) -> Result<Self, DecodeError>;
}

impl Reading for Entry {
    fn of(entry: Bytes) -> Result<Self, DecodeError> {
        Self::unpack(entry)
    }
}

impl Reading for PackedEntry {
    fn of(entry: Bytes) -> Result<Self, DecodeError> {
        Self::scan(entry)
    }
}

impl Reading for EntryOutcomes {
    fn of(entry: Bytes) -> Result<Self, DecodeError> {
        Self::decode(&*entry)
    }
}

/// Reads a shard's journal. Clones are cheap.
#[derive(Clone)]
pub struct Journal {
    stream: Stream,
    subject: String,
}

impl Journal {
    pub(crate) fn new(stream: Stream, shard: u32) -> Self {
        Self {
            stream,
            subject: subject::journal(shard),
        }
    }

    /// The number of the last entry, or 0 if there is none.
    pub async fn last_sequence(&self) -> Result<u64, StorageError> {
        Ok(self.stream.state().await?.last_sequence)
    }

    /// The number of the oldest entry that retention has left.
    pub async fn first_sequence(&self) -> Result<u64, StorageError> {
        Ok(self.stream.state().await?.first_sequence.max(1))
    }

    /// The number of the first entry that was, or will be, stored at `moment` or later.
    pub async fn first_since(&self, moment: Timestamp) -> Result<u64, StorageError> {
        self.stream.first_since(moment).await
    }

    /// Deletes the entries before this one, but never the last, which is the fence.
    pub async fn trim_before(&self, sequence: u64) -> Result<(), StorageError> {
        let bound = sequence.min(self.last_sequence().await?);
        self.stream.purge_before(&self.subject, bound).await
    }

    /// One entry, unless it is yet to be written or has been trimmed.
    pub async fn read<M: Reading>(&self, sequence: u64) -> Result<Option<M>, StorageError> {
        if sequence == 0 {
            return Ok(None);
        }
        let stored = self.stream.at(sequence).await?;
        stored
            .map(|stored| decode(sequence, &stored.payload))
            .transpose()
    }

    /// The entries that follow `after`, up to the one that is last now.
    pub async fn replay<M: Reading>(&self, after: u64) -> Result<Entries<M>, StorageError> {
        Ok(self.entries(after, self.last_sequence().await?))
    }

    /// The entries that follow `after`, for ever.
    pub fn tail<M: Reading>(&self, after: u64) -> Entries<M> {
        self.entries(after, u64::MAX)
    }

    /// A writer whose first append succeeds only if `last` is still the last entry.
    pub fn writer(&self, last: u64) -> JournalWriter {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        JournalWriter {
            journal: self.clone(),
            id: (high ^ low).to_le_bytes(),
            last,
        }
    }

    fn entries<M>(&self, after: u64, end: u64) -> Entries<M> {
        Entries {
            stream: self.stream.clone(),
            cursor: None,
            ready: VecDeque::new(),
            after,
            end,
            message: PhantomData,
        }
    }
}

/// Entries in order, none skipped and none repeated, whatever happens to the broker.
pub struct Entries<M> {
    stream: Stream,
    cursor: Option<Cursor>,
    ready: VecDeque<(u64, async_nats::Message)>,
    after: u64,
    end: u64,
    message: PhantomData<fn() -> M>,
}

impl<M: Reading> Entries<M> {
    /// The next entry and its number, or `None` at the end of a replay. Cancel-safe.
    pub async fn next(&mut self) -> Result<Option<(u64, M)>, StorageError> {
        while self.after < self.end && self.ready.is_empty() {
            let cursor = self
                .cursor
                .get_or_insert_with(|| Cursor::new(self.stream.clone(), self.after));
            self.ready = cursor.next().await?.into();
        }
        let Some((sequence, stored)) = self.ready.front().filter(|_| self.after < self.end) else {
            return Ok(None);
        };
        if *sequence != self.after + 1 {
            return Err(StorageError::Trimmed { first: *sequence });
        }
        let entry = decode(*sequence, &stored.payload)?;
        self.after += 1;
        self.ready.pop_front();
        Ok(Some((self.after, entry)))
    }

    /// The number of the last entry that was returned, or where the reading began.
    pub fn position(&self) -> u64 {
        self.after
    }
}

/// Puts entries into the form in which one writer stores them.
pub struct Sealer(WriterId);

/// An entry as it is stored.
pub struct Sealed(Bytes);

impl Sealer {
    /// Compresses an entry, and marks it as its writer's.
    pub fn seal(&self, entry: &PackedEntry) -> Sealed {
        Sealed(encode(self.0, entry))
    }
}

/// Appends to a journal, one entry at a time, for as long as nobody else does.
pub struct JournalWriter {
    journal: Journal,
    id: WriterId,
    last: u64,
}

impl JournalWriter {
    /// What makes entries ready for this writer, even while it appends.
    pub fn sealer(&self) -> Sealer {
        Sealer(self.id)
    }

    /// Makes an entry from this writer's sealer durable, exactly once, and returns its number. It
    /// keeps trying while the broker is away. If the future is dropped, it may or may not have landed.
    pub async fn append(&mut self, entry: &Sealed) -> Result<u64, AppendError> {
        let Journal { stream, subject } = &self.journal;
        let stored = stream
            .append_after(subject, self.last, entry.0.clone())
            .await?;
        self.last = stored.ok_or(AppendError::Deposed)?;
        Ok(self.last)
    }

    /// The number of the last entry that this writer knows of.
    pub fn last_sequence(&self) -> u64 {
        self.last
    }
}

fn encode(writer: WriterId, entry: &PackedEntry) -> Bytes {
    let compressed = lz4_flex::compress_prepend_size(entry.bytes());
    [&[FORMAT][..], &writer, &compressed].concat().into()
}

pub(crate) fn decode<M: Reading>(sequence: u64, stored: &[u8]) -> Result<M, StorageError> {
    let what = || format!("entry {sequence} of the journal");
    match stored.split_first() {
        Some((1..=FORMAT, rest)) => rest
            .get(size_of::<WriterId>()..)
            .and_then(decompress)
            .and_then(|plain| M::of(plain.into()).ok())
            .ok_or_else(|| StorageError::Damaged(what())),
        Some((&version, _)) => Err(StorageError::UnknownFormat {
            what: what(),
            version: version.into(),
        }),
        None => Err(StorageError::Damaged(what())),
    }
}

/// Refuses a length that LZ4 cannot reach, so that damage does not allocate gigabytes.
pub(crate) fn decompress(compressed: &[u8]) -> Option<Vec<u8>> {
    let (size, block) = lz4_flex::block::uncompressed_size(compressed).ok()?;
    let plain = (size / 256 <= block.len()).then(|| lz4_flex::decompress(block, size))?;
    plain.ok().filter(|plain| plain.len() == size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_format_asks_for_an_upgrade() {
        let error = decode::<Entry>(7, &[3, 0, 0]).unwrap_err().to_string();
        assert!(
            error.contains("entry 7") && error.contains("format 3"),
            "{error}"
        );
    }

    #[test]
    fn a_cut_entry_is_damaged() {
        let entry = Entry {
            events: vec![Default::default(); 9],
            ..Entry::default()
        };
        let stored = encode([1; 8], &entry.clone().into());
        assert_eq!(decode::<Entry>(1, &stored).unwrap(), entry);
        for length in 0..stored.len() {
            let cut = decode::<Entry>(1, &stored[..length]);
            assert!(matches!(cut, Err(StorageError::Damaged(_))), "{length}");
        }
    }
}
