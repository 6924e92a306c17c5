//! Reads a shard back from its latest snapshot and the journal after it.

use tenderbus_bus::{Snapshot, Storage, StorageError};
use tenderbus_core::book::Book;
use tenderbus_core::reputation::Reputation;
use tenderbus_proto::{Entry, Standings};

use crate::snapshotter::replay_cost;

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
        unsaved += replay_cost(entry.events.len() as u64);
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
