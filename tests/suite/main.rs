//! Every integration test, in one binary so that it is linked once.
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "tests and their helpers report by panicking"
)]

mod accounts;
mod awards;
mod batches;
mod bids;
mod children;
mod command_line;
mod commands;
mod containers;
mod crashes;
mod dashboard;
mod doctor;
mod examples;
mod gateway;
mod interop;
mod leases;
mod models;
mod operations;
mod oversight;
mod permissions;
mod plans;
mod real_model;
mod recipes;
mod reputation;
mod storage;
mod stored;
mod workspaces;
