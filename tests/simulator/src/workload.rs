//! The market, the work and the faults that a seed picks.

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tenderbus_core::settings::ListedWallet;
use tenderbus_proto::{
    Assign, AuctionKind, Check, Ending, Money, PeerReview, Span, Submit, TaskSpec, Terms,
};

use crate::owner::ACCOUNT;
use crate::scenario::{Agent, Deed, Faults, Scenario};

const MISHAPS: [Ending; 6] = [
    Ending::Failed,
    Ending::TryAgain,
    Ending::ProviderFault,
    Ending::Broken,
    Ending::Throttled,
    Ending::Stopped,
];

struct Dice(ChaCha8Rng);

pub fn pick(seed: u64) -> Scenario {
    let mut dice = Dice(ChaCha8Rng::seed_from_u64(!seed));
    let agents = (0..dice.0.random_range(1..=4))
        .map(|number| dice.agent(number))
        .collect();
    let mut scenario = Scenario {
        seed,
        owner_rules: dice.odds(0.5),
        tick: Span::from_millis(250),
        ..Scenario::with(agents)
    };
    // One agent may be missing from the config, and so be known only once it has registered.
    if dice.odds(0.3) {
        scenario.settings.agents.pop();
    }
    scenario.settings.timing.hold = Span::from_secs(15);
    scenario.settings.timing.no_bids_grace = Span::from_secs(5);
    scenario.settings.timing.circuit_pause = Span::from_secs(5);
    scenario.settings.backlog.tasks = dice.one_of(&[6, 1_000]);
    let balance = dice.cents(60);
    scenario.settings.wallets.push(ListedWallet {
        account: ACCOUNT.into(),
        name: "team".into(),
        balance,
        period: None,
    });
    scenario.faults = Faults {
        last_for: dice.seconds(30),
        drops: dice.one_of(&[0.0, 0.02, 0.2]),
        repeats: dice.one_of(&[0.0, 0.1]),
        delays: dice.one_of(&[0.0, 0.02, 0.15]),
        upsets: dice.one_of(&[0.0, 0.1, 0.4]),
    };
    let budget = dice.maybe(0.3, |dice| dice.cents(40));
    for number in 0..dice.0.random_range(1..=5) {
        // A batch is submitted several times, with rows that change; other ids are all new.
        let batch = dice.one_of(&["", "rows"]);
        let prefix = if batch.is_empty() {
            format!("t{number}.")
        } else {
            "row".to_owned()
        };
        let tasks: Vec<_> = (0..dice.0.random_range(1..=6))
            .map(|row| dice.task(format!("{prefix}{row}")))
            .collect();
        for task in &tasks {
            scenario.deeds.extend(dice.maybe(0.1, |dice| {
                (dice.seconds(20), Deed::Cancel(task.id.clone()))
            }));
        }
        let submit = Submit {
            batch: batch.into(),
            tasks,
            budget: budget.filter(|_| !batch.is_empty()),
            ..Submit::default()
        };
        scenario
            .deeds
            .push((dice.seconds(10), Deed::Submit(submit)));
    }
    scenario
}

impl Dice {
    fn odds(&mut self, chance: f64) -> bool {
        self.0.random_bool(chance)
    }

    fn maybe<T>(&mut self, chance: f64, value: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.odds(chance).then(|| value(self))
    }

    fn one_of<T: Copy + Default>(&mut self, options: &[T]) -> T {
        options.choose(&mut self.0).copied().unwrap_or_default()
    }

    fn cents(&mut self, most: i64) -> Money {
        Money::from_nanos(self.0.random_range(1..=most) * 10_000_000)
    }

    fn seconds(&mut self, most: u64) -> Span {
        Span::from_millis(self.0.random_range(1..=most * 1_000))
    }

    fn agent(&mut self, number: u32) -> Agent {
        let mut agent = Agent::new(&format!("agent{number}"), self.one_of(&[0.0, 0.01, 0.05]));
        if self.odds(0.3) {
            agent.profile.tariff.per_million_input = Money::from_whole_dollars(1);
            agent.profile.tariff.per_million_output = Money::from_whole_dollars(10);
        }
        agent.profile.domains = vec![self.one_of(&["*", "*", "code"]).into()];
        agent.profile.roles = self.maybe(0.5, |_| "writer".into()).into_iter().collect();
        agent.profile.paid_on_approval = self.odds(0.3);
        agent.profile.appraises = self.odds(0.15);
        agent.profile.rpm = self.maybe(0.05, |dice| dice.0.random_range(10..30));
        Agent {
            instances: self.0.random_range(1..=2),
            slots: self.0.random_range(1..=3),
            joins_after: self.maybe(0.2, |dice| dice.seconds(10)).unwrap_or_default(),
            skill: self.one_of(&[0.2, 0.7, 1.0]),
            takes: (
                Span::from_millis(1),
                Span::from_millis(self.one_of(&[20, 2_000, 12_000])),
            ),
            mishaps: MISHAPS
                .map(|ending| (ending, self.one_of(&[0.0, 0.0, 0.1])))
                .into(),
            retry_after: self.maybe(0.5, |dice| dice.seconds(5)),
            delegates: self.one_of(&[0.0, 0.0, 0.3]),
            floor: self.maybe(0.5, |_| Money::ZERO),
            ..agent
        }
    }

    fn task(&mut self, id: String) -> TaskSpec {
        let terms = Terms {
            max_cost: self.maybe(0.3, |dice| dice.cents(20)),
            deadline: Some(self.seconds(90)),
            max_wait: self.maybe(0.2, |dice| dice.seconds(2)),
            role: self.maybe(0.1, |_| "writer".into()),
            assign: self.maybe(0.1, |_| Assign::Role.into()),
            auction: self.maybe(0.1, |_| AuctionKind::Open.into()),
            reposts: self.maybe(0.2, |dice| dice.0.random_range(0..4)),
            priority: self.maybe(0.2, |dice| dice.0.random_range(-1..2)),
            payer: self.maybe(0.5, |_| "team".into()),
            auto_approve: self.maybe(0.1, |_| false),
            max_turns: self.maybe(0.1, |dice| dice.0.random_range(1..5)),
            ..Terms::default()
        };
        TaskSpec {
            id,
            domain: self.one_of(&["code.python", "poetry"]).into(),
            check: self.maybe(0.7, |_| Check::default()),
            review: self.maybe(0.2, |_| PeerReview::default().into()),
            terms: Some(terms.into()),
            ..TaskSpec::new("x".repeat(self.one_of(&[10, 3_000])))
        }
    }
}
