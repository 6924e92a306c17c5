//! The solicitor: owns the tasks and the ledger of each shard that it holds, and stands by for
//! the others.
//!
//! The rules are all in [`tenderbus_core::market`]. This crate feeds them from the bus, makes their
//! events durable, and then sends their messages.

mod archive;
mod calls;
mod chunks;
mod committer;
mod feed;
mod horizons;
mod intake;
mod listen;
mod listing;
mod metrics;
mod plans;
mod post;
mod recovery;
mod retention;
mod shard;
mod snapshotter;
mod term;

use futures::future::{BoxFuture, try_join_all};
use tenderbus_bus::{Bus, Storage, StorageError, subject};
use tenderbus_proto::Layout;
use tenderbus_service::Context;

use crate::metrics::Metrics;

/// Serves until `context.shutdown` is cancelled, creating the market if the broker has none.
pub fn run(context: Context) -> BoxFuture<'static, Result<(), StorageError>> {
    Box::pin(operate(context))
}

async fn operate(context: Context) -> Result<(), StorageError> {
    let shape = context.config.market.shape();
    let creating = context
        .shutdown
        .run_until_cancelled(Storage::create(&context.bus, shape));
    let Some(storage) = creating.await.transpose()? else {
        return Ok(());
    };
    let metrics = Metrics::new(&context.metrics);

    // A standby is as ready as it can be. A sole host has none, so it is ready once it serves.
    context.health.set_ready(!context.sole_host);
    let shards =
        (0..storage.shards()).map(|shard| term::contend(&context, &storage, &metrics, shard));
    tokio::select! {
        biased;
        failed = tell_layout(&context.bus, storage.shards()) => failed,
        failed = chunks::serve_bidders(&context.bus, storage.chunks()) => failed,
        ended = try_join_all(shards) => ended.map(drop),
    }
}

async fn tell_layout(bus: &Bus, shards: u32) -> Result<(), StorageError> {
    let mut requests = bus.subscribe_shared::<()>(subject::LOCATE).await?;
    while let Some(request) = requests.next().await {
        if let Some(to) = request.reply {
            bus.reply(to, &Layout { shards }).await?;
        }
    }
    Ok(())
}
