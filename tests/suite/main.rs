//! Every integration test, in one binary so that it is linked once.
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "tests and their helpers report by panicking"
)]

mod awards;
mod batches;
mod accounts;
mod bids;
mod command_line;
mod commands;
mod containers;
mod examples;
mod leases;
mod models;
mod oversight;
mod crashes;
mod leases;
mod models;
mod operations;
mod permissions;
mod real_model;
mod reputation;
mod storage;
mod workspaces;
