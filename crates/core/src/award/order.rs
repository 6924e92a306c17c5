//! Puts scored bids in order, and breaks ties.

use std::cmp::Ordering;

use tenderbus_proto::{Rule, ScoredBid, Tiebreak};

use super::Entry;

/// Scores that differ by no more than this share are equal.
const TOLERANCE: f64 = 1e-9;

const FULL_CHAIN: &[Tiebreak] = &[
    Tiebreak::Passes,
    Tiebreak::Specificity,
    Tiebreak::Steadiness,
    Tiebreak::ConfigOrder,
    Tiebreak::Name,
];

/// The `confidence` rule knows nothing of records.
const PLAIN_CHAIN: &[Tiebreak] = &[Tiebreak::ConfigOrder, Tiebreak::Name];

pub(super) fn best_first(rule: Rule, mut entries: Vec<Entry>) -> Vec<ScoredBid> {
    let chain = match rule {
        Rule::Confidence => PLAIN_CHAIN,
        Rule::Learned | Rule::Utility => FULL_CHAIN,
    };
    // Being nearly equal is not transitive, so it cannot be part of a sort's comparison.
    let mut order: Vec<_> = entries.iter_mut().collect();
    order.sort_unstable_by(|a, b| b.bid.score.total_cmp(&a.bid.score));
    for tied in order.chunk_by_mut(|a, b| is_tie(a.bid.score, b.bid.score)) {
        break_tie(chain, tied);
    }
    let bids = order.into_iter().map(|entry| &mut entry.bid);
    bids.map(std::mem::take).collect()
}

/// Whether two scores count as equal.
pub fn is_tie(a: f64, b: f64) -> bool {
    a == b || (a - b).abs() <= TOLERANCE * a.abs().max(b.abs())
}

fn break_tie(chain: &[Tiebreak], tied: &mut [&mut Entry]) {
    tied.sort_unstable_by(|a, b| first_difference(chain, a, b).1);
    let mut ahead: Option<&Entry> = None;
    for entry in tied {
        if let Some(ahead) = ahead {
            entry.bid.tiebreak = first_difference(chain, ahead, entry).0.into();
        }
        ahead = Some(entry);
    }
}

/// The first link of `chain` that tells the two apart; `Less` if it puts `a` ahead.
fn first_difference(chain: &[Tiebreak], a: &Entry, b: &Entry) -> (Tiebreak, Ordering) {
    let mut verdicts = chain.iter().map(|&link| (link, compare(link, a, b)));
    let decisive = verdicts.find(|(_, ordering)| ordering.is_ne());
    decisive.unwrap_or((Tiebreak::None, Ordering::Equal))
}

fn compare(link: Tiebreak, a: &Entry, b: &Entry) -> Ordering {
    match link {
        Tiebreak::None => Ordering::Equal,
        Tiebreak::Passes => b.bid.passes.cmp(&a.bid.passes),
        Tiebreak::Specificity => b.candidate.specificity.cmp(&a.candidate.specificity),
        Tiebreak::Steadiness => unsteadiness(a).total_cmp(&unsteadiness(b)),
        Tiebreak::ConfigOrder => a.candidate.config_order.cmp(&b.candidate.config_order),
        Tiebreak::Name => a.candidate.agent.cmp(b.candidate.agent),
    }
}

/// The variance of an agent's delivery time. It takes two deliveries to show any steadiness.
fn unsteadiness(entry: &Entry) -> f64 {
    let pace = entry.record.and_then(|record| record.pace);
    pace.filter(|pace| pace.samples > 1)
        .map_or(f64::INFINITY, |pace| pace.variance)
}
