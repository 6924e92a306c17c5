//! A client for OpenAI-compatible chat servers.
//!
//! It makes one call and says exactly how that went. It never waits and retries: whether to try
//! again, and with which agent, is for the market to decide.
#![allow(
    clippy::indexing_slicing,
    reason = "a JSON value gives null for what it lacks"
)]

mod chat;
mod client;
mod dialect;
mod fault;
pub mod history;
pub mod json;
mod reader;
mod sse;
mod tool_calls;
mod tools;
mod transcript;
mod transport;

pub use chat::{Attachment, Chat};
pub use client::{Arriving, Client, Endpoint, Listing, Passage};
pub use dialect::LimitField;
pub use fault::{Fault, FaultKind, retry_after};
pub use tool_calls::ToolCalls;
pub use tools::{Tool, ToolCall};
pub use transcript::{Transcript, Usage, estimate_tokens, text_bytes};
pub use transport::{SetupError, client_builder, http_client, is_loopback, root_cause};
