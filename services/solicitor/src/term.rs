//! A term: the time from taking a shard's lease to losing it or shutting down.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use tenderbus_bus::{AppendError, Lease, Storage, StorageError, subject};
use tenderbus_core::market::Market;
use tenderbus_core::settings::Mode;
use tenderbus_proto::Timestamp;
use tenderbus_service::Context;
use tokio::sync::{Mutex, Notify, watch};
use tokio::task::JoinSet;

use crate::archive::Archive;
use crate::committer::Committer;
use crate::metrics::Metrics;
use crate::shard::{Progress, Shard, State};
use crate::{calls, intake, listen, recovery, retention};

/// How long the last commit and snapshot may hold up the exit. Without them nothing is lost: what
/// is not durable was never acknowledged.
const PARTING: Duration = Duration::from_secs(5);

/// The pause after a term that a helper cut short, since the next may meet the same cause.
const RECESS: Duration = Duration::from_secs(1);

/// Owns a shard whenever its lease can be had, until shutdown.
pub async fn contend(
    context: &Context,
    storage: &Storage,
    metrics: &Metrics,
    shard: u32,
) -> Result<(), StorageError> {
    // A sole host's predecessor is known to be gone, so its lease need not lapse first.
    let mut may_seize = context.sole_host;
    loop {
        let acquiring = async {
            match std::mem::take(&mut may_seize) {
                true => storage.seize_lease(shard).await,
                false => storage.acquire_lease(shard).await,
            }
        };
        let Some(lease) = context
            .shutdown
            .run_until_cancelled(acquiring)
            .await
            .transpose()?
        else {
            return Ok(());
        };
        let served = serve(context, storage, metrics, shard, &lease).await;
        metrics.forget(shard);
        lease.release().await;
        match served {
            Ok(()) if context.shutdown.is_cancelled() => return Ok(()),
            Ok(()) => tokio::time::sleep(RECESS).await,
            Err(AppendError::Other(error)) => return Err(error),
            Err(error) => tracing::warn!(shard, "standing by: {error}"),
        }
    }
}

async fn serve(
    context: &Context,
    storage: &Storage,
    metrics: &Metrics,
    number: u32,
    lease: &Lease,
) -> Result<(), AppendError> {
    let starting = context
        .shutdown
        .run_until_cancelled(start(context, storage, metrics, number));
    let Some((mut committer, mut helpers)) = starting.await.transpose()? else {
        return Ok(());
    };
    tracing::info!(shard = number, "owns the shard");
    context.health.set_ready(true);
    let overdue = async {
        context.shutdown.cancelled().await;
        tokio::time::sleep(PARTING).await;
    };
    tokio::select! {
        ended = committer.run(&context.shutdown) => ended,
        () = lease.lost() => Err(AppendError::Deposed),
        ended = first_loss(&mut helpers, context, number) => ended.map_err(AppendError::Other),
        () = overdue => Ok(()),
    }
}

type Helpers = JoinSet<Result<(), StorageError>>;

/// Waits for a helper to end. The shard cannot be served without it, so that ends the term.
async fn first_loss(
    helpers: &mut Helpers,
    context: &Context,
    shard: u32,
) -> Result<(), StorageError> {
    match helpers.join_next().await {
        Some(Ok(Err(error))) => return Err(error),
        // The last commit is not to be cut short.
        _ if context.shutdown.is_cancelled() => std::future::pending::<()>().await,
        Some(Err(error)) => tracing::error!(shard, "giving up the shard: {error}"),
        _ => tracing::error!(shard, "giving up the shard: a subscription has ended"),
    }
    Ok(())
}

/// Recovers the shard, and starts all that feeds it. Dropping the helpers stops them.
async fn start(
    context: &Context,
    storage: &Storage,
    metrics: &Metrics,
    number: u32,
) -> Result<(Committer, Helpers), StorageError> {
    let recovered = recovery::recover(storage, number).await?;
    let (bus, head, intake_read) = (&context.bus, recovered.head, recovered.book.intake_read());
    let owner = format!("process {}", std::process::id());
    let settings = context.config.settings(context.mode);
    let mut market = Market::open(recovered.book, head, settings, &owner, Timestamp::now());
    market.on_standings(recovered.standings);
    let shard = Arc::new(Shard {
        number,
        shards: storage.shards(),
        bus: bus.clone(),
        chunks: storage.chunks(),
        archive: Archive::new(storage.journal(number)),
        state: Mutex::new(State {
            market,
            steps: 0,
            wants_snapshot: false,
        }),
        stirred: Notify::new(),
        progress: watch::Sender::new(Progress {
            head,
            ..Progress::default()
        }),
    });

    let mut jobs: Vec<BoxFuture<_>> = vec![
        Box::pin(listen::subscribe(shard.clone()).await?),
        Box::pin(calls::subscribe(shard.clone()).await?),
        Box::pin(metrics.clone().watch(shard.clone())),
    ];
    if context.mode == Mode::Service {
        jobs.push(Box::pin(intake::serve(
            shard.clone(),
            storage.intake().read(number, intake_read),
        )));
    }
    if let Some(age) = context.config.market.retention {
        jobs.push(Box::pin(retention::enforce(
            shard.clone(),
            storage.clone(),
            age,
        )));
    }
    bus.publish(subject::ROLLCALL, &()).await?;
    let committer = Committer::new(shard, storage, recovered.unsaved, metrics.clone());
    Ok((committer, jobs.into_iter().collect()))
}
