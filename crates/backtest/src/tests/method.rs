use super::*;

/// A $1 agent that passes the first of four tasks, and a $10 agent that passes the first three.
fn small() -> Outcomes {
    table((0..4).flat_map(|task| [row(task, 0, task < 1, 1.0), row(task, 1, task < 3, 10.0)]))
}

fn figures(study: &Study, outcomes: &Outcomes, policy: Policy) -> (f64, f64) {
    let summary = study.run(outcomes, policy);
    (summary.solved.mean, summary.cost_per_task.mean)
}

#[test]
fn every_attempt_is_billed() {
    let figures = |policy| figures(&study(&[]), &small(), policy);
    assert_eq!(figures(Policy::Cheapest), (0.75, 8.5));
    assert_eq!(figures(Policy::Strongest), (0.75, 10.25));
    assert_eq!(figures(Policy::StrongestOnce), (0.75, 10.0));
}

#[test]
fn round_robin_takes_turns_across_tasks() {
    let outcomes = field(4, &[(1.0, 1.0); 3]);
    let fates = replay(&outcomes, Policy::RoundRobin, Terms::default(), 0);
    let turns: Vec<_> = fates.into_iter().flat_map(|fate| fate.tried).collect();
    assert_eq!(turns, [0, 1, 2, 0]);
}

#[test]
fn an_agent_without_a_row_does_not_bid() {
    let outcomes = table([row(0, 0, true, 1.0), row(1, 1, true, 3.0)]);
    for policy in Policy::ALL {
        assert_eq!(
            figures(&study(&[]), &outcomes, policy),
            (1.0, 2.0),
            "{policy:?}"
        );
    }
}

#[test]
fn a_repeated_cell_is_refused() {
    let mut builder = Builder::default();
    builder.add(row(0, 0, true, 1.0)).unwrap();
    assert!(builder.add(row(0, 0, false, 1.0)).is_err());
}

#[test]
fn a_wrong_result_that_passes_is_not_solved_and_reviews_are_paid_for() {
    let mut study = study(&[]);
    study.terms.review = Review {
        false_pass: 1.0,
        false_fail: 0.0,
        cost: dollars(0.5),
    };
    assert_eq!(figures(&study, &small(), Policy::Cheapest), (0.25, 1.5));
    study.terms.review = Review {
        false_fail: 1.0,
        ..Review::default()
    };
    assert_eq!(figures(&study, &small(), Policy::Cheapest), (0.0, 11.0));
    assert_eq!(study.run(&small(), Policy::Cheapest).cost_per_solved, None);
}

#[test]
fn the_error_bar_of_a_fixed_policy_is_the_binomial_one() {
    let margin = study(&[]).run(&small(), Policy::Cheapest).solved.margin;
    assert!((margin - 1.96 * (0.75 * 0.25 / 4.0_f64).sqrt()).abs() < 1e-9);
}

#[test]
fn a_pool_keeps_each_agent_with_its_own_results() {
    let outcomes = field(10, &[(1.0, 0.0), (3.0, 1.0)]);
    let study = Study {
        pool: Some(1),
        ..Study::default()
    };
    let (solved, cost) = figures(&study, &outcomes, Policy::Cheapest);
    assert!(0.0 < solved && solved < 1.0);
    assert!((cost - (1.0 + 2.0 * solved)).abs() < 1e-9);
}

#[test]
fn a_higher_value_buys_more_and_the_chart_shows_each_policy() {
    let (outcomes, study) = (
        field(300, &FIELD),
        Study {
            seeds: 0..2,
            ..Study::default()
        },
    );
    let sweep = Sweep::run(&study, &outcomes);
    let (low, high) = (sweep.points[0], *sweep.points.last().unwrap());
    assert!(high.summary.solved.mean > low.summary.solved.mean + 0.05);
    assert!(high.summary.cost_per_task.mean > low.summary.cost_per_task.mean);
    let suggested = sweep.suggestion().unwrap();
    assert!(low.value < suggested.value && suggested.value < high.value);

    let svg = chart(
        &Policy::ALL.map(|policy| study.run(&outcomes, policy)),
        &sweep,
    );
    assert!(Policy::ALL.iter().all(|policy| svg.contains(policy.name())));
    assert!(!svg.contains("NaN"));
}

#[test]
fn free_agents_have_no_value_to_suggest() {
    let outcomes = field(5, &[(0.0, 1.0)]);
    let sweep = Sweep::run(&study(&[]), &outcomes);
    assert_eq!(sweep.suggestion(), None);
    assert!(!chart(&[study(&[]).run(&outcomes, Policy::LEARNED)], &sweep).contains("NaN"));
}
