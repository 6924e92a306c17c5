//! One attempt's answer, as well-formed chunks while it arrives and as a completion at its end.
//!
//! Either may be made of the other, since a server need not stream just because it was asked to.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tenderbus_llm::json::merge;
use tenderbus_llm::{ToolCalls, estimate_tokens, text_bytes};
use tenderbus_proto::RelayForm;

use super::{Object, fields, items, unix_seconds};
use crate::error::{Error, Result};

const IN_EVERY_CHUNK: [&str; 4] = ["id", "object", "created", "model"];

pub struct Answer {
    /// What is known of the completion, but for its choices.
    envelope: Object,
    choices: BTreeMap<u64, Choice>,
    /// Bytes whose line has not ended.
    unread: Vec<u8>,
    /// Chunks that say nothing, and so need not bind the caller to this attempt.
    held: Vec<Value>,
    has_substance: bool,
}

#[derive(Default)]
struct Choice {
    message: Object,
    calls: ToolCalls,
    finish_reason: Option<String>,
    rest: Object,
}

impl Answer {
    /// `task` and `agent` stand in for an id and a model, if the server names none.
    pub fn new(task: &str, agent: &str) -> Self {
        let id = format!("chatcmpl-{task}");
        Self {
            envelope: fields(
                json!({"id": id, "object": "", "created": unix_seconds(), "model": agent}),
            ),
            choices: BTreeMap::new(),
            unread: Vec::new(),
            held: Vec::new(),
            has_substance: false,
        }
    }

    /// The events that `bytes` completes. Text is one event, once it is whole.
    pub fn read(&mut self, form: RelayForm, bytes: &[u8], is_last: bool) -> Result<Vec<Value>> {
        let last_break = bytes.iter().rposition(|&byte| byte == b'\n');
        let whole = match (is_last, form, last_break) {
            (true, ..) => self.unread.len() + bytes.len(),
            (_, RelayForm::Json, Some(place)) => self.unread.len() + place,
            _ => 0,
        };
        self.unread.extend_from_slice(bytes);
        if whole == 0 {
            return Ok(Vec::new());
        }
        let rest = self.unread.split_off(whole);
        let whole = std::mem::replace(&mut self.unread, rest);
        if form == RelayForm::Text {
            let message = json!({"content": String::from_utf8_lossy(&whole)});
            return Ok(vec![json!({"choices": [{"message": message}]})]);
        }
        let events = serde_json::Deserializer::from_slice(&whole).into_iter();
        let events: Result<_, _> = events.collect();
        events.map_err(|_| Error::bad_answer("the agent's answer is not JSON"))
    }

    /// Takes in a chunk or a whole completion, and adds to `ready` what may be passed on now.
    pub fn absorb(&mut self, event: Value, ready: &mut Vec<Value>) {
        let mut event = fields(event);
        let mut choices = match event.shift_remove("choices") {
            Some(Value::Array(choices)) => choices,
            _ => Vec::new(),
        };
        event.retain(|_, value| !value.is_null());
        self.envelope.extend(event.clone());
        if choices.is_empty() {
            return;
        }
        for choice in &mut choices {
            let index = choice["index"].as_u64().unwrap_or(0);
            *choice = self
                .choices
                .entry(index)
                .or_default()
                .absorb(index, fields(choice.take()));
        }
        let says =
            |choice: &Value| text_bytes(&choice["delta"]) > text_bytes(&choice["delta"]["role"]);
        self.has_substance |= choices.iter().any(says);
        let is_bare = |choice: &Value| choice["delta"] == json!({}) && choice["logprobs"].is_null();
        if choices.iter().all(is_bare) {
            return;
        }
        event.shift_remove("usage");
        let chunk = self.chunk(event, choices);
        self.held.push(chunk);
        if self.has_substance {
            ready.append(&mut self.held);
        }
    }

    /// The last chunks, and the completion. `prompt_bytes` is for a server that counts no tokens.
    pub fn finish(mut self, prompt_bytes: u64) -> (Vec<Value>, Value) {
        let mut choices = Vec::new();
        for (index, choice) in std::mem::take(&mut self.choices) {
            let choice = choice.finish(index);
            let end =
                json!({"index": index, "delta": {}, "finish_reason": choice["finish_reason"]});
            self.held.push(self.chunk(Object::new(), vec![end]));
            choices.push(choice);
        }
        let usage = self.envelope.shift_remove("usage").filter(Value::is_object);
        let usage = complete_usage(usage.unwrap_or_default(), prompt_bytes, &choices);
        self.held
            .push(self.chunk(fields(json!({"usage": usage})), Vec::new()));
        let mut completion = Value::Object(self.envelope);
        completion["object"] = "chat.completion".into();
        (completion["choices"], completion["usage"]) = (choices.into(), usage);
        (self.held, completion)
    }

    fn chunk(&self, own: Object, choices: Vec<Value>) -> Value {
        let common = self
            .envelope
            .iter()
            .filter(|(name, _)| IN_EVERY_CHUNK.contains(&name.as_str()));
        let mut chunk: Object = common
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        chunk.extend(own);
        chunk.insert("object".into(), "chat.completion.chunk".into());
        chunk.insert("choices".into(), choices.into());
        chunk.into()
    }
}

/// The chunks of a stream that would have come to `completion`.
pub fn as_chunks(completion: Value) -> Vec<Value> {
    let (mut answer, mut chunks) = (Answer::new("", ""), Vec::new());
    answer.absorb(completion, &mut chunks);
    chunks.extend(answer.finish(0).0);
    chunks
}

impl Choice {
    /// Returns the choice of a chunk. Why it finished is kept back until the answer is known whole.
    fn absorb(&mut self, index: u64, mut choice: Object) -> Value {
        let (delta, message) = (choice.shift_remove("delta"), choice.shift_remove("message"));
        let delta = delta.filter(Value::is_object);
        let is_whole = delta.is_none();
        let mut delta = fields(delta.or(message).unwrap_or_default());
        if let Some(Value::String(reason)) = choice.shift_remove("finish_reason") {
            self.finish_reason = Some(reason)
                .filter(|it| !it.is_empty())
                .or(self.finish_reason.take());
        }
        // Some servers repeat the role in every chunk, and clients join repeated strings.
        delta.shift_remove("role");
        if self.message.is_empty() {
            delta.shift_insert(0, "role".into(), "assistant".into());
        }
        let calls = delta.shift_remove("tool_calls");
        merge(&mut self.message, &delta);
        if let Some(Value::Array(calls)) = calls.filter(|calls| !items(calls).is_empty()) {
            let calls = calls
                .into_iter()
                .map(|call| self.calls.absorb(call, is_whole));
            delta.insert("tool_calls".into(), calls.collect());
        }
        choice.insert("index".into(), index.into());
        merge(&mut self.rest, &choice);
        choice.extend([
            ("delta".into(), delta.into()),
            ("finish_reason".into(), Value::Null),
        ]);
        choice.into()
    }

    fn finish(mut self, index: u64) -> Value {
        let reason = match self.finish_reason.as_deref() {
            Some("stop") | None if !self.calls.is_empty() => "tool_calls",
            reason => reason.unwrap_or("stop"),
        };
        self.message.entry("content").or_insert(Value::Null);
        let calls = self.calls.finish(reason == "length");
        if !calls.is_empty() {
            self.message.insert("tool_calls".into(), calls.into());
        }
        let mut choice = Value::Object(self.rest);
        choice["index"] = index.into();
        (choice["message"], choice["finish_reason"]) = (self.message.into(), reason.into());
        choice
    }
}

/// Clients rely on all three counts, so those that the server left out are estimated.
fn complete_usage(mut usage: Value, prompt_bytes: u64, choices: &[Value]) -> Value {
    let written = || {
        choices
            .iter()
            .map(|choice| text_bytes(&choice["message"]))
            .sum()
    };
    let count = |name: &str| usage[name].as_u64();
    let input = count("prompt_tokens").unwrap_or_else(|| estimate_tokens(prompt_bytes as usize));
    let output = count("completion_tokens").unwrap_or_else(|| estimate_tokens(written()));
    let total = count("total_tokens").unwrap_or(input.saturating_add(output));
    (usage["prompt_tokens"], usage["completion_tokens"]) = (input.into(), output.into());
    usage["total_tokens"] = total.into();
    usage
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn any_json() -> impl Strategy<Value = Value> {
        let names = [
            "choices",
            "delta",
            "message",
            "tool_calls",
            "function",
            "index",
            "id",
            "usage",
            "name",
            "arguments",
        ];
        let leaf = prop::sample::select(vec![json!(null), json!(1), json!("{}"), json!(true)]);
        leaf.prop_recursive(7, 96, 4, move |inner| {
            let field = (prop::sample::select(names.to_vec()), inner.clone());
            prop_oneof![
                prop::collection::vec(inner, 0..3).prop_map(Value::from),
                prop::collection::vec(field, 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_answer_is_the_same_however_its_bytes_are_cut(size in 1..60_usize) {
            let lines = ["né", "😀"].map(|text| json!({"choices": [{"delta": {"role": "assistant", "content": text}}]}));
            let bytes = format!("{}\n{}\n", lines[0], lines[1]).into_bytes();
            let (mut answer, mut chunks) = (Answer::new("t", "a"), Vec::new());
            for piece in bytes.chunks(size) {
                for event in answer.read(RelayForm::Json, piece, false).unwrap() {
                    answer.absorb(event, &mut chunks);
                }
            }
            prop_assert_eq!(&chunks[1]["choices"][0]["delta"], &json!({"content": "😀"}));
            let message = json!({"role": "assistant", "content": "né😀"});
            prop_assert_eq!(&answer.finish(0).1["choices"][0]["message"], &message);
        }

        #[test]
        fn anything_that_a_server_sends_comes_to_a_completion(calls in any_json(), event in any_json()) {
            let mut answer = Answer::new("t", "a");
            answer.absorb(json!({"choices": [{"delta": {"tool_calls": [calls, event]}}, event]}), &mut Vec::new());
            answer.absorb(event, &mut Vec::new());
            let completion = answer.finish(0).1;
            prop_assert!(completion["choices"][0]["finish_reason"].is_string());
            prop_assert!(completion["usage"]["total_tokens"].is_u64());
        }
    }
}
