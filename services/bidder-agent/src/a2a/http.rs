//! One bounded HTTP exchange.
//!
//! The official client's transports read a reply of any size, and give a refused key, a rate limit
//! and a dead host the same error code. So only its types and their encoding are used.

use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use tenderbus_proto::Ending;

use super::fault::Fault;

const MAX_ERROR_BODY: usize = 64 << 10;

/// Sends a request, and reads a reply of at most `limit` bytes of JSON.
pub(super) async fn json(request: RequestBuilder, limit: usize) -> Result<Value, Fault> {
    let request = request.header(a2a::SVC_PARAM_VERSION, a2a::VERSION);
    let mut response = request.send().await.map_err(Fault::of_network)?;
    let status = response.status();
    if !status.is_success() {
        // The status is worth reporting even if the body is too long or breaks off.
        let body = read(&mut response, MAX_ERROR_BODY)
            .await
            .unwrap_or_default();
        return Err(Fault::of_response(status, response.headers(), &body));
    }
    serde_json::from_slice(&read(&mut response, limit).await?).map_err(Fault::unreadable)
}

async fn read(response: &mut Response, limit: usize) -> Result<Vec<u8>, Fault> {
    let mut body = Vec::new();
    while let Some(bytes) = response.chunk().await.map_err(Fault::of_network)? {
        body.extend_from_slice(&bytes);
        if body.len() > limit {
            let note = format!("the reply is larger than the limit of {} MiB", limit >> 20);
            return Err(Fault::new(Ending::Failed, note));
        }
    }
    Ok(body)
}
