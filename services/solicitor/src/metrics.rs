//! What the solicitor tells Prometheus.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tenderbus_bus::StorageError;
use tenderbus_core::market::{Counts, Load};
use tenderbus_service::prometheus_client::metrics::counter::Counter;
use tenderbus_service::prometheus_client::metrics::family::Family;
use tenderbus_service::prometheus_client::metrics::gauge::Gauge;

use crate::shard::Shard;

const REFRESH: Duration = Duration::from_secs(1);
/// Domains are named by users, so only this many get a series; the rest share `other`.
const DOMAINS: usize = 200;

type Labels = [(&'static str, String); 2];

#[derive(Clone)]
pub struct Metrics {
    ended: Family<[(&'static str, &'static str); 1], Counter>,
    awards: Counter,
    spent: Counter<f64, AtomicU64>,
    appends: Counter,
    append_time: Counter<f64, AtomicU64>,
    backlog: Gauges,
    waiting: Gauges,
    busy_slots: Gauges,
    slots: Gauges,
    instances: Gauges,
    open_circuits: Gauges,
    unfinished: Gauges,
}

/// Gauges by shard and one more label, whose series go when what they measure has gone.
#[derive(Clone)]
struct Gauges {
    label: &'static str,
    family: Family<Labels, Gauge>,
    shown: Arc<Mutex<BTreeMap<u32, Vec<Labels>>>>,
}

impl Metrics {
    pub fn new(registry: &tenderbus_service::Metrics) -> Self {
        let gauges = |name, label, help| Gauges {
            label,
            family: registry.register(name, help),
            shown: Arc::default(),
        };
        Self {
            ended: registry.register("tasks_ended", "Tasks that have ended, by state"),
            awards: registry.register("awards", "Awards made"),
            spent: registry.register("spent_dollars", "Money charged"),
            appends: registry.register("journal_appends", "Entries appended to the journal"),
            append_time: registry
                .register("journal_append_seconds", "Time spent waiting for appends"),
            backlog: gauges("backlog_tasks", "domain", "Tasks that wait for an agent"),
            waiting: gauges(
                "pool_waiting_tasks",
                "agent",
                "Tasks that wait for this pool",
            ),
            busy_slots: gauges("pool_busy_slots", "agent", "Attempts under way"),
            slots: gauges("pool_slots", "agent", "Slots of the instances that are up"),
            instances: gauges("pool_instances", "agent", "Instances that are up"),
            open_circuits: gauges(
                "pool_circuit_open",
                "agent",
                "1 while the pool's circuit is open",
            ),
            unfinished: gauges("unfinished_tasks", "state", "Tasks that have not ended"),
        }
    }

    /// Counts an entry that has become durable.
    pub fn count_append(&self, took: Duration) {
        self.appends.inc();
        self.append_time.inc_by(took.as_secs_f64());
    }

    /// Counts what has become durable.
    pub fn count(&self, counts: &Counts) {
        self.awards.inc_by(counts.awards);
        self.spent.inc_by(counts.spent.dollars());
        for (state, &count) in &counts.ended {
            self.ended
                .get_or_create(&[("state", state.name())])
                .inc_by(count);
        }
    }

    /// Keeps a shard's gauges current.
    pub async fn watch(self, shard: Arc<Shard>) -> Result<(), StorageError> {
        loop {
            self.show(shard.number, Some(shard.peek(|market| market.load()).await));
            tokio::time::sleep(REFRESH).await;
        }
    }

    /// Drops the gauges of a shard that this solicitor no longer owns.
    pub fn forget(&self, shard: u32) {
        self.show(shard, None);
    }

    fn show(&self, shard: u32, load: Option<Load>) {
        let is_owner = load.is_some();
        let Load {
            backlog,
            busy,
            agents,
            totals,
        } = load.unwrap_or_default();
        let mut backlog: Vec<_> = backlog.into_iter().collect();
        if backlog.len() > DOMAINS {
            backlog.sort_by_key(|&(_, tasks)| std::cmp::Reverse(tasks));
            let rest = backlog.drain(DOMAINS..).map(|(_, tasks)| tasks).sum();
            backlog.push(("other".to_owned(), rest));
        }
        self.backlog.set(shard, backlog);
        self.busy_slots.set(
            shard,
            busy.into_iter().map(|(agent, slots)| (agent, slots.into())),
        );
        let pools = || {
            agents
                .iter()
                .map(|agent| (agent.profile.name.clone(), agent))
        };
        self.waiting
            .set(shard, pools().map(|(name, it)| (name, it.waiting)));
        self.slots
            .set(shard, pools().map(|(name, it)| (name, it.slots.into())));
        self.instances
            .set(shard, pools().map(|(name, it)| (name, it.instances.into())));
        self.open_circuits.set(
            shard,
            pools().map(|(name, it)| (name, (!it.fault.is_empty()).into())),
        );
        let states = [
            ("queued", totals.queued),
            ("working", totals.working),
            ("reviewing", totals.reviewing),
            ("held", totals.held),
        ];
        self.unfinished.set(
            shard,
            states
                .into_iter()
                .filter(|_| is_owner)
                .map(|(state, tasks)| (state.to_owned(), tasks)),
        );
    }
}

impl Gauges {
    fn set(&self, shard: u32, values: impl IntoIterator<Item = (String, u64)>) {
        let mut current = Vec::new();
        for (name, value) in values {
            let labels = [
                ("shard", shard.to_string()),
                (self.label, name.replace(['"', '\\', '\n'], "_")),
            ];
            self.family
                .get_or_create(&labels)
                .set(value.try_into().unwrap_or(i64::MAX));
            current.push(labels);
        }
        let mut shown = self.shown.lock().unwrap_or_else(PoisonError::into_inner);
        let before = shown.insert(shard, current.clone()).unwrap_or_default();
        for gone in before.iter().filter(|labels| !current.contains(labels)) {
            self.family.remove(gone);
        }
    }
}
