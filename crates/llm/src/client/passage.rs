//! Passes on a request that somebody else wrote, with as few changes as will do.

use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio::time::{Instant, timeout_at};

use super::Client;
use crate::dialect::{Dialect, Format};
use crate::json::{items, texts};
use crate::reader::{End, Reader};
use crate::{Chat, Fault, LimitField, Transcript, history};

/// A request in OpenAI's form, and the agent's own terms for it.
#[derive(Debug)]
pub struct Passage {
    body: Map<String, Value>,
    is_embedding: bool,
    /// Holds what the dialects disagree on: the system prompt, the schema and the cap.
    chat: Chat,
}

/// An answer as it arrives. Dropping it hangs up on the server.
#[derive(Debug)]
pub struct Arriving<'a> {
    client: &'a Client,
    passage: &'a Passage,
    reader: Reader,
    deadline: Instant,
    has_choices: bool,
    /// What broke the answer off, behind events that have been handed over.
    fault: Option<Fault>,
}

impl Passage {
    /// A chat completion. `system` goes before the caller's messages. All the choices together
    /// stay within `cap` tokens, and each within the caller's own limit.
    pub fn chat(
        mut body: Map<String, Value>,
        system: String,
        cap: Option<u32>,
        timeout: Duration,
    ) -> Self {
        let limits = [LimitField::MaxTokens, LimitField::MaxCompletionTokens];
        let asked = limits.map(|field| body.shift_remove(field.name())?.as_u64());
        let choices = body.get("n").and_then(Value::as_u64).unwrap_or(1).max(1);
        let share = cap.map(|cap| (u64::from(cap) / choices).max(1));
        let least = asked.into_iter().chain([share]).flatten().min();
        let format = body.get("response_format");
        let chat = Chat {
            system,
            schema: format.and_then(|it| it.pointer("/json_schema/schema").cloned()),
            max_output_tokens: least.map(|it| it.try_into().unwrap_or(u32::MAX)),
            timeout,
            ..Chat::default()
        };
        Self {
            body,
            is_embedding: false,
            chat,
        }
    }

    /// A request for embeddings.
    pub fn embedding(body: Map<String, Value>, timeout: Duration) -> Self {
        Self {
            body,
            is_embedding: true,
            chat: Chat {
                timeout,
                ..Chat::default()
            },
        }
    }

    /// Fails if the server cannot have read all of the conversation. An assistant's turns are not
    /// counted, since chat templates drop the reasoning in them.
    fn was_read_whole(&self, transcript: &Transcript) -> Result<(), Fault> {
        let messages = self.body.get("messages").into_iter().flat_map(items);
        let given = messages.filter(|message| message["role"] != "assistant");
        let counted = transcript.count_below(given.flat_map(|it| texts(&it["content"])));
        counted.map(Fault::truncated).map_or(Ok(()), Err)
    }

    /// Renames the tool calls, if `refusal` may be about their ids and that changes any.
    fn rename_calls(&mut self, refusal: &Fault) -> bool {
        let messages = self.body.get_mut("messages").and_then(Value::as_array_mut);
        let messages = messages.filter(|_| matches!(refusal.status, Some(400 | 422)));
        messages.is_some_and(|messages| history::make_ids_portable(messages, |_| true))
    }

    fn adapt(&self, body: &mut Map<String, Value>, dialect: Dialect) {
        if let Some(cap) = self.chat.max_output_tokens {
            body.shift_remove(dialect.limit.other().name());
            body.insert(dialect.limit.name().into(), cap.into());
        }
        let mut options = body.shift_remove("stream_options").filter(Value::is_object);
        if dialect.asks_for_usage && body.get("stream") == Some(&Value::Bool(true)) {
            options.get_or_insert_default()["include_usage"] = true.into();
            body.extend(options.map(|options| ("stream_options".to_owned(), options)));
        }
        let mut system = self.chat.system.clone();
        if let Some(schema) =
            (self.chat.schema.as_ref()).filter(|_| dialect.format != Format::Schema)
        {
            body.shift_remove("response_format");
            let plainer = dialect.format.field(schema);
            body.extend(plainer.map(|format| ("response_format".to_owned(), format)));
            system = self.chat.instructions();
        }
        if let Some(Value::Array(messages)) = body.get_mut("messages")
            && !system.is_empty()
        {
            messages.insert(0, json!({"role": "system", "content": system}));
        }
    }
}

impl Client {
    /// Sends `passage` under this client's model, and returns once the answer has begun.
    pub async fn pass<'a>(
        &'a self,
        passage: &'a mut Passage,
        transcript: &mut Transcript,
    ) -> Result<Arriving<'a>, Fault> {
        let timeout = passage.chat.timeout;
        let deadline = Instant::now() + timeout;
        transcript.under_way = true;
        let sent = timeout_at(deadline, self.send(passage)).await;
        let response = sent.map_err(|_| Fault::timed_out(timeout))?;
        transcript.under_way = response.is_ok();
        Ok(Arriving {
            client: self,
            passage,
            reader: Reader::new(response.map_err(|fault| self.discreet(fault))?),
            deadline,
            has_choices: false,
            fault: None,
        })
    }

    async fn send(&self, passage: &mut Passage) -> Result<reqwest::Response, Fault> {
        if passage.is_embedding {
            let mut body = std::mem::take(&mut passage.body);
            body.insert("model".into(), self.endpoint.model.as_str().into());
            return self.transport.post_embedding(&body).await;
        }
        loop {
            let body = |dialect| {
                let mut body = self.endpoint.extra_body.clone();
                body.extend(passage.body.clone());
                body.insert("model".into(), self.endpoint.model.as_str().into());
                passage.adapt(&mut body, dialect);
                body
            };
            match self.negotiate(&passage.chat, body).await {
                Err(refusal) if passage.rename_calls(&refusal) => {}
                outcome => return outcome,
            }
        }
    }
}

impl Arriving<'_> {
    /// The events that have arrived, and whether they are the last of a whole answer.
    pub async fn next(&mut self, transcript: &mut Transcript) -> Result<(Vec<Value>, bool), Fault> {
        if let Some(fault) = self.fault.take() {
            return Err(self.client.discreet(fault));
        }
        let mut events = Vec::new();
        let read = self.reader.read(|event| {
            self.has_choices |= event["choices"].get(0).is_some();
            transcript.absorb(&event);
            Fault::within(&event).map_or(Ok(()), Err)?;
            events.push(event);
            Ok(())
        });
        let read = timeout_at(self.deadline, read).await;
        let is_whole = |end: End| {
            if !self.passage.is_embedding {
                end.verify(self.has_choices, transcript)?;
                self.passage.was_read_whole(transcript)?;
            }
            Ok(true)
        };
        let read = read.unwrap_or_else(|_| Err(Fault::timed_out(self.passage.chat.timeout)));
        let outcome = read.and_then(|end| end.map_or(Ok(false), is_whole));
        let is_last = outcome.as_ref().is_ok_and(|&is_last| is_last);
        self.fault = outcome.err();
        Ok((events, is_last))
    }
}
