//! What is asked of a model.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::estimate_tokens;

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
        estimate_tokens(self.instructions().len() + self.prompt.len()) + files.sum::<u64>()
    }

    pub(crate) fn messages(&self) -> Vec<Value> {
        let system = self.instructions();
        let system = (!system.is_empty()).then(|| json!({"role": "system", "content": system}));
        let user = json!({"role": "user", "content": self.content()});
        system.into_iter().chain([user]).collect()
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
