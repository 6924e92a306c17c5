//! `/healthz`, `/readyz` and `/metrics`, and a client for plain HTTP chores.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use prometheus_client::metrics::gauge::Gauge;
use tokio::net::TcpListener;

use crate::Context;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The start of an HTTP client. Building one panics unless TLS has a provider, so this sees to it.
pub fn client() -> reqwest::ClientBuilder {
    #[allow(deprecated, reason = "the other provider, aws-lc, is a long C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
}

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
            .with_state(endpoints.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        Ok(endpoints)
    }

    /// Reports on this context from now on. Call it once its services have been enrolled.
    pub fn attach(&self, context: &Context) {
        let ready = context.metrics.register("ready", "1 while /readyz says so");
        let _ = self.context.set((context.clone(), ready));
    }

    /// Where it is served.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    fn admits(&self, headers: &HeaderMap) -> bool {
        let offered = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
        // Hashes are compared in constant time.
        self.api_key
            .as_ref()
            .is_none_or(|key| offered.map(blake3::hash) == Some(blake3::hash(key.as_bytes())))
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
