//! A deterministic simulator over the market's core.
//!
//! Two solicitors, their journal, bidders, a reviewer and an owner run in virtual time. A seed picks
//! the workload, and which messages are dropped, repeated or delayed and which processes crash or
//! pause. A checker reads every entry that becomes durable. Then the faults end, and everything
//! must come to rest.

mod bidder;
mod checker;
mod network;
mod owner;
mod reviewer;
mod scenario;
#[cfg(test)]
mod scenarios;
mod solicitor;
mod workload;
mod world;

use std::ops::Range;

pub use checker::Violation;

/// Runs the world that `seed` picks, and returns how many events it journaled.
pub fn simulate(seed: u64) -> Result<usize, Violation> {
    Ok(world::World::run(workload::pick(seed))?.events.len())
}

/// Runs each seed in turn, and stops at the first that breaks an invariant.
pub fn simulate_all(seeds: Range<u64>) -> Result<usize, String> {
    let run = |seed| simulate(seed).map_err(|violation| format!("seed {seed}: {violation}"));
    seeds.map(run).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seeds_0_to_499_keep_every_invariant() {
        simulate_all(0..500).unwrap();
    }

    #[test]
    fn seeds_500_to_999_keep_every_invariant() {
        simulate_all(500..1_000).unwrap();
    }

    #[test]
    fn a_seed_gives_the_same_journal_every_time() {
        let journal = || world::World::run(workload::pick(7)).unwrap().events;
        assert!(journal() == journal());
    }
}
