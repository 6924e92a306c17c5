//! The two rules that take bidders at their word.

use tenderbus_proto::Weights;

use super::Entry;
use crate::reputation;

const SECONDS_PER_HOUR: f64 = 3600.0;

/// `alpha × confidence × (1 − penalty) − beta × dollars − gamma × hours`.
pub(super) fn score_utility(weights: Weights, entries: &mut [Entry]) {
    for entry in entries {
        let overall = entry.record.map(|record| &record.overall);
        let (passes, attempts) = overall.map_or((0, 0), reputation::counts);
        let failure_rate = attempts.saturating_sub(passes) as f64 / attempts.max(1) as f64;
        entry.bid.penalty = (2.0 * failure_rate).min(1.0);
        entry.bid.chance = entry.bid.confidence * (1.0 - entry.bid.penalty);
        entry.set_terms(
            weights.alpha * entry.bid.chance,
            weights.beta * entry.bid.price,
            weights.gamma * entry.bid.eta.secs_f64() / SECONDS_PER_HOUR,
        );
    }
}

/// The stated confidence, and nothing else.
pub(super) fn score_confidence(entries: &mut [Entry]) {
    for entry in entries {
        entry.bid.chance = entry.bid.confidence;
        entry.set_terms(entry.bid.confidence, 0.0, 0.0);
    }
}
