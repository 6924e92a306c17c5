//! API keys: who a bearer token is, and what it may do. Only a token's hash is stored.

mod allowance;
pub mod grant;

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tenderbus_bus::{DEFAULT_ACCOUNT, Shelf, Storage, StorageError, subject};
use tokio::sync::Mutex;

pub use self::allowance::{Allowances, TooFast};
use crate::{Site, private};

const FORMAT: u32 = 1;
/// How stale the known keys may be, and so how long a revocation can take.
const FRESH: Duration = Duration::from_secs(1);
/// How long the broker is waited for, before the keys that are known have to do.
const PATIENCE: Duration = Duration::from_secs(2);

/// What a key is for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ApiKey {
    /// Its name among the market's keys.
    pub name: String,
    /// Whose tasks it submits and sees.
    pub account: String,
    /// The wallet that pays for all that it asks.
    pub wallet: Option<String>,
    /// The most requests a minute, at each gateway.
    pub rpm: Option<u32>,
    /// If not empty, the only agents that it may use.
    pub agents: Vec<String>,
    /// What a good result is worth in dollars, where a request does not say.
    pub value: Option<f64>,
    /// Whether all that it asks is under zero data retention.
    pub zdr: bool,
    /// Whether it is the `api_key` of `connection.json`.
    #[serde(skip)]
    pub is_operator: bool,
}

/// Why a key was not created or revoked.
#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    /// The name is in use.
    #[error("there is already a key named {0:?}; revoke it first, or choose another name")]
    Taken(String),
    /// The name is not in use.
    #[error("there is no key named {0:?}; `tenderbus key list` shows them")]
    Unknown(String),
    /// The broker failed.
    #[error(transparent)]
    Storage(#[from] StorageError),
}

/// The keys could not be read, so a token that is not known may yet be good.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the API keys cannot be read while the broker is away")]
pub struct Unreadable;

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    /// Empty once the key is revoked.
    hash: String,
    key: ApiKey,
}

/// A market's keys, kept up to date as they are asked for.
pub struct Keyring {
    shelf: Shelf,
    site: Site,
    operator: Arc<ApiKey>,
    known: RwLock<Known>,
    /// How far the shelf has been read. Holding this lock is the turn to read more.
    position: Mutex<u64>,
}

#[derive(Default)]
struct Known {
    by_hash: HashMap<String, Arc<ApiKey>>,
    /// When the last reading began, and whether it worked.
    reading: Option<(Instant, bool)>,
}

impl Keyring {
    /// The keys in `storage`, and the operator's key of `site`.
    pub fn new(storage: &Storage, site: Site) -> Self {
        Self {
            shelf: storage.api_keys(),
            site,
            operator: Arc::new(ApiKey {
                account: DEFAULT_ACCOUNT.into(),
                is_operator: true,
                ..ApiKey::default()
            }),
            known: RwLock::default(),
            position: Mutex::default(),
        }
    }

    /// The operator's key.
    pub fn operator(&self) -> Arc<ApiKey> {
        Arc::clone(&self.operator)
    }

    /// The key whose token this is, if any.
    pub async fn find(&self, token: &str) -> Result<Option<Arc<ApiKey>>, Unreadable> {
        if self.site.is_operator(token) {
            return Ok(Some(Arc::clone(&self.operator)));
        }
        let (hash, asked_at) = (hash_of(token), Instant::now());
        let look = || self.with_known(|it| (it.by_hash.get(&hash).cloned(), it.reading));
        if let (Some(key), Some((read_at, _))) = look()
            && asked_at < read_at + FRESH
        {
            return Ok(Some(key));
        }
        let mut position = self.position.lock().await;
        // All who queued up behind one reading share the next, or else its failure.
        let serves =
            |(at, worked): (Instant, bool)| at >= asked_at || !worked && at.elapsed() < FRESH;
        if !look().1.is_some_and(serves) {
            let began = Instant::now();
            let read = tokio::time::timeout(PATIENCE, self.catch_up(&mut position)).await;
            let worked = matches!(read, Ok(Ok(())));
            let at = if worked { began } else { Instant::now() };
            self.change_known(|known| known.reading = Some((at, worked)));
        }
        match look() {
            (None, Some((_, false))) => Err(Unreadable),
            (key, _) => Ok(key),
        }
    }

    /// Every key, by name.
    pub async fn list(&self) -> Result<Vec<ApiKey>, KeyError> {
        self.catch_up(&mut *self.position.lock().await).await?;
        let mut keys: Vec<_> =
            self.with_known(|it| it.by_hash.values().map(|it| ApiKey::clone(it)).collect());
        keys.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(keys)
    }

    /// Creates a key, and returns its token, which cannot be had again.
    pub async fn create(&self, key: ApiKey) -> Result<String, KeyError> {
        if self.list().await?.iter().any(|it| it.name == key.name) {
            return Err(KeyError::Taken(key.name));
        }
        let token = private::secret();
        self.store(hash_of(&token), key).await?;
        Ok(token)
    }

    /// Revokes a key.
    pub async fn revoke(&self, name: &str) -> Result<(), KeyError> {
        let key = self.list().await?.into_iter().find(|key| key.name == name);
        let key = key.ok_or_else(|| KeyError::Unknown(name.into()))?;
        Ok(self.store(String::new(), key).await?)
    }

    async fn store(&self, hash: String, key: ApiKey) -> Result<(), StorageError> {
        let place = subject::token(&key.name);
        let format = FORMAT;
        let stored = serde_json::json!(Stored { format, hash, key });
        self.shelf.put(&place, stored.to_string().into()).await
    }

    async fn catch_up(&self, position: &mut u64) -> Result<(), StorageError> {
        while let Some((at, bytes)) = self.shelf.next(*position).await? {
            *position = at;
            let Ok(Stored { format, hash, key }) = serde_json::from_slice(&bytes) else {
                tracing::warn!("an API key's record is unreadable, and is ignored");
                continue;
            };
            self.change_known(|known| {
                known.by_hash.retain(|_, old| old.name != key.name);
                // A later format may carry a limit that this release would not enforce.
                if format == FORMAT && !hash.is_empty() {
                    known.by_hash.insert(hash, key.into());
                }
            });
        }
        Ok(())
    }

    fn with_known<T>(&self, read: impl FnOnce(&Known) -> T) -> T {
        read(&self.known.read().unwrap_or_else(PoisonError::into_inner))
    }

    fn change_known(&self, change: impl FnOnce(&mut Known)) {
        change(&mut self.known.write().unwrap_or_else(PoisonError::into_inner));
    }
}

/// Tokens are long and random, so a fast hash with no salt is enough.
fn hash_of(token: &str) -> String {
    blake3::hash(token.as_bytes()).to_string()
}
