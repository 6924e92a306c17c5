//! The messages of a chat: their size, and their text.

use std::borrow::Cow;

use serde_json::Value;
use tenderbus_llm::json::texts;
use tenderbus_llm::text_bytes;
use tenderbus_proto::Relay;

use super::items;
use crate::error::{Error, Result};

/// What a chat template puts around a message, as bytes of text.
const FRAMING_BYTES: usize = 8;

/// Checks only what the gateway itself relies on. The rest is for the model's server to judge.
pub fn validate(messages: &Value) -> Result<()> {
    if items(messages).is_empty() {
        return Err(Error::invalid(
            "`messages` must be a list of at least one message",
        ));
    }
    match items(messages)
        .iter()
        .position(|message| !message["role"].is_string())
    {
        Some(place) => Err(Error::invalid(format!("messages[{place}] has no `role`"))),
        None => Ok(()),
    }
}

/// The size of the text, and the attachments, whose encoded bytes say little about their tokens.
pub fn measure(messages: &[Value]) -> Relay {
    let mut relay = Relay::default();
    for message in messages {
        let mut bytes = FRAMING_BYTES + text_bytes(message);
        for part in items(&message["content"]) {
            match part["type"].as_str() {
                Some("image_url") => relay.images += 1,
                Some("file") => relay.pdfs += 1,
                _ => continue,
            }
            bytes -= text_bytes(part);
        }
        relay.text_bytes += bytes as u64;
    }
    relay
}

/// The text of a message's `content`, which is a string or a list of parts.
pub fn text(content: &Value) -> Cow<'_, str> {
    match content {
        Value::String(text) => text.into(),
        parts => Vec::from_iter(texts(parts)).join("\n").into(),
    }
}

/// A conversation for an agent that takes one prompt. A lone message is the prompt as it is.
pub fn as_prompt(messages: &[Value]) -> String {
    if let [only] = messages {
        return text(&only["content"]).into_owned();
    }
    let turn = |message: &Value| {
        let role = message["role"].as_str().unwrap_or_default();
        format!("{role}: {}", text(&message["content"]))
    };
    Vec::from_iter(messages.iter().map(turn)).join("\n\n")
}
