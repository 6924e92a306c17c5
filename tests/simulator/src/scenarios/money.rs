use tenderbus_core::settings::ListedWallet;
use tenderbus_proto::{PeerReview, Verdict};

use super::*;
use crate::owner::ACCOUNT;

fn with_wallet(agents: Vec<Agent>, balance: f64) -> Scenario {
    let mut scenario = Scenario::with(agents);
    let wallet = ListedWallet {
        account: ACCOUNT.into(),
        name: "team".into(),
        balance: dollars(balance),
        period: None,
    };
    scenario.settings.wallets.push(wallet);
    scenario.settings.defaults.payer = Some("team".into());
    scenario.tick = secs(1);
    scenario
}

fn on_approval(mut agent: Agent) -> Agent {
    agent.profile.paid_on_approval = true;
    agent
}

fn reviewed(count: usize) -> Vec<TaskSpec> {
    let review = |spec| TaskSpec {
        review: Some(PeerReview::default().into()),
        ..spec
    };
    tasks(count, &only("author"))
        .into_iter()
        .map(review)
        .collect()
}

/// The owner's submission of a child of `parent`, for `agent`.
fn child(id: &str, parent: &str, agent: &str) -> Vec<TaskSpec> {
    vec![TaskSpec {
        parent: parent.into(),
        ..task(id, only(agent))
    }]
}

fn patient(name: &str) -> Agent {
    Agent {
        takes: (secs(60), secs(60)),
        ..Agent::new(name, 0.0)
    }
}

#[test]
fn a_thousand_tasks_spend_a_wallet_that_covers_a_hundred_and_no_more() {
    let agent = Agent {
        slots: 1_000,
        ..Agent::new("paid", 0.01)
    };
    let world = with_wallet(vec![agent], 1.0)
        .submitting(1, tasks(1_000, &Terms::default()))
        .run();
    assert_eq!(
        (world.count_ends("done"), world.count_ends("over_budget")),
        (100, 900)
    );
    assert_eq!(
        world.book.ledger().wallet(ACCOUNT, "team").unwrap().spent,
        dollars(1.0)
    );
}

#[test]
fn a_task_waits_for_money_that_others_hold() {
    let mut metered = Agent {
        slots: 20,
        ..Agent::new("metered", 0.0)
    };
    metered.profile.tariff.per_million_output = dollars(10.0);
    let world = with_wallet(vec![metered], 1.5)
        .submitting(1, tasks(20, &Terms::default()))
        .run();
    assert_eq!(world.count_ends("done"), 20);
    assert!(
        world
            .records
            .values()
            .all(|task| task.attempts[0].max_output_tokens == 8_192)
    );
}

#[test]
fn escrow_is_paid_only_for_accepted_work() {
    let agents = vec![
        on_approval(Agent {
            skill: 0.0,
            ..Agent::new("bad", 0.01)
        }),
        on_approval(Agent::new("good", 0.02)),
    ];
    let world = with_wallet(agents, 1.0)
        .submitting(1, tasks(1, &Terms::default()))
        .run();
    assert_eq!(
        (world.agents_of("t0"), world.record("t0").cost),
        (vec!["bad", "good"], dollars(0.02))
    );
}

#[test]
fn escrow_above_the_ceiling_is_held_and_refunded_when_the_hold_expires() {
    let mut scenario = with_wallet(vec![on_approval(Agent::new("dear", 51.0))], 100.0)
        .submitting(1, tasks(1, &Terms::default()));
    scenario.settings.timing.hold = secs(600);
    let world = scenario.run();
    assert_eq!(
        (world.end("t0"), world.record("t0").cost),
        ("hold_expired", Money::ZERO)
    );
    assert_eq!(world.record("t0").attempts[0].settlement.unwrap().row, 6);
}

#[test]
fn escrows_cannot_starve_their_own_reviews() {
    let agents = vec![
        on_approval(Agent {
            slots: 100,
            ..Agent::new("author", 0.04)
        }),
        Agent::new("critic", 0.01),
    ];
    let world = with_wallet(agents, 1.0).submitting(1, reviewed(50)).run();
    assert_eq!(
        world.records.values().filter(|task| task.verified).count(),
        20
    );
    assert_eq!(
        (world.count_ends("over_budget"), world.record("t0").cost),
        (30, dollars(0.05))
    );
}

#[test]
fn revisions_end_and_stay_within_their_attempt() {
    let agents = vec![
        Agent {
            skill: 0.0,
            ..Agent::new("author", 0.10)
        },
        Agent::new("critic", 0.01),
    ];
    let mut scenario = with_wallet(agents, 1.0).submitting(1, reviewed(1));
    scenario.settings.timing.hold = secs(5);
    let world = scenario.run();
    let record = world.record("t0");
    assert_eq!(
        (
            record.attempts.len(),
            record.attempts[0].revisions,
            record.cost
        ),
        (1, 2, dollars(0.33))
    );
    assert_ne!(record.attempts[0].verdict(), Verdict::Pass);
}

#[test]
fn a_family_is_capped_by_its_root_and_is_at_most_four_deep() {
    let delegating = |number| Agent {
        slots: 10,
        delegates: 1.0,
        takes: (secs(9), secs(9)),
        ..Agent::new(&format!("a{number}"), 0.01)
    };
    let family = |terms| run((0..8).map(delegating).collect(), tasks(1, &terms));
    assert_eq!(family(Terms::default()).records.len(), 5);
    let capped = family(Terms {
        max_cost: Some(dollars(0.025)),
        ..Terms::default()
    });
    assert_eq!(
        (capped.record("t0").cost, capped.count_ends("over_budget")),
        (dollars(0.02), 1)
    );
}

#[test]
fn a_child_never_goes_back_to_an_ancestors_agent_and_is_cancelled_with_its_root() {
    let mut scenario = Scenario::with(vec![
        Agent {
            slots: 5,
            ..patient("a")
        },
        patient("b"),
    ])
    .submitting(1, vec![task("root", only("a"))])
    .submitting(2, child("hop", "root", "b"))
    .submitting(3, child("back", "hop", "a"));
    scenario.deeds.push((secs(5), Deed::Cancel("root".into())));
    let world = scenario.run();
    assert_eq!(
        (
            world.records.len(),
            world.count_ends("cancelled"),
            world.ended_at("hop")
        ),
        (2, 2, 5)
    );
}

#[test]
fn a_child_that_would_close_a_cycle_of_busy_agents_is_refused() {
    let world = Scenario::with(vec![patient("a"), patient("b")])
        .submitting(1, vec![task("of a", only("a")), task("of b", only("b"))])
        .submitting(2, child("a waits for b", "of a", "b"))
        .submitting(3, child("b waits for a", "of b", "a"))
        .run();
    let ids: Vec<_> = world
        .records
        .values()
        .map(|task| task.spec.id.as_str())
        .collect();
    assert_eq!(ids, ["of a", "of b", "a waits for b"]);
}
