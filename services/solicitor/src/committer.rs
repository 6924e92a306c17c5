//! The group commit: takes all that the market has decided, appends it, and then acts on it.
//! Inputs that arrive meanwhile make up the next group.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tenderbus_bus::{AppendError, JournalWriter, Storage, batches, subject};
use tenderbus_core::market::{Address, Desk, Outbox};
use tenderbus_proto::{Jobs, Message, Orders, PackedEntry, Recall, Task, Timestamp};
use tenderbus_service::trace;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::metrics::Metrics;
use crate::plans::Plans;
use crate::recovery::Snapshotter;
use crate::shard::Shard;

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
            snapshotter: Snapshotter::new(storage.snapshots(shard.number), unsaved),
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
            let next_step = self.commit(false).await?;
            tokio::select! {
                biased;
                () = self.shard.stirred.notified() => {}
                () = sleep((next_step - Timestamp::now()).into()) => {}
                () = shutdown.cancelled() => {}
            }
        }
        self.commit(true).await?;
        self.snapshotter.finish().await;
        Ok(())
    }

    /// Takes one step of the market through to the bus, and returns when the next is due.
    async fn commit(&mut self, is_last: bool) -> Result<Timestamp, AppendError> {
        let mut state = self.shard.state.lock().await;
        let mut outbox = state.market.step(Timestamp::now());
        state.steps += 1;
        let (step, next_step) = (state.steps, state.market.next_step());
        let head = outbox
            .entries
            .last()
            .map_or(self.writer.last_sequence(), |(sequence, _)| *sequence);
        outbox
            .entries
            .iter()
            .for_each(|(_, entry)| self.snapshotter.count(entry));
        if std::mem::take(&mut state.wants_snapshot) {
            self.snapshotter.hasten();
        }
        let snapshot = self
            .snapshotter
            .take_if_due(state.market.book(), head, is_last);
        drop(state);

        for (sequence, entry) in std::mem::take(&mut outbox.entries) {
            self.append(sequence, &entry).await?;
            trace::endings(&entry);
            self.plans
                .tell(&self.shard.archive.remember(sequence, entry));
        }
        self.metrics.count(&outbox.counts);
        self.shard
            .progress
            .send_modify(|progress| (progress.step, progress.head) = (step, head));
        self.plans
            .conduct(&self.shard, std::mem::take(&mut outbox.plans));
        self.send(outbox).await;
        if let Some(snapshot) = snapshot {
            self.snapshotter.save(snapshot, head);
        }
        Ok(next_step)
    }

    /// Appends an entry, waiting for room if the broker has none. Callers are refused meanwhile.
    async fn append(&mut self, sequence: u64, entry: &PackedEntry) -> Result<(), AppendError> {
        loop {
            let started = Instant::now();
            let mut appending = std::pin::pin!(self.writer.append(entry));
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

    async fn send(&self, mut outbox: Outbox) {
        let shard = self.shard.number;
        // A gateway hears of a winner first, so that it is ready when the winner calls.
        self.send_to_gateways(outbox.jobs.remove(&Desk::Gateway).unwrap_or_default())
            .await;
        for (address, orders) in outbox.orders {
            self.send_orders(&address, orders).await;
        }
        for (desk, tasks) in outbox.jobs {
            for tasks in batches(tasks) {
                self.publish(&subject::jobs(desk.name()), &Jobs { shard, tasks })
                    .await;
            }
        }
        for tickets in batches(outbox.recalls) {
            self.publish(subject::RECALL, &Recall { shard, tickets })
                .await;
        }
    }

    async fn send_to_gateways(&self, tasks: Vec<Task>) {
        let mut by_gateway = BTreeMap::<_, Vec<_>>::new();
        for task in tasks {
            if let Some(relay) = &task.spec.relay {
                let subject = subject::gateway_jobs(&relay.gateway);
                by_gateway.entry(subject).or_default().push(task);
            }
        }
        let shard = self.shard.number;
        for (subject, tasks) in by_gateway {
            for tasks in batches(tasks) {
                self.publish(&subject, &Jobs { shard, tasks }).await;
            }
        }
    }

    /// Lots travel apart from awards, so that each message stays within the broker's limit.
    async fn send_orders(&self, address: &Address, mut orders: Orders) {
        let subject = subject::orders(&address.agent, &address.instance);
        let lots = batches(std::mem::take(&mut orders.lots)).map(|lots| Orders {
            lots,
            ..Orders::default()
        });
        let mut awards = batches(std::mem::take(&mut orders.awards));
        orders.awards = awards.next().unwrap_or_default();
        let first = Some(orders).filter(|orders| *orders != Orders::default());
        let more = awards.map(|awards| Orders {
            awards,
            ..Orders::default()
        });
        for mut orders in first.into_iter().chain(more).chain(lots) {
            orders.shard = self.shard.number;
            self.publish(&subject, &orders).await;
        }
    }

    /// A message that cannot be sent is one more lost message, which the market sends again.
    async fn publish(&self, subject: &str, message: &impl Message) {
        if let Err(error) = self.shard.bus.publish(subject, message).await {
            tracing::warn!("cannot publish on {subject}: {error}");
        }
    }
}
