//! Sends a reply as server-sent events, no faster than its caller reads them.

use std::convert::Infallible;

use axum::body::{Body, Bytes};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::sync::mpsc::error::SendTimeoutError;

use super::reply::Reply;
use crate::error::{Error, Result};

/// How one of OpenAI's APIs words its events.
pub trait Wording: Send + 'static {
    fn chunk(&mut self, chunk: Value, events: &mut Events);

    fn end(
        &mut self,
        reply: &Reply,
        completion: Value,
        events: &mut Events,
    ) -> impl Future<Output = Result<()>> + Send;

    fn error(&mut self, error: &Error, events: &mut Events);
}

/// Events that are ready to be sent.
#[derive(Default)]
pub struct Events(Vec<u8>);

impl Events {
    /// An event that has a `type` is named after it.
    pub fn push(&mut self, data: &Value) {
        if let Some(name) = data["type"]
            .as_str()
            .filter(|name| !name.contains(['\r', '\n']))
        {
            self.0.extend([b"event: ", name.as_bytes(), b"\n"].concat());
        }
        self.0.extend(b"data: ");
        // Writing a JSON value to memory cannot fail.
        let _ = serde_json::to_writer(&mut self.0, data);
        self.0.extend(b"\n\n");
    }

    pub fn push_done(&mut self) {
        self.0.extend(b"data: [DONE]\n\n");
    }
}

/// `opening` is sent first.
pub fn respond(reply: Reply, wording: impl Wording, opening: Events) -> Response {
    let (sender, mut receiver) = mpsc::channel(1);
    let origin = reply.origin.clone();
    tokio::spawn(send(reply, wording, opening, sender));
    let body = futures::stream::poll_fn(move |context| {
        receiver
            .poll_recv(context)
            .map(|bytes| bytes.map(Ok::<_, Infallible>))
    });
    let headers = [
        (header::CONTENT_TYPE, "text/event-stream"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    origin.mark((headers, Body::from_stream(body)).into_response())
}

async fn send(
    mut reply: Reply,
    mut wording: impl Wording,
    mut events: Events,
    to: mpsc::Sender<Bytes>,
) {
    let outcome = tokio::select! {
        outcome = pass_on(&mut reply, &mut wording, &mut events, &to) => outcome,
        () = to.closed() => return,
    };
    reply.hang_up();
    if let Err(error) = outcome {
        reply.caller.gateway.metrics.broken_streams.inc();
        wording.error(&error, &mut events);
    }
    // The request keeps its room until its caller reads or leaves, so stalled ones are bounded.
    let _ = to.send(events.0.into()).await;
    let _ = to.reserve().await;
}

/// Leaves the last events unsent.
async fn pass_on(
    reply: &mut Reply,
    wording: &mut impl Wording,
    events: &mut Events,
    to: &mpsc::Sender<Bytes>,
) -> Result<()> {
    let patience = reply.caller.gateway.context.config.gateway.patience;
    loop {
        let progress = reply.next().await?;
        progress
            .chunks
            .into_iter()
            .for_each(|chunk| wording.chunk(chunk, events));
        if let Some(completion) = progress.completion {
            return wording.end(reply, completion, events).await;
        }
        let bytes = std::mem::take(&mut events.0).into();
        if let Err(SendTimeoutError::Timeout(_)) = to.send_timeout(bytes, patience.into()).await {
            let message =
                format!("the stream was not read for {patience}, so its task was cancelled");
            return Err(Error::new(
                StatusCode::REQUEST_TIMEOUT,
                "slow_reader",
                message,
            ));
        }
    }
}
