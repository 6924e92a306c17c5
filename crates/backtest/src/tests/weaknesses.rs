use super::*;

#[test]
fn a_crowd_of_dear_agents_is_not_explored_one_by_one() {
    let mut agents = FIELD.to_vec();
    agents.extend((0..18).map(|n| (0.2 + 0.03 * f64::from(n), 0.45 + 0.05 * f64::from(n % 6))));
    let outcomes = field(500, &agents);
    let market = study(&[]).run(&outcomes, Policy::LEARNED);
    let strongest = study(&[]).run(&outcomes, Policy::StrongestOnce);
    assert!(
        market.solved.mean > strongest.solved.mean - 0.03,
        "{market:?} {strongest:?}"
    );
    assert!(
        market.cost_per_task.mean < 0.5 * strongest.cost_per_task.mean,
        "{market:?}"
    );
    let fates = unshuffled(&outcomes);
    let opened_dear = share(&fates, |fate| agents[fate.tried[0]].0 >= 0.2);
    assert!(opened_dear < 0.05, "{opened_dear}");
}

#[test]
fn a_liar_costs_under_two_points_whatever_it_calls_itself() {
    let outcomes = field(500, &FIELD);
    let honest = study(&[]).run(&outcomes, Policy::LEARNED).solved.mean;
    for liar in [Scenario::Liar, Scenario::RenamingLiar] {
        let market = study(&[liar]).run(&outcomes, Policy::LEARNED);
        assert!(market.solved.mean > honest - 0.02, "{honest} {market:?}");
        let fooled = study(&[liar]).run(&outcomes, Policy::Cheapest);
        assert_eq!(fooled.focus_share, Some(1.0));
    }
}

#[test]
fn a_good_newcomer_gets_work_beside_a_renaming_liar() {
    let outcomes = field(500, &[FIELD.as_slice(), &[(0.03, 0.85)]].concat());
    let both = study(&[Scenario::RenamingLiar, Scenario::Newcomer]);
    let work = both.run(&outcomes, Policy::LEARNED).focus_share.unwrap();
    assert!(work > 0.8, "{work}");
}

/// The share of tasks that the first agent is given from 150 to 200 tasks after a bad spell, over
/// its share before the spell.
fn work_won_back(agents: &[(f64, f64)], spell: usize) -> f64 {
    let prices: Vec<_> = agents.iter().map(|agent| agent.0).collect();
    let (falls, recovers) = (300, 300 + spell);
    let rate = |task, agent: usize| match agent {
        0 if (falls..recovers).contains(&task) => 0.0,
        _ => agents[agent].1,
    };
    let runs: Vec<_> = (0..SEEDS)
        .map(|seed| unshuffled(&synthetic(recovers + 200, &prices, seed, rate)))
        .collect();
    let work_before = |end: usize| {
        mean_over_seeds(|seed| {
            share(&runs[seed as usize][end - 50..end], |fate| {
                fate.tried.contains(&0)
            })
        })
    };
    let (usual, benched) = (work_before(falls), work_before(recovers));
    assert!(
        benched < 0.6 * usual,
        "it kept {benched} of {usual} while failing"
    );
    work_before(recovers + 200) / usual
}

#[test]
fn an_agent_wins_its_work_back_within_200_tasks_of_recovering() {
    let first_choice = [(0.1, 0.9), (0.1, 0.7), (0.1, 0.7), (0.1, 0.6)];
    let bargain = [(0.02, 0.8), (0.1, 0.8), (0.3, 0.85), (0.5, 0.9)];
    let last_resort = [(0.5, 0.95), (0.02, 0.5), (0.03, 0.5), (0.4, 0.6)];
    for agents in [first_choice, bargain, last_resort] {
        // The longer the spell, the more there is to live down.
        for (spell, least) in [(200, 0.8), (1_000, 0.3)] {
            let back = work_won_back(&agents, spell);
            assert!(back > least, "{back} of {agents:?} after {spell}");
        }
    }
}

#[test]
fn specialists_get_their_own_domains_after_100_tasks() {
    let right = mean_over_seeds(|seed| {
        let rate = |task, agent| if task % 2 == agent { 0.9 } else { 0.2 };
        let fates = unshuffled(&synthetic(150, &[0.1, 0.1], seed, rate));
        let later = fates.iter().enumerate().skip(100);
        later
            .filter(|(task, fate)| fate.tried[0] == task % 2)
            .count() as f64
            / 50.0
    });
    assert!(right >= 0.95, "{right}");
}

#[test]
fn a_cheap_specialist_is_found_though_it_failed_elsewhere_first() {
    let rows = (0..120).flat_map(|task| {
        let domain = ["math.big", "math.decimal", "math.integer", "math.integer"][task % 4];
        let agents = [
            (0.0001, domain == "math.integer"),
            (0.001, domain != "math.big"),
            (0.02, true),
        ];
        agents
            .into_iter()
            .enumerate()
            .map(move |(agent, (price, success))| Row {
                domain: domain.into(),
                ..row(task, agent, success, price)
            })
    });
    let outcomes = table(rows);
    let fates = unshuffled(&outcomes);
    let solved_by_it = share(&fates, |fate| fate.tried == [0]);
    assert!(
        solved_by_it > 0.4,
        "{solved_by_it} of the half that it can do"
    );
}
