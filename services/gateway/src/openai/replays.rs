//! Makes sure that an `Idempotency-Key` is paid for once.
//!
//! The key decides the task's id, so the market refuses a second task, whichever gateway asks and
//! whenever. The answer itself is on no disk, so only the instance that gave it can give it again.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::http::StatusCode;
use serde_json::Value;
use tenderbus_proto::{State, Target};
use tenderbus_service::keys::ApiKey;

use crate::door::Caller;
use crate::error::{Error, Origin, Result};

/// The room for answers that may be asked for again.
const CAPACITY: usize = 64 << 20;
/// What an entry takes besides its answer, at most.
const OVERHEAD: usize = 512;
const POLL: Duration = Duration::from_millis(50);

/// A request that came with a key.
#[derive(Clone, Copy)]
pub struct Repeat {
    key: blake3::Hash,
    content: blake3::Hash,
}

#[derive(Default)]
pub struct Replays(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    answers: HashMap<blake3::Hash, Arc<Replay>>,
    oldest_first: VecDeque<(blake3::Hash, usize)>,
    bytes: usize,
}

pub struct Replay {
    content: blake3::Hash,
    pub origin: Origin,
    json: String,
}

impl Repeat {
    pub fn new(api_key: &ApiKey, key: &str, body: &[u8]) -> Self {
        let account = blake3::hash(api_key.account.as_bytes());
        Self {
            key: blake3::keyed_hash(account.as_bytes(), key.as_bytes()),
            content: blake3::hash(body),
        }
    }

    /// The id of a try. A key gets another only after one that failed at no cost.
    pub fn task_id(&self, round: u32) -> String {
        format!("{:.32}-{round}", self.key.to_hex().as_str())
    }

    /// Waits for the earlier try that has `id`. Returns if that cost nothing, or can be replayed.
    pub async fn outwait(&self, caller: &Caller, id: &str) -> Result<()> {
        let gateway = &caller.gateway;
        loop {
            let task = caller.client().task(Target::in_batch(id, "")).await?;
            let is_open_here = task
                .spec
                .relay
                .as_ref()
                .and_then(|it| gateway.switchboard.is_open(it));
            let is_over = task.state().is_final() || task.state() == State::Held;
            let was_free =
                task.state().is_final() && task.state() != State::Done && task.cost.is_zero();
            if was_free || gateway.replays.find(self)?.is_some() {
                return Ok(());
            }
            if is_over && is_open_here != Some(true) {
                let message = format!(
                    "this Idempotency-Key was used by the task {id}, which is {} and cost {}; its answer is not kept here",
                    task.state().name(),
                    task.cost
                );
                return Err(Error::new(
                    StatusCode::CONFLICT,
                    "idempotency_key_used",
                    message,
                ));
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

impl Replays {
    pub fn find(&self, repeat: &Repeat) -> Result<Option<Arc<Replay>>> {
        match self.kept().answers.get(&repeat.key) {
            Some(replay) if replay.content != repeat.content => Err(Error::new(
                StatusCode::CONFLICT,
                "idempotency_key_used",
                "this Idempotency-Key was used for a request with another body",
            )),
            replay => Ok(replay.cloned()),
        }
    }

    pub fn keep(&self, repeat: Repeat, origin: Origin, answer: &Value) {
        let json = answer.to_string();
        let size = json.len() + OVERHEAD;
        let mut kept = self.kept();
        kept.answers.insert(
            repeat.key,
            Replay {
                content: repeat.content,
                origin,
                json,
            }
            .into(),
        );
        kept.oldest_first.push_back((repeat.key, size));
        kept.bytes += size;
        while kept.bytes > CAPACITY
            && let Some((key, size)) = kept.oldest_first.pop_front()
        {
            kept.answers.remove(&key);
            kept.bytes -= size;
        }
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Replay {
    pub fn answer(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }
}
