//! The method, and the award rule under each trouble that it must withstand, on synthetic data.

mod method;
mod weaknesses;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tenderbus_proto::Money;

use super::*;
use crate::replay::{Fate, replay};

const SEEDS: u64 = 10;

/// A spread of prices and pass rates, in which price is only a rough guide.
const FIELD: [(f64, f64); 6] = [
    (0.03, 0.6),
    (0.04, 0.35),
    (0.1, 0.55),
    (0.3, 0.65),
    (0.45, 0.78),
    (0.7, 0.74),
];

fn dollars(amount: f64) -> Money {
    Money::from_dollars(amount).unwrap()
}

fn row(task: usize, agent: usize, success: bool, price: f64) -> Row {
    Row {
        task: task.to_string(),
        domain: ["x", "y"][task % 2].into(),
        agent: agent.to_string(),
        success,
        cost: dollars(price),
        confidence: 1.0,
    }
}

fn table(rows: impl IntoIterator<Item = Row>) -> Outcomes {
    let mut builder = Builder::default();
    for row in rows {
        builder.add(row).unwrap();
    }
    builder.finish()
}

/// Agents at `prices` that pass at `rate(task, agent)`. As in real logs, a task that is hard for
/// one is mostly hard for all.
fn synthetic(
    tasks: usize,
    prices: &[f64],
    seed: u64,
    rate: impl Fn(usize, usize) -> f64,
) -> Outcomes {
    let mut luck = ChaCha8Rng::seed_from_u64(seed);
    let mut rows = Vec::new();
    for task in 0..tasks {
        let difficulty: f64 = luck.random();
        for (agent, &price) in prices.iter().enumerate() {
            let hurdle = if luck.random_bool(0.8) {
                difficulty
            } else {
                luck.random()
            };
            rows.push(row(task, agent, hurdle < rate(task, agent), price));
        }
    }
    table(rows)
}

fn field(tasks: usize, agents: &[(f64, f64)]) -> Outcomes {
    let prices: Vec<_> = agents.iter().map(|agent| agent.0).collect();
    synthetic(tasks, &prices, 1, |_, agent| agents[agent].1)
}

fn study(scenarios: &[Scenario]) -> Study {
    Study {
        seeds: 0..SEEDS,
        scenarios: scenarios.to_vec(),
        ..Study::default()
    }
}

fn unshuffled(outcomes: &Outcomes) -> Vec<Fate> {
    replay(outcomes, Policy::LEARNED, Terms::default(), 0)
}

fn share(fates: &[Fate], test: impl Fn(&Fate) -> bool) -> f64 {
    fates.iter().filter(|fate| test(fate)).count() as f64 / fates.len() as f64
}

fn mean_over_seeds(figure: impl Fn(u64) -> f64) -> f64 {
    (0..SEEDS).map(figure).sum::<f64>() / SEEDS as f64
}
