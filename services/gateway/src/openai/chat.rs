//! `/v1/chat/completions`.

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde_json::Value;

use super::ask::Ask;
use super::items;
use super::order::Order;
use super::reply::Reply;
use super::stream::{self, Events, Wording};
use crate::door::Visit;
use crate::error::{Error, Result};

pub async fn create(visit: Visit) -> Result<Response> {
    let (caller, order, body) = Order::take(visit).await?;
    let ask = Ask::chat(&caller, order, body, None).await?;
    let mut reply = Reply::begin(caller, ask).await?;
    let chat = Chat {
        orchestration: reply.orchestration(),
        wants_usage: reply.ask.body["stream_options"]["include_usage"] == true,
    };
    if reply.ask.streams {
        return Ok(stream::respond(reply, chat, Events::default()));
    }
    let completion = chat.with_evidence(reply.completion().await?);
    Ok(reply.origin.mark(Json(completion).into_response()))
}

struct Chat {
    orchestration: Option<Value>,
    wants_usage: bool,
}

impl Chat {
    /// Evidence from upstream, as when an agent is another market's gateway, is not ours to give.
    fn with_evidence(&self, mut body: Value) -> Value {
        if let Some(fields) = body.as_object_mut() {
            fields.shift_remove("orchestration");
            fields.extend(
                self.orchestration
                    .clone()
                    .map(|it| ("orchestration".to_owned(), it)),
            );
        }
        body
    }
}

impl Wording for Chat {
    fn chunk(&mut self, chunk: Value, events: &mut Events) {
        // A client that has not asked for usage may take a first choice for granted.
        if self.wants_usage || !items(&chunk["choices"]).is_empty() {
            events.push(&self.with_evidence(chunk));
        }
    }

    async fn end(&mut self, _: &Reply, _: Value, events: &mut Events) -> Result<()> {
        events.push_done();
        Ok(())
    }

    fn error(&mut self, error: &Error, events: &mut Events) {
        events.push(&error.body());
    }
}
