//! Wallets and earnings, kept by double entry: money only ever moves from one pot to another.

use std::collections::{BTreeMap, VecDeque};

use tenderbus_proto::{DepositKey, Earnings, Funded, Money, SnapshotHead, Wallet};

/// How many deposits' keys are remembered. A caller repeats a deposit within seconds or not at all.
const REMEMBERED_DEPOSITS: usize = 1024;

/// Where a wallet's money is.
#[derive(Clone, Copy, Debug)]
pub(super) enum Pot {
    Available,
    Held,
    Spent,
}

/// By account, then by name.
type PerAccount<T> = BTreeMap<String, BTreeMap<String, T>>;

/// Every account's wallets, and what it has paid each agent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    wallets: PerAccount<Wallet>,
    earnings: PerAccount<Money>,
    deposits: VecDeque<DepositKey>,
}

impl Ledger {
    /// One wallet.
    pub fn wallet(&self, account: &str, name: &str) -> Option<&Wallet> {
        self.wallets.get(account)?.get(name)
    }

    /// An account's wallets, by name.
    pub fn wallets(&self, account: &str) -> impl Iterator<Item = &Wallet> {
        self.wallets
            .get(account)
            .into_iter()
            .flat_map(BTreeMap::values)
    }

    /// What an account has paid each agent, by name.
    pub fn earnings(&self, account: &str) -> impl Iterator<Item = Earnings> {
        let earnings = self.earnings.get(account).into_iter().flatten();
        earnings.map(move |(agent, &amount)| Earnings {
            account: account.to_owned(),
            agent: agent.clone(),
            amount,
        })
    }

    /// Whether a deposit with this key has been made into this wallet.
    pub fn has_deposit(&self, account: &str, wallet: &str, key: &str) -> bool {
        let mut with_key = self.deposits.iter().filter(|known| known.key == key);
        with_key.any(|it| it.wallet.is_empty() || (it.account == account && it.wallet == wallet))
    }

    pub(super) fn fund(&mut self, account: &str, deposit: &Funded) {
        let wallets = self.wallets.entry(account.to_owned()).or_default();
        let wallet = wallets
            .entry(deposit.wallet.clone())
            .or_insert_with(|| Wallet {
                account: account.to_owned(),
                name: deposit.wallet.clone(),
                ..Wallet::default()
            });
        wallet.funded += deposit.amount;
        wallet.available += deposit.amount;
        if !deposit.key.is_empty() {
            self.deposits.push_front(DepositKey {
                account: account.to_owned(),
                wallet: deposit.wallet.clone(),
                key: deposit.key.clone(),
            });
            self.deposits.truncate(REMEMBERED_DEPOSITS);
        }
    }

    pub(super) fn replace(&mut self, wallet: Wallet) {
        let wallets = self.wallets.entry(wallet.account.clone()).or_default();
        wallets.insert(wallet.name.clone(), wallet);
    }

    /// Does nothing for a task that has no payer.
    pub(super) fn transfer(&mut self, account: &str, name: &str, route: [Pot; 2], amount: Money) {
        let wallet = self
            .wallets
            .get_mut(account)
            .and_then(|wallets| wallets.get_mut(name));
        let Some(wallet) = wallet else { return };
        for (pot, change) in route.into_iter().zip([-amount, amount]) {
            match pot {
                Pot::Available => wallet.available += change,
                Pot::Held => wallet.held += change,
                Pot::Spent => wallet.spent += change,
            }
        }
    }

    pub(super) fn earn(&mut self, account: &str, agent: &str, amount: Money) {
        match self
            .earnings
            .get_mut(account)
            .and_then(|earnings| earnings.get_mut(agent))
        {
            Some(earned) => *earned += amount,
            None => {
                let earnings = self.earnings.entry(account.to_owned()).or_default();
                earnings.insert(agent.to_owned(), amount);
            }
        }
    }

    pub(super) fn save(&self, head: &mut SnapshotHead) {
        head.wallets = self
            .wallets
            .values()
            .flat_map(BTreeMap::values)
            .cloned()
            .collect();
        head.earnings = self
            .earnings
            .keys()
            .flat_map(|account| self.earnings(account))
            .collect();
        head.deposit_keys = self.deposits.iter().cloned().collect();
    }

    pub(super) fn restore(&mut self, head: &SnapshotHead) {
        for wallet in &head.wallets {
            self.replace(wallet.clone());
        }
        for earned in &head.earnings {
            self.earn(&earned.account, &earned.agent, earned.amount);
        }
        let bare = head.deposits.iter().map(|key| DepositKey {
            key: key.clone(),
            ..DepositKey::default()
        });
        self.deposits = head.deposit_keys.iter().cloned().chain(bare).collect();
    }
}
