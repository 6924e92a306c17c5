//! Sends spans to a collector, as protobuf over HTTP. Spans that cannot be sent are dropped, so
//! that a slow collector never slows the market.

use std::collections::BTreeMap;
use std::env;
use std::sync::LazyLock;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use prost::Message;
use tokio::sync::{mpsc, oneshot};

use super::otlp::{ExportRequest, ResourceSpans, Span};

const QUEUE: usize = 16_384;
const BATCH: usize = 2_048;
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Exporter(mpsc::Sender<Item>);

enum Item {
    Span(&'static str, Span),
    /// Dropped once all that stands before it has been sent.
    Marker(oneshot::Sender<()>),
}

/// The exporter, if tracing is on.
pub(super) fn exporter() -> Option<&'static Exporter> {
    static EXPORTER: LazyLock<Option<Exporter>> = LazyLock::new(Exporter::start);
    EXPORTER.as_ref()
}

/// Sends the spans that are still queued. Call it before exiting.
pub async fn flush() {
    if let Some(Exporter(queue)) = exporter() {
        let (marker, passed) = oneshot::channel();
        let sent = async {
            let _ = queue.send(Item::Marker(marker)).await;
            passed.await
        };
        let _ = tokio::time::timeout(PATIENCE, sent).await;
    }
}

impl Exporter {
    pub fn record(&self, service: &'static str, span: Span) {
        let _ = self.0.try_send(Item::Span(service, span));
    }

    fn start() -> Option<Self> {
        let url = setting("TRACES_ENDPOINT").or_else(|| {
            Some(format!(
                "{}/v1/traces",
                setting("ENDPOINT")?.trim_end_matches('/')
            ))
        })?;
        let request = request(&url).inspect_err(|error| {
            tracing::warn!("traces are off; check the OTEL_EXPORTER_OTLP_ settings: {error}")
        });
        let ((client, request), (queue, items)) = (request.ok()?, mpsc::channel(QUEUE));
        tokio::runtime::Handle::try_current()
            .ok()?
            .spawn(export(client, request, items));
        Some(Self(queue))
    }
}

fn setting(name: &str) -> Option<String> {
    env::var(format!("OTEL_EXPORTER_OTLP_{name}"))
        .ok()
        .filter(|value| !value.is_empty())
}

/// A request that lacks only its body.
fn request(url: &str) -> reqwest::Result<(reqwest::Client, reqwest::Request)> {
    let client = crate::http::client().timeout(PATIENCE).build()?;
    let mut request = client
        .post(url)
        .header("content-type", "application/x-protobuf");
    let headers = setting("TRACES_HEADERS")
        .or_else(|| setting("HEADERS"))
        .unwrap_or_default();
    for (name, value) in headers.split(',').filter_map(|pair| pair.split_once('=')) {
        request = request.header(
            name.trim(),
            Vec::from_iter(percent_decode_str(value.trim())),
        );
    }
    Ok((
        client,
        request.build().map_err(reqwest::Error::without_url)?,
    ))
}

async fn export(
    client: reqwest::Client,
    template: reqwest::Request,
    mut items: mpsc::Receiver<Item>,
) {
    let (mut batch, mut was_sent) = (Vec::new(), true);
    while items.recv_many(&mut batch, BATCH).await > 0 {
        let (mut by_service, mut markers) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for item in batch.drain(..) {
            match item {
                Item::Span(service, span) => by_service.entry(service).or_default().push(span),
                Item::Marker(marker) => markers.push(marker),
            }
        }
        let Some(mut request) = template.try_clone().filter(|_| !by_service.is_empty()) else {
            continue;
        };
        let resource_spans = by_service
            .into_iter()
            .map(|(service, spans)| ResourceSpans::new(service, spans))
            .collect();
        *request.body_mut() = Some(ExportRequest { resource_spans }.encode_to_vec().into());
        let failure = client
            .execute(request)
            .await
            .and_then(reqwest::Response::error_for_status)
            .err();
        let is_news = std::mem::replace(&mut was_sent, failure.is_none());
        if let Some(error) = failure.filter(|_| is_news) {
            tracing::warn!(
                "dropping traces until the collector takes them: {}",
                error.without_url()
            );
        }
    }
}
