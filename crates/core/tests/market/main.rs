//! Drives a `Market` directly, with no broker and no clock.
#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    reason = "a test reports by panicking"
)]

mod deadlines;
mod failover;
mod money;
mod plan_money;
mod views;
mod world;
