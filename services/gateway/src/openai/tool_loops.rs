//! Remembers who made each tool call, so that its result goes back to the same agent.
//!
//! What is stored is a hash, and the names of agents.

use std::time::Duration;

use futures::future::try_join_all;
use serde_json::{Value, json};
use tenderbus_bus::{Bounds, Shelf, Storage, StorageError};
use tenderbus_llm::history::{self, calls_tools};
use tenderbus_service::config::GatewayConfig;
use tokio::time::timeout;

use super::{conversation, items};

/// Part of every key, so that another format's entries are simply not found.
const FORMAT: &str = "tenderbus tool loop 1";
/// How many turns back an entry names the emitters, and how many calls of one turn get an entry.
const MOST_TURNS: usize = 32;
const MOST_CALLS: usize = 128;
/// A request does better without the memory than waiting long for it.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct ToolLoops(Shelf);

/// Who made the tool calls of a conversation, as far as that is known.
#[derive(Debug, Default)]
pub struct Lineage {
    /// An agent for each of the last messages that call tools, the newest last.
    emitters: Vec<String>,
    /// Whether the conversation ends in the results of the newest calls.
    is_follow_up: bool,
}

impl ToolLoops {
    pub async fn open(storage: &Storage, config: GatewayConfig) -> Result<Self, StorageError> {
        let bounds = Bounds {
            entries: Some(config.tool_loops.into()),
            age: config.tool_loop_age.into(),
            bytes: None,
        };
        storage.tool_loops(bounds).await.map(Self)
    }

    pub async fn recall(&self, account: &str, messages: &[Value]) -> Lineage {
        let Some(turn) = messages.iter().rposition(calls_tools) else {
            return Lineage::default();
        };
        let (before, rest) = messages.split_at(turn);
        let later = || rest.iter().skip(1);
        let answered = later()
            .rev()
            .find_map(|message| message["tool_call_id"].as_str());
        let id = answered
            .or(rest[0]["tool_calls"][0]["id"].as_str())
            .unwrap_or_default();
        let key = key(fingerprint(account, before), id);
        let stored = patiently(self.0.get(&key)).await.flatten();
        Lineage {
            emitters: stored
                .and_then(|it| serde_json::from_slice(&it).ok())
                .unwrap_or_default(),
            is_follow_up: answered.is_some() && later().all(|it| it["role"] != "assistant"),
        }
    }

    /// Notes that `agent` answered `messages` with `completion`, if that calls any tool.
    pub async fn remember(
        &self,
        account: &str,
        messages: &[Value],
        lineage: &Lineage,
        (agent, completion): (&str, &Value),
    ) {
        let choices = items(&completion["choices"]).iter();
        let calls = choices.flat_map(|choice| items(&choice["message"]["tool_calls"]));
        let ids: Vec<_> = calls
            .filter_map(|call| call["id"].as_str())
            .take(MOST_CALLS)
            .collect();
        if ids.is_empty() {
            return;
        }
        let earlier = lineage.emitters.iter().map(String::as_str);
        let earlier = earlier.skip((lineage.emitters.len() + 1).saturating_sub(MOST_TURNS));
        let entry = json!(Vec::from_iter(earlier.chain([agent]))).to_string();
        let conversation = fingerprint(account, messages);
        let store = |id| {
            let (key, entry) = (key(conversation, id), entry.clone());
            async move { self.0.put(&key, entry.into()).await }
        };
        patiently(try_join_all(ids.into_iter().map(store))).await;
    }
}

impl Lineage {
    /// The agent whose calls the conversation answers.
    pub fn awaited(&self) -> Option<&str> {
        self.emitters
            .last()
            .filter(|_| self.is_follow_up)
            .map(String::as_str)
    }

    /// Whether no other agent is known to have made any of the calls.
    pub fn is_all_by(&self, agent: &str) -> bool {
        self.emitters.iter().all(|emitter| emitter == agent)
    }

    /// Makes the turns of other agents acceptable to `agent`, and leaves its own as they are.
    pub fn adapt(&self, messages: &mut [Value], agent: &str) {
        let mut emitters = self.emitters.iter().rev();
        // A turn with no known emitter is taken to be by the same agent as the next.
        let mut emitter = self.emitters.last();
        let mut is_foreign = vec![false; messages.len()];
        for (message, is_foreign) in messages.iter_mut().zip(&mut is_foreign).rev() {
            if calls_tools(message) {
                emitter = emitters.next().or(emitter);
            }
            *is_foreign = message["role"] == "assistant" && emitter.is_some_and(|it| it != agent);
            if *is_foreign {
                history::drop_opaque(message);
            }
        }
        history::make_ids_portable(messages, |place| is_foreign[place]);
    }
}

/// Tells conversations apart by how they began and by what led up to the call. The system prompt
/// and the middle are left out, since clients change those between turns.
fn fingerprint(account: &str, before: &[Value]) -> blake3::Hash {
    let from = |roles: &'static [&str]| {
        before
            .iter()
            .filter(move |it| roles.iter().any(|role| it["role"] == *role))
    };
    let marks = [
        from(&["user"]).next(),
        from(&["user"]).next_back(),
        from(&["user", "tool"]).next_back(),
    ];
    let texts = marks.map(|it| {
        it.map(|it| conversation::text(&it["content"]))
            .unwrap_or_default()
    });
    let mut hasher = blake3::Hasher::new();
    for part in [FORMAT, account]
        .into_iter()
        .chain(texts.iter().map(AsRef::as_ref))
    {
        hasher
            .update(&part.len().to_le_bytes())
            .update(part.as_bytes());
    }
    hasher.finalize()
}

fn key(conversation: blake3::Hash, call: &str) -> String {
    let mut key = blake3::keyed_hash(conversation.as_bytes(), call.as_bytes()).to_string();
    key.truncate(32);
    key
}

async fn patiently<T>(operation: impl Future<Output = Result<T, StorageError>>) -> Option<T> {
    let cause = match timeout(PATIENCE, operation).await {
        Ok(Ok(value)) => return Some(value),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "the broker is not answering".into(),
    };
    tracing::warn!("a tool loop may not return to its agent: {cause}");
    None
}
