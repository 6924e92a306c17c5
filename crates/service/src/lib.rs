//! What every tenderbus binary shares.

pub mod config;
pub mod process;
pub mod workspace;
