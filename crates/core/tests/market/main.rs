//! Drives a `Market` directly, with no broker and no clock.
#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    reason = "a test reports by panicking"
)]

mod checks;
mod deadlines;
mod failover;
mod money;
mod plan_money;
mod relays;
mod snapshots;
mod views;
mod world;
