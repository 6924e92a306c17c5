//! The pieces of large bodies, each stored under its account and its hash.

use std::collections::BTreeSet;

use bytes::Bytes;
use tenderbus_proto::{Body, Timestamp};

use crate::stream::Stream;
use crate::{StorageError, blob, subject};

pub(crate) const ROOT: &str = "tenderbus.stored";

/// Content-addressed storage. Clones are cheap.
#[derive(Clone)]
pub struct Chunks(Stream);

impl Chunks {
    pub(crate) fn new(stream: Stream) -> Self {
        Self(stream)
    }

    /// Stores a chunk and returns its BLAKE3 hash. Storing it again only makes it young again.
    pub async fn put(&self, account: &str, chunk: Bytes) -> Result<Bytes, StorageError> {
        let hash = blake3::hash(&chunk);
        self.0.put(&place(account, &hash), chunk).await?;
        Ok(Bytes::copy_from_slice(hash.as_bytes()))
    }

    /// Deletes the chunks of these accounts that were last stored before `moment`.
    pub async fn expire(
        &self,
        accounts: &BTreeSet<String>,
        moment: Timestamp,
    ) -> Result<(), StorageError> {
        let young = self.0.first_since(moment).await?;
        if young > self.0.state().await?.first_sequence {
            for account in accounts {
                self.0
                    .purge_before(&format!("{ROOT}.{}.*", subject::token(account)), young)
                    .await?;
            }
        }
        Ok(())
    }

    /// The text of one of the account's bodies, wherever it is kept.
    pub async fn text(&self, account: &str, body: &Body) -> Result<String, StorageError> {
        let get = |hash: Bytes| async move {
            let chunk = self.get(account, &hash).await?;
            chunk.ok_or(StorageError::Missing)
        };
        blob::load_text(body, get).await
    }

    /// The account's chunk with this hash, verified.
    pub async fn get(&self, account: &str, hash: &[u8]) -> Result<Option<Bytes>, StorageError> {
        let Ok(hash) = blake3::Hash::from_slice(hash) else {
            return Ok(None);
        };
        match self.0.last_on(&place(account, &hash)).await? {
            Some(stored) if blake3::hash(&stored.payload) != hash => {
                Err(StorageError::Damaged(format!("chunk {hash}")))
            }
            stored => Ok(stored.map(|stored| stored.payload)),
        }
    }
}

fn place(account: &str, hash: &blake3::Hash) -> String {
    format!("{ROOT}.{}.{hash}", subject::token(account))
}
