//! The two rules that take bidders at their word.

use tenderbus_proto::Weights;

use super::Entry;
use crate::reputation;

const SECONDS_PER_HOUR: f64 = 3600.0;

/// `alpha × confidence × (1 − penalty) − beta × dollars − gamma × hours`.
pub(super) fn score_utility(weights: Weights, entries: &mut [Entry]) {
    for Entry { record, bid, .. } in entries.iter_mut() {
        let (passes, attempts) =
            record.map_or((0, 0), |record| reputation::counts(&record.overall));
        let failure_rate = attempts.saturating_sub(passes) as f64 / attempts.max(1) as f64;
        bid.penalty = (2.0 * failure_rate).min(1.0);
        bid.chance = bid.confidence * (1.0 - bid.penalty);
    }
    weigh_utility(weights, entries);
}

pub(super) fn weigh_utility(weights: Weights, entries: &mut [Entry]) {
    for Entry { bid, .. } in entries {
        bid.gain = weights.alpha * bid.chance;
        bid.cost = weights.beta * bid.price;
        bid.delay = weights.gamma * bid.eta.secs_f64() / SECONDS_PER_HOUR;
    }
}

/// The stated confidence, and nothing else.
pub(super) fn score_confidence(entries: &mut [Entry]) {
    for Entry { bid, .. } in entries {
        bid.chance = bid.confidence;
        bid.gain = bid.confidence;
    }
}
