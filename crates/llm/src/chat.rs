//! What is asked of a model.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::json::fields;
use crate::{Tool, Transcript, estimate_tokens};

/// One question for a model.
#[derive(Clone, Debug, Default)]
pub struct Chat {
    /// The system prompt, or empty.
    pub system: String,
    /// The user's message.
    pub prompt: String,
    /// Files that go with the message.
    pub attachments: Vec<Attachment>,
    /// A JSON Schema for the answer. Servers treat it as a hint at best, so check the answer.
    pub schema: Option<Value>,
    /// What the model may call.
    pub tools: Vec<Tool>,
    /// The messages since the user's: the model's calls, and their results.
    pub rounds: Vec<Value>,
    /// The most that the model may write, reasoning included.
    pub max_output_tokens: Option<u32>,
    /// For the whole call. Keep-alives do not extend it.
    pub timeout: Duration,
}

/// A file for the model to read.
#[derive(Clone, Debug)]
pub struct Attachment {
    /// The name that the model is told.
    pub name: String,
    /// Such as `image/png`. What is neither an image nor a PDF is sent as text.
    pub media_type: String,
    /// Its content.
    pub bytes: Vec<u8>,
}

impl Chat {
    /// A guess at the tokens that the model will read.
    pub fn estimated_tokens(&self) -> u64 {
        /// About what providers count for one picture or page.
        const PICTURE_TOKENS: u64 = 1000;
        let files = self.attachments.iter().map(|file| match file.is_text() {
            true => estimate_tokens(file.bytes.len()),
            false => PICTURE_TOKENS,
        });
        estimate_tokens(self.bytes_of_messages()) + files.sum::<u64>()
    }

    /// The size of all the text that the model will read.
    pub fn bytes(&self) -> u64 {
        let files = self.attachments.iter().filter(|file| file.is_text());
        (self.bytes_of_messages() + files.map(|file| file.bytes.len()).sum::<usize>()) as u64
    }

    /// Adds a reply that called tools, and the result of each call.
    pub fn add_round(&mut self, reply: Transcript, results: Vec<String>) {
        let mut calls = reply.calls.finish(false);
        for function in calls.iter_mut().filter_map(|it| it.get_mut("function")) {
            if (function["arguments"].as_str()).is_some_and(|it| it.trim().is_empty()) {
                function["arguments"] = "{}".into();
            }
        }
        let mut message =
            fields(json!({"role": "assistant", "content": reply.content, "tool_calls": calls}));
        message.extend(reply.thoughts);
        self.rounds.push(message.into());
        let result = |(call, result): (&Value, _)| json!({"role": "tool", "tool_call_id": call["id"], "content": result});
        self.rounds.extend(calls.iter().zip(results).map(result));
    }

    /// The prompt, and what tools have returned.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        let later = self
            .rounds
            .iter()
            .filter_map(|message| message["content"].as_str());
        later.chain([self.prompt.as_str()])
    }

    fn bytes_of_messages(&self) -> usize {
        let tools = self.tools.iter().map(|tool| tool.field().to_string().len());
        let rounds = self.rounds.iter().map(|message| message.to_string().len());
        self.instructions().len() + self.prompt.len() + tools.chain(rounds).sum::<usize>()
    }

    pub(crate) fn messages(&self) -> Vec<Value> {
        let system = self.instructions();
        let system = (!system.is_empty()).then(|| json!({"role": "system", "content": system}));
        let user = json!({"role": "user", "content": self.content()});
        system
            .into_iter()
            .chain([user])
            .chain(self.rounds.clone())
            .collect()
    }

    /// The system prompt, with the schema spelled out: llama.cpp and Ollama never show the model
    /// its response format, and DeepSeek's JSON mode needs the word in the prompt.
    pub(crate) fn instructions(&self) -> String {
        let Some(schema) = &self.schema else {
            return self.system.clone();
        };
        let system = &self.system;
        let text =
            format!("{system}\n\nAnswer with json alone, fitting this JSON Schema: {schema}");
        text.trim_start().to_owned()
    }

    fn content(&self) -> Value {
        if self.attachments.is_empty() {
            return self.prompt.as_str().into();
        }
        let files = self.attachments.iter().map(Attachment::part);
        let prompt = json!({"type": "text", "text": self.prompt});
        [prompt].into_iter().chain(files).collect()
    }
}

impl Attachment {
    fn is_text(&self) -> bool {
        !self.is_image() && self.media_type != "application/pdf"
    }

    fn is_image(&self) -> bool {
        self.media_type.starts_with("image/")
    }

    fn part(&self) -> Value {
        if self.is_text() {
            let text = String::from_utf8_lossy(&self.bytes);
            return json!({"type": "text", "text": format!("File {}:\n{text}", self.name)});
        }
        let mut url = format!("data:{};base64,", self.media_type);
        BASE64_STANDARD.encode_string(&self.bytes, &mut url);
        if self.is_image() {
            json!({"type": "image_url", "image_url": {"url": url}})
        } else {
            json!({"type": "file", "file": {"filename": self.name, "file_data": url}})
        }
    }
}
