//! The points on which servers disagree, and how their refusals show what they want.

use serde_json::{Map, Value, json};

use crate::{Chat, Fault};

/// How a request is put to one server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dialect {
    pub limit: LimitField,
    pub format: Format,
    pub asks_for_usage: bool,
}

/// The name of the cap on output. Exactly one is sent, since each is refused somewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LimitField {
    /// `max_tokens`.
    MaxTokens,
    /// `max_completion_tokens`.
    MaxCompletionTokens,
}

/// How a schema is asked for, from the most exact way to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Schema,
    Object,
    PromptOnly,
}

impl Dialect {
    /// The first guess. Outside OpenAI it is `max_tokens`: a server that dislikes that name says
    /// so, while Ollama drops the other in silence.
    pub fn for_host(host: &str) -> Self {
        let is_openai = host == "api.openai.com" || host.ends_with(".openai.azure.com");
        Self {
            limit: if is_openai {
                LimitField::MaxCompletionTokens
            } else {
                LimitField::MaxTokens
            },
            format: Format::Schema,
            asks_for_usage: true,
        }
    }

    pub fn body(self, model: &str, chat: &Chat) -> Map<String, Value> {
        let format = chat.schema.as_ref().and_then(|it| self.format.field(it));
        let usage = self.asks_for_usage.then(|| json!({"include_usage": true}));
        [
            ("model", Some(model.into())),
            ("messages", Some(chat.messages().into())),
            ("stream", Some(true.into())),
            ("stream_options", usage),
            (self.limit.name(), chat.max_output_tokens.map(Value::from)),
            // A server that forces the answer's format leaves the model no way to call a tool.
            ("response_format", format.filter(|_| chat.tools.is_empty())),
            (
                "tools",
                (!chat.tools.is_empty())
                    .then(|| chat.tools.iter().map(crate::Tool::field).collect()),
            ),
        ]
        .into_iter()
        .filter_map(|(key, value)| Some((key.to_owned(), value?)))
        .collect()
    }

    /// The dialect to try next, if `refusal` objects to this one.
    pub fn after(mut self, refusal: &Fault, chat: &Chat) -> Option<Self> {
        let said = refusal.objection()?;
        let names = |words: &[&str]| words.iter().any(|word| said.contains(word));
        // A cap that is merely too high is refused by name too. Switching then could lose the cap.
        let field_unknown = names(&[self.limit.other().name()])
            || names(&["unsupported", "not supported", "unknown", "unrecognized"])
            || names(&["extra_forbidden", "not permitted", "not allowed"]);
        let can_ask_for_less = chat.schema.is_some() && self.format != Format::PromptOnly;

        if self.asks_for_usage && names(&["stream_options"]) {
            self.asks_for_usage = false;
        } else if names(&[self.limit.name()]) && field_unknown {
            self.limit = self.limit.other();
        } else if can_ask_for_less
            && names(&["response_format", "schema", "json_object", "grammar"])
        {
            self.format = self.format.plainer();
        } else {
            return None;
        }
        Some(self)
    }
}

impl LimitField {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::MaxTokens => "max_tokens",
            Self::MaxCompletionTokens => "max_completion_tokens",
        }
    }

    pub(crate) fn other(self) -> Self {
        match self {
            Self::MaxTokens => Self::MaxCompletionTokens,
            Self::MaxCompletionTokens => Self::MaxTokens,
        }
    }
}

impl Format {
    fn plainer(self) -> Self {
        match self {
            Self::Schema => Self::Object,
            Self::Object | Self::PromptOnly => Self::PromptOnly,
        }
    }

    pub fn field(self, schema: &Value) -> Option<Value> {
        match self {
            Self::Schema => Some(json!({
                "type": "json_schema",
                "json_schema": {"name": "answer", "schema": schema, "strict": is_strict(schema)},
            })),
            Self::Object if describes_object(schema) => Some(json!({"type": "json_object"})),
            Self::Object | Self::PromptOnly => None,
        }
    }
}

fn describes_object(schema: &Value) -> bool {
    schema["type"] == "object" || schema["properties"].is_object()
}

/// Whether OpenAI's strict mode takes the schema: each object is closed and requires all its keys.
fn is_strict(schema: &Value) -> bool {
    fn all_closed(node: &Value) -> bool {
        match node {
            Value::Array(items) => items.iter().all(all_closed),
            Value::Object(fields) => {
                (!describes_object(node) || is_closed(node)) && fields.values().all(all_closed)
            }
            _ => true,
        }
    }
    fn is_closed(object: &Value) -> bool {
        let required = object["required"].as_array().map_or(&[][..], Vec::as_slice);
        let mut keys = object["properties"].as_object().into_iter().flatten();
        object["additionalProperties"] == false
            && keys.all(|(key, _)| required.iter().any(|name| name == key))
    }
    describes_object(schema) && all_closed(schema)
}

#[cfg(test)]
mod tests {
    use reqwest::header::HeaderMap;

    use super::*;

    fn after(body: &str) -> Option<Dialect> {
        let chat = Chat {
            schema: Some(json!({"type": "object"})),
            ..Chat::default()
        };
        let refusal = Fault::of_response(400, &HeaderMap::new(), body);
        Dialect::for_host("localhost").after(&refusal, &chat)
    }

    #[test]
    fn a_refused_limit_field_is_swapped_but_a_refused_value_is_not() {
        let unsupported = r#"{"error":{"message":"Unsupported parameter","param":"max_tokens"}}"#;
        let limit = after(unsupported).unwrap().limit;
        assert_eq!(limit, LimitField::MaxCompletionTokens);
        assert_eq!(after("the valid range of max_tokens is [1, 4096]"), None);
    }

    #[test]
    fn other_refused_fields_are_given_up() {
        let format = after("This response_format type is unavailable now").unwrap();
        assert_eq!(format.format, Format::Object);
        assert!(!after("stream_options: extra").unwrap().asks_for_usage);
        assert_eq!(after("the prompt is rude"), None);
    }

    #[test]
    fn strict_mode_is_asked_for_only_where_it_would_be_accepted() {
        let object = |inner: Value, required: Value| {
            json!({
                "type": "object", "additionalProperties": false,
                "properties": {"a": inner}, "required": required,
            })
        };
        assert!(is_strict(&object(json!({"type": "string"}), json!(["a"]))));
        assert!(!is_strict(&object(json!({"type": "string"}), json!([]))));
        assert!(!is_strict(&object(json!({"type": "object"}), json!(["a"]))));
        assert!(!is_strict(&json!({"type": "array"})));
    }
}
