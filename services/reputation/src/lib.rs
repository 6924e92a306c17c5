//! The reputation service: folds each shard's journal into records of its agents, and tells the
//! solicitor of each change.
//!
//! The fold is deterministic, so replicas need no lease. They all publish the same records.

mod checkpoint;
mod fold;
mod shard;

use std::time::Duration;

use futures::future::{BoxFuture, join_all, try_join_all};
use tenderbus_bus::{Storage, StorageError};
use tenderbus_service::Context;

use crate::shard::Shard;

/// How long a last checkpoint may hold up the exit. Without it, the next start only replays more.
const PARTING: Duration = Duration::from_secs(1);

/// Serves every shard until `context.shutdown` is cancelled.
pub fn run(context: Context) -> BoxFuture<'static, Result<(), StorageError>> {
    Box::pin(operate(context))
}

async fn operate(context: Context) -> Result<(), StorageError> {
    let Some(opened) = context.shutdown.run_until_cancelled(open(&context)).await else {
        return Ok(());
    };
    let mut shards = opened?;
    context.health.set_ready(true);
    let serving = try_join_all(shards.iter_mut().map(Shard::serve));
    context
        .shutdown
        .run_until_cancelled(serving)
        .await
        .transpose()?;
    let _ = tokio::time::timeout(PARTING, join_all(shards.iter_mut().map(Shard::save))).await;
    Ok(())
}

async fn open(context: &Context) -> Result<Vec<Shard>, StorageError> {
    let storage = Storage::open(&context.bus).await?;
    let shards = (0..storage.shards()).map(|number| Shard::open(&context.bus, &storage, number));
    try_join_all(shards).await
}
