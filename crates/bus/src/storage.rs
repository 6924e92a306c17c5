//! The streams that make up a market.

use std::time::Duration;

use async_nats::jetstream::stream::{Config, DiscardPolicy};
use serde::{Deserialize, Serialize};

use crate::stream::Stream;
use crate::{
    Bus, Chunks, Intake, Journal, Lease, Snapshots, StorageError, chunks, snapshots, subject,
};

/// The stream behind the key-value bucket `tenderbus`: the shape, the leases and the added agents.
pub(crate) const BUCKET: &str = "KV_tenderbus";
pub(crate) const INTAKE: &str = "tenderbus_intake";
pub(crate) const CHUNKS: &str = "tenderbus_chunks";
pub(crate) const SNAPSHOTS: &str = "tenderbus_snapshots";
pub(crate) const KEYS_STREAM: &str = "tenderbus_keys";

const KEYS: &str = "$KV.tenderbus";
pub(crate) const SHAPE_KEY: &str = "$KV.tenderbus.shape";
pub(crate) const ADDED_AGENTS: &str = "$KV.tenderbus.agents";

/// Stands in place of the shape until a restore has finished.
pub(crate) const RESTORING: &str = "restoring";

/// What may wait on `tenderbus.submit`: bytes in all, and messages for each account.
const INTAKE_BYTES: i64 = 1 << 30;
const INTAKE_MESSAGES: i64 = 1_000_000;

/// What is fixed when a market is created.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// How many journals there are, each with one writer.
    pub shards: u32,
    /// How many of the broker's nodes keep each stream.
    pub replicas: usize,
}

impl Shape {
    /// The most shards that a market can have.
    pub const MAX_SHARDS: u32 = 256;
}

impl Default for Shape {
    fn default() -> Self {
        Self {
            shards: 1,
            replicas: 1,
        }
    }
}

/// A market's durable state on the broker. Clones are cheap.
#[derive(Clone)]
pub struct Storage {
    pub(crate) bus: Bus,
    pub(crate) shape: Shape,
}

impl Storage {
    /// Creates whatever is missing of a market. One that exists keeps its shape.
    pub async fn create(bus: &Bus, wanted: Shape) -> Result<Self, StorageError> {
        Stream::create(bus, bucket_config(wanted)).await?;
        let bucket = Stream::new(bus, BUCKET);
        if bucket.last_on(SHAPE_KEY).await?.is_none() {
            let shape = serde_json::json!(wanted).to_string();
            bucket.put_after(SHAPE_KEY, 0, shape.into()).await?;
        }
        let storage = Self::open(bus).await?;
        let streams = stream_configs(storage.shape).into_iter();
        futures::future::try_join_all(streams.map(|config| Stream::create(bus, config))).await?;
        Ok(storage)
    }

    /// Opens a market, waiting until a solicitor or a host has created it.
    pub async fn open(bus: &Bus) -> Result<Self, StorageError> {
        let bucket = Stream::new(bus, BUCKET);
        loop {
            if let Some(stored) = bucket.last_on(SHAPE_KEY).await? {
                if stored.payload == RESTORING {
                    return Err(StorageError::PartlyRestored);
                }
                let shape = serde_json::from_slice(&stored.payload).map_err(|_| {
                    StorageError::Damaged("the record of the market's shape".into())
                })?;
                return Ok(Self {
                    bus: bus.clone(),
                    shape,
                });
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// How the market was created.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// How many shards the market has.
    pub fn shards(&self) -> u32 {
        self.shape.shards
    }

    /// A shard's journal.
    pub fn journal(&self, shard: u32) -> Journal {
        Journal::new(self.stream(&journal_name(shard)), shard)
    }

    /// The snapshots of a shard's book.
    pub fn snapshots(&self, shard: u32) -> Snapshots {
        Snapshots::new(self.stream(SNAPSHOTS), "book", shard)
    }

    /// The checkpoints of a shard's reputation records.
    pub fn checkpoints(&self, shard: u32) -> Snapshots {
        Snapshots::new(self.stream(SNAPSHOTS), "reputation", shard)
    }

    /// How far into a shard's journal its decisions have been announced.
    pub fn announced(&self, shard: u32) -> Snapshots {
        Snapshots::new(self.stream(SNAPSHOTS), "announced", shard)
    }

    /// What retention knows of the ages of a shard's tasks. Whoever may save the book may save this.
    pub fn horizons(&self, shard: u32) -> Snapshots {
        Snapshots::new(self.stream(SNAPSHOTS), "book.horizons", shard)
    }

    /// Takes the lease on announcing a shard's decisions, once it is free or `lapse` old.
    pub async fn announcer_lease(
        &self,
        shard: u32,
        lapse: Duration,
    ) -> Result<Lease, StorageError> {
        Lease::take(
            self.stream(BUCKET),
            format!("{KEYS}.announcer.{shard}"),
            lapse,
        )
        .await
    }

    /// The pieces of large bodies.
    pub fn chunks(&self) -> Chunks {
        Chunks::new(self.stream(CHUNKS))
    }

    /// What plain NATS clients have published.
    pub fn intake(&self) -> Intake {
        Intake::new(self.stream(INTAKE), self.shape.shards)
    }

    /// Stands by until a shard's lease is free or has lapsed, and takes it.
    pub async fn acquire_lease(&self, shard: u32) -> Result<Lease, StorageError> {
        Lease::take(self.stream(BUCKET), lease_key(shard), Lease::LAPSE).await
    }

    /// Takes a shard's lease at once. For a sole host, whose predecessor is known to be dead.
    pub async fn seize_lease(&self, shard: u32) -> Result<Lease, StorageError> {
        Lease::take(self.stream(BUCKET), lease_key(shard), Duration::ZERO).await
    }

    pub(crate) fn stream(&self, name: &str) -> Stream {
        Stream::new(&self.bus, name)
    }
}

fn lease_key(shard: u32) -> String {
    format!("{KEYS}.lease.{shard}")
}

pub(crate) fn journal_name(shard: u32) -> String {
    format!("tenderbus_journal_{shard}")
}

pub(crate) fn config(name: &str, subjects: &[&str], shape: Shape) -> Config {
    Config {
        name: name.to_owned(),
        subjects: subjects.iter().map(|&subject| subject.to_owned()).collect(),
        num_replicas: shape.replicas,
        discard: DiscardPolicy::New,
        deny_delete: true,
        ..Config::default()
    }
}

pub(crate) fn bucket_config(shape: Shape) -> Config {
    Config {
        max_messages_per_subject: 1,
        ..config(BUCKET, &[&format!("{KEYS}.>")], shape)
    }
}

pub(crate) fn stream_configs(shape: Shape) -> Vec<Config> {
    let mut configs = vec![
        Config {
            max_bytes: INTAKE_BYTES,
            max_messages_per_subject: INTAKE_MESSAGES,
            discard_new_per_subject: true,
            // The shortest allowed. `Nats-Msg-Id` is shared by all accounts, so one could use it
            // to shadow another's message. A task's id is the idempotency key.
            duplicate_window: Duration::from_millis(100),
            ..config(INTAKE, &[subject::SUBMIT, subject::ALL_SUBMITS], shape)
        },
        Config {
            max_messages_per_subject: 1,
            ..config(CHUNKS, &[&format!("{}.>", chunks::ROOT)], shape)
        },
        config(SNAPSHOTS, &[&format!("{}.>", snapshots::ROOT)], shape),
        crate::shelf::config("keys", shape),
    ];
    configs.extend(
        (0..shape.shards)
            .map(|shard| config(&journal_name(shard), &[&subject::journal(shard)], shape)),
    );
    configs
}
