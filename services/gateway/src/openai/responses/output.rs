//! A chat's chunks, as the events and the object of a response.

use serde_json::{Value, json};
use tenderbus_llm::history::{opaque_of_call, opaque_of_message};

use super::OPAQUE;
use crate::error::Error;
use crate::openai::reply::Reply;
use crate::openai::stream::Events;
use crate::openai::{Object, conversation, fields, items, unix_seconds};

pub struct Output {
    /// The response, but for its output.
    response: Value,
    items: Vec<Item>,
    sequence: u64,
}

struct Item {
    kind: Kind,
    id: String,
    /// The text, the refusal or the arguments so far.
    text: String,
    /// For a call: its `call_id`, its `name`, and what its provider wants back.
    call: Object,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Text,
    Refusal,
    /// With its index in the chat's message.
    Call(u64),
}

/// What a response repeats of its request.
pub fn settings(request: &Object, stores: bool) -> Value {
    let mut settings = fields(json!({
        "model": null, "instructions": null, "previous_response_id": null, "metadata": {},
        "tools": [], "tool_choice": "auto", "parallel_tool_calls": true, "temperature": null,
        "top_p": null, "max_output_tokens": null, "reasoning": null, "text": {"format": {"type": "text"}},
    }));
    for (name, value) in &mut settings {
        if let Some(given) = request.get(name).filter(|given| !given.is_null()) {
            value.clone_from(given);
        }
    }
    settings.insert("store".into(), stores.into());
    settings.into()
}

impl Output {
    pub fn open(settings: Value, reply: &Reply, events: &mut Events) -> Self {
        let mut response = fields(json!({
            "id": format!("resp_{}", reply.origin.task), "object": "response",
            "created_at": unix_seconds(), "status": "in_progress", "output": [], "usage": null,
            "error": null, "incomplete_details": null,
        }));
        response.extend(fields(settings));
        response.extend(
            reply
                .orchestration()
                .map(|it| ("orchestration".to_owned(), it)),
        );
        let mut output = Self {
            response: response.into(),
            items: Vec::new(),
            sequence: 0,
        };
        for name in ["created", "in_progress"] {
            output.emit(name, json!({"response": output.response}), events);
        }
        output
    }

    pub fn take(&mut self, delta: &Value, events: &mut Events) {
        for (kind, field) in [(Kind::Text, "content"), (Kind::Refusal, "refusal")] {
            let text = conversation::text(&delta[field]);
            if !text.is_empty() {
                self.extend(kind, &text, Object::new(), events);
            }
        }
        for call in items(&delta["tool_calls"]) {
            let (kind, function) = (
                Kind::Call(call["index"].as_u64().unwrap_or(0)),
                &call["function"],
            );
            let mut names = fields(json!({"call_id": call["id"], "name": function["name"]}));
            names.retain(|_, name| !name.is_null());
            self.extend(
                kind,
                function["arguments"].as_str().unwrap_or_default(),
                names,
                events,
            );
        }
    }

    /// Ends every item, and returns the whole response.
    pub fn close(&mut self, completion: &Value, events: &mut Events) -> Value {
        let (choice, mut response) = (&completion["choices"][0], self.response.clone());
        let cut_by = match choice["finish_reason"].as_str() {
            Some("length") => Some("max_output_tokens"),
            Some("content_filter") => Some("content_filter"),
            _ => None,
        };
        let status = if cut_by.is_some() {
            "incomplete"
        } else {
            "completed"
        };
        let mut of_message = opaque_of_message(&choice["message"]);
        let mut output = Vec::new();
        for (place, mut item) in std::mem::take(&mut self.items).into_iter().enumerate() {
            let mut calls = items(&choice["message"]["tool_calls"]).iter();
            let call = calls.find(|call| call.get("id") == item.call.get("call_id"));
            if let Some(call) = call {
                item.carry(std::mem::take(&mut of_message), opaque_of_call(call));
            } else if matches!(item.kind, Kind::Call(_)) {
                // Half a call is never announced as done, so that no client runs it.
                continue;
            }
            self.end_item(place, &item, status, events);
            output.push(item.whole(status));
        }
        (response["status"], response["output"]) = (status.into(), output.into());
        response["incomplete_details"] = cut_by.map(|reason| json!({"reason": reason})).into();
        response["usage"] = usage(&completion["usage"]);
        response
    }

    /// The last event of a stream that has ended well.
    pub fn announce(&mut self, response: Value, events: &mut Events) {
        let status = response["status"].as_str().unwrap_or_default().to_owned();
        self.emit(&status, json!({"response": response}), events);
    }

    pub fn fail(&mut self, error: &Error, events: &mut Events) {
        let mut response = self.response.clone();
        response["status"] = "failed".into();
        response["error"] = json!({"code": "server_error", "message": error.message});
        self.announce(response, events);
        // OpenAI's client raises only on an event that has an `error`, which their own lacks.
        events.push(&json!({
            "type": "error", "sequence_number": self.sequence, "code": error.code,
            "message": error.message, "param": null, "error": error.body()["error"],
        }));
    }

    fn extend(&mut self, kind: Kind, text: &str, names: Object, events: &mut Events) {
        let place = match self.items.iter().position(|item| item.kind == kind) {
            Some(place) => place,
            None => self.add_item(kind, names.clone(), events),
        };
        let item = &mut self.items[place];
        item.text.push_str(text);
        item.call.extend(names);
        if !text.is_empty() {
            let event = item.event(place, json!({"delta": text}));
            self.emit(&format!("{}.delta", kind.names().0), event, events);
        }
    }

    fn add_item(&mut self, kind: Kind, call: Object, events: &mut Events) -> usize {
        let prefix = if matches!(kind, Kind::Call(_)) {
            "fc"
        } else {
            "msg"
        };
        let id = format!("{prefix}_{}", uuid::Uuid::new_v4().simple());
        let (place, item) = (
            self.items.len(),
            Item {
                kind,
                id,
                text: String::new(),
                call,
            },
        );
        let mut empty = item.whole("in_progress");
        if let Some(content) = empty.get_mut("content") {
            *content = json!([]);
        }
        self.emit(
            "output_item.added",
            json!({"output_index": place, "item": empty}),
            events,
        );
        if let Some(part) = item.part() {
            self.emit(
                "content_part.added",
                item.event(place, json!({"part": part})),
                events,
            );
        }
        self.items.push(item);
        place
    }

    fn end_item(&mut self, place: usize, item: &Item, status: &str, events: &mut Events) {
        let (stem, field) = item.kind.names();
        let mut done = item.event(place, json!({field: item.text}));
        if let Some(name) = item.call.get("name") {
            done["name"] = name.clone();
        }
        self.emit(&format!("{stem}.done"), done, events);
        if let Some(part) = item.part() {
            self.emit(
                "content_part.done",
                item.event(place, json!({"part": part})),
                events,
            );
        }
        let done = json!({"output_index": place, "item": item.whole(status)});
        self.emit("output_item.done", done, events);
    }

    fn emit(&mut self, name: &str, details: Value, events: &mut Events) {
        let mut event =
            fields(json!({"type": format!("response.{name}"), "sequence_number": self.sequence}));
        event.extend(fields(details));
        events.push(&event.into());
        self.sequence += 1;
    }
}

impl Kind {
    /// The stem of its events, and the field that holds its text.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Text => ("output_text", "text"),
            Self::Refusal => ("refusal", "refusal"),
            Self::Call(_) => ("function_call_arguments", "arguments"),
        }
    }
}

impl Item {
    /// A client that keeps the conversation itself sends its items back, and these with them.
    fn carry(&mut self, of_message: Object, of_call: Object) {
        if !of_message.is_empty() || !of_call.is_empty() {
            self.call.insert(
                OPAQUE.into(),
                json!({"message": of_message, "call": of_call}),
            );
        }
    }

    fn part(&self) -> Option<Value> {
        match self.kind {
            Kind::Text => {
                Some(json!({"type": "output_text", "text": self.text, "annotations": []}))
            }
            Kind::Refusal => Some(json!({"type": "refusal", "refusal": self.text})),
            Kind::Call(_) => None,
        }
    }

    fn whole(&self, status: &str) -> Value {
        let mut item = fields(match self.part() {
            Some(part) => json!({"type": "message", "role": "assistant", "content": [part]}),
            None => json!({"type": "function_call", "name": "", "arguments": self.text}),
        });
        item.extend(fields(json!({"id": self.id, "status": status})));
        item.extend(self.call.clone());
        item.into()
    }

    fn event(&self, place: usize, mut details: Value) -> Value {
        (details["item_id"], details["output_index"]) = (self.id.as_str().into(), place.into());
        if !matches!(self.kind, Kind::Call(_)) {
            (details["content_index"], details["logprobs"]) = (0.into(), json!([]));
        }
        details
    }
}

fn usage(chat: &Value) -> Value {
    let count = |pointer| chat.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
    json!({
        "input_tokens": count("/prompt_tokens"),
        "input_tokens_details": {
            "cached_tokens": count("/prompt_tokens_details/cached_tokens"),
            "cache_write_tokens": count("/prompt_tokens_details/cache_write_tokens"),
        },
        "output_tokens": count("/completion_tokens"),
        "output_tokens_details": {"reasoning_tokens": count("/completion_tokens_details/reasoning_tokens")},
        "total_tokens": count("/total_tokens"),
    })
}
