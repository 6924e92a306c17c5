//! The harness of the integration tests: a temporary folder, the real binaries, and a real broker.
//! Whatever a test starts is stopped when it is dropped.
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a harness reports by panicking"
)]

mod api;
mod binaries;
mod browser;
mod history;
mod journal;
mod plain;
mod process;
mod provider;
mod sandbox;
mod stack;
mod tasks;
mod waiting;

pub use api::{Answer, Api};
pub use binaries::{binary, python, repository};
pub use browser::Browser;
pub use history::History;
pub use journal::append;
pub use plain::plain_client;
pub use process::{Finished, Process, Signal, is_alive, signal};
pub use provider::{Provider, Reply, Request};
pub use sandbox::{Sandbox, echo_tasks, free_port};
pub use stack::{IMAGE, Stack, docker};
pub use tasks::{ECHO, UNHURRIED, assert_mentions, attempts, shell_agent};
pub use waiting::{PATIENCE, eventually, in_time, until};
