//! The loop of a desk: a service that takes jobs from the solicitor and returns findings.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tenderbus_bus::{Bus, Error, batches, subject};
use tenderbus_proto::{Finding, Findings, Jobs, Recall, Task, Ticket};
use tokio::task::{self, AbortHandle, JoinError, JoinSet};
use tokio::time::{MissedTickBehavior, interval};

use crate::Context;

const IN_HAND_EVERY: Duration = Duration::from_secs(1);

/// What a desk does with a job. The loop fills in each finding's ticket.
pub trait Desk: Send + Sync + 'static {
    /// The finding, if it can be had without waiting. Such a job costs no task of its own.
    fn at_once(&self, _task: &Task) -> Option<Finding> {
        None
    }

    /// Does a job. The future is dropped if the job is recalled or the service stops.
    fn examine(&self, shard: u32, task: Task) -> impl Future<Output = Finding> + Send;
}

/// Serves the desk called `name` until shutdown. The solicitor sends what was unfinished to
/// another instance.
pub async fn serve(context: &Context, name: &str, desk: impl Desk) -> Result<(), Error> {
    let bus = &context.bus;
    let mut jobs = bus.subscribe_shared::<Jobs>(subject::jobs(name)).await?;
    let mut recalls = bus.subscribe::<Recall>(subject::RECALL).await?;
    let mut ticks = interval(IN_HAND_EVERY);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut tray = Tray::new(name, desk);
    bus.flush().await;
    context.health.set_ready(true);
    loop {
        tokio::select! {
            () = context.shutdown.cancelled() => break,
            Some(jobs) = jobs.next() => tray.take(jobs.message),
            Some(recall) = recalls.next() => tray.recall(&recall.message),
            Some(ended) = tray.tasks.join_next_with_id() => tray.collect(ended),
            _ = ticks.tick() => tray.list_in_hand(),
        }
        while let Some(ended) = tray.tasks.try_join_next_with_id() {
            tray.collect(ended);
        }
        while let Some(jobs) = jobs.try_next() {
            tray.take(jobs.message);
        }
        tray.send(bus).await?;
    }
    tray.tasks.shutdown().await;
    Ok(())
}

/// A shard, and the ticket of one of its jobs.
type Key = (u32, Ticket);

/// The jobs in hand, and what is yet to be said of them.
struct Tray<D> {
    name: String,
    desk: Arc<D>,
    in_hand: HashMap<Key, AbortHandle>,
    keys: HashMap<task::Id, Key>,
    tasks: JoinSet<Finding>,
    unsent: BTreeMap<u32, Findings>,
}

impl<D: Desk> Tray<D> {
    fn new(name: &str, desk: D) -> Self {
        Self {
            name: name.to_owned(),
            desk: Arc::new(desk),
            in_hand: HashMap::new(),
            keys: HashMap::new(),
            tasks: JoinSet::new(),
            unsent: BTreeMap::new(),
        }
    }

    fn take(&mut self, Jobs { shard, tasks }: Jobs) {
        for task in tasks {
            let key = (shard, task.ticket());
            if self.in_hand.contains_key(&key) {
                continue;
            }
            let step = crate::trace::job(&self.name, &task);
            if let Some(finding) = self.desk.at_once(&task) {
                self.found(key, finding);
                continue;
            }
            let desk = Arc::clone(&self.desk);
            let job = self.tasks.spawn(async move {
                let _step = step;
                desk.examine(shard, task).await
            });
            self.keys.insert(job.id(), key);
            self.in_hand.insert(key, job);
        }
    }

    fn recall(&mut self, recall: &Recall) {
        for &ticket in &recall.tickets {
            if let Some(job) = self.in_hand.remove(&(recall.shard, ticket)) {
                self.keys.remove(&job.id());
                job.abort();
            }
        }
    }

    fn collect(&mut self, ended: Result<(task::Id, Finding), JoinError>) {
        let (id, finding) = ended.unwrap_or_else(|error| {
            let broken = Finding {
                note: "the job crashed".into(),
                ..Finding::default()
            };
            (error.id(), broken)
        });
        if let Some(key) = self.keys.remove(&id) {
            self.in_hand.remove(&key);
            self.found(key, finding);
        }
    }

    fn found(&mut self, (shard, ticket): Key, finding: Finding) {
        let unsent = self.unsent.entry(shard).or_default();
        unsent.findings.push(Finding { ticket, ..finding });
    }

    fn list_in_hand(&mut self) {
        for &(shard, ticket) in self.in_hand.keys() {
            self.unsent.entry(shard).or_default().in_hand.push(ticket);
        }
    }

    async fn send(&mut self, bus: &Bus) -> Result<(), Error> {
        while let Some((shard, unsent)) = self.unsent.pop_first() {
            let (mut findings, mut in_hand) = (batches(unsent.findings), batches(unsent.in_hand));
            loop {
                let message = Findings {
                    findings: findings.next().unwrap_or_default(),
                    in_hand: in_hand.next().unwrap_or_default(),
                    ..Findings::default()
                };
                if message.findings.is_empty() && message.in_hand.is_empty() {
                    break;
                }
                let subject = subject::findings(&self.name, shard);
                bus.publish_if_connected(subject, &message).await?;
            }
        }
        Ok(())
    }
}
