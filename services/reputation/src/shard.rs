//! Publishes, checkpoints and answers for one shard's records.

use std::time::Duration;

use tenderbus_bus::{
    Bus, Inbox, Received, Snapshots, Storage, StorageError, batches, shard_of, subject,
};
use tenderbus_proto::{AgentRecord, StandingsQuery, StoredOutcomes};
use tokio::task::JoinSet;
use tokio::time::{Interval, MissedTickBehavior};

use crate::checkpoint;
use crate::fold::Fold;

const CHECKPOINT_EVERY: Duration = Duration::from_secs(1);

/// How often the records are brought level and all published, which heals a lost message either way.
const REPEAT_EVERY: Duration = Duration::from_secs(2);

pub(crate) struct Shard {
    number: u32,
    bus: Bus,
    storage: Storage,
    checkpoints: Snapshots,
    queries: Inbox<StandingsQuery>,
    news: Inbox<StoredOutcomes>,
    fold: Fold,
    /// The last entry of the latest checkpoint that was begun.
    saved_through: u64,
    saving: JoinSet<()>,
}

impl Shard {
    /// Returns once the records are level with the journal, and checkpointed.
    pub async fn open(bus: &Bus, storage: &Storage, number: u32) -> Result<Self, StorageError> {
        let checkpoints = storage.checkpoints(number);
        let mut fold = Fold::restore(storage.journal(number), &checkpoints).await?;
        let restored_through = fold.reputation().through();
        let news = bus.subscribe(subject::outcomes(number)).await?;
        fold.replay().await?;
        let saved_through = fold.reputation().through();
        if saved_through > restored_through {
            checkpoint::save(&checkpoints, fold.reputation()).await;
        }
        Ok(Self {
            number,
            bus: bus.clone(),
            storage: storage.clone(),
            checkpoints,
            queries: bus.subscribe_shared(subject::all_standings(number)).await?,
            news,
            fold,
            saved_through,
            saving: JoinSet::new(),
        })
    }

    /// Returns only with an error.
    pub async fn serve(&mut self) -> Result<(), StorageError> {
        let (mut repeats, mut saves) = (every(REPEAT_EVERY), every(CHECKPOINT_EVERY));
        loop {
            let step = tokio::select! {
                Some(stored) = self.news.next() => self.hear(stored.message).await,
                Some(query) = self.queries.next() => self.answer(query).await,
                _ = repeats.tick() => self.repeat().await,
                _ = saves.tick() => {
                    self.begin_saving();
                    Ok(())
                }
            };
            if let Err(StorageError::Trimmed { .. }) = step {
                // This replica fell behind retention, which goes by another's checkpoints.
                let journal = self.storage.journal(self.number);
                self.fold = Fold::restore(journal, &self.checkpoints).await?;
            } else {
                step?;
            }
            let changed = self.fold.take_changed();
            self.publish(changed).await?;
        }
    }

    /// Checkpoints whatever may not be stored yet.
    pub async fn save(&mut self) {
        self.saving.join_next().await;
        self.begin_saving();
        self.saving.join_next().await;
    }

    /// Takes in that entry, and all that have arrived behind it.
    async fn hear(&mut self, first: StoredOutcomes) -> Result<(), StorageError> {
        self.fold.hear(first).await?;
        while let Some(stored) = self.news.try_next() {
            self.fold.hear(stored.message).await?;
        }
        Ok(())
    }

    async fn repeat(&mut self) -> Result<(), StorageError> {
        let all = self.fold.reputation().agents().cloned().collect();
        self.publish(all).await?;
        self.fold.catch_up(&mut self.news).await
    }

    /// In the background, so that awards do not wait on the disk for their news.
    fn begin_saving(&mut self) {
        self.saving.try_join_next();
        let reputation = self.fold.reputation();
        if self.saving.is_empty() && reputation.through() > self.saved_through {
            self.saved_through = reputation.through();
            self.saving
                .spawn(checkpoint::save(&self.checkpoints, reputation));
        }
    }

    async fn publish(&mut self, records: Vec<AgentRecord>) -> Result<(), StorageError> {
        for batch in batches(records) {
            let standings = self.fold.reputation().standings_with(batch);
            self.bus
                .publish(subject::reputation(self.number), &standings)
                .await?;
        }
        Ok(())
    }

    async fn answer(&mut self, query: Received<StandingsQuery>) -> Result<(), StorageError> {
        let Some(reply) = query.reply else {
            return Ok(());
        };
        let shard_of = |account: String| shard_of(&account, self.storage.shards());
        if subject::account_of(&query.subject).map(shard_of) != Some(self.number) {
            return Ok(());
        }
        self.fold.catch_up(&mut self.news).await?;
        let reputation = self.fold.reputation();
        let rest = reputation
            .agents()
            .filter(|record| record.agent > query.message.after);
        let page = batches(rest.cloned()).next().unwrap_or_default();
        Ok(self
            .bus
            .reply(reply, &reputation.standings_with(page))
            .await?)
    }
}

fn every(period: Duration) -> Interval {
    let mut interval = tokio::time::interval(period);
    interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
    interval
}
