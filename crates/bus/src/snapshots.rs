//! The latest saved state of something that is folded from a journal.
//!
//! A snapshot is stored as compressed parts and then a head that names them. The head is written
//! last, fenced on the head before it, so one that is half written or that lost a race replaces
//! nothing, and the next save clears it away. JetStream's object store does neither.

use std::pin::pin;

use bytes::Bytes;
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use tenderbus_proto::limits::CHUNK;

use crate::StorageError;
use crate::journal::decompress;
use crate::stream::Stream;

pub(crate) const ROOT: &str = "tenderbus.snapshot";

/// Saved state, of any size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    /// The format of `bytes`, as their owner numbers it.
    pub version: u32,
    /// The last journal entry that the state includes.
    pub through: u64,
    /// The state.
    pub bytes: Bytes,
}

/// Keeps the latest [`Snapshot`] of one thing. Any number of processes may save and load at once.
#[derive(Clone)]
pub struct Snapshots {
    stream: Stream,
    prefix: String,
}

#[derive(Serialize, Deserialize)]
struct Head {
    version: u32,
    through: u64,
    id: String,
    parts: usize,
    blake3: String,
}

impl Snapshots {
    pub(crate) fn new(stream: Stream, kind: &str, shard: u32) -> Self {
        Self {
            stream,
            prefix: format!("{ROOT}.{kind}.{shard}"),
        }
    }

    /// Makes this the latest snapshot, unless a later one is stored or another is saved meanwhile.
    pub async fn save(&self, snapshot: Snapshot) -> Result<(), StorageError> {
        let whole = futures::stream::iter([snapshot.bytes]);
        self.save_in_pieces(snapshot.version, snapshot.through, whole)
            .await
    }

    /// The same, for bytes that are made as they are needed.
    pub async fn save_in_pieces(
        &self,
        version: u32,
        through: u64,
        pieces: impl futures::Stream<Item = Bytes>,
    ) -> Result<(), StorageError> {
        let previous = self.head().await?;
        if previous
            .as_ref()
            .is_some_and(|(_, head)| head.version == version && head.through > through)
        {
            return Ok(());
        }
        let id = uuid::Uuid::new_v4().simple().to_string();
        let (mut hasher, mut first, mut parts) = (blake3::Hasher::new(), None, 0);
        let mut pieces = pin!(pieces);
        while let Some(piece) = pieces.next().await {
            for part in piece.chunks(CHUNK) {
                hasher.update(part);
                let compressed = lz4_flex::compress_prepend_size(part).into();
                let subject = self.part_subject(&id, parts);
                first.get_or_insert(self.stream.put(&subject, compressed).await?);
                parts += 1;
            }
        }
        let blake3 = hasher.finalize().to_string();
        let head = serde_json::json!(Head {
            version,
            through,
            id,
            parts,
            blake3
        })
        .to_string();
        let fence = previous.map_or(0, |(sequence, _)| sequence);
        if let Some(sequence) = self
            .stream
            .put_after(&self.head_subject(), fence, head.into())
            .await?
        {
            let all = format!("{}.>", self.prefix);
            self.stream
                .purge_before(&all, first.unwrap_or(sequence))
                .await?;
        }
        Ok(())
    }

    /// The latest whole snapshot, if one was ever saved.
    pub async fn load(&self) -> Result<Option<Snapshot>, StorageError> {
        let mut tried = None;
        while let Some((sequence, head)) = self.head().await? {
            if tried.replace(sequence) == Some(sequence) {
                return Err(self.damaged());
            }
            // Parts vanish if a newer snapshot is saved during the read.
            if let Some(bytes) = self.read_parts(&head).await? {
                return Ok(Some(Snapshot {
                    version: head.version,
                    through: head.through,
                    bytes,
                }));
            }
        }
        Ok(None)
    }

    /// The last journal entry that the latest snapshot includes, or 0 if there is none.
    pub async fn through(&self) -> Result<u64, StorageError> {
        Ok(self.head().await?.map_or(0, |(_, head)| head.through))
    }

    async fn read_parts(&self, head: &Head) -> Result<Option<Bytes>, StorageError> {
        let (mut bytes, mut hasher) = (Vec::new(), blake3::Hasher::new());
        for index in 0..head.parts {
            let stored = self
                .stream
                .last_on(&self.part_subject(&head.id, index))
                .await?;
            let Some(part) = stored.and_then(|stored| decompress(&stored.payload)) else {
                return Ok(None);
            };
            hasher.update(&part);
            bytes.extend_from_slice(&part);
        }
        Ok((hasher.finalize().to_string() == head.blake3).then(|| bytes.into()))
    }

    async fn head(&self) -> Result<Option<(u64, Head)>, StorageError> {
        let Some(stored) = self.stream.last_on(&self.head_subject()).await? else {
            return Ok(None);
        };
        let head = serde_json::from_slice(&stored.payload).map_err(|_| self.damaged())?;
        Ok(Some((stored.sequence, head)))
    }

    fn head_subject(&self) -> String {
        format!("{}.head", self.prefix)
    }

    fn part_subject(&self, id: &str, index: usize) -> String {
        format!("{}.{id}.{index}", self.prefix)
    }

    fn damaged(&self) -> StorageError {
        StorageError::Damaged(format!("the snapshot on {}", self.prefix))
    }
}
