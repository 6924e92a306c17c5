//! Reads entries back from the journal, keeping the latest and the lately read in memory.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tenderbus_bus::Journal;
use tenderbus_core::book::Position;
use tenderbus_proto::{PackedEntry, Refusal, RefusalKind, Task};

use crate::shard::unavailable;

/// How much of the journal is kept.
const CACHE_BYTES: usize = 8 << 20;
/// About what keeping an entry takes besides its bytes.
const OVERHEAD: usize = 512;

pub struct Archive {
    journal: Journal,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    entries: BTreeMap<u64, Arc<PackedEntry>>,
    /// Sequence numbers and sizes, oldest arrival first.
    arrivals: VecDeque<(u64, usize)>,
    bytes: usize,
}

impl Archive {
    pub fn new(journal: Journal) -> Self {
        Self {
            journal,
            cache: Mutex::default(),
        }
    }

    pub fn remember(&self, sequence: u64, entry: PackedEntry) -> Arc<PackedEntry> {
        let (size, entry) = (entry.bytes().len() + OVERHEAD, Arc::new(entry));
        let mut cache = self.cache();
        cache.entries.insert(sequence, entry.clone());
        cache.arrivals.push_back((sequence, size));
        cache.bytes += size;
        while cache.bytes > CACHE_BYTES
            && let Some((oldest, size)) = cache.arrivals.pop_front()
        {
            cache.bytes -= size;
            cache.entries.remove(&oldest);
        }
        entry
    }

    /// A durable entry, unless retention has removed it.
    pub async fn entry(&self, sequence: u64) -> Result<Option<Arc<PackedEntry>>, Refusal> {
        if let Some(entry) = self.cache().entries.get(&sequence) {
            return Ok(Some(entry.clone()));
        }
        let stored = self.journal.read(sequence).await.map_err(unavailable)?;
        Ok(stored.map(|entry| self.remember(sequence, entry)))
    }

    /// The first entry that retention has left.
    pub async fn first(&self) -> Result<u64, Refusal> {
        self.journal.first_sequence().await.map_err(unavailable)
    }

    pub async fn record(&self, position: Position) -> Result<Task, Refusal> {
        let entry = self.entry(position.entry).await?;
        let record = entry.and_then(|it| it.event(position.event)?.into_record().map(|it| *it));
        record
            .ok_or_else(|| Refusal::new(RefusalKind::NotFound, "retention has removed the record"))
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
