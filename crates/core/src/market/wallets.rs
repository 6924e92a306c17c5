//! Money coming in: wallets from the config, their periods, deposits and batch budgets.

use jiff::ToSpan;
use jiff::tz::Offset;
use tenderbus_proto::event::Change;
use tenderbus_proto::limits::{MAX_ID, MAX_NAME};
use tenderbus_proto::{Deposit, Funded, Money, Refusal, RefusalKind, TaskName, Timestamp, Wallet};

use super::Market;
use super::submit::Context;
use crate::settings::{ListedWallet, Mode, Period};

impl Market {
    /// Puts money into a wallet, which is created if need be.
    pub fn deposit(
        &mut self,
        account: &str,
        deposit: Deposit,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        self.advance(now);
        let Deposit {
            wallet,
            amount,
            key,
        } = deposit;
        let funded = self
            .book
            .ledger()
            .wallet(account, &wallet)
            .map_or(Money::ZERO, |it| it.funded);
        if !(1..=MAX_NAME).contains(&wallet.len()) || key.len() > MAX_ID {
            return Err(Refusal::new(
                RefusalKind::Invalid,
                format!("a wallet's name has 1 to {MAX_NAME} bytes"),
            ));
        }
        if !amount.is_valid() || !(funded + amount).is_valid() {
            return Err(Refusal::new(
                RefusalKind::Invalid,
                format!("a wallet holds from $0 to {}", Money::MAX),
            ));
        }
        if !self.book.ledger().has_deposit(account, &wallet, &key) {
            self.record_for(
                owner(account),
                Change::Funded(Funded {
                    wallet,
                    amount,
                    key,
                }),
            );
            // A lane that waits for anything else sees the money at its next routine look.
            self.lanes.offer_money();
        }
        Ok(())
    }

    pub(super) fn set_budget(&mut self, context: &Context, budget: Money) -> Result<(), Refusal> {
        if context.batch.is_empty() || !budget.is_valid() {
            return Err(Refusal::new(
                RefusalKind::Invalid,
                "a budget is an amount of dollars that an owner sets on a batch",
            ));
        }
        let batch = self
            .book
            .index()
            .batches()
            .get(context.account, context.batch);
        if batch.and_then(|batch| batch.budget) != Some(budget) {
            let name = TaskName {
                batch: context.batch.to_owned(),
                ..owner(context.account)
            };
            self.record_for(name, Change::Budgeted(budget));
        }
        Ok(())
    }

    /// Credits the config's wallets when they are first seen, and when a period begins.
    pub(super) fn tend_wallets(&mut self) {
        let due: Vec<_> = self
            .settings
            .wallets
            .iter()
            .filter_map(|it| self.due_for(it))
            .collect();
        for (name, change) in due {
            self.record_for(name, change);
            self.lanes.offer_money();
        }
    }

    /// Notes whether anything is under way that could free money.
    pub(super) fn watch_money(&mut self) {
        let has_held = self.book.index().batches().totals().held > 0;
        let owner_may_act =
            || self.settings.mode == Mode::Service && self.lanes.awaits_money() && has_held;
        if !self.leases.is_empty()
            || self.desks.is_checking()
            || !self.lanes.awaits_money()
            || owner_may_act()
        {
            self.money_moved_at = self.now;
        }
    }

    fn due_for(&self, listed: &ListedWallet) -> Option<(TaskName, Change)> {
        let known = self.book.ledger().wallet(&listed.account, &listed.name);
        let renews_at = || listed.period.map(|period| next_start(period, self.now));
        let change = match (known, listed.period) {
            (None, None) => Change::Funded(Funded {
                wallet: listed.name.clone(),
                amount: listed.balance,
                key: String::new(),
            }),
            (Some(_), None) => return None,
            (Some(wallet), Some(_)) => match wallet.renews_at {
                Some(due) if self.now < due => return None,
                Some(_) => Change::Renewed(afresh(listed, wallet.held, renews_at()).into()),
                // It has only just been given a period, so what it has spent counts in this one.
                None => Change::Renewed(
                    Wallet {
                        renews_at: renews_at(),
                        ..wallet.clone()
                    }
                    .into(),
                ),
            },
            (None, Some(_)) => Change::Renewed(afresh(listed, Money::ZERO, renews_at()).into()),
        };
        Some((owner(&listed.account), change))
    }
}

fn owner(account: &str) -> TaskName {
    TaskName {
        account: account.to_owned(),
        ..TaskName::default()
    }
}

/// A wallet at the start of a period. Holds that are still open come out of the new balance.
fn afresh(listed: &ListedWallet, held: Money, renews_at: Option<Timestamp>) -> Wallet {
    Wallet {
        account: listed.account.clone(),
        name: listed.name.clone(),
        funded: listed.balance,
        available: listed.balance - held,
        held,
        spent: Money::ZERO,
        renews_at,
    }
}

fn next_start(period: Period, now: Timestamp) -> Timestamp {
    let calendar = || {
        let now = jiff::Timestamp::from_microsecond(now.unix_micros().try_into().ok()?).ok()?;
        let today = Offset::UTC.to_datetime(now).date();
        let first = match period {
            Period::Day => today.tomorrow(),
            Period::Week => today.nth_weekday(1, jiff::civil::Weekday::Monday),
            Period::Month => today.first_of_month().checked_add(1.month()),
        };
        let start = Offset::UTC.to_timestamp(first.ok()?.into()).ok()?;
        start.as_microsecond().try_into().ok()
    };
    calendar().map_or(Timestamp::NEVER, Timestamp::from_unix_micros)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_begin_at_midnight_utc() {
        // Monday, 2024-12-30 at 13:00.
        let now = Timestamp::from_unix_micros(1_735_563_600_000_000);
        let starts =
            [Period::Day, Period::Week, Period::Month].map(|it| next_start(it, now).to_string());
        assert_eq!(
            starts,
            [
                "2024-12-31T00:00:00.000Z",
                "2025-01-06T00:00:00.000Z",
                "2025-01-01T00:00:00.000Z"
            ]
        );
    }
}
