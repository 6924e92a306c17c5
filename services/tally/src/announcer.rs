//! Finds ended votes in a shard's journal and passes them to the webhook.
//!
//! Reading the journal catches a person's decision too, and never announces one that is not yet
//! durable. The position is saved after a delivery, so a crash repeats it and cannot lose it.

use std::time::Duration;

use tenderbus_bus::{Journal, Lease, Snapshot, Snapshots, Storage, StorageError};
use tenderbus_proto::event::Change;
use tenderbus_proto::{Bytes, Entry, State, Task, VoteResult};
use tenderbus_service::Context;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tracing::warn;

use crate::webhook::Webhook;

/// The format of a checkpoint, which is a position and nothing more.
const CHECKPOINT_VERSION: u32 = 1;

/// How often the position is saved while there is nothing to announce.
const SAVE_EVERY: Duration = Duration::from_secs(10);

/// The longest that a webhook which is down can hold up a shutdown.
const LONGEST_DRAIN: Duration = Duration::from_secs(10);

pub(crate) struct Announcer<'a> {
    context: &'a Context,
    webhook: &'a Webhook,
    storage: Storage,
    shard: u32,
    journal: Journal,
    checkpoints: Snapshots,
    /// The last entry whose decisions have all been delivered.
    through: u64,
}

impl<'a> Announcer<'a> {
    /// One announcer for each shard, or none without a webhook: the journal is then not read.
    /// The first ever starts at the journal's end, so that a new webhook gets no old decisions.
    pub async fn for_each_shard(
        context: &'a Context,
        webhook: Option<&'a Webhook>,
    ) -> Result<Vec<Self>, StorageError> {
        let mut announcers = Vec::new();
        let Some(webhook) = webhook else {
            return Ok(announcers);
        };
        let storage = Storage::open(&context.bus).await?;
        for shard in 0..storage.shards() {
            let mut announcer = Self {
                context,
                webhook,
                shard,
                journal: storage.journal(shard),
                checkpoints: storage.announced(shard),
                storage: storage.clone(),
                through: 0,
            };
            if announcer.checkpoints.load().await?.is_none() {
                announcer.through = announcer.journal.last_sequence().await?;
                announcer.save().await?;
            }
            announcers.push(announcer);
        }
        Ok(announcers)
    }

    /// Announces decisions while this instance holds the shard's lease, and stands by otherwise.
    pub async fn run(mut self) -> Result<(), StorageError> {
        let (context, storage, shard) = (self.context, self.storage.clone(), self.shard);
        let lapse = if context.sole_host {
            Duration::ZERO
        } else {
            Lease::LAPSE
        };
        let lease = || storage.announcer_lease(shard, lapse);
        while let Some(lease) = context.shutdown.run_until_cancelled(lease()).await {
            let lease = lease?;
            tokio::select! {
                served = self.serve() => served?,
                () = lease.lost() => continue,
            }
            lease.release().await;
        }
        Ok(())
    }

    /// Follows the journal until shutdown, and then to its end if the grace period allows.
    async fn serve(&mut self) -> Result<(), StorageError> {
        let (context, journal) = (self.context, self.journal.clone());
        let (end, ends) = watch::channel(u64::MAX);
        let grace = async {
            context.shutdown.cancelled().await;
            let draining = async {
                end.send_replace(journal.last_sequence().await?);
                std::future::pending().await
            };
            timeout(
                LONGEST_DRAIN.min(context.config.market.drain_grace.into()),
                draining,
            )
            .await
            .unwrap_or_else(|_| {
                warn!("the webhook has not taken every decision; the next start sends the rest");
                Ok(())
            })
        };
        tokio::select! {
            followed = self.follow(ends) => followed,
            ended = grace => ended,
        }
    }

    async fn follow(&mut self, mut end: watch::Receiver<u64>) -> Result<(), StorageError> {
        self.through = self.checkpoints.through().await?;
        let mut entries = self.journal.tail::<Entry>(self.through);
        let mut saved = Instant::now();
        while self.through < *end.borrow_and_update() {
            let next = tokio::select! {
                next = entries.next() => next,
                _ = end.changed() => continue,
            };
            let (sequence, entry) = match next {
                Err(StorageError::Trimmed { first }) => {
                    warn!(
                        first,
                        "retention removed entries before the webhook had seen them"
                    );
                    self.through = first.saturating_sub(1);
                    entries = self.journal.tail(self.through);
                    continue;
                }
                next => next?.unwrap_or((self.through, Entry::default())),
            };
            let mut must_save = saved.elapsed() > SAVE_EVERY;
            for (task, result) in decisions(&entry) {
                self.webhook.deliver(self.shard, task, result).await;
                must_save = true;
            }
            self.through = sequence;
            if must_save {
                self.save().await?;
                saved = Instant::now();
            }
        }
        self.save().await
    }

    async fn save(&self) -> Result<(), StorageError> {
        let checkpoint = Snapshot {
            version: CHECKPOINT_VERSION,
            through: self.through,
            bytes: Bytes::new(),
        };
        self.checkpoints.save(checkpoint).await
    }
}

/// The votes that ended in this entry after a count, with or without a winner.
fn decisions(entry: &Entry) -> Vec<(&Task, &VoteResult)> {
    let ended = entry.events.iter().filter_map(|event| match &event.change {
        Some(Change::Ended(task)) if task.state() != State::Cancelled => Some(&**task),
        _ => None,
    });
    (ended.filter_map(|task| Some((task, task.tally.as_deref()?)))).collect()
}
