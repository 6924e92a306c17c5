//! What a model has said so far, and what that has used.

use serde_json::{Value, json};

use crate::json::{Object, fields, items, merge};
use crate::{Chat, ToolCall, ToolCalls};

/// Far more than a model asks for at once. It bounds what a faulty server can make a client keep.
const MAX_CALLS: usize = 128;

/// The reasoning that must come back with a tool's result: DeepSeek's, and OpenRouter's.
const THOUGHTS: [&str; 2] = ["reasoning_content", "reasoning_details"];

/// Half of the smallest window in use. A lower count is not the mark of a cut prompt.
const SMALLEST_CUT_PROMPT: u64 = 1024;

/// A guess at the tokens in that many bytes of text.
pub fn estimate_tokens(bytes: usize) -> u64 {
    (bytes as u64).div_ceil(4)
}

/// The bytes of all the strings in a JSON value.
pub fn text_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(text_bytes).sum(),
        Value::Object(fields) => fields.values().map(text_bytes).sum(),
        _ => 0,
    }
}

/// A reply as it arrives. It belongs to the caller, so a call that is dropped can still be billed.
#[derive(Clone, Debug, Default)]
pub struct Transcript {
    /// The text of the answer. It may start with a `<think>` block.
    pub content: String,
    /// How much came in reasoning fields, which is billed but is never the answer.
    pub reasoning_bytes: usize,
    /// Such as `stop`, `length` or `content_filter`.
    pub finish_reason: Option<String>,
    pub(crate) calls: ToolCalls,
    pub(crate) thoughts: Object,
    thought_bytes: usize,
    /// Whether the server may be at work on the request.
    pub(crate) under_way: bool,
    /// How much came as tool calls, refusals, audio and further choices.
    other_bytes: usize,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

/// The tokens of one call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Those that were read.
    pub input: u64,
    /// Those that were written, reasoning included.
    pub output: u64,
    /// Whether the server left out a count, so that it was guessed from the text.
    pub estimated: bool,
}

impl Transcript {
    /// The tokens to pay for. A call that was turned away used none.
    pub fn usage(&self, chat: &Chat) -> Usage {
        self.usage_of(|| chat.estimated_tokens(), chat.max_output_tokens)
    }

    /// The same for any request, given a guess at its tokens and its cap on output.
    pub fn usage_of(&self, guess: impl FnOnce() -> u64, cap: Option<u32>) -> Usage {
        let written = self.content.len() + self.reasoning_bytes + self.other_bytes;
        if !self.under_way && written == 0 && self.input_tokens.is_none() {
            return Usage::default();
        }
        let cap = cap.map_or(u64::MAX, u64::from);
        let output = || estimate_tokens(written).min(cap);
        Usage {
            input: self.input_tokens.unwrap_or_else(guess),
            output: self.output_tokens.unwrap_or_else(output),
            estimated: self.input_tokens.is_none() || (self.output_tokens.is_none() && written > 0),
        }
    }

    /// Whether nothing but reasoning has come, and no filter is the cause.
    pub fn is_blank(&self) -> bool {
        let is_filtered = self.finish_reason.as_deref() == Some("content_filter");
        self.content.is_empty() && self.other_bytes == 0 && !is_filtered
    }

    /// The tools that it asks to have called.
    pub fn tool_calls(&self) -> Vec<ToolCall> {
        let calls = self.calls.clone().finish(false);
        calls.iter().map(ToolCall::of).collect()
    }

    /// The server's count of the prompt, if no tokenizer could have got it so low. Ollama drops
    /// what does not fit its window and still answers 200.
    pub fn likely_truncated_to(&self, chat: &Chat) -> Option<u64> {
        self.count_below(chat.texts())
    }

    /// The same for a prompt that is made of `texts`.
    pub(crate) fn count_below<'a>(&self, texts: impl Iterator<Item = &'a str>) -> Option<u64> {
        let counted = self.input_tokens.filter(|&n| n >= SMALLEST_CUT_PROMPT)?;
        let (mut words, mut letters) = (0, 0);
        for text in texts {
            words += text.split_whitespace().count();
            letters += text.chars().filter(|c| c.is_alphanumeric()).count();
        }
        let fewest = (words * 3 / 4).max(letters / 10);
        (counted < fewest as u64).then_some(counted)
    }

    /// No less than the size of all that it holds.
    pub(crate) fn kept_bytes(&self) -> usize {
        self.content.len() + self.thought_bytes + self.other_bytes
    }

    /// Adds a stream's chunk, or a whole completion.
    pub(crate) fn absorb(&mut self, event: &Value) {
        let choice = &event["choices"][0];
        let message = choice.get("delta").unwrap_or(&choice["message"]);
        match &message["content"] {
            Value::String(text) => self.content.push_str(text),
            Value::Array(parts) => parts.iter().for_each(|part| self.absorb_part(part)),
            _ => {}
        }
        for piece in items(&message["tool_calls"]) {
            if self.calls.len() < MAX_CALLS {
                (self.calls).absorb(piece.clone(), choice.get("delta").is_none());
            }
        }
        for name in THOUGHTS {
            if let Some(more) = message.get(name).filter(|it| text_bytes(it) > 0) {
                self.thought_bytes += text_bytes(more);
                merge(&mut self.thoughts, &fields(json!({name: more})));
            }
        }
        // Some servers send the same text under both names.
        let length = |field: &str| message[field].as_str().map_or(0, str::len);
        self.reasoning_bytes += length("reasoning").max(length("reasoning_content"));
        let others =
            ["tool_calls", "function_call", "refusal", "audio", "images"].map(|it| &message[it]);
        let further = event["choices"].as_array().into_iter().flatten().skip(1);
        self.other_bytes += others
            .into_iter()
            .chain(further)
            .map(text_bytes)
            .sum::<usize>();
        if let Some(reason) = choice["finish_reason"].as_str().filter(|it| !it.is_empty()) {
            self.finish_reason = Some(reason.to_owned());
        }
        self.absorb_usage(&event["usage"]);
    }

    fn absorb_part(&mut self, part: &Value) {
        match (part["type"].as_str(), part["text"].as_str()) {
            (Some("text") | None, Some(text)) => self.content.push_str(text),
            _ => self.reasoning_bytes += part.to_string().len(),
        }
    }

    fn absorb_usage(&mut self, usage: &Value) {
        // Zero is what servers that do not count put in these fields.
        let count = |field: &str| usage[field].as_u64().filter(|&count| count > 0);
        let input = count("prompt_tokens");
        // Gemini leaves thinking out of `completion_tokens`, but not out of the total.
        let rest = input.and_then(|input| count("total_tokens")?.checked_sub(input));
        let output = count("completion_tokens").max(rest.filter(|&rest| rest > 0));
        self.input_tokens = input.or(self.input_tokens);
        self.output_tokens = output.or(self.output_tokens);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn transcript(events: &[Value]) -> Transcript {
        let mut transcript = Transcript::default();
        events.iter().for_each(|event| transcript.absorb(event));
        transcript
    }

    fn chat(prompt: String) -> Chat {
        Chat {
            prompt,
            ..Chat::default()
        }
    }

    #[test]
    fn reasoning_in_any_form_stays_out_of_the_content() {
        let parts = json!([{"type": "thinking", "thinking": []}, {"type": "text", "text": "1"}]);
        let transcript = transcript(&[
            json!({"choices": [{"delta": {"reasoning": "hm", "content": null}}]}),
            json!({"choices": [{"delta": {"reasoning_content": "so", "content": "5"}}]}),
            json!({"choices": [{"message": {"content": parts}}]}),
        ]);
        assert_eq!(transcript.content, "51");
        assert!(transcript.reasoning_bytes > 4);
    }

    #[test]
    fn a_round_of_tools_returns_what_its_provider_wants_back() {
        let delta = |delta| json!({"choices": [{"delta": delta}]});
        let call = |call| delta(json!({"tool_calls": [call]}));
        let reply = transcript(&[
            delta(json!({"reasoning_details": [{"text": "a"}], "reasoning_content": null})),
            delta(json!({"reasoning_details": [{"signature": "b"}]})),
            call(
                json!({"index": 0, "id": "a", "function": {"name": "one", "arguments": "{\"x\""}}),
            ),
            call(json!({"index": 1, "id": "b", "function": {"name": "two"}, "extra_content": "c"})),
            call(json!({"index": 0, "function": {"arguments": ":1}"}})),
        ]);
        assert_eq!(reply.tool_calls()[0].arguments, r#"{"x":1}"#);

        let mut chat = Chat::default();
        chat.add_round(reply, vec!["1".into(), "2".into()]);
        let (message, details) = (&chat.rounds[0], json!([{"text": "a"}, {"signature": "b"}]));
        assert_eq!(message["reasoning_details"], details);
        assert_eq!(message.get("reasoning_content"), None);
        let second = &message["tool_calls"][1];
        assert_eq!(second["extra_content"], "c");
        assert_eq!(second["function"]["arguments"], "{}");
        assert_eq!(chat.rounds[2]["tool_call_id"], "b");
    }

    #[test]
    fn hidden_tokens_are_billed_as_output() {
        let usage = json!({"prompt_tokens": 138, "completion_tokens": 24, "total_tokens": 448});
        let usage = transcript(&[json!({"choices": [], "usage": usage})]).usage(&Chat::default());
        assert_eq!(
            (usage.input, usage.output, usage.estimated),
            (138, 310, false)
        );
    }

    #[test]
    fn missing_or_zero_usage_is_estimated_unless_the_call_was_turned_away() {
        let chat = chat("x".repeat(40));
        let zero = json!({"prompt_tokens": 0, "completion_tokens": 0});
        let event = json!({"choices": [{"delta": {"content": "12345"}}], "usage": zero});
        let usage = transcript(&[event]).usage(&chat);
        assert_eq!((usage.input, usage.output, usage.estimated), (10, 2, true));
        assert_eq!(Transcript::default().usage(&chat), Usage::default());
    }

    #[test]
    fn only_an_impossibly_low_count_suggests_truncation() {
        let counted = transcript(&[json!({"usage": {"prompt_tokens": 2050}})]);
        let verdict = |prompt| counted.likely_truncated_to(&chat(prompt));
        assert_eq!(verdict("word ".repeat(8000)), Some(2050));
        assert_eq!(verdict("word ".repeat(2000)), None);
        assert_eq!(verdict(format!("a{}b", " ".repeat(90_000))), None);
    }
}
