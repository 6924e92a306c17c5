//! The short way to a program that is one bidder.

use std::error::Error;

use tenderbus_proto::{Money, Offer, Profile, Tariff};
use tokio::signal::unix::{SignalKind, signal};

use super::{Bidder, Instance, Settings};

/// Joins the market that [`crate::find_market`] finds, serves until SIGINT or SIGTERM, and drains.
pub async fn run(
    settings: Settings,
    bidder: impl Bidder,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    let bus = crate::find_market().await?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let shutdown = async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    let instance = Instance::join(bus, settings, bidder).await?;
    Ok(instance.serve(shutdown).await?)
}

/// An offer of a fixed price for each task, which leaves its chance and its time to the market.
pub fn offer_at(price: Money) -> Offer {
    Offer {
        tariff: Tariff::flat(price),
        confidence: 1.0,
        ..Offer::default()
    }
}

impl Settings {
    /// [`Self::new`] for an agent that serves `domains`, and lists `price` for each task.
    pub fn serving(
        name: impl Into<String>,
        domains: impl IntoIterator<Item = impl Into<String>>,
        price: Money,
    ) -> Self {
        Self::new(Profile {
            name: name.into(),
            domains: domains.into_iter().map(Into::into).collect(),
            tariff: Tariff::flat(price),
            ..Profile::default()
        })
    }
}
