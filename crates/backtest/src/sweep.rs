//! The trade between cost and quality, over a range of `value`.

use tenderbus_proto::Money;

use crate::{Outcomes, Policy, Study, Summary};

/// The most values that a sweep tries.
const MAX_POINTS: usize = 9;

/// The most shuffles for each value. The curve's shape needs fewer than a headline figure does.
const MAX_SHUFFLES: u64 = 6;

/// The share of tasks that a suggestion may give up for a lower cost.
const SLACK: f64 = 0.01;

/// How the `learned` rule does at one `value`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// What a good result was said to be worth.
    pub value: Money,
    /// How the rule did.
    pub summary: Summary,
}

/// The `learned` rule from a value near the lowest price to one far above the highest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sweep {
    /// By rising value. Empty if all agents are free, since `value` then changes nothing.
    pub points: Vec<Point>,
}

impl Sweep {
    /// Repeats `study` at each value.
    pub fn run(study: &Study, outcomes: &Outcomes) -> Self {
        let mut study = study.clone();
        let last_seed = study.seeds.start.saturating_add(MAX_SHUFFLES);
        study.seeds.end = study.seeds.end.min(last_seed);
        let point = |value| {
            study.terms.value = Some(value);
            let summary = study.run(outcomes, Policy::LEARNED);
            Point { value, summary }
        };
        Self {
            points: values(outcomes).into_iter().map(point).collect(),
        }
    }

    /// The cheapest point that solves within one task in a hundred of the best.
    pub fn suggestion(&self) -> Option<&Point> {
        let solved = |point: &Point| point.summary.solved.mean;
        let cost = |point: &Point| point.summary.cost_per_task.mean;
        let best = self.points.iter().map(solved).reduce(f64::max)?;
        let near_best = self
            .points
            .iter()
            .filter(|point| solved(point) >= best - SLACK);
        near_best.min_by(|a, b| cost(a).total_cmp(&cost(b)))
    }
}

/// Round amounts that span the prices, evenly spread on a log scale.
fn values(outcomes: &Outcomes) -> Vec<Money> {
    let Some((lowest, highest)) = outcomes.price_range() else {
        return Vec::new();
    };
    let range = lowest.scaled(2, 1)..=highest.scaled(50, 1);
    let round = (0..18).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_i64.pow(power)));
    let amounts = round.map(Money::from_nanos);
    let within: Vec<_> = amounts.filter(|amount| range.contains(amount)).collect();
    let step = within.len().div_ceil(MAX_POINTS).max(1);
    within.into_iter().step_by(step).collect()
}
