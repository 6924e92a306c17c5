//! Snapshots: reading a shard back from the latest one and the journal after it, and writing the
//! next when that has become the cheaper way.

use tenderbus_bus::{Snapshot, Snapshots, Storage, StorageError};
use tenderbus_core::book::{Book, Copied};
use tenderbus_core::reputation::Reputation;
use tenderbus_proto::{Entry, PackedEntry, Standings};
use tokio::task::{JoinHandle, spawn_blocking};

/// Fetching an entry takes about as long as applying this many events.
const ENTRY_COST: u64 = 16;
/// An unfinished task takes this many times the room of a finished one in a snapshot, or more.
const LIVE_COST: u64 = 6;
/// Replay that is not worth a snapshot, in events: about half a second while running, and what
/// a command would not notice when shutting down.
const CHEAP_REPLAY: u64 = 500_000;
const CHEAP_REPLAY_AT_EXIT: u64 = 20_000;

pub struct Recovered {
    pub book: Book,
    /// The last entry of the journal.
    pub head: u64,
    /// The cost of the replay since the snapshot, in events.
    pub unsaved: u64,
    pub standings: Standings,
}

pub async fn recover(storage: &Storage, shard: u32) -> Result<Recovered, StorageError> {
    let (mut book, mut head) = match storage.snapshots(shard).load().await? {
        Some(snapshot) => restore(&snapshot, shard)?,
        None => (Book::default(), 0),
    };
    let mut entries = storage.journal(shard).replay::<Entry>(head).await?;
    let mut unsaved = 0;
    while let Some((sequence, entry)) = entries.next().await? {
        unsaved += ENTRY_COST + entry.events.len() as u64;
        book.replay(sequence, entry);
        head = sequence;
    }
    // Reputation is only ever behind without its checkpoint: the service sends it all again.
    let checkpoint = storage.checkpoints(shard).load().await.ok().flatten();
    let reputation = checkpoint.and_then(|it| Reputation::from_checkpoint(it.version, &it.bytes));
    Ok(Recovered {
        book,
        head,
        unsaved,
        standings: reputation.unwrap_or_default().standings(),
    })
}

fn restore(snapshot: &Snapshot, shard: u32) -> Result<(Book, u64), StorageError> {
    let what = format!("the snapshot of shard {shard}");
    if snapshot.version != Book::FORMAT {
        return Err(StorageError::UnknownFormat {
            what,
            version: snapshot.version,
        });
    }
    Book::restore(&snapshot.bytes).map_err(|_| StorageError::Damaged(what))
}

/// Writes snapshots seldom enough that they cost a constant per event, however large the book.
pub struct Snapshotter {
    snapshots: Snapshots,
    unsaved: u64,
    saving: Option<JoinHandle<()>>,
}

impl Snapshotter {
    pub fn new(snapshots: Snapshots, unsaved: u64) -> Self {
        Self {
            snapshots,
            unsaved,
            saving: None,
        }
    }

    pub fn count(&mut self, entry: &PackedEntry) {
        self.unsaved += ENTRY_COST + u64::from(entry.events());
    }

    /// Makes a snapshot due, whatever it costs.
    pub fn hasten(&mut self) {
        self.unsaved = self.unsaved.max(u64::MAX / 2);
    }

    /// A copy of `book`, which stands after the entry `through`, if a snapshot is due.
    pub fn take_if_due(&mut self, book: &Book, through: u64, is_last: bool) -> Option<Copied> {
        let size = book.index().names() + LIVE_COST * book.backlog().0;
        let is_due = match is_last {
            true => self.unsaved > CHEAP_REPLAY_AT_EXIT.max(size / 2),
            false => {
                self.unsaved > CHEAP_REPLAY.max(size)
                    && self.saving.as_ref().is_none_or(JoinHandle::is_finished)
            }
        };
        is_due.then(|| {
            self.unsaved = 0;
            book.copy(through)
        })
    }

    /// Stores a snapshot in the background. Its entries must be durable by now.
    pub fn save(&mut self, copied: Copied, through: u64) {
        let (snapshots, earlier) = (self.snapshots.clone(), self.saving.take());
        self.saving = Some(tokio::spawn(async move {
            if let Some(earlier) = earlier {
                let _ = earlier.await;
            }
            let Ok(bytes) = spawn_blocking(|| copied.encode()).await else {
                return;
            };
            let snapshot = Snapshot {
                version: Book::FORMAT,
                through,
                bytes: bytes.into(),
            };
            if let Err(error) = snapshots.save(snapshot).await {
                tracing::warn!(
                    "cannot store a snapshot, so the next start will replay more: {error}"
                );
            }
        }));
    }

    pub async fn finish(&mut self) {
        if let Some(saving) = self.saving.take() {
            let _ = saving.await;
        }
    }
}
