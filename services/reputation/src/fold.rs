//! A shard's records, kept level with its journal.
//!
//! The solicitor passes on each entry's outcomes, and the journal is read only for those that did
//! not arrive. A broker whose newest messages are being read cannot reuse its write buffers, and
//! then stalls the journal's writer for tens of milliseconds while it grows new ones.

use std::collections::BTreeSet;
use std::mem;
use std::time::Duration;

use tenderbus_bus::{Inbox, Journal, Snapshots, StorageError};
use tenderbus_core::reputation::Reputation;
use tenderbus_proto::{AgentRecord, EntryOutcomes, Outcome, StoredOutcomes};
use tokio::time::{Instant, timeout_at};

use crate::checkpoint;

/// How long after an entry is stored the solicitor's word of it may still be on its way.
const LAG: Duration = Duration::from_millis(100);

pub(crate) struct Fold {
    journal: Journal,
    reputation: Reputation,
    changed: BTreeSet<String>,
}

impl Fold {
    /// Starts from the checkpoint, or else from the oldest entry that the journal still has.
    pub async fn restore(journal: Journal, checkpoints: &Snapshots) -> Result<Self, StorageError> {
        let mut reputation = checkpoint::load(checkpoints).await;
        let trimmed = journal.first_sequence().await? - 1;
        if trimmed > reputation.through() {
            let missed = trimmed - reputation.through();
            tracing::warn!(
                missed,
                "reputation goes without entries that retention has removed"
            );
            reputation.advance(trimmed);
        }
        Ok(Self {
            journal,
            reputation,
            changed: BTreeSet::new(),
        })
    }

    pub fn reputation(&self) -> &Reputation {
        &self.reputation
    }

    /// Takes in an entry that the solicitor has passed on, and any before it that were missed.
    pub async fn hear(&mut self, stored: StoredOutcomes) -> Result<(), StorageError> {
        let next = self.reputation.through() + 1;
        if stored.entry > next {
            return self.replay().await;
        }
        if stored.entry == next {
            self.record(stored.entry, stored.outcomes);
        }
        Ok(())
    }

    /// Takes in every entry that is stored by now, from `news` if it comes in time.
    pub async fn catch_up(&mut self, news: &mut Inbox<StoredOutcomes>) -> Result<(), StorageError> {
        let last = self.journal.last_sequence().await?;
        let deadline = Instant::now() + LAG;
        while self.reputation.through() < last {
            match timeout_at(deadline, news.next()).await {
                Ok(Some(stored)) => self.hear(stored.message).await?,
                _ => return self.replay().await,
            }
        }
        Ok(())
    }

    /// Reads the journal to its end.
    pub async fn replay(&mut self) -> Result<(), StorageError> {
        let mut entries = self.journal.replay(self.reputation.through()).await?;
        while let Some((entry, EntryOutcomes { outcomes })) = entries.next().await? {
            self.record(entry, outcomes);
        }
        Ok(())
    }

    /// The records that have changed since the last call.
    pub fn take_changed(&mut self) -> Vec<AgentRecord> {
        let names = mem::take(&mut self.changed);
        let records = names.iter().filter_map(|name| self.reputation.agent(name));
        records.cloned().collect()
    }

    fn record(&mut self, entry: u64, outcomes: Vec<Outcome>) {
        for outcome in outcomes {
            self.reputation.record(&outcome);
            self.changed.insert(outcome.agent);
        }
        self.reputation.advance(entry);
    }
}
