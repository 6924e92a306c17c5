//! Small stores of values by key, for what gateways share.

use std::time::Duration;

use async_nats::jetstream::stream::{Config, DiscardPolicy};
use bytes::Bytes;

use crate::storage::{self, KEYS_STREAM};
use crate::stream::Stream;
use crate::{Shape, Storage, StorageError};

const ROOT: &str = "tenderbus.shelf";

/// The shelves that a gateway creates when it first starts.
pub(crate) const GATEWAY_SHELVES: [&str; 2] = [TOOL_LOOPS, RESPONSES];
const TOOL_LOOPS: &str = "tool_loops";
const RESPONSES: &str = "responses";

/// Values by key. A key is one or more tokens of a subject. Clones are cheap.
#[derive(Clone)]
pub struct Shelf {
    stream: Stream,
    prefix: String,
}

/// What a shelf holds at most. Past a bound, the oldest values go.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bounds {
    /// How many values.
    pub entries: Option<u64>,
    /// How many bytes.
    pub bytes: Option<u64>,
    /// How long each is kept; zero for ever.
    pub age: Duration,
}

impl Storage {
    /// The records of API keys.
    pub fn api_keys(&self) -> Shelf {
        Shelf::new(self.stream(KEYS_STREAM), "keys")
    }

    /// The model agents that have been added on the dashboard, in the key-value bucket.
    pub fn added_agents(&self) -> Shelf {
        Shelf {
            stream: self.stream(storage::BUCKET),
            prefix: storage::ADDED_AGENTS.to_owned(),
        }
    }

    /// Who made each tool call. From now on the shelf keeps within `bounds`.
    pub async fn tool_loops(&self, bounds: Bounds) -> Result<Shelf, StorageError> {
        self.shelf(TOOL_LOOPS, bounds).await
    }

    /// The responses that callers have had stored. From now on the shelf keeps within `bounds`.
    pub async fn responses(&self, bounds: Bounds) -> Result<Shelf, StorageError> {
        self.shelf(RESPONSES, bounds).await
    }

    async fn shelf(&self, name: &str, bounds: Bounds) -> Result<Shelf, StorageError> {
        let limit = |most: Option<u64>| most.and_then(|it| it.try_into().ok()).unwrap_or(-1);
        let config = Config {
            max_messages: limit(bounds.entries),
            max_bytes: limit(bounds.bytes),
            max_age: bounds.age,
            discard: DiscardPolicy::Old,
            // It may not be longer than the age, and no message here has an id.
            duplicate_window: Duration::from_millis(100),
            ..config(name, self.shape)
        };
        let stream = self.stream(&config.name);
        Stream::create(&self.bus, config.clone()).await?;
        stream.reconfigure(&config).await?;
        Ok(Shelf::new(stream, name))
    }
}

pub(crate) fn stream_name(name: &str) -> String {
    format!("tenderbus_{name}")
}

/// The name of the shelf that a subject is on.
pub(crate) fn name_in(subject: &str) -> Option<&str> {
    subject.strip_prefix(ROOT)?.split('.').nth(1)
}

pub(crate) fn config(name: &str, shape: Shape) -> Config {
    Config {
        max_messages_per_subject: 1,
        ..storage::config(&stream_name(name), &[&format!("{ROOT}.{name}.>")], shape)
    }
}

impl Shelf {
    fn new(stream: Stream, name: &str) -> Self {
        Self {
            stream,
            prefix: format!("{ROOT}.{name}"),
        }
    }

    /// Stores a value durably, in place of any other with that key.
    pub async fn put(&self, key: &str, value: Bytes) -> Result<(), StorageError> {
        self.stream.put(&self.place(key), value).await.map(drop)
    }

    /// The value with that key.
    pub async fn get(&self, key: &str) -> Result<Option<Bytes>, StorageError> {
        let stored = self.stream.last_on(&self.place(key)).await?;
        Ok(stored.map(|stored| stored.payload))
    }

    /// The first value that was stored after the position `after`, with its own position.
    pub async fn next(&self, after: u64) -> Result<Option<(u64, Bytes)>, StorageError> {
        let stored = self.stream.next_on(&self.place(">"), after).await?;
        Ok(stored.map(|stored| (stored.sequence, stored.payload)))
    }

    /// Removes the values whose keys are `stem` and one more token.
    pub async fn remove_under(&self, stem: &str) -> Result<(), StorageError> {
        let end = self.stream.state().await?.last_sequence + 1;
        let filter = self.place(&format!("{stem}.*"));
        self.stream.purge_before(&filter, end).await
    }

    fn place(&self, key: &str) -> String {
        format!("{}.{key}", self.prefix)
    }
}
