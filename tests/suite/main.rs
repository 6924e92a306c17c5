//! Every integration test, in one binary so that it is linked once.
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "tests and their helpers report by panicking"
)]

mod awards;
mod bids;
mod commands;
mod containers;
mod leases;
mod models;
mod permissions;
mod real_model;
mod reputation;
mod storage;
mod workspaces;
