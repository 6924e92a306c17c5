use tenderbus_core::award::{self, Candidate, Contest};
use tenderbus_core::forecast::{Load, Supply, forecast};
use tenderbus_proto::{Basis, Rule, Timestamp};

use super::*;

const SIXTEEN_HOURS: Span = Span::from_secs(16 * 60 * 60);

fn free_and_paid() -> Vec<Agent> {
    vec![
        Agent {
            takes: (secs(10), secs(10)),
            ..Agent::new("free", 0.0)
        },
        Agent {
            slots: 8,
            ..Agent::new("paid", 0.01)
        },
    ]
}

#[test]
fn a_task_waits_for_its_busy_best_bidder_for_at_most_max_wait() {
    assert_eq!(
        run(free_and_paid(), tasks(5, &Terms::default())).attempts_by("free"),
        5
    );

    let world = run(
        free_and_paid(),
        tasks(
            5,
            &Terms {
                max_wait: Some(secs(15)),
                ..Terms::default()
            },
        ),
    );
    assert_eq!((world.attempts_by("free"), world.ended_at("t4")), (2, 17));
    assert_eq!(world.board("t4").basis(), Basis::MaxWait);
}

#[test]
fn under_fast_no_task_waits_while_an_able_agent_is_idle() {
    let world = run(
        free_and_paid(),
        tasks(
            9,
            &Terms {
                weights: Some(award::FAST),
                ..Terms::default()
            },
        ),
    );
    assert!(
        world
            .records
            .values()
            .all(|task| task.attempts[0].awarded_at < START + secs(2))
    );
}

#[test]
fn higher_priority_goes_first_and_then_first_come() {
    let with = |id, priority, domain: &str| TaskSpec {
        domain: domain.into(),
        ..task(
            id,
            Terms {
                priority: Some(priority),
                ..Terms::default()
            },
        )
    };
    let later = vec![
        with("low", -1, "a"),
        with("first", 0, "a"),
        with("second", 0, "b"),
        with("third", 0, "a"),
        with("high", 1, "b"),
    ];
    let agent = Agent {
        takes: (secs(5), secs(5)),
        ..Agent::new("one", 0.0)
    };
    let world = Scenario::with(vec![agent])
        .submitting(1, tasks(1, &Terms::default()))
        .submitting(2, later)
        .run();
    assert_eq!(
        ["high", "first", "second", "third", "low"].map(|id| world.ended_at(id)),
        [11, 16, 21, 26, 31]
    );
}

#[test]
fn a_backlog_for_one_agent_never_blocks_another() {
    let mut work = tasks(100, &only("free"));
    work.push(task("last", only("paid")));
    assert_eq!(run(free_and_paid(), work).ended_at("last"), 2);
}

#[test]
fn a_running_jobs_age_counts_as_its_duration() {
    let stuck = Agent {
        takes: (secs(500), secs(500)),
        ..Agent::new("stuck", 0.0)
    };
    let world = run(
        vec![stuck, Agent::new("paid", 0.01)],
        tasks(
            2,
            &Terms {
                deadline: Some(secs(600)),
                ..Terms::default()
            },
        ),
    );
    assert_eq!(
        (world.agents_of("t1"), world.board("t1").basis()),
        (vec!["paid"], Basis::Spill)
    );
    assert_eq!(world.count_ends("done"), 2);
}

fn invoice_job(rows: usize) -> Checker {
    let paid = |name, price, rpm| {
        let mut agent = Agent {
            slots: 8,
            takes: (secs(2), secs(4)),
            ..Agent::new(name, price)
        };
        agent.profile.rpm = Some(rpm);
        agent
    };
    let local = Agent {
        takes: (secs(5), secs(5)),
        ..Agent::new("local", 0.0)
    };
    let mut scenario = Scenario::with(vec![
        local,
        paid("mini", 0.001, 60),
        paid("large", 0.004, 30),
    ]);
    scenario.tick = secs(1);
    for (part, tasks) in tasks(
        rows,
        &Terms {
            deadline: Some(SIXTEEN_HOURS),
            ..Terms::default()
        },
    )
    .chunks(5_000)
    .enumerate()
    {
        let submit = Submit {
            batch: "invoices".into(),
            tasks: tasks.into(),
            budget: Some(dollars(40.0)),
            ..Submit::default()
        };
        scenario.deeds.push((
            Span::from_millis(1_000 + 10 * part as u64),
            Deed::Submit(submit),
        ));
    }
    scenario.run()
}

/// What `--dry-run` says of all the rows, from what a trial has taught.
fn forecast_after(trial: &Checker) -> Money {
    let agents = [
        ("local", 0.0, 1, None),
        ("mini", 0.001, 8, Some(60)),
        ("large", 0.004, 8, Some(30)),
    ];
    let supplies = agents.map(|(agent, _, slots, rpm)| Supply {
        agent,
        slots,
        rpm,
        tpm: None,
    });
    let candidates = agents
        .iter()
        .enumerate()
        .map(|(config_order, &(agent, price, ..))| Candidate {
            agent,
            quote: dollars(price),
            confidence: 1.0,
            eta: trial.reputation.typical_time(agent).unwrap_or_default(),
            quality: None,
            specificity: 0,
            config_order,
        });
    let contest = Contest {
        domain: "general",
        rule: Rule::Learned,
        weights: award::BALANCED,
        value: None,
        reposts_left: 2,
        is_repost: false,
        checked: true,
        time_left: SIXTEEN_HOURS,
    };
    let load = Load {
        rows: 50_000 - 100,
        tokens: 500,
        contest,
        candidates: candidates.collect(),
    };
    forecast(&[load], &supplies, &trial.reputation).cost()
}

#[test]
fn fifty_thousand_invoices_finish_in_time_within_the_budget_and_the_rate_limits() {
    let world = invoice_job(50_000);
    let cost: Money = world.records.values().map(|task| task.cost).sum();
    let bought = world.attempts_by("mini") + world.attempts_by("large");
    let expected = forecast_after(&invoice_job(100));
    println!(
        "{bought} bought for {cost}, forecast at {expected}; {} done locally",
        world.attempts_by("local")
    );
    assert_eq!(world.count_ends("done"), 50_000);
    assert!(
        (38_400..39_000).contains(&bought) && cost < dollars(40.0),
        "{bought} for {cost}"
    );
    assert!(
        (expected.dollars() / cost.dollars() - 1.0).abs() < 0.15,
        "forecast {expected} against {cost}"
    );

    for (agent, rpm) in [("mini", 60), ("large", 30)] {
        let attempts = world.records.values().flat_map(|task| &task.attempts);
        let mut starts: Vec<Timestamp> = attempts
            .filter(|it| it.agent == agent)
            .map(|it| it.awarded_at)
            .collect();
        starts.sort();
        assert!(
            starts
                .windows(rpm + 1)
                .all(|calls| calls[rpm] - calls[0] >= secs(60)),
            "{agent}"
        );
        // The spill starts with the job, not at the last minute.
        assert!(agent != "mini" || starts[0] < START + secs(10));
    }
}
