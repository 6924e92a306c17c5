//! A shard's market, shared by the tasks that feed it, commit it and read it.

use tenderbus_bus::{Bus, Chunks};
use tenderbus_core::market::Market;
use tenderbus_proto::{Refusal, RefusalKind, Timestamp};
use tokio::sync::{Mutex, Notify, watch};

use crate::archive::Archive;

/// One shard, for as long as this solicitor owns it.
pub struct Shard {
    pub number: u32,
    /// How many shards the market has.
    pub shards: u32,
    pub bus: Bus,
    pub chunks: Chunks,
    pub archive: Archive,
    pub state: Mutex<State>,
    /// Tells the committer that there has been input.
    pub stirred: Notify,
    pub progress: watch::Sender<Progress>,
}

pub struct State {
    pub market: Market,
    /// How many outboxes have been taken from the market.
    pub steps: u64,
    /// Whether retention is waiting for a snapshot.
    pub wants_snapshot: bool,
}

/// How far the journal has come.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// The last step whose events are durable.
    pub step: u64,
    /// The last durable entry.
    pub head: u64,
    /// Why no more can be stored, if none can.
    pub blocked: Option<String>,
}

impl Shard {
    /// Gives the market an input.
    pub async fn feed<T>(&self, input: impl FnOnce(&mut Market, Timestamp) -> T) -> T {
        self.feed_counting(input).await.0
    }

    /// Reads the market as it stands, which may be ahead of the journal.
    pub async fn peek<T>(&self, read: impl FnOnce(&Market) -> T) -> T {
        read(&self.state.lock().await.market)
    }

    /// Asks the market, and returns the answer once all that it rests on is durable.
    pub async fn ask<T>(
        &self,
        request: impl FnOnce(&mut Market, Timestamp) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let mut progress = self.progress.subscribe();
        unless_blocked(&progress.borrow())?;
        let (answer, steps) = self.feed_counting(request).await;
        let waited = progress
            .wait_for(|it| it.step > steps || it.blocked.is_some())
            .await;
        match waited {
            Ok(progress) if progress.step <= steps => unless_blocked(&progress).and(answer),
            _ => answer,
        }
    }

    /// Says why nothing can be stored, so that callers are refused, or that storing has resumed.
    pub fn block(&self, cause: Option<String>) {
        self.progress.send_if_modified(|progress| {
            let is_news = progress.blocked != cause;
            match &cause {
                Some(cause) if is_news => tracing::error!(shard = self.number, "{cause}"),
                None if is_news => {
                    tracing::info!(shard = self.number, "the broker is storing again")
                }
                _ => {}
            }
            progress.blocked = cause;
            is_news
        });
    }

    async fn feed_counting<T>(&self, input: impl FnOnce(&mut Market, Timestamp) -> T) -> (T, u64) {
        let mut state = self.state.lock().await;
        let output = input(&mut state.market, Timestamp::now());
        self.stirred.notify_one();
        (output, state.steps)
    }
}

fn unless_blocked(progress: &Progress) -> Result<(), Refusal> {
    progress
        .blocked
        .as_ref()
        .map_or(Ok(()), |cause| Err(unavailable(cause)))
}

/// A refusal that a caller does well to try again after.
pub fn unavailable(cause: impl ToString) -> Refusal {
    Refusal::new(RefusalKind::Unavailable, cause)
}
