//! Deletes what is older than the config's `retention`, and that nothing needs any more.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tenderbus_bus::{Storage, StorageError};
use tenderbus_core::market::Market;
use tenderbus_proto::{Span, Timestamp};

use crate::shard::Shard;

/// Bodies are stored before the record that names them is, by an upload and a task's life.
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
        if let Err(error) = trimmed.and(expire_bodies(&shard, cutoff).await) {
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

async fn expire_bodies(shard: &Shard, cutoff: Timestamp) -> Result<(), StorageError> {
    let survey = |market: &Market| {
        let (book, oldest) = (market.book(), market.book().tasks().next());
        let accounts: BTreeSet<_> = book
            .index()
            .batches()
            .iter()
            .map(|batch| batch.account.clone())
            .collect();
        (
            accounts,
            oldest.map_or(cutoff, |task| task.submitted_at.min(cutoff)),
        )
    };
    let (accounts, needed_from) = shard.peek(survey).await;
    shard
        .chunks
        .expire(&accounts, needed_from - BODY_MARGIN)
        .await
}
