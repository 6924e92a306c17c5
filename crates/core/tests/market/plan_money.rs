//! Whatever happens to plans, their money adds up, and replaying the journal gives the same book.

use proptest::prelude::*;
use tenderbus_core::market::Caller;
use tenderbus_core::plan::task_for;
use tenderbus_proto::*;

use crate::world::*;

/// The tasks of a plan, with their amounts: two steps, and a subcontract with a planner and a part.
const TASKS: [(&str, i64); 5] = [
    ("x", 30),
    ("y", 20),
    ("z.split", 30),
    ("z/part", 10),
    ("z", 20),
];

impl World {
    fn pick(&self, choice: usize, is_wanted: impl Fn(&Task) -> bool) -> Option<Task> {
        let wanted: Vec<_> = self
            .market
            .book()
            .tasks()
            .filter(|it| is_wanted(it))
            .collect();
        wanted
            .get(choice % wanted.len().max(1))
            .map(|&it| it.clone())
    }

    fn act(&mut self, action: u8, choice: usize) -> Option<()> {
        let (running, now) = (self.pick(choice, |it| it.run.is_some()), self.now);
        match action {
            0 | 1 => {
                let redo = [Redo::Failed, Redo::All][usize::from(action)].into();
                let submit = Submit {
                    batch: "b".into(),
                    tasks: vec![plan(choice % 3)],
                    redo,
                    as_of: u64::MAX,
                    ..Submit::default()
                };
                let before = self.market.book().clone();
                let receipts = self
                    .market
                    .submit(Caller::Account(ACCOUNT), submit, now)
                    .unwrap()
                    .receipts;
                assert!(receipts[0].refusal.is_none() || before == *self.market.book());
            }
            2..=5 => {
                let (plan, (name, nanos)) = (running?, TASKS[choice / 3 % TASKS.len()]);
                let written = plan
                    .spec
                    .plan
                    .as_ref()?
                    .steps
                    .iter()
                    .find(|it| name.starts_with(&it.name))?;
                let step = Step {
                    name: name.into(),
                    amount: Money::from_nanos(nanos),
                    ..written.clone()
                };
                let mut task = task_for(&plan.spec, &step, "text");
                task.step.as_mut()?.returns_change = name == "z.split";
                let blocked = (action == 5).then(Reason::default);
                self.market
                    .start_steps(plan.number, vec![(task, blocked)], now)
                    .ok()?;
            }
            6..=8 => self.finish(
                self.pick(choice, |it| it.state() == State::Working)?,
                action != 8,
                choice,
            ),
            _ => {
                let id = self.pick(choice, |_| true)?.spec.id;
                self.market
                    .cancel(ACCOUNT, &cancel::Scope::Task(Target::id(id)), now)
                    .unwrap();
            }
        }
        Some(())
    }

    /// Each wallet holds exactly its earmarks, and the unspent amounts of its running steps.
    fn check(&mut self) {
        self.step();
        let book = self.market.book();
        for wallet in book.ledger().wallets(ACCOUNT) {
            let earmarks = book
                .tasks()
                .flat_map(|it| &it.run)
                .flat_map(|run| run.earmarks.values());
            let waiting = earmarks
                .filter(|it| it.payer == wallet.name)
                .map(|it| it.amount);
            let steps = book
                .tasks()
                .filter(|it| it.is_step() && it.payer == wallet.name);
            assert_eq!(
                wallet.held,
                waiting.chain(steps.map(|it| it.amount() - it.cost)).sum()
            );
            assert_eq!(wallet.available + wallet.held + wallet.spent, wallet.funded);
            assert!(wallet.available >= Money::ZERO, "{wallet:?}");
        }
        let wallets = || book.ledger().wallets(ACCOUNT);
        let totals = book
            .index()
            .batches()
            .get(ACCOUNT, "b")
            .map(|it| it.totals)
            .unwrap_or_default();
        assert_eq!(totals.reserved, wallets().map(|it| it.held).sum());
        assert_eq!(totals.spent, wallets().map(|it| it.spent).sum());
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn plans_conserve_money(balance in 60..250_i64, actions in prop::collection::vec((0..10_u8, 0..990_usize), 0..80)) {
        let mut world = World::new(balance);
        for (action, choice) in actions {
            world.act(action, choice);
            world.check();
        }
        drop(world.market.cancel(ACCOUNT, &cancel::Scope::Batch("b".into()), world.now));
        while let Some(task) = world.pick(0, |it| it.state() == State::Working) {
            world.finish(task, true, 1);
        }
        world.check();
        prop_assert_eq!(world.market.book().backlog().0, 0);
    }
}
