//! `/v1/responses`, over agents that speak only chat.

mod input;
mod output;
mod store;

use axum::Json;
use axum::extract::Path;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use self::output::Output;
pub use self::store::Conversations;
use self::store::Stored;
use super::answer::as_chunks;
use super::ask::Ask;
use super::order::{Order, flag};
use super::reply::Reply;
use super::stream::{self, Events, Wording};
use crate::door::{Caller, Visit};
use crate::error::{Error, Result};

/// The field of a `function_call` item that carries what its provider wants back.
const OPAQUE: &str = "provider_fields";

pub async fn create(visit: Visit) -> Result<Response> {
    let (mut caller, order, request) = Order::take(visit).await?;
    let stores = flag(&request, "store")?.unwrap_or(true) && !order.is_zdr;
    let previous = match request.get("previous_response_id") {
        None | Some(Value::Null) => None,
        Some(Value::String(id)) => {
            Some(load(&mut caller, id, "previous_response_not_found").await?)
        }
        Some(_) => return Err(Error::invalid("`previous_response_id` must be a string")),
    };
    let (agent, history) = previous.map(|it| (it.agent, it.messages)).unzip();
    let settings = output::settings(&request, stores);
    let (body, instructions) = input::as_chat(request, history.unwrap_or_default())?;
    let ask = Ask::chat(&caller, order, body, agent).await?;
    let mut reply = Reply::begin(caller, ask).await?;

    let mut events = Events::default();
    let mut turn = Turn {
        output: Output::open(settings, &reply, &mut events),
        instructions,
        stores,
    };
    if reply.ask.streams {
        return Ok(stream::respond(reply, turn, events));
    }
    let completion = reply.completion().await?;
    for chunk in as_chunks(completion.clone()) {
        turn.chunk(chunk, &mut events);
    }
    let response = turn.finish(&reply, completion, &mut events).await?;
    Ok(reply.origin.mark(Json(response).into_response()))
}

pub async fn retrieve(Path(id): Path<String>, mut caller: Caller) -> Result<Json<Value>> {
    Ok(Json(load(&mut caller, &id, "not_found").await?.response))
}

pub async fn delete(Path(id): Path<String>, mut caller: Caller) -> Result<Json<Value>> {
    load(&mut caller, &id, "not_found").await?;
    caller
        .gateway
        .conversations
        .remove(&caller.key.account, &id)
        .await?;
    Ok(Json(
        json!({"id": id, "object": "response", "deleted": true}),
    ))
}

async fn load(caller: &mut Caller, id: &str, code: &'static str) -> Result<Stored> {
    Conversations::load(caller, id).await?.ok_or_else(|| {
        let id = tenderbus_proto::limits::clip(id.to_owned(), 200);
        let message = format!(
            "there is no response {id:?}; one made with `store: false` or `zdr` is not kept, and others expire"
        );
        Error::not_found(code, message)
    })
}

struct Turn {
    output: Output,
    /// How many of the chat's first messages are this turn's instructions, which the next lacks.
    instructions: usize,
    stores: bool,
}

impl Turn {
    async fn finish(
        &mut self,
        reply: &Reply,
        completion: Value,
        events: &mut Events,
    ) -> Result<Value> {
        let response = self.output.close(&completion, events);
        if self.stores {
            let said = reply.ask.messages().iter().skip(self.instructions);
            let stored = Stored {
                agent: reply.origin.agent.clone().unwrap_or_default(),
                messages: said
                    .chain([&completion["choices"][0]["message"]])
                    .cloned()
                    .collect(),
                response: response.clone(),
            };
            let saving = reply
                .caller
                .gateway
                .conversations
                .save(&reply.caller.key.account, &stored);
            // The answer has been paid for, and a retry would pay again.
            saving.await.map_err(Error::for_good)?;
        }
        Ok(response)
    }
}

impl Wording for Turn {
    fn chunk(&mut self, chunk: Value, events: &mut Events) {
        self.output.take(&chunk["choices"][0]["delta"], events);
    }

    async fn end(&mut self, reply: &Reply, completion: Value, events: &mut Events) -> Result<()> {
        let response = self.finish(reply, completion, events).await?;
        self.output.announce(response, events);
        Ok(())
    }

    fn error(&mut self, error: &Error, events: &mut Events) {
        self.output.fail(error, events);
    }
}
