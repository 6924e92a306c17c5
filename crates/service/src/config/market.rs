//! The `[market]` table.

use tenderbus_core::admission;
use tenderbus_core::settings::{Backlog, Timing};
use tenderbus_formats::{Fault, Field, terms};
use tenderbus_proto::{Span, Terms};

use super::section::Section;
use super::{ConfigError, schema};

/// The settings of the market as a whole.
#[derive(Clone, Debug, PartialEq)]
pub struct MarketConfig {
    /// Has no effect, since no award rule chooses by chance.
    pub seed: u64,
    /// The terms of a task that does not state its own.
    pub defaults: Terms,
    /// How long the market waits for things.
    pub timing: Timing,
    /// How much unfinished work a shard takes on.
    pub backlog: Backlog,
    /// How many shards a new market is created with.
    pub shards: u32,
    /// How many copies the broker keeps of what is stored.
    pub replicas: u32,
    /// How long finished work is kept; for ever if absent.
    pub retention: Option<Span>,
    /// How long running work may go on once a process is told to stop.
    pub drain_grace: Span,
}

impl Default for MarketConfig {
    fn default() -> Self {
        Self {
            seed: 0,
            defaults: Terms::default(),
            timing: Timing::default(),
            backlog: Backlog::default(),
            shards: 1,
            replicas: 1,
            retention: None,
            drain_grace: Span::from_secs(20),
        }
    }
}

impl MarketConfig {
    pub(super) fn read(section: &Section<'_>) -> Result<Self, ConfigError> {
        section.allow::<schema::Market>()?;
        let mut market = Self::default();
        for key in section.keys() {
            section.get(key, |field| market.set(field))?;
        }
        Ok(market)
    }

    /// The shape of a market that is created under this config.
    pub fn shape(&self) -> tenderbus_bus::Shape {
        tenderbus_bus::Shape {
            shards: self.shards,
            replicas: self.replicas as usize,
        }
    }

    fn set(&mut self, field: &Field<'_>) -> Result<(), Fault> {
        match field.name() {
            "seed" => self.seed = field.whole(0, u64::MAX)?,
            "bid_window" => self.timing.bid_window = field.positive_span()?,
            "model_bid_window" => self.timing.model_bid_window = field.positive_span()?,
            "accept_window" => self.timing.accept_window = field.positive_span()?,
            "lease" => self.timing.lease = lease(field)?,
            "no_bids_grace" => self.timing.no_bids_grace = field.span()?,
            "circuit_pause" => self.timing.circuit_pause = field.positive_span()?,
            "hold" => self.timing.hold = field.positive_span()?,
            "backlog_tasks" => self.backlog.tasks = field.whole(1, u64::MAX)?,
            "backlog_bytes" => self.backlog.bytes = field.whole(1, u64::MAX)?,
            "shards" => self.shards = field.whole(1, 256)?,
            "replicas" => self.replicas = field.whole(1, 5)?,
            "retention" => self.retention = Some(field.positive_span()?),
            "drain_grace" => self.drain_grace = field.span()?,
            _ => {
                terms::set(&mut self.defaults, field)?;
                // The earlier terms have passed, so any fault is this one's. The limit on a
                // deadline keeps one account from parking work, and does not bind the operator.
                let timeless = Terms {
                    deadline: None,
                    ..self.defaults.clone()
                };
                admission::validate_limits(&timeless)
                    .map_err(|why| field.fault(format_args!("is past a limit: {why}")))?;
            }
        }
        Ok(())
    }
}

fn lease(field: &Field<'_>) -> Result<Span, Fault> {
    let lease = field.span()?;
    if lease < Span::from_secs(2) {
        return Err(field.fault("is too short: agents renew once a second, so write 2s or more"));
    }
    Ok(lease)
}
