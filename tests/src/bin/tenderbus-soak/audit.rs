//! Adds up the journal, and compares it with what was submitted and with the wallets.

use std::collections::{BTreeMap, BTreeSet};

use tenderbus_bus::Storage;
use tenderbus_proto::event::Change;
use tenderbus_proto::{Entry, Event, Money, TaskNumber, Verdict};
use tenderbus_tests::eventually;

use crate::load::Work;
use crate::market::{BALANCE, Market, PRICE, REQUEST_WALLET, WORK_WALLET};

#[derive(Default)]
struct Sums {
    unfinished: BTreeSet<TaskNumber>,
    /// All tasks: steps, reviews, ballots and requests too.
    ended: u64,
    /// Those that the load submitted.
    ended_roots: u64,
    lost_attempts: u64,
    takeovers: u64,
    /// The price of each attempt at the load's tasks that had a result.
    owed: Money,
    /// By wallet: its charges, and the costs on its tasks' records.
    charged: BTreeMap<String, Money>,
    recorded: BTreeMap<String, Money>,
}

/// Fails if a task or a cent is missing or counted twice. Returns how many tasks there were.
pub async fn check(market: &Market, work: &Work) -> u64 {
    let overview = eventually("the last task", async || {
        let overview = market.client.overview().await.ok()?;
        let open = &overview.totals;
        (open.queued + open.working + open.reviewing + open.held == 0).then_some(overview)
    })
    .await;
    let sums = Sums::of_journal(market).await;
    assert_eq!(sums.unfinished, BTreeSet::new(), "these never ended");
    assert_eq!(sums.ended_roots, work.tasks, "each task ends once");

    for (name, deposited) in [(WORK_WALLET, work.deposited), (REQUEST_WALLET, Money::ZERO)] {
        let wallet = overview.wallets.iter().find(|it| it.name == name).unwrap();
        let spent = sums.charged[name];
        assert_eq!(
            [
                wallet.available,
                wallet.held,
                wallet.spent,
                sums.recorded[name]
            ],
            [BALANCE + deposited - spent, Money::ZERO, spent, spent],
            "the wallet {name}"
        );
    }
    assert_eq!(sums.charged[WORK_WALLET], sums.owed);
    let earned: Money = overview.earnings.iter().map(|it| it.amount).sum();
    assert_eq!(earned, sums.charged.values().copied().sum());
    println!(
        "{} tasks each ended once, through {} lost attempts and {} takeovers, and {earned} adds up",
        sums.ended,
        sums.lost_attempts,
        sums.takeovers - 1
    );
    sums.ended
}

impl Sums {
    async fn of_journal(market: &Market) -> Self {
        let journal = Storage::open(&market.bus).await.unwrap().journal(0);
        let mut entries = journal.replay::<Entry>(0).await.unwrap();
        let mut sums = Self::default();
        while let Some((_, entry)) = entries.next().await.unwrap() {
            entry.events.into_iter().for_each(|event| sums.add(event));
        }
        sums
    }

    fn add(&mut self, event: Event) {
        match event.change {
            Some(Change::EpochBegan(_)) => self.takeovers += 1,
            Some(Change::Submitted(_)) => assert!(self.unfinished.insert(event.task)),
            Some(Change::Charged(charge)) => {
                *self.charged.entry(charge.wallet).or_default() += charge.amount;
            }
            Some(Change::Ended(task)) => {
                assert!(self.unfinished.remove(&event.task), "{:?}", event.name);
                let lost = task.attempts_with(Verdict::Lost).count();
                self.ended += 1;
                self.lost_attempts += lost as u64;
                let is_root = task.parent == TaskNumber::default();
                if !task.is_relayed() {
                    self.ended_roots += u64::from(is_root);
                    self.owed += PRICE.scaled((task.attempts.len() - lost) as u64, 1);
                }
                if is_root {
                    *self.recorded.entry(task.payer).or_default() += task.cost;
                }
            }
            _ => {}
        }
    }
}
