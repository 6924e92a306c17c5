//! A process's HTTP server, and a client for plain chores.

mod arguments;
mod endpoints;

use axum::http::{HeaderMap, header};
pub use tenderbus_llm::client_builder as client;

pub use self::arguments::Listener;
pub use self::endpoints::Endpoints;

/// The token in an `Authorization: Bearer` header.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let value = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = value.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
