//! OpenAI's API, in which each request is a task.

mod answer;
mod ask;
mod chat;
mod checker;
mod conversation;
mod embeddings;
mod models;
mod order;
mod replays;
mod reply;
mod responses;
mod stream;
mod tool_loops;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
use tenderbus_llm::json::{Object, fields, items};
use tenderbus_proto::Timestamp;

pub use self::checker::Checker;
pub use self::replays::Replays;
pub use self::responses::Conversations;
pub use self::tool_loops::ToolLoops;
use crate::Gateway;

pub fn routes() -> Router<Arc<Gateway>> {
    Router::new()
        .route("/v1/chat/completions", post(chat::create))
        .route("/v1/responses", post(responses::create))
        .route(
            "/v1/responses/{id}",
            get(responses::retrieve).delete(responses::delete),
        )
        .route("/v1/embeddings", post(embeddings::create))
        .route("/v1/models", get(models::list))
        .route("/v1/models/{*name}", get(models::retrieve))
}

fn unix_seconds() -> u64 {
    Timestamp::now().unix_micros() / 1_000_000
}
