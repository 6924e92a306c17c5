//! `/healthz`, `/readyz`, `/metrics` and what services mount beside them.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use prometheus_client::metrics::gauge::Gauge;
use tokio::net::TcpListener;
use tower::ServiceExt;

use super::bearer;
use crate::Context;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Serves a process's health and metrics until the process ends.
#[derive(Clone)]
pub struct Endpoints {
    address: SocketAddr,
    api_key: Option<Arc<str>>,
    context: Arc<OnceLock<(Context, Gauge)>>,
}

impl Endpoints {
    /// Starts serving on `address`, such as `127.0.0.1:0`. With an `api_key`, `/metrics` asks for
    /// it. The process is alive from now on, and not ready before [`Self::attach`].
    pub async fn serve(address: &str, api_key: Option<&str>) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await.map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("cannot serve HTTP on {address}: {error}; give --http a free HOST:PORT"),
            )
        })?;
        let endpoints = Self {
            address: listener.local_addr()?,
            api_key: api_key.map(Arc::from),
            context: Arc::default(),
        };
        let router = Router::new()
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics))
            .fallback(mounted)
            .with_state(endpoints.clone());
        let attached = Arc::clone(&endpoints.context);
        let patience = move || {
            let bounds = attached.get().map(|(context, _)| context.config.gateway);
            bounds.unwrap_or_default().patience.into()
        };
        tokio::spawn(crate::listener::serve(listener, router, patience));
        Ok(endpoints)
    }

    /// Reports on this context from now on. Call it once its services have been enrolled.
    pub fn attach(&self, context: &Context) {
        self.api_key.iter().for_each(|key| context.site.guard(key));
        context.site.open_at(self.url());
        let ready = context.metrics.register("ready", "1 while /readyz says so");
        let _ = self.context.set((context.clone(), ready));
    }

    /// Where it is served.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    fn admits(&self, headers: &HeaderMap) -> bool {
        match self.context.get().map(|(context, _)| &context.site) {
            Some(site) => {
                !site.is_guarded() || bearer(headers).is_some_and(|it| site.is_operator(it))
            }
            // There are no metrics yet.
            None => self.api_key.is_none(),
        }
    }
}

async fn mounted(State(endpoints): State<Endpoints>, request: Request) -> Response {
    match endpoints.context.get() {
        Some((context, _)) => context.site.routes().oneshot(request).await.into_response(),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "starting\n").into_response(),
    }
}

/// What keeps a process from being ready, if anything does.
fn obstacle(context: Option<&Context>) -> Option<String> {
    match context {
        Some(context) if context.shutdown.is_cancelled() => Some("draining".to_owned()),
        Some(context) if context.bus.is_connected() => {
            let unready = context.health.unready();
            (!unready.is_empty()).then(|| format!("waiting for {}", unready.join(", ")))
        }
        _ => Some("waiting for the broker".to_owned()),
    }
}

async fn readiness(State(endpoints): State<Endpoints>) -> (StatusCode, String) {
    match obstacle(endpoints.context.get().map(|(context, _)| context)) {
        Some(obstacle) => (StatusCode::SERVICE_UNAVAILABLE, obstacle + "\n"),
        None => (StatusCode::OK, "ready\n".to_owned()),
    }
}

async fn metrics(State(endpoints): State<Endpoints>, headers: HeaderMap) -> Response {
    if !endpoints.admits(&headers) {
        let advice = "send `Authorization: Bearer` with the api_key of connection.json\n";
        return (
            StatusCode::UNAUTHORIZED,
            [(header::WWW_AUTHENTICATE, "Bearer")],
            advice,
        )
            .into_response();
    }
    let metrics = endpoints.context.get().map(|(context, ready)| {
        ready.set(obstacle(Some(context)).is_none().into());
        context.metrics.clone()
    });
    (
        [(header::CONTENT_TYPE, OPEN_METRICS)],
        metrics.unwrap_or_default().render(),
    )
        .into_response()
}
