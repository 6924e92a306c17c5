//! The keys of an `[[agent]]` that say how it works.

use serde_json::{Map, Value};
use tenderbus_formats::{Fault, Field};
use tenderbus_llm::is_loopback;
use url::Url;

use super::section::{self, Section};
use super::{ConfigError, schema};

/// The key that selects each kind of worker, and the keys that only that kind takes.
const KINDS: [(&str, &[&str]); 4] = [
    (
        "url",
        &[
            "model",
            "token_limit_field",
            "extra_body",
            "max_output_tokens",
        ],
    ),
    ("command", &["result"]),
    ("a2a", &[]),
    ("echo", &[]),
];

/// How an agent does its work.
#[derive(Clone, Debug, PartialEq)]
pub enum Worker {
    /// It asks a model behind an OpenAI-compatible server.
    Model(ModelConfig),
    /// It runs a program, with the prompt on stdin and the answer on stdout.
    Command(CommandConfig),
    /// It hands the task to a remote agent that speaks A2A.
    A2a(A2aConfig),
    /// It returns its prompt.
    Echo,
}

/// A remote agent that speaks A2A.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct A2aConfig {
    /// Its base URL, or that of its agent card.
    pub url: Url,
    /// The environment variable that holds the key.
    pub api_key_env: Option<String>,
}

/// A model behind an OpenAI-compatible server.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelConfig {
    /// The base URL, such as `https://api.openai.com/v1`.
    pub url: Url,
    /// The model's name on that server.
    pub model: String,
    /// The environment variable that holds the key.
    pub api_key_env: Option<String>,
    /// The field that caps the output, if the operator chose one.
    pub token_limit_field: Option<TokenLimitField>,
    /// Merged into each request.
    pub extra_body: Map<String, Value>,
}

/// The request field that caps a model's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenLimitField {
    /// `max_tokens`.
    MaxTokens,
    /// `max_completion_tokens`.
    MaxCompletionTokens,
}

/// A program that does tasks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandConfig {
    /// The program and its arguments; never empty.
    pub command: Vec<String>,
    /// A key that the program may see, even though another agent names it too.
    pub api_key_env: Option<String>,
    /// Set if the program prints JSON.
    pub result: Option<ResultPointers>,
}

/// JSON pointers to the parts of what a command prints.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResultPointers {
    /// To the answer.
    pub output: Option<String>,
    /// To the cost in dollars.
    pub cost: Option<String>,
    /// To what marks an error.
    pub error: Option<String>,
}

impl Worker {
    pub(super) fn read(section: &Section<'_>) -> Result<Self, ConfigError> {
        let echoes = section.get("echo", |f| f.flag())?.unwrap_or(false);
        let is_chosen = |kind: &&str| section.has(kind) && (*kind != "echo" || echoes);
        let chosen: Vec<_> = KINDS.iter().map(|kind| kind.0).filter(is_chosen).collect();
        let kind = match chosen.as_slice() {
            [kind] => *kind,
            [first, second, ..] => {
                let complaint = format!("cannot go with {first}; an agent works in one way");
                return Err(section.reject(second, complaint));
            }
            [] => {
                return Err(section.error(
                    "this agent has no way to work; give it url and model, command, a2a, or echo = true",
                ));
            }
        };
        for (other, own) in KINDS.iter().filter(|other| other.0 != kind) {
            if let Some(key) = own.iter().find(|key| section.has(key)) {
                let message = format!("{key} is only for an agent with a {other}; remove it");
                return Err(section.error_at(key, Fault::new(message)));
            }
        }
        match kind {
            "url" => ModelConfig::read(section).map(Self::Model),
            "command" => CommandConfig::read(section).map(Self::Command),
            "a2a" => Ok(Self::A2a(A2aConfig {
                url: section.require("a2a", r#""http://localhost:9999""#, base_url)?,
                api_key_env: section.get("api_key_env", key_variable)?,
            })),
            _ => Ok(Self::Echo),
        }
    }

    /// Whether somebody may be sending a bill for this work.
    pub(super) fn may_charge(&self) -> bool {
        let is_remote = match self {
            Self::Model(ModelConfig { url, .. }) | Self::A2a(A2aConfig { url, .. }) => {
                !is_loopback(url)
            }
            Self::Command(_) | Self::Echo => false,
        };
        self.api_key_env().is_some() || is_remote
    }

    /// The environment variable that holds its key.
    pub fn api_key_env(&self) -> Option<&str> {
        match self {
            Self::Model(model) => model.api_key_env.as_deref(),
            Self::Command(command) => command.api_key_env.as_deref(),
            Self::A2a(remote) => remote.api_key_env.as_deref(),
            Self::Echo => None,
        }
    }

    pub(super) fn reports_cost(&self) -> bool {
        matches!(self, Self::Command(CommandConfig { result: Some(result), .. }) if result.cost.is_some())
    }
}

impl ModelConfig {
    fn read(section: &Section<'_>) -> Result<Self, ConfigError> {
        let limit_fields = [
            ("max_tokens", TokenLimitField::MaxTokens),
            (
                "max_completion_tokens",
                TokenLimitField::MaxCompletionTokens,
            ),
        ];
        Ok(Self {
            url: section.require("url", EXAMPLE_URL, base_url)?,
            model: section.require("model", r#""qwen3:4b""#, |f| f.word())?,
            api_key_env: section.get("api_key_env", key_variable)?,
            token_limit_field: section.get("token_limit_field", |f| f.choice(&limit_fields))?,
            extra_body: section.get("extra_body", object)?.unwrap_or_default(),
        })
    }

    /// Whether the server is on this machine.
    pub fn is_local(&self) -> bool {
        is_loopback(&self.url)
    }
}

impl CommandConfig {
    fn read(section: &Section<'_>) -> Result<Self, ConfigError> {
        let pointers = |result: Section<'_>| {
            result.allow::<schema::Pointers>()?;
            Ok(ResultPointers {
                output: result.get("output", pointer)?,
                cost: result.get("cost", pointer)?,
                error: result.get("error", pointer)?,
            })
        };
        Ok(Self {
            command: section.require("command", r#"["./agent"]"#, section::command)?,
            api_key_env: section.get("api_key_env", key_variable)?,
            result: section.table("result")?.map(pointers).transpose()?,
        })
    }
}

const EXAMPLE_URL: &str = r#""http://localhost:11434/v1""#;

pub(super) fn base_url(field: &Field<'_>) -> Result<Url, Fault> {
    let url = Url::parse(&field.word()?)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| field.fault(format_args!("is not a URL such as {EXAMPLE_URL}")))?;
    if url.password().is_some() || !url.username().is_empty() {
        return Err(Fault::new(format!(
            "{} holds credentials; put the key in an environment variable, and name that in api_key_env",
            field.name()
        )));
    }
    Ok(url)
}

pub(super) fn key_variable(field: &Field<'_>) -> Result<String, Fault> {
    section::variable_name(field, "OPENAI_API_KEY")
}

fn object(field: &Field<'_>) -> Result<Map<String, Value>, Fault> {
    serde_json::from_str(field.source())
        .map_err(|_| field.fault("is not a table such as { temperature = 0 }"))
}

fn pointer(field: &Field<'_>) -> Result<String, Fault> {
    let pointer = field.text()?;
    if !pointer.is_empty() && !pointer.starts_with('/') {
        return Err(field.fault(r#"is not a JSON pointer; begin it with a slash, as in "/result""#));
    }
    Ok(pointer.into())
}
