//! `/v1/embeddings`.

use axum::Json;
use axum::response::{IntoResponse, Response};

use super::ask::Ask;
use super::order::Order;
use super::reply::Reply;
use crate::door::Visit;
use crate::error::Result;

pub async fn create(visit: Visit) -> Result<Response> {
    let (caller, order, body) = Order::take(visit).await?;
    let mut reply = Reply::begin(caller, Ask::embeddings(order, body)?).await?;
    let vectors = reply.completion().await?;
    Ok(reply.origin.mark(Json(vectors).into_response()))
}
