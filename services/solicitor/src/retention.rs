//! Deletes what is older than the config's `retention`, and that nothing needs any more.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tenderbus_bus::{Storage, StorageError};
use tenderbus_core::market::Market;
use tenderbus_proto::{Span, Timestamp};

use crate::horizons::{Horizon, Horizons};
use crate::shard::Shard;

/// A body is stored before its task is admitted, which a full backlog can hold up.
const BODY_MARGIN: Span = Span::from_secs(48 * 60 * 60);

pub async fn enforce(
    shard: Arc<Shard>,
    storage: Storage,
    retention: Span,
) -> Result<(), StorageError> {
    let pause = (Duration::from(retention) / 10)
        .clamp(Duration::from_secs(1), Duration::from_secs(60 * 60));
    loop {
        let cutoff = Timestamp::now() - retention;
        let trimmed = trim_journal(&shard, &storage, cutoff).await;
        if let Err(error) = trimmed.and(expire_bodies(&shard, &storage, cutoff).await) {
            tracing::warn!(shard = shard.number, "cannot apply the retention: {error}");
        }
        tokio::time::sleep(pause).await;
    }
}

async fn trim_journal(
    shard: &Shard,
    storage: &Storage,
    cutoff: Timestamp,
) -> Result<(), StorageError> {
    let journal = storage.journal(shard.number);
    let (first, young) = (
        journal.first_sequence().await?,
        journal.first_since(cutoff).await?,
    );
    if young <= first {
        return Ok(());
    }
    let book = storage.snapshots(shard.number).through().await?;
    if book + 1 < young {
        // The next round can then trim further.
        shard.state.lock().await.wants_snapshot = true;
        shard.stirred.notify_one();
    }
    let reputation = storage.checkpoints(shard.number).through().await?;
    let keep_from = young.min(book + 1).min(reputation + 1);
    let forget = |market: &mut Market, now| {
        market.on_trim(keep_from, now);
        Ok(())
    };
    // The entry that records this also leaves the journal a tail for the fence.
    if keep_from > first && shard.ask(forget).await.is_ok() {
        journal.trim_before(keep_from).await?;
        tracing::info!(
            shard = shard.number,
            entries = keep_from - first,
            "trimmed the journal"
        );
    }
    Ok(())
}

async fn expire_bodies(
    shard: &Shard,
    storage: &Storage,
    cutoff: Timestamp,
) -> Result<(), StorageError> {
    let survey = |market: &mut Market, now| {
        let (book, oldest) = (market.book(), market.book().tasks().next());
        let accounts: BTreeSet<_> = book.index().batches().accounts().cloned().collect();
        Ok((accounts, oldest.map_or(now, |task| task.submitted_at)))
    };
    // By the time of the answer, each task that had ended is in the journal.
    let Ok((accounts, since)) = shard.ask(survey).await else {
        return Ok(());
    };
    let (journal, saved) = (
        storage.journal(shard.number),
        storage.horizons(shard.number),
    );
    let after = journal.last_sequence().await?;
    let mut horizons = Horizons::restore(saved.load().await?);
    horizons.add(Horizon { after, since });
    if let Some(since) = horizons.advance(journal.first_sequence().await?) {
        let needed_from = since.min(cutoff) - BODY_MARGIN;
        shard.chunks.expire(&accounts, needed_from).await?;
    }
    saved.save(horizons.snapshot()).await
}
