//! What the gateway adds to `/metrics`.

use axum::http::StatusCode;
use tenderbus_service::prometheus_client::metrics::counter::Counter;
use tenderbus_service::prometheus_client::metrics::family::Family;
use tenderbus_service::prometheus_client::metrics::gauge::Gauge;

pub struct Metrics {
    /// Requests that have been let in and are not over.
    pub open: Gauge,
    /// Streams that ended in an error event.
    pub broken_streams: Counter,
    refused: Family<[(&'static str, u16); 1], Counter>,
}

impl Metrics {
    pub fn new(registry: &tenderbus_service::Metrics) -> Self {
        Self {
            open: registry.register("gateway_open_requests", "Requests in hand"),
            broken_streams: registry
                .register("gateway_broken_streams", "Streams that ended in an error"),
            refused: registry.register("gateway_refusals", "Requests turned away at the door"),
        }
    }

    pub fn count_refusal(&self, status: StatusCode) {
        self.refused
            .get_or_create(&[("status", status.as_u16())])
            .inc();
    }
}
