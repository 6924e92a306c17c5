//! Conducts plans: starts each step when its inputs are ready, with their outputs in its brief.
//!
//! Nothing here is durable. A conductor begins from the plan's first steps, and the market tells it
//! which have ended before, so a restart, a failover and a retry all take the same path.

mod brief;
mod conductor;
mod subcontract;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tenderbus_core::market::Started;
use tenderbus_formats::plan::draft;
use tenderbus_proto::{
    PackedEntry, Reason, ReasonCode, Refusal, RefusalKind, State, Task, TaskNumber, Topic,
};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use self::conductor::Conductor;
use crate::chunks;
use crate::shard::Shard;

/// The pause before a plan is taken up again after its storage has failed.
const PAUSE: Duration = Duration::from_millis(250);
/// The most text that one plan's conductor keeps for later briefs.
const MAX_OUTPUTS: u64 = 256 << 20;
/// With more than this, it does not wait for its plan's owner: a new one reads the outputs again.
const MAX_HELD_OUTPUTS: u64 = 1 << 20;

/// A step's final record, or nothing for a step that is now held.
type News = Option<Box<Task>>;

/// The plans that are running on one shard.
#[derive(Default)]
pub struct Plans {
    running: HashMap<TaskNumber, (mpsc::UnboundedSender<News>, AbortOnDropHandle<()>)>,
}

impl Plans {
    /// Tells each plan what a durable entry says of it and its steps.
    pub fn tell(&mut self, entry: &PackedEntry) {
        if self.running.is_empty() {
            return;
        }
        for (_, event) in entry.on(Topic::Endings) {
            // A held plan keeps its conductor, or each approval would walk all its steps again.
            if event.record().is_some() {
                self.running.remove(&event.task);
            }
            if let Some((news, _)) = self.running.get(&event.parent) {
                // A conductor that has finished has no more use for news.
                let _ = news.send(event.into_record());
            }
        }
    }

    /// Conducts these plans, from wherever they have come to.
    pub fn conduct(&mut self, shard: &Arc<Shard>, plans: Vec<TaskNumber>) {
        // A plan that ended in the entry that began it was never heard of here.
        if !plans.is_empty() && self.running.len() >= self.running.capacity() {
            self.running.retain(|_, (_, job)| !job.is_finished());
        }
        for number in plans {
            // The end that reopened a held plan has been told to its conductor, if it has one.
            if self
                .running
                .get(&number)
                .is_some_and(|(news, _)| !news.is_closed())
            {
                continue;
            }
            let (news, inbox) = mpsc::unbounded_channel();
            let job = AbortOnDropHandle::new(tokio::spawn(persist(shard.clone(), number, inbox)));
            self.running.insert(number, (news, job));
        }
    }
}

async fn persist(shard: Arc<Shard>, number: TaskNumber, mut inbox: mpsc::UnboundedReceiver<News>) {
    while let Err(refusal) = conduct(&shard, number, &mut inbox).await {
        if refusal.kind() != RefusalKind::Unavailable {
            let outcome = Err(Reason::new(ReasonCode::Invalid, refusal.message));
            return shard
                .feed(|market, now| market.conclude(number, None, outcome, now))
                .await;
        }
        tokio::time::sleep(PAUSE).await;
    }
}

async fn conduct(
    shard: &Shard,
    number: TaskNumber,
    inbox: &mut mpsc::UnboundedReceiver<News>,
) -> Result<(), Refusal> {
    let found = shard.peek(|market| {
        let plan = market.book().task(number)?.clone();
        Some((plan, draft::served(market.profiles())))
    });
    let Some((plan, served)) = found.await else {
        return Ok(());
    };
    let mut run = Run {
        shard,
        plan: &plan,
        conductor: Conductor::new(&plan.spec, served),
        kept_bytes: 0,
    };
    // A step may have been held before this conductor began.
    let mut may_stall = !plan.run.as_ref().is_none_or(|it| it.started.is_empty());
    loop {
        while run.start_ready().await? {}
        if let Some(outcome) = run.conductor.outcome() {
            return run.conclude(None, outcome).await;
        }
        if may_stall {
            let ended = run.conductor.ended();
            let holding = shard.feed(|market, now| {
                market.hold_if_stalled(number, ended, now);
                let is_held = market
                    .book()
                    .task(number)
                    .is_some_and(|it| it.state() == State::Held);
                // Under the lock, so that whatever reopens the plan finds it without a conductor.
                if is_held && run.kept_bytes > MAX_HELD_OUTPUTS {
                    inbox.close();
                }
            });
            holding.await;
            if inbox.is_closed() {
                return Ok(());
            }
        }
        let mut news = Vec::new();
        if inbox.recv_many(&mut news, usize::MAX).await == 0 {
            return Ok(());
        }
        may_stall |= news.iter().any(Option::is_none);
        for record in news.into_iter().flatten() {
            run.take(&record).await?;
        }
    }
}

/// A conductor, with its way to the market and to stored texts.
struct Run<'a> {
    shard: &'a Shard,
    plan: &'a Task,
    conductor: Conductor<'a>,
    kept_bytes: u64,
}

impl Run<'_> {
    /// Starts all the steps that are ready as one batch, and returns whether there were any.
    async fn start_ready(&mut self) -> Result<bool, Refusal> {
        let (shard, mut wave) = (self.shard, Vec::new());
        while let Some((mut spec, blocked)) = self.conductor.next() {
            let brief = std::mem::take(&mut spec.prompt.text);
            spec.prompt = chunks::store(&shard.chunks, &self.plan.account, brief).await?;
            wave.push((spec, blocked));
        }
        if wave.is_empty() {
            return Ok(false);
        }
        let started = shard
            .feed(|market, now| market.start_steps(self.plan.number, wave, now))
            .await?;
        if started.iter().any(|it| *it != Started::Running) {
            // A record can be read back only once it is durable.
            shard.ask(|_, _| Ok(())).await?;
        }
        for started in started {
            if let Started::Ended(position) = started {
                self.take(&shard.archive.record(position).await?).await?;
            }
        }
        Ok(true)
    }

    async fn take(&mut self, record: &Task) -> Result<(), Refusal> {
        if !self.conductor.awaits(record) {
            return Ok(());
        }
        let body = record
            .output
            .clone()
            .filter(|_| record.reason.is_none())
            .unwrap_or_default();
        self.kept_bytes += body.size();
        if self.kept_bytes > MAX_OUTPUTS {
            let message = format!(
                "the steps' outputs come to more than {} MiB",
                MAX_OUTPUTS >> 20
            );
            return Err(Refusal::new(RefusalKind::Invalid, message));
        }
        let output = chunks::load(&self.shard.chunks, &self.plan.account, body).await?;
        for (review, outcome) in self.conductor.end(record, output) {
            self.conclude(Some(&review), outcome).await?;
        }
        Ok(())
    }

    async fn conclude(
        &self,
        review: Option<&str>,
        outcome: Result<String, Reason>,
    ) -> Result<(), Refusal> {
        let outcome = match outcome {
            Ok(text) => Ok(chunks::store(&self.shard.chunks, &self.plan.account, text).await?),
            Err(reason) => Err(reason),
        };
        self.shard
            .feed(|market, now| market.conclude(self.plan.number, review, outcome, now))
            .await;
        Ok(())
    }
}
