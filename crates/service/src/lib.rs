//! What every tenderbus binary shares.

pub mod access;
pub mod added;
pub mod broker;
pub mod check;
pub mod config;
mod connection;
mod context;
pub mod desk;
mod failure;
mod health;
pub mod http;
pub mod keys;
pub mod listener;
pub mod logs;
mod metrics;
mod options;
mod private;
pub mod process;
mod site;
mod start;
pub mod trace;
pub mod workspace;

pub use connection::{Connection, connect};
pub use context::Context;
pub use failure::Failure;
pub use health::Health;
pub use metrics::Metrics;
pub use options::{NoArgs, Options};
pub use prometheus_client;
pub use site::Site;
pub use start::{block_on, main, on_signal};
