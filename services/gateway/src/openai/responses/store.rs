//! The conversations that callers have asked to be stored, which all gateways share.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenderbus_bus::{Bounds, Shelf, Storage, StorageError};
use tenderbus_proto::Bytes;
use tenderbus_proto::limits::{CHUNK, MAX_BODY};
use tenderbus_service::config::GatewayConfig;

use crate::door::Caller;
use crate::error::{Error, Result};

/// Each part begins with this, and then with 1 if another follows.
const FORMAT: u8 = 1;
/// Room for the largest request and the largest answer.
const MAX_STORED: usize = 2 * MAX_BODY;
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Conversations(Shelf);

/// A response, and all that led to it, so that it outlives the ones before.
#[derive(Serialize, Deserialize)]
pub struct Stored {
    pub agent: String,
    /// In chat's form, the answer included.
    pub messages: Vec<Value>,
    pub response: Value,
}

impl Conversations {
    pub async fn open(storage: &Storage, config: GatewayConfig) -> Result<Self, StorageError> {
        let bounds = Bounds {
            bytes: Some(config.response_bytes),
            age: config.response_age.into(),
            entries: None,
        };
        storage.responses(bounds).await.map(Self)
    }

    pub async fn save(&self, account: &str, stored: &Stored) -> Result<()> {
        let stem = stem(account, stored.response["id"].as_str().unwrap_or_default());
        let json = serde_json::to_vec(stored).map_err(Error::bad_answer)?;
        if json.len() > MAX_STORED {
            let size = json.len();
            return Err(Error::too_large(format!(
                "the conversation has {size} bytes, and at most {MAX_STORED} are stored"
            )));
        }
        let count = json.len().div_ceil(CHUNK);
        for (place, part) in json.chunks(CHUNK).enumerate() {
            let part = [&[FORMAT, u8::from(place + 1 < count)], part].concat();
            in_time(self.0.put(&format!("{stem}.{place}"), part.into())).await?;
        }
        Ok(())
    }

    /// Counts what it reads against the caller's room.
    pub async fn load(caller: &mut Caller, id: &str) -> Result<Option<Stored>> {
        let (shelf, stem) = (
            caller.gateway.conversations.0.clone(),
            stem(&caller.key.account, id),
        );
        let mut json = Vec::new();
        for place in 0.. {
            let part: Option<Bytes> = in_time(shelf.get(&format!("{stem}.{place}"))).await?;
            let Some([FORMAT, has_more, part @ ..]) = part.as_deref() else {
                return Ok(None);
            };
            caller.reserve(part.len())?;
            json.extend_from_slice(part);
            if *has_more == 0 {
                break;
            }
        }
        caller.reserve_parsed(&json)?;
        Ok(serde_json::from_slice(&json).ok())
    }

    pub async fn remove(&self, account: &str, id: &str) -> Result<()> {
        in_time(self.0.remove_under(&stem(account, id))).await
    }
}

/// An id means nothing to another account.
fn stem(account: &str, id: &str) -> String {
    blake3::keyed_hash(blake3::hash(account.as_bytes()).as_bytes(), id.as_bytes()).to_string()
}

async fn in_time<T>(operation: impl Future<Output = Result<T, StorageError>>) -> Result<T> {
    let outcome = tokio::time::timeout(PATIENCE, operation).await;
    Ok(outcome.map_err(|_| Error::unavailable("the store of responses is not answering"))??)
}
