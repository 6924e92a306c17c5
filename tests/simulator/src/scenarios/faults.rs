use tenderbus_core::settings::Mode;
use tenderbus_proto::event::Change;
use tenderbus_proto::{Ending, Verdict};

use super::*;

fn always(name: &str, price: f64, ending: Ending) -> Agent {
    Agent {
        mishaps: vec![(ending, 1.0)],
        ..Agent::new(name, price)
    }
}

/// The whole seconds from the start to each award to `agent`, withdrawn ones too.
fn awards_to(world: &Checker, agent: &str) -> Vec<u64> {
    let is_award = |change: &Change| matches!(change, Change::Awarded(it) if it.agent == agent);
    let awards = world
        .events
        .iter()
        .filter(|event| event.change.as_ref().is_some_and(is_award));
    awards
        .map(|event| (event.at - START).secs_f64() as u64)
        .collect()
}

#[test]
fn five_losses_end_a_task_and_teach_nothing() {
    let world = run(
        vec![always("flaky", 0.01, Ending::TryAgain)],
        tasks(1, &Terms::default()),
    );
    assert_eq!(
        (world.end("t0"), world.record("t0").cost),
        ("unavailable", Money::ZERO)
    );
    assert_eq!(world.record("t0").attempts_with(Verdict::Lost).count(), 5);
    assert_eq!(world.reputation.verified("flaky"), (0, 0));
}

#[test]
fn three_faults_open_the_circuit_and_one_probe_follows_every_thirty_seconds() {
    let agents = vec![
        always("down", 0.0, Ending::ProviderFault),
        Agent::new("up", 0.01),
    ];
    let world = run(agents, tasks(80, &Terms::default()));
    assert_eq!(awards_to(&world, "down"), [1, 1, 1, 31, 61]);
    assert_eq!(world.count_ends("done"), 80);
}

#[test]
fn a_one_shot_market_does_not_sit_out_a_bad_key_or_a_dead_endpoint() {
    for (ending, calls) in [(Ending::Broken, 1), (Ending::Unreachable, 3)] {
        let mut scenario = Scenario::with(vec![always("model", 0.0, ending)])
            .submitting(1, tasks(50, &Terms::default()));
        scenario.settings.mode = Mode::OneShot;
        let world = scenario.run();
        assert_eq!(
            (world.count_ends("unavailable"), world.ended_at("t49")),
            (50, 1)
        );
        assert_eq!(world.attempts_by("model"), calls);
    }
}

#[test]
fn a_deaf_bidder_loses_its_award_and_stops_winning() {
    let agents = vec![
        Agent {
            answers_awards: false,
            ..Agent::new("deaf", 0.0)
        },
        Agent::new("able", 0.01),
    ];
    let world = run(agents, tasks(10, &Terms::default()));
    assert_eq!(
        (awards_to(&world, "deaf"), awards_to(&world, "able")[0]),
        (vec![1], 6)
    );
    assert_eq!(world.agents_of("t0"), ["able"]);
}

#[test]
fn a_job_may_outlast_its_lease() {
    let world = run(
        vec![Agent {
            takes: (secs(95), secs(95)),
            ..Agent::new("slow", 0.01)
        }],
        tasks(1, &Terms::default()),
    );
    assert_eq!(
        (world.agents_of("t0"), world.ended_at("t0")),
        (vec!["slow"], 96)
    );
}

#[test]
fn a_wait_past_the_deadline_fails_or_moves_the_task_at_once() {
    let limited = || Agent {
        retry_after: Some(secs(3_600)),
        ..always("limited", 0.0, Ending::Throttled)
    };
    let terms = Terms {
        deadline: Some(secs(60)),
        ..Terms::default()
    };
    let alone = run(vec![limited()], tasks(1, &terms));
    assert_eq!((alone.end("t0"), alone.ended_at("t0")), ("deadline", 1));
    let helped = run(vec![limited(), Agent::new("other", 0.01)], tasks(1, &terms));
    assert_eq!(
        (helped.agents_of("t0"), helped.ended_at("t0")),
        (vec!["other"], 2)
    );
}

#[test]
fn retry_after_is_honoured_and_uses_no_attempt() {
    let limited = Agent {
        retry_after: Some(secs(3)),
        ..always("limited", 0.0, Ending::Throttled)
    };
    let world = run(
        vec![limited],
        tasks(
            1,
            &Terms {
                deadline: Some(secs(11)),
                ..Terms::default()
            },
        ),
    );
    assert_eq!(awards_to(&world, "limited"), [1, 4, 7, 10]);
    assert!(world.record("t0").attempts.is_empty());
}

#[test]
fn cancel_and_the_deadline_interrupt_work_within_a_second() {
    let slow = Agent {
        takes: (secs(600), secs(600)),
        slots: 2,
        ..Agent::new("slow", 0.0)
    };
    let work = vec![
        task("cancelled", Terms::default()),
        task(
            "late",
            Terms {
                deadline: Some(secs(9)),
                ..Terms::default()
            },
        ),
    ];
    let mut scenario = Scenario::with(vec![slow]).submitting(1, work);
    scenario
        .deeds
        .push((secs(5), Deed::Cancel("cancelled".into())));
    let world = scenario.run();
    assert_eq!(
        (world.end("cancelled"), world.ended_at("cancelled")),
        ("cancelled", 5)
    );
    assert_eq!(
        (world.end("late"), world.ended_at("late")),
        ("deadline", 10)
    );
}
