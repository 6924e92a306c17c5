//! What every tenderbus binary shares.

pub mod config;
