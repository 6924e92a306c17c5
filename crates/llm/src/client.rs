//! One model on one server.

mod listing;
mod passage;

use std::sync::{Mutex, MutexGuard, PoisonError};

use reqwest::Response;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};

pub use self::listing::Listing;
pub use self::passage::{Arriving, Passage};
use crate::dialect::{Dialect, Format};
use crate::reader::{read_events, too_large};
use crate::transport::Transport;
use crate::{Chat, Fault, LimitField, SetupError, Transcript};

const MAX_CONTENT: usize = 32 << 20;

/// Where a model is served, and how to ask for it.
#[derive(Debug, Default)]
pub struct Endpoint {
    /// The base URL, such as `http://localhost:11434/v1`.
    pub url: String,
    /// The model's name on that server.
    pub model: String,
    /// The API key, if the server wants one.
    pub key: Option<SecretString>,
    /// The field to try first for the cap on output, if it is not to be guessed.
    pub limit_field: Option<LimitField>,
    /// More fields for each request. They cannot replace the messages or lift the cap.
    pub extra_body: Map<String, Value>,
}

/// A model on an OpenAI-compatible server. It remembers which form of request the server takes.
#[derive(Debug)]
pub struct Client {
    endpoint: Endpoint,
    transport: Transport,
    learned: Mutex<Learned>,
}

#[derive(Debug)]
struct Learned {
    dialect: Dialect,
    /// The schema that `dialect.format` holds for. A server may refuse one and take the next.
    schema: Option<Value>,
}

impl Client {
    /// A client for the model at `endpoint`. Nothing is sent yet.
    pub fn new(mut endpoint: Endpoint) -> Result<Self, SetupError> {
        endpoint.key.take_if(|key| key.expose_secret().is_empty());
        let transport = Transport::new(&endpoint.url, endpoint.key.as_ref())?;
        let mut dialect = Dialect::for_host(transport.host());
        dialect.limit = endpoint.limit_field.unwrap_or(dialect.limit);
        Ok(Self {
            endpoint,
            transport,
            learned: Mutex::new(Learned {
                dialect,
                schema: None,
            }),
        })
    }

    /// Asks the model, and writes its reply to `transcript` as it arrives.
    ///
    /// Dropping the future hangs up on the server. Whatever the outcome,
    /// [`Transcript::usage`] then says what there is to pay for.
    pub async fn complete(&self, chat: &Chat, transcript: &mut Transcript) -> Result<(), Fault> {
        transcript.under_way = true;
        let Ok(outcome) = tokio::time::timeout(chat.timeout, self.call(chat, transcript)).await
        else {
            return Err(Fault::timed_out(chat.timeout));
        };
        transcript.under_way = outcome.is_ok();
        outcome.map_err(|fault| self.discreet(fault))
    }

    fn discreet(&self, fault: Fault) -> Fault {
        match &self.endpoint.key {
            Some(key) => fault.without(key.expose_secret()),
            None => fault,
        }
    }

    async fn call(&self, chat: &Chat, transcript: &mut Transcript) -> Result<(), Fault> {
        let response = self
            .negotiate(chat, |dialect| self.body(dialect, chat))
            .await?;
        let mut has_choices = false;
        let end = read_events(response, |event| {
            has_choices |= event["choices"].get(0).is_some();
            transcript.absorb(&event);
            if transcript.kept_bytes() > MAX_CONTENT {
                return Err(too_large(MAX_CONTENT));
            }
            Fault::within(&event).map_or(Ok(()), Err)
        })
        .await?;
        end.verify(has_choices, transcript)
    }

    /// Sends the request, in another dialect each time that the server objects to its form.
    async fn negotiate(
        &self,
        chat: &Chat,
        body: impl Fn(Dialect) -> Map<String, Value>,
    ) -> Result<Response, Fault> {
        let mut dialect = self.dialect_for(chat);
        let mut refused = Vec::new();
        loop {
            let refusal = match self.transport.post(&body(dialect)).await {
                Ok(response) => {
                    if !refused.is_empty() {
                        let schema = chat.schema.clone();
                        *self.learned() = Learned { dialect, schema };
                    }
                    return Ok(response);
                }
                Err(refusal) => refusal,
            };
            refused.push(dialect);
            let next = dialect.after(&refusal, chat);
            dialect = next.filter(|next| !refused.contains(next)).ok_or(refusal)?;
        }
    }

    fn body(&self, dialect: Dialect, chat: &Chat) -> Map<String, Value> {
        let mut body = self.endpoint.extra_body.clone();
        body.retain(|field, _| field != dialect.limit.other().name());
        body.extend(dialect.body(&self.endpoint.model, chat));
        body
    }

    fn dialect_for(&self, chat: &Chat) -> Dialect {
        let learned = self.learned();
        let mut dialect = learned.dialect;
        if learned.schema != chat.schema {
            dialect.format = Format::Schema;
        }
        dialect
    }

    fn learned(&self) -> MutexGuard<'_, Learned> {
        self.learned.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
