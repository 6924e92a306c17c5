//! The group commit: takes all that the market has decided, appends it, and then acts on it.
//! Inputs that arrive meanwhile make up the next group.

use std::mem;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tenderbus_bus::{AppendError, JournalWriter, Sealed, Storage};
use tenderbus_core::market::Market;
use tenderbus_proto::{PackedEntry, Task, Timestamp};
use tenderbus_service::trace;
use tokio::task::yield_now;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::metrics::Metrics;
use crate::plans::Plans;
use crate::post::Post;
use crate::shard::Shard;
use crate::snapshotter::Snapshotter;

/// The longest that a commit waits for a reviewer, which may be busy or away.
const CHECKING_TIME: Duration = Duration::from_millis(2);

/// The longest that events which nobody is waiting for are kept back.
const COMPANY_TIME: Duration = Duration::from_millis(2);

/// The pause before an append is tried again on a broker that is full, and between looks at one
/// that is away.
const PAUSE: Duration = Duration::from_millis(250);

/// A broker whose disk is full turns its storage off, and then answers no append at all.
const SILENCE: Duration = Duration::from_secs(3);
const SILENT: &str =
    "the broker is storing nothing: its disk may be full, or most of its nodes away";

pub struct Committer {
    shard: Arc<Shard>,
    writer: JournalWriter,
    snapshotter: Snapshotter,
    metrics: Metrics,
    plans: Plans,
}

impl Committer {
    pub fn new(shard: Arc<Shard>, storage: &Storage, unsaved: u64, metrics: Metrics) -> Self {
        let head = shard.progress.borrow().head;
        Self {
            writer: storage.journal(shard.number).writer(head),
            snapshotter: Snapshotter::new(shard.clone(), storage.snapshots(shard.number), unsaved),
            shard,
            metrics,
            plans: Plans::default(),
        }
    }

    /// Commits until shutdown, and then once more.
    pub async fn run(&mut self, shutdown: &CancellationToken) -> Result<(), AppendError> {
        while !shutdown.is_cancelled() {
            // No renewal can arrive without the broker, so no lease may run out either.
            if !self.shard.bus.is_connected() {
                sleep(PAUSE).await;
                continue;
            }
            // A gateway's caller often follows up at once, and would wait for the sync of its last
            // request's ending before its own could begin. This way the two share one.
            self.wait_while(COMPANY_TIME, Market::can_wait).await;
            self.check_a_few().await;
            let next_step = self.commit(false).await?;
            tokio::select! {
                biased;
                () = self.shard.stirred.notified() => {}
                () = sleep((next_step - Timestamp::now()).into()) => {}
                () = shutdown.cancelled() => {}
            }
        }
        self.snapshotter.abandon().await;
        self.commit(true).await?;
        self.snapshotter.finish().await;
        Ok(())
    }

    /// Lets inputs gather for as long as `holds` is true of the market, and at most for `longest`.
    async fn wait_while(&self, longest: Duration, holds: impl Fn(&Market) -> bool) {
        let waiting = async {
            while self.shard.peek(&holds).await {
                self.shard.stirred.notified().await;
            }
        };
        let _ = timeout(longest, waiting).await;
    }

    /// Has the few quick checks that are waiting done first, so that a result and its verdict share one sync.
    async fn check_a_few(&self) {
        let checks = self.shard.state.lock().await.market.take_quick_checks(1);
        let Some(last) = checks.last().map(Task::ticket) else {
            return;
        };
        Post::of_checks(self.shard.number, checks)
            .send(&self.shard.bus)
            .await;
        self.wait_while(CHECKING_TIME, |market| market.awaits_finding(last))
            .await;
    }

    /// Takes one step of the market through to the bus, and returns when the next is due.
    async fn commit(&mut self, is_last: bool) -> Result<Timestamp, AppendError> {
        let mut state = self.shard.state.lock().await;
        let mut outbox = state.market.step(Timestamp::now());
        state.steps += 1;
        let (step, next_step) = (state.steps, state.market.next_step());
        for (_, entry) in &outbox.entries {
            self.snapshotter.count(entry);
        }
        if mem::take(&mut state.wants_snapshot) {
            self.snapshotter.hasten();
        }
        let snapshot = self.snapshotter.begin_if_due(&mut state.market, is_last);
        drop(state);

        let (entries, plans) = (mem::take(&mut outbox.entries), mem::take(&mut outbox.plans));
        let (counts, shard) = (mem::take(&mut outbox.counts), self.shard.number);
        // The messages are encoded during the sync, once the first append is on its way.
        let encoding = async {
            yield_now().await;
            Ok(Post::of(shard, outbox))
        };
        let ((), post) = tokio::try_join!(self.append_all(entries), encoding)?;

        self.metrics.count(&counts);
        let head = self.writer.last_sequence();
        self.shard
            .progress
            .send_modify(|progress| (progress.step, progress.head) = (step, head));
        self.plans.conduct(&self.shard, plans);
        post.send(&self.shard.bus).await;
        if let Some(snapshot) = snapshot {
            self.snapshotter.save(snapshot);
        }
        Ok(next_step)
    }

    async fn append_all(&mut self, entries: Vec<(u64, PackedEntry)>) -> Result<(), AppendError> {
        let sealer = self.writer.sealer();
        let mut entries = entries
            .into_iter()
            .map(|(sequence, entry)| (sequence, sealer.seal(&entry), entry));
        let mut next = entries.next();
        while let Some((sequence, sealed, entry)) = next {
            // The next entry is compressed while this one is on its way.
            let sealing = async {
                yield_now().await;
                Ok(entries.next())
            };
            ((), next) = tokio::try_join!(self.append(sequence, &sealed), sealing)?;
            trace::endings(&entry);
            self.plans
                .tell(&self.shard.archive.remember(sequence, entry));
        }
        Ok(())
    }

    /// Appends an entry, waiting for room if the broker has none. Callers are refused meanwhile.
    async fn append(&mut self, sequence: u64, entry: &Sealed) -> Result<(), AppendError> {
        loop {
            let started = Instant::now();
            let mut appending = pin!(self.writer.append(entry));
            let appended = match timeout(SILENCE, &mut appending).await {
                Ok(appended) => appended,
                Err(_) => {
                    self.shard.block(Some(SILENT.to_owned()));
                    appending.await
                }
            };
            let blocked = match appended {
                Ok(stored) if stored == sequence => None,
                // The book has its records at the wrong places; a replay puts that right.
                Ok(_) => return Err(AppendError::Deposed),
                Err(error @ AppendError::Refused(_)) => Some(error.to_string()),
                Err(error) => return Err(error),
            };
            let is_stored = blocked.is_none();
            self.shard.block(blocked);
            if is_stored {
                self.metrics.count_append(started.elapsed());
                return Ok(());
            }
            sleep(PAUSE).await;
        }
    }
}
