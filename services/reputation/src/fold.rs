//! A shard's records, kept level with its journal.

use std::collections::BTreeSet;
use std::mem;

use tenderbus_bus::{Entries, Journal, Snapshots, StorageError};
use tenderbus_core::reputation::Reputation;
use tenderbus_proto::{AgentRecord, EntryOutcomes};

use crate::checkpoint;

pub(crate) struct Fold {
    journal: Journal,
    entries: Entries<EntryOutcomes>,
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
            entries: journal.tail(reputation.through()),
            journal,
            reputation,
            changed: BTreeSet::new(),
        })
    }

    pub fn reputation(&self) -> &Reputation {
        &self.reputation
    }

    /// Waits for an entry, and takes in all that have arrived. Cancel-safe.
    pub async fn advance(&mut self) -> Result<(), StorageError> {
        let mut next = self.entries.next().await?;
        while let Some((sequence, entry)) = next {
            for outcome in entry.outcomes {
                self.reputation.record(&outcome);
                self.changed.insert(outcome.agent);
            }
            self.reputation.advance(sequence);
            next = self.entries.try_next()?;
        }
        Ok(())
    }

    /// Takes in every entry that is stored by now.
    pub async fn catch_up(&mut self) -> Result<(), StorageError> {
        let last = self.journal.last_sequence().await?;
        while self.reputation.through() < last {
            self.advance().await?;
        }
        Ok(())
    }

    /// The records that have changed since the last call.
    pub fn take_changed(&mut self) -> Vec<AgentRecord> {
        let names = mem::take(&mut self.changed);
        let records = names.iter().filter_map(|name| self.reputation.agent(name));
        records.cloned().collect()
    }
}
