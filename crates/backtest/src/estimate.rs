//! Turns replays into means with error bars.

use crate::Policy;
use crate::replay::Fate;
use crate::scenario::Focus;

/// Standard errors in half of a 95% interval.
const Z_95: f64 = 1.96;

/// A mean, and how far off it may be.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// The mean over all shuffles.
    pub mean: f64,
    /// Half of a 95% interval, for the luck of both the sample of tasks and the shuffles.
    pub margin: f64,
}

/// How a policy did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    /// The policy.
    pub policy: Policy,
    /// The share of tasks that ended with a result that was both accepted and right.
    pub solved: Estimate,
    /// In dollars.
    pub cost_per_task: Estimate,
    /// In dollars; absent if nothing was solved.
    pub cost_per_solved: Option<Estimate>,
    /// The share of tasks that the agent of the last scenario tried.
    pub focus_share: Option<f64>,
}

/// The figures of one replay.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    solved: Option<Ratio>,
    cost_per_task: Option<Ratio>,
    cost_per_solved: Option<Ratio>,
    focus_share: Option<Ratio>,
}

/// One sum over the tasks divided by another.
#[derive(Clone, Copy, Debug)]
struct Ratio {
    value: f64,
    /// How much it would vary between samples of as many tasks, by the delta method.
    variance: f64,
}

impl Ratio {
    fn of(
        fates: &[Fate],
        above: impl Fn(&Fate) -> f64,
        below: impl Fn(&Fate) -> f64,
    ) -> Option<Self> {
        let total: f64 = fates.iter().map(&below).sum();
        (total > 0.0).then(|| {
            let value = fates.iter().map(&above).sum::<f64>() / total;
            let residual = |fate| (above(fate) - value * below(fate)) / total;
            let variance = fates.iter().map(|fate| residual(fate).powi(2)).sum();
            Self { value, variance }
        })
    }
}

impl Run {
    pub fn of(fates: &[Fate], focus: Option<&Focus>) -> Self {
        let solved = |fate: &Fate| f64::from(fate.solved);
        let cost = |fate: &Fate| fate.cost.dollars();
        let each = |_: &Fate| 1.0;
        let focus_share = focus.and_then(|Focus { agents, tasks }| {
            let tried = |fate: &Fate| fate.tried.iter().any(|agent| agents.contains(agent)).into();
            Ratio::of(fates.get(tasks.clone())?, tried, each)
        });
        Self {
            solved: Ratio::of(fates, solved, each),
            cost_per_task: Ratio::of(fates, cost, each),
            cost_per_solved: Ratio::of(fates, cost, solved),
            focus_share,
        }
    }
}

impl Summary {
    pub(crate) fn of(policy: Policy, runs: &[Run]) -> Self {
        let over_runs = |figure: fn(&Run) -> Option<Ratio>| {
            estimate(&runs.iter().filter_map(figure).collect::<Vec<_>>())
        };
        Self {
            policy,
            solved: over_runs(|run| run.solved).unwrap_or_default(),
            cost_per_task: over_runs(|run| run.cost_per_task).unwrap_or_default(),
            cost_per_solved: over_runs(|run| run.cost_per_solved),
            focus_share: over_runs(|run| run.focus_share).map(|share| share.mean),
        }
    }
}

fn estimate(ratios: &[Ratio]) -> Option<Estimate> {
    if ratios.is_empty() {
        return None;
    }
    let count = ratios.len() as f64;
    let mean_of = |term: &dyn Fn(&Ratio) -> f64| ratios.iter().map(term).sum::<f64>() / count;
    let mean = mean_of(&|ratio| ratio.value);
    // Every shuffle has the same tasks, so more shuffles shrink only the second of these.
    let from_tasks = mean_of(&|ratio| ratio.variance);
    let from_shuffles = mean_of(&|ratio| (ratio.value - mean).powi(2)) / (count - 1.0).max(1.0);
    Some(Estimate {
        mean,
        margin: Z_95 * (from_tasks + from_shuffles).sqrt(),
    })
}
