//! Writes snapshots seldom enough that they cost a constant per event, however large the book, and
//! gently enough that no commit waits long behind one.

use std::sync::Arc;
use std::time::Duration;

use futures::stream;
use tenderbus_bus::Snapshots;
use tenderbus_core::book::{Book, Snapshotting};
use tenderbus_core::market::Market;
use tenderbus_proto::{Message, PackedEntry};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::shard::Shard;

/// Fetching an entry takes about as long as applying this many events.
const ENTRY_COST: u64 = 16;
/// An unfinished task takes this many times the room of a finished one in a snapshot, or more.
const LIVE_COST: u64 = 6;
/// Replay that is not worth a snapshot, in events: under a second while running, and what
/// a command would not notice when shutting down.
const CHEAP_REPLAY: u64 = 1_000_000;
const CHEAP_REPLAY_AT_EXIT: u64 = 20_000;
/// After each part, the disk and the cores are left alone for this many times as long as it took.
const REST_FACTOR: u32 = 3;
/// A part that took longer was waiting for something else, which is no reason for a longer rest.
const LONGEST_PART: Duration = Duration::from_millis(5);

/// What replaying an entry of that many events costs, in events.
pub fn replay_cost(events: u64) -> u64 {
    ENTRY_COST + events
}

pub struct Snapshotter {
    shard: Arc<Shard>,
    snapshots: Snapshots,
    /// The cost of replaying what follows the last snapshot that was begun.
    unsaved: u64,
    /// What that snapshot spares, once it is stored.
    spared: u64,
    /// Cancelled to have it stored with no more rests.
    leisure: CancellationToken,
    /// Tells whether it was stored.
    saving: Option<AbortOnDropHandle<bool>>,
}

impl Snapshotter {
    pub fn new(shard: Arc<Shard>, snapshots: Snapshots, unsaved: u64) -> Self {
        Self {
            shard,
            snapshots,
            unsaved,
            spared: 0,
            leisure: CancellationToken::new(),
            saving: None,
        }
    }

    pub fn count(&mut self, entry: &PackedEntry) {
        self.unsaved += replay_cost(entry.events().into());
        // A market that outruns its snapshots would be slow to start again.
        if self.unsaved > CHEAP_REPLAY / 2 {
            self.leisure.cancel();
        }
    }

    /// Makes a snapshot due, whatever it costs.
    pub fn hasten(&mut self) {
        self.unsaved = self.unsaved.max(u64::MAX / 4);
    }

    /// Begins a snapshot of a market that has just been stepped, if one is due.
    pub fn begin_if_due(&mut self, market: &mut Market, is_last: bool) -> Option<Snapshotting> {
        let book = market.book();
        let size = book.index().names() + LIVE_COST * book.backlog().0;
        let cheap = match is_last {
            true => CHEAP_REPLAY_AT_EXIT.max(size / 2),
            false => CHEAP_REPLAY.max(size),
        };
        let is_idle = self.saving.as_ref().is_none_or(|it| it.is_finished());
        (is_idle && self.unsaved > cheap).then(|| {
            self.spared = std::mem::take(&mut self.unsaved);
            market.begin_snapshot()
        })
    }

    /// Stores a snapshot in the background. Its entries must be durable by now.
    pub fn save(&mut self, snapshot: Snapshotting) {
        self.leisure = CancellationToken::new();
        let (shard, snapshots) = (self.shard.clone(), self.snapshots.clone());
        let saving = tokio::spawn(store(shard, snapshots, snapshot, self.leisure.clone()));
        self.saving = Some(AbortOnDropHandle::new(saving));
    }

    /// Gives up the snapshot that is being stored, which makes way for a later one.
    pub async fn abandon(&mut self) {
        if let Some(saving) = self.saving.take() {
            saving.abort();
            if !saving.await.unwrap_or(false) {
                self.unsaved += self.spared;
            }
        }
    }

    pub async fn finish(&mut self) {
        self.leisure.cancel();
        if let Some(saving) = self.saving.take() {
            let _ = saving.await;
        }
    }
}

async fn store(
    shard: Arc<Shard>,
    snapshots: Snapshots,
    snapshot: Snapshotting,
    leisure: CancellationToken,
) -> bool {
    let (shard, leisure, through) = (&shard, &leisure, snapshot.through());
    let next = |(mut rest, began): (Snapshotting, Instant)| async move {
        let pause = began.elapsed().min(LONGEST_PART) * REST_FACTOR;
        leisure.run_until_cancelled(sleep(pause)).await;
        let began = Instant::now();
        let part = shard.state.lock().await.market.snapshot_part(&mut rest)?;
        Some((part.encode_length_delimited_to_vec().into(), (rest, began)))
    };
    let parts = stream::unfold((snapshot, Instant::now()), next);
    let stored = snapshots.save_in_pieces(Book::FORMAT, through, parts).await;
    if let Err(error) = &stored {
        tracing::warn!("cannot store a snapshot, so the next start will replay more: {error}");
    }
    stored.is_ok()
}
