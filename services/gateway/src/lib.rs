//! The market's front doors: OpenAI's API, JSON over HTTP, and gRPC.
#![allow(
    clippy::indexing_slicing,
    reason = "a JSON value gives null for what it lacks"
)]

mod accounts;
mod door;
mod error;
mod market;
mod metrics;
mod openai;
mod relay;

use std::sync::Arc;

use axum::Router;
use futures::future::BoxFuture;
use rustix::process::{Resource, getrlimit, setrlimit};
use tenderbus_bus::Storage;
use tenderbus_service::keys::{Keyring, grant};
use tenderbus_service::{Context, Failure};

use crate::accounts::Accounts;
use crate::door::Door;
use crate::metrics::Metrics;
use crate::openai::{Checker, Conversations, Replays, ToolLoops};
use crate::relay::Switchboard;

/// What the requests of one instance share.
struct Gateway {
    context: Context,
    door: Door,
    accounts: Accounts,
    switchboard: Switchboard,
    checker: Checker,
    tool_loops: ToolLoops,
    conversations: Conversations,
    replays: Replays,
    metrics: Metrics,
}

/// Serves on the process's listener until shutdown, and then lets the requests in hand finish.
pub fn run(context: Context) -> BoxFuture<'static, Result<(), Failure>> {
    Box::pin(operate(context))
}

async fn operate(context: Context) -> Result<(), Failure> {
    let opening = Gateway::open(context.clone());
    let Some(gateway) = context
        .shutdown
        .run_until_cancelled(opening)
        .await
        .transpose()?
    else {
        return Ok(());
    };
    allow_many_connections();
    let listening = gateway.switchboard.listen().await?;
    let routes = Router::new()
        .merge(openai::routes())
        .merge(market::json::routes())
        .merge(market::grpc::routes(&context).await?);
    context.site.mount(routes.with_state(Arc::clone(&gateway)));
    context.health.set_ready(true);
    if let Some(url) = context.site.url() {
        tracing::info!(url, "serving the API");
    }

    let drained = async {
        context.shutdown.cancelled().await;
        let grace = context.config.market.drain_grace.into();
        let _ = tokio::time::timeout(grace, gateway.door.emptied()).await;
    };
    tokio::select! {
        () = drained => Ok(()),
        () = listening => Err(Failure::unreachable("the connection to the broker has closed")),
    }
}

impl Gateway {
    async fn open(context: Context) -> Result<Arc<Self>, Failure> {
        let storage = Storage::open(&context.bus).await?;
        let bounds = context.config.gateway;
        let (tool_loops, conversations) = tokio::try_join!(
            ToolLoops::open(&storage, bounds),
            Conversations::open(&storage, bounds)
        )?;
        Ok(Arc::new(Self {
            door: Door::new(Keyring::new(&storage, context.site.clone()), bounds),
            accounts: Accounts::new(context.bus.clone()),
            switchboard: Switchboard::new(context.bus.clone()),
            checker: Checker::new(&context.config),
            tool_loops,
            conversations,
            replays: Replays::default(),
            metrics: Metrics::new(&context.metrics),
            context,
        }))
    }
}

/// Each stream takes a file descriptor or two, and the usual soft limit is 1,024.
fn allow_many_connections() {
    const ENOUGH: u64 = 65_536;
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.map_or(ENOUGH, |most| most.min(ENOUGH));
    limit.current = limit.current.map(|current| current.max(wanted));
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
}
