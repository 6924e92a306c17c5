//! Every batch, and the totals of each batch, each account and the whole shard.

use std::collections::BTreeMap;

use tenderbus_proto::{Batch, Money, State, Totals};

/// A batch's place in the order in which batches were first seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BatchId(pub u32);

/// The batches of every account. Tasks outside any batch count as one with no name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batches {
    all: Vec<Batch>,
    /// For each batch, its account's place in `accounts`.
    owners: Vec<usize>,
    accounts: Vec<Account>,
    place_of: BTreeMap<String, usize>,
    totals: Totals,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Account {
    /// Kept apart, since comparing empty strings takes `memcmp` a slow path on some processors.
    unnamed: Option<BatchId>,
    named: BTreeMap<String, BatchId>,
    oldest_first: Vec<BatchId>,
    totals: Totals,
}

impl Batches {
    /// One batch.
    pub fn get(&self, account: &str, name: &str) -> Option<&Batch> {
        self.at(self.id(account, name)?)
    }

    /// Every batch of every account, oldest first.
    pub fn all(&self) -> &[Batch] {
        &self.all
    }

    /// Every account that has a batch.
    pub fn accounts(&self) -> impl Iterator<Item = &String> {
        self.place_of.keys()
    }

    /// One account's batches, newest first.
    pub fn of(&self, account: &str) -> impl Iterator<Item = &Batch> {
        let ids = self.account(account).map(|it| it.oldest_first.iter().rev());
        ids.into_iter().flatten().filter_map(|&id| self.at(id))
    }

    /// The totals of one account.
    pub fn totals_of(&self, account: &str) -> Totals {
        self.account(account)
            .map(|it| it.totals)
            .unwrap_or_default()
    }

    /// The totals of the whole shard.
    pub fn totals(&self) -> Totals {
        self.totals
    }

    pub(super) fn id(&self, account: &str, name: &str) -> Option<BatchId> {
        let account = self.account(account)?;
        match name.is_empty() {
            true => account.unnamed,
            false => account.named.get(name).copied(),
        }
    }

    pub(super) fn at(&self, id: BatchId) -> Option<&Batch> {
        self.all.get(id.0 as usize)
    }

    pub(super) fn intern(&mut self, account: &str, name: &str) -> BatchId {
        self.id(account, name).unwrap_or_else(|| {
            self.push(Batch {
                account: account.to_owned(),
                name: name.to_owned(),
                ..Batch::default()
            })
        })
    }

    pub(super) fn push(&mut self, batch: Batch) -> BatchId {
        let (id, totals) = (BatchId(self.all.len() as u32), batch.totals);
        let owner = self.place_of.entry(batch.account.clone());
        let owner = *owner.or_insert_with(|| {
            self.accounts.push(Account::default());
            self.accounts.len() - 1
        });
        if let Some(account) = self.accounts.get_mut(owner) {
            match batch.name.is_empty() {
                true => account.unnamed = Some(id),
                false => _ = account.named.insert(batch.name.clone(), id),
            }
            account.oldest_first.push(id);
            account.totals = [account.totals, totals].into_iter().sum();
        }
        self.totals = [self.totals, totals].into_iter().sum();
        self.all.push(batch);
        self.owners.push(owner);
        id
    }

    pub(super) fn set_budget(&mut self, account: &str, name: &str, budget: Money) {
        let id = self.intern(account, name);
        if let Some(batch) = self.all.get_mut(id.0 as usize) {
            batch.budget = Some(budget);
        }
    }

    /// Moves one task between two of a batch's counts.
    pub(super) fn recount(&mut self, batch: BatchId, from: Option<State>, to: Option<State>) {
        self.change_totals(batch, |totals| {
            if let Some(count) = from.map(|state| count_of(totals, state)) {
                *count = count.saturating_sub(1);
            }
            if let Some(state) = to {
                *count_of(totals, state) += 1;
            }
        });
    }

    /// Adds to what a batch has set aside and spent.
    pub(super) fn add_money(&mut self, batch: BatchId, reserved: Money, spent: Money) {
        self.change_totals(batch, |totals| {
            totals.reserved += reserved;
            totals.spent += spent;
        });
    }

    fn change_totals(&mut self, batch: BatchId, change: impl Fn(&mut Totals)) {
        let place = batch.0 as usize;
        let owner = self.owners.get(place);
        if let Some(account) = owner.and_then(|&it| self.accounts.get_mut(it))
            && let Some(batch) = self.all.get_mut(place)
        {
            change(&mut batch.totals);
            change(&mut account.totals);
            change(&mut self.totals);
        }
    }

    fn account(&self, name: &str) -> Option<&Account> {
        self.accounts.get(*self.place_of.get(name)?)
    }
}

fn count_of(totals: &mut Totals, state: State) -> &mut u64 {
    match state {
        State::Queued | State::Bidding => &mut totals.queued,
        State::Working => &mut totals.working,
        State::Reviewing => &mut totals.reviewing,
        State::Held => &mut totals.held,
        State::Done => &mut totals.done,
        State::Failed => &mut totals.failed,
        State::Cancelled => &mut totals.cancelled,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn an_accounts_totals_are_those_of_its_batches(
            tasks in prop::collection::vec(("[ab]", "[xyz]?", 0..9_i64), 0..30),
        ) {
            let mut batches = Batches::default();
            for (account, name, dollars) in tasks {
                let id = batches.intern(&account, &name);
                batches.recount(id, None, Some(State::Done));
                batches.add_money(id, Money::ZERO, Money::from_whole_dollars(dollars));
            }
            for account in ["a", "b", "c"] {
                let own = batches.all().iter().rev().filter(|it| it.account == account);
                prop_assert!(batches.of(account).eq(own.clone()));
                prop_assert_eq!(batches.totals_of(account), own.map(|it| it.totals).sum());
            }
            let mut restored = Batches::default();
            batches.all().iter().for_each(|it| _ = restored.push(it.clone()));
            prop_assert_eq!(restored, batches);
        }
    }
}
