//! The pages on which people watch the market and make their decisions.
//!
//! Every page is rendered on the server from a few bounded calls to the market. A browser that
//! asks for the same URL as an event stream is sent the page again whenever it changes.

mod account;
mod error;
mod guard;
mod link;
mod live;
mod pages;
mod session;
mod view;
mod viewer;

use std::sync::Arc;

use axum::middleware;
use futures::future::BoxFuture;
use tenderbus_bus::{DEFAULT_ACCOUNT, Storage};
use tenderbus_service::added::Register;
use tenderbus_service::keys::{Allowances, Keyring};
use tenderbus_service::{Context, Failure, Site};
use tokio::sync::{Mutex, Semaphore};

use crate::account::Accounts;
use crate::session::Sessions;

/// What the requests of one instance share.
struct Dashboard {
    context: Context,
    keyring: Keyring,
    allowances: Allowances,
    sessions: Sessions,
    accounts: Accounts,
    added: Mutex<Register>,
    streams: Arc<Semaphore>,
}

/// Serves on the process's listener until shutdown.
pub fn run(context: Context) -> BoxFuture<'static, Result<(), Failure>> {
    Box::pin(async move {
        let shutdown = context.shutdown.clone();
        let served = shutdown.run_until_cancelled(serve(context)).await;
        served.unwrap_or(Ok(()))
    })
}

/// A link that signs the operator in, once and within an hour.
pub fn sign_in_link(site: &Site) -> String {
    let url = site.url().unwrap_or_default();
    format!("{url}/sign-in?ticket={}", site.issue_ticket())
}

async fn serve(context: Context) -> Result<(), Failure> {
    let storage = Storage::open(&context.bus).await?;
    let dashboard = Arc::new(Dashboard {
        keyring: Keyring::new(&storage, context.site.clone()),
        allowances: Allowances::default(),
        sessions: Sessions::default(),
        accounts: Accounts::new(&context),
        added: Register::new(&storage).into(),
        streams: Semaphore::new(live::MAX_STREAMS).into(),
        context: context.clone(),
    });
    let guard = middleware::from_fn_with_state(Arc::clone(&dashboard), guard::check);
    let routes = pages::routes().route_layer(guard);
    (context.site).mount(routes.with_state(Arc::clone(&dashboard)));
    context.health.set_ready(true);
    if let Some(url) = context.site.url() {
        tracing::info!(url, "serving the dashboard");
    }
    // So that the operator's charts have a past when they are first opened.
    while dashboard.accounts.get(DEFAULT_ACCOUNT).await.is_err() {
        tokio::time::sleep(account::TICK).await;
    }
    std::future::pending().await
}
