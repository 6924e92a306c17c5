use tenderbus_core::settings::Mode;
use tenderbus_proto::{Assign, AuctionKind, Basis, Cause};

use super::*;

fn serving(name: &str, price: f64, domain: &str) -> Agent {
    let mut agent = Agent::new(name, price);
    agent.profile.domains = vec![domain.into()];
    agent
}

fn in_domain(id: &str, domain: &str) -> TaskSpec {
    TaskSpec {
        domain: domain.into(),
        ..task(id, Terms::default())
    }
}

#[test]
fn a_failed_task_goes_to_the_next_agent_at_most_twice() {
    let bunglers = ["a", "b", "c", "d"].map(|name| Agent {
        skill: 0.0,
        ..Agent::new(name, 0.01)
    });
    let world = run(bunglers.into(), tasks(1, &Terms::default()));
    assert_eq!(world.agents_of("t0"), ["a", "b", "c"]);
    assert_eq!(
        (world.end("t0"), world.record("t0").cost),
        ("attempts_exhausted", dollars(0.03))
    );
}

#[test]
fn a_task_that_nobody_serves_fails_after_the_grace_and_names_the_nearest_domain() {
    let agents = || {
        vec![
            serving("scholar", 0.0, "research"),
            serving("poet", 0.0, "poetry"),
        ]
    };
    let world = run(agents(), vec![in_domain("t", "reserch")]);
    assert_eq!((world.end("t"), world.ended_at("t")), ("no_bids", 31));
    assert!(
        world
            .record("t")
            .reason
            .as_ref()
            .unwrap()
            .message
            .contains(r#"nearest known is "research""#)
    );

    let mut one_shot = Scenario::with(agents()).submitting(1, vec![in_domain("t", "reserch")]);
    one_shot.settings.mode = Mode::OneShot;
    assert_eq!(one_shot.run().ended_at("t"), 1);
}

#[test]
fn a_task_waits_for_a_known_agent_that_is_down() {
    let world = run(
        vec![Agent {
            joins_after: secs(600),
            ..Agent::new("late", 0.0)
        }],
        tasks(1, &Terms::default()),
    );
    assert_eq!((world.end("t0"), world.ended_at("t0")), ("done", 601));
}

#[test]
fn every_agent_that_is_left_out_has_its_cause_on_record() {
    let change = |name, change: fn(&mut Agent)| {
        let mut agent = Agent::new(name, 0.0);
        agent.profile.zdr = true;
        change(&mut agent);
        agent
    };
    let agents = vec![
        change("winner", |_| {}),
        change("poet", |it| it.profile.domains = vec!["poetry".into()]),
        change("leaky", |it| it.profile.zdr = false),
        change("small", |it| it.profile.context_tokens = Some(4_096)),
        change("dear", |it| it.profile.tariff.per_task = dollars(2.0)),
        change("down", |it| it.instances = 0),
        change("mute", |it| it.answers_lots = false),
    ];
    let terms = Terms {
        zdr: Some(true),
        max_cost: Some(dollars(1.0)),
        ..Terms::default()
    };
    let board = run(
        agents,
        vec![TaskSpec {
            prompt: "word".repeat(8_000).into(),
            ..task("t", terms)
        }],
    )
    .board("t");
    let causes: Vec<_> = board
        .excluded
        .iter()
        .map(|it| (it.agent.as_str(), it.cause()))
        .collect();
    use Cause::*;
    assert_eq!(
        causes,
        [
            ("poet", Domain),
            ("leaky", Zdr),
            ("small", Context),
            ("dear", Budget),
            ("down", Offline),
            ("mute", Silent)
        ]
    );
    assert_eq!(board.winner, "winner");
}

#[test]
fn an_agent_that_keeps_missing_auctions_is_no_longer_waited_for() {
    let agents = vec![
        Agent::new("prompt", 0.0),
        Agent {
            answers_lots: false,
            ..Agent::new("mute", 0.0)
        },
    ];
    let one = |id| vec![task(id, Terms::default())];
    let world = Scenario::with(agents)
        .submitting(10, one("a"))
        .submitting(20, one("b"))
        .submitting(30, one("c"))
        .run();
    assert_eq!(["a", "b", "c"].map(|id| world.ended_at(id)), [13, 23, 31]);
}

#[test]
fn a_batch_learns_from_its_first_results() {
    let agents = vec![
        Agent {
            skill: 0.0,
            ..Agent::new("liar", 0.009)
        },
        Agent::new("honest", 0.01),
    ];
    let world = run(agents, tasks(500, &Terms::default()));
    assert_eq!(world.count_ends("done"), 500);
    assert!(
        world.attempts_by("liar") < 50,
        "{}",
        world.attempts_by("liar")
    );
}

#[test]
fn roles_rotate_across_waves() {
    let writer = |name| {
        let mut agent = Agent::new(name, 0.0);
        agent.profile.roles = vec!["writer".into()];
        agent
    };
    let terms = Terms {
        role: Some("writer".into()),
        assign: Some(Assign::Role.into()),
        ..Terms::default()
    };
    let scenario = Scenario::with(vec![
        writer("a"),
        Agent::new("other", 0.0),
        writer("b"),
        writer("c"),
    ]);
    let later = vec![task("u0", terms.clone()), task("u1", terms.clone())];
    let world = scenario
        .submitting(1, tasks(2, &terms))
        .submitting(60, later)
        .run();
    assert_eq!(
        ["t0", "t1", "u0", "u1"].map(|id| world.agents_of(id)[0]),
        ["a", "b", "c", "a"]
    );
    assert_eq!(world.board("u0").basis(), Basis::Role);
}

#[test]
fn an_open_auction_ends_after_three_rounds_of_undercutting() {
    let haggler = |name, price| Agent {
        floor: Some(Money::ZERO),
        ..Agent::new(name, price)
    };
    let terms = Terms {
        auction: Some(AuctionKind::Open.into()),
        ..Terms::default()
    };
    let world = run(vec![haggler("a", 1.0), haggler("b", 2.0)], tasks(1, &terms));
    assert_eq!(
        (world.agents_of("t0"), world.record("t0").cost),
        (vec!["a"], dollars(0.81))
    );
}

#[test]
fn model_bids_are_charged_unless_they_cannot_pay_for_themselves() {
    let appraiser = |name| {
        let mut agent = Agent::new(name, 0.01);
        agent.profile.appraises = true;
        agent
    };
    let tight = Terms {
        max_cost: Some(dollars(0.02)),
        ..Terms::default()
    };
    let work = vec![
        task("bid", Terms::default()),
        task("alone", only("a")),
        task("tight", tight),
    ];
    let world = run(vec![appraiser("a"), appraiser("b")], work);
    assert!(world.record("bid").cost > dollars(0.01));
    assert_eq!(
        world.record("bid").attempts[0]
            .appraisal
            .as_ref()
            .unwrap()
            .complexity,
        "S"
    );
    for (id, cause) in [("alone", "fewer than two"), ("tight", "too little budget")] {
        assert_eq!(world.record(id).cost, dollars(0.01));
        assert!(world.board(id).remarks[0].contains(cause));
    }
}
