//! Grace: what the `learned` rule adds to a pass rate, so that a benched agent gets a trial.

use tenderbus_proto::{AgentRecord, PassCount};

use super::Contest;
use crate::reputation;

/// The number of tasks without a failure that earns a grace of 1.
const TASKS: usize = 200;

/// The same for each bidder, where that is more, so that a crowd does not multiply the trials.
const TASKS_PER_BIDDER: usize = 30;

/// The number of domains from which an agent's record speaks for those that it has yet to try.
const MANY_DOMAINS: f64 = 50.0;

/// The grace that comes of time alone.
pub(super) fn earned(tasks_since_failure: u64, bidders: usize) -> f64 {
    tasks_since_failure as f64 / TASKS.max(TASKS_PER_BIDDER * bidders) as f64
}

/// The grace that a bidder gets in this auction. A bargain is one that asks no more than a pass
/// costs elsewhere.
pub(super) fn due(
    contest: &Contest,
    record: Option<&AgentRecord>,
    earned: f64,
    is_bargain: bool,
) -> f64 {
    if !contest.checked {
        return 0.0;
    }
    if contest.is_repost || contest.reposts_left == 0 {
        // A failure here may lose the task, so only an agent that was once better gets a trial.
        return earned.min(record.map_or(0.0, reputation::lost_form));
    }
    match record {
        Some(record) if is_bargain => for_bargain(record, contest.domain, earned),
        _ => earned,
    }
}

/// Failures in a few other domains say little about this one, and a cheap specialist is worth finding.
fn for_bargain(record: &AgentRecord, domain: &str, earned: f64) -> f64 {
    let first_tries = record.domains.get(domain).map(|work| work.first_tries);
    let tried = record.domains.len().max(1) as f64;
    match first_tries.unwrap_or_default() {
        PassCount { attempts: 0, .. } => earned * (MANY_DOMAINS / tried).max(1.0),
        PassCount { passes, attempts } if passes == attempts => 1.0,
        _ => earned,
    }
}
