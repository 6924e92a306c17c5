//! Reading a server's answer as JSON events, whether or not it streams.

use std::mem;

use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;

use crate::sse::Events;
use crate::{Fault, FaultKind, Transcript, root_cause};

/// The largest event or unstreamed body: room for a 32 MiB answer with its escapes.
const MAX_EVENT: usize = 96 << 20;

/// Whether a stream ended with `[DONE]`, or a body came whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Marked,
    Silent,
}

impl End {
    /// Servers send `finish_reason`, `[DONE]` or both. With neither, the rest is missing.
    pub fn verify(self, has_choices: bool, transcript: &Transcript) -> Result<(), Fault> {
        let problem = if self == Self::Silent && transcript.finish_reason.is_none() {
            "the stream was cut before the answer ended"
        } else if !has_choices {
            "the provider's reply holds no completion"
        } else {
            return Ok(());
        };
        Err(Fault::new(FaultKind::Provider, problem))
    }
}

/// Passes each event of a stream to `take`, or the one body of a server that does not stream.
pub(crate) async fn read_events(
    response: Response,
    mut take: impl FnMut(Value) -> Result<(), Fault>,
) -> Result<End, Fault> {
    let mut reader = Reader::new(response);
    loop {
        if let Some(end) = reader.read(&mut take).await? {
            return Ok(end);
        }
    }
}

/// Reads a response's events, as much at a time as the network has brought.
#[derive(Debug)]
pub(crate) struct Reader {
    response: Response,
    /// Absent if the response is not a stream.
    events: Option<Events>,
}

impl Reader {
    pub fn new(response: Response) -> Self {
        let content_type = response.headers().get(CONTENT_TYPE);
        let is_stream =
            content_type.is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"));
        Self {
            response,
            events: is_stream.then(Events::default),
        }
    }

    /// Passes the next events to `take`, and returns the end once that has come.
    pub async fn read(
        &mut self,
        mut take: impl FnMut(Value) -> Result<(), Fault>,
    ) -> Result<Option<End>, Fault> {
        let Some(events) = &mut self.events else {
            let mut body = Vec::new();
            read_body(&mut self.response, &mut body, MAX_EVENT).await?;
            return take(parse(&body)?).map(|()| Some(End::Marked));
        };
        let (arrived, end) = match self.response.chunk().await.map_err(broken)? {
            Some(bytes) => (events.push(&bytes), None),
            None => (
                Vec::from_iter(mem::take(events).finish()),
                Some(End::Silent),
            ),
        };
        for data in arrived {
            if is_done(&data) {
                return Ok(Some(End::Marked));
            }
            take(parse(&data)?)?;
        }
        if events.pending() > MAX_EVENT {
            return Err(too_large(MAX_EVENT));
        }
        Ok(end)
    }
}

pub(crate) fn too_large(limit: usize) -> Fault {
    let message = format!("the reply is larger than the limit of {} MiB", limit >> 20);
    Fault::new(FaultKind::Rejected, message)
}

pub(crate) async fn read_body(
    response: &mut Response,
    body: &mut Vec<u8>,
    limit: usize,
) -> Result<(), Fault> {
    while let Some(bytes) = response.chunk().await.map_err(broken)? {
        body.extend_from_slice(&bytes);
        if body.len() > limit {
            return Err(too_large(limit));
        }
    }
    Ok(())
}

fn is_done(data: &[u8]) -> bool {
    data.starts_with(b"[DONE]")
}

pub(crate) fn parse(data: &[u8]) -> Result<Value, Fault> {
    serde_json::from_slice(data).map_err(|error| {
        let message = format!("the provider's reply is cut off or is not JSON: {error}");
        Fault::new(FaultKind::Provider, message)
    })
}

pub(crate) fn broken(error: reqwest::Error) -> Fault {
    let cause = root_cause(&error.without_url());
    Fault::new(
        FaultKind::Provider,
        format!("the connection was cut: {cause}"),
    )
}
