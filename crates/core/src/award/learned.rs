//! The default rule: expected value, from verified outcomes.

use tenderbus_proto::{Evidence, Span, Stakes};

use super::{Contest, Entry};
use crate::domain;
use crate::reputation::{self, Reputation};

pub(super) fn score(contest: &Contest, entries: &mut [Entry], reputation: &Reputation) -> Stakes {
    let mut quotes: Vec<_> = entries.iter().map(|entry| entry.bid.price).collect();
    quotes.sort_unstable_by(f64::total_cmp);
    let stakes = stakes(contest, &quotes);
    let weights = contest.weights;
    for entry in entries {
        let earned = entry.record.and_then(|record| record.prior);
        let prior = match entry.candidate.quality {
            Some(quality) => quality,
            None if contest.checked => earned.unwrap_or(reputation.newcomer_prior()),
            None => prior_from_price(entry.bid.price, &quotes),
        };
        let mut rate = prior;
        if let Some(record) = entry.record {
            rate = shrink(record.overall.evidence, rate, 5.0);
            for work in domain::prefixes(contest.domain).map_while(|d| record.domains.get(d)) {
                rate = shrink(work.evidence, rate, 50.0);
            }
            entry.bid.price *= reputation::price_factor(record, entry.bid.quote);
        }
        entry.bid.prior = prior;
        entry.bid.chance = rate.clamp(0.01, 0.99).min(entry.bid.confidence);
        entry.set_terms(
            weights.alpha * entry.bid.chance * stakes.stake,
            weights.beta * entry.bid.price,
            weights.gamma * stakes.value * entry.bid.eta.secs_f64() / stakes.horizon.secs_f64(),
        );
    }
    stakes
}

fn stakes(contest: &Contest, quotes: &[f64]) -> Stakes {
    let paid = quotes
        .split_at(quotes.partition_point(|&quote| quote <= 0.0))
        .1;
    let derived = paid.get(paid.len() / 2).map_or(1.0, |median| 20.0 * median);
    let value = contest.value.map_or(derived, |value| value.dollars());
    let reposts_left = if contest.checked {
        contest.reposts_left
    } else {
        0
    };
    Stakes {
        value,
        derived: contest.value.is_none(),
        stake: value / 3_f64.powi(reposts_left.min(100) as i32),
        reposts_left,
        checked: contest.checked,
        horizon: contest.time_left.max(Span::from_millis(1)),
    }
}

fn prior_from_price(quote: f64, quotes: &[f64]) -> f64 {
    let cheaper = quotes.partition_point(|&other| other < quote);
    0.5 + 0.4 * cheaper as f64 / quotes.len().saturating_sub(1).max(1) as f64
}

fn shrink(evidence: Evidence, prior: f64, weight: f64) -> f64 {
    (evidence.passes + weight * prior) / (evidence.tries + weight)
}
