//! Many shuffled replays, side by side.

use std::num::NonZero;
use std::ops::Range;
use std::{panic, thread};

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;

use crate::estimate::Run;
use crate::replay::replay;
use crate::scenario::Focus;
use crate::{Outcomes, Policy, Scenario, Summary, Terms};

/// What to replay, and how often.
#[derive(Clone, Debug, PartialEq)]
pub struct Study {
    /// One shuffle is replayed for each.
    pub seeds: Range<u64>,
    /// The terms of every task.
    pub terms: Terms,
    /// If set, each shuffle has only this many agents, drawn at random.
    pub pool: Option<usize>,
    /// Applied in turn to each shuffle.
    pub scenarios: Vec<Scenario>,
}

impl Default for Study {
    fn default() -> Self {
        Self {
            seeds: 0..20,
            terms: Terms::default(),
            pool: None,
            scenarios: Vec::new(),
        }
    }
}

impl Study {
    /// Replays every shuffle under `policy`. The result does not depend on the number of cores.
    pub fn run(&self, outcomes: &Outcomes, policy: Policy) -> Summary {
        let run = |&seed: &u64| {
            let (dealt, focus) = self.deal(outcomes, seed);
            Run::of(&replay(&dealt, policy, self.terms, seed), focus.as_ref())
        };
        let seeds: Vec<_> = self.seeds.clone().collect();
        Summary::of(policy, &map_on_all_cores(&seeds, run))
    }

    /// The tasks and agents of one shuffle, which every policy gets alike.
    fn deal(&self, outcomes: &Outcomes, seed: u64) -> (Outcomes, Option<Focus>) {
        let mut luck = ChaCha8Rng::seed_from_u64(seed);
        let mut cases = Vec::from_iter(&outcomes.cases);
        cases.shuffle(&mut luck);
        // Copied after the shuffle, so that a replay reads memory in order.
        let mut dealt = Outcomes {
            agents: outcomes.agents.clone(),
            cases: cases.into_iter().cloned().collect(),
        };
        if let Some(size) = self.pool {
            draw_pool(&mut dealt, size, &mut luck);
        }
        let mut focus = None;
        for scenario in &self.scenarios {
            focus = Some(scenario.apply(&mut dealt));
        }
        (dealt, focus)
    }
}

fn draw_pool(outcomes: &mut Outcomes, size: usize, luck: &mut ChaCha8Rng) {
    let mut drawn: Vec<_> = outcomes.agents.drain(..).enumerate().collect();
    drawn.shuffle(luck);
    drawn.truncate(size);
    drawn.sort_by_key(|&(place, _)| place);
    let (places, agents): (Vec<_>, _) = drawn.into_iter().unzip();
    outcomes.agents = agents;
    for case in &mut outcomes.cases {
        case.cells.retain_mut(|cell| {
            let place = places.binary_search(&cell.agent);
            place.map(|place| cell.agent = place).is_ok()
        });
    }
}

fn map_on_all_cores<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(cores).max(1));
        let workers: Vec<_> = shares
            .map(|share| scope.spawn(|| share.iter().map(&work).collect::<Vec<_>>()))
            .collect();
        let results = workers.into_iter().map(|worker| worker.join());
        results
            .flat_map(|result| result.unwrap_or_else(|cause| panic::resume_unwind(cause)))
            .collect()
    })
}
