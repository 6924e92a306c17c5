//! Reads a shard back from its latest snapshot and the journal after it.

use tenderbus_bus::{Snapshot, Storage, StorageError};
use tenderbus_core::book::Book;
use tenderbus_core::reputation::Reputation;
use tenderbus_proto::{Entry, Standings};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use crate::snapshotter::replay_cost;

/// How many decoded entries may wait to be applied.
const READ_AHEAD: usize = 8;

pub struct Recovered {
    pub book: Book,
    /// The last entry of the journal.
    pub head: u64,
    /// The cost of the replay since the snapshot, in events.
    pub unsaved: u64,
    pub standings: Standings,
}

/// Decoding the entries takes as long as applying them, so each has a thread.
pub async fn recover(storage: &Storage, shard: u32) -> Result<Recovered, StorageError> {
    let snapshot = storage.snapshots(shard).load().await?;
    let (mut head, mut unsaved) = (snapshot.as_ref().map_or(0, |it| it.through), 0);
    let (decoded, to_apply) = mpsc::channel(READ_AHEAD);
    let rebuilding = spawn_blocking(move || rebuild(shard, snapshot, to_apply));

    let mut entries = storage.journal(shard).replay::<Entry>(head).await?;
    while let Some((sequence, entry)) = entries.next().await? {
        unsaved += replay_cost(entry.events.len() as u64);
        head = sequence;
        if decoded.send((sequence, entry)).await.is_err() {
            break;
        }
    }
    drop(decoded);

    // Reputation is only ever behind without its checkpoint: the service sends it all again.
    let checkpoint = storage.checkpoints(shard).load().await.ok().flatten();
    let reputation = checkpoint.and_then(|it| Reputation::from_checkpoint(it.version, &it.bytes));
    let crashed = |_| StorageError::Damaged(format!("the journal of shard {shard}"));
    Ok(Recovered {
        book: rebuilding.await.map_err(crashed)??,
        head,
        unsaved,
        standings: reputation.unwrap_or_default().standings(),
    })
}

fn rebuild(
    shard: u32,
    snapshot: Option<Snapshot>,
    mut entries: mpsc::Receiver<(u64, Entry)>,
) -> Result<Book, StorageError> {
    let restored = snapshot.map(|snapshot| restore(&snapshot, shard));
    let mut book = restored.transpose()?.unwrap_or_default();
    while let Some((sequence, entry)) = entries.blocking_recv() {
        book.replay(sequence, entry);
    }
    Ok(book)
}

fn restore(snapshot: &Snapshot, shard: u32) -> Result<Book, StorageError> {
    let what = format!("the snapshot of shard {shard}");
    if snapshot.version != Book::FORMAT {
        return Err(StorageError::UnknownFormat {
            what,
            version: snapshot.version,
        });
    }
    match Book::restore(&snapshot.bytes) {
        Ok((book, through)) if through == snapshot.through => Ok(book),
        _ => Err(StorageError::Damaged(what)),
    }
}
