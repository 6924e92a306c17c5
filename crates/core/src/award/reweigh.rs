//! What a past auction would have come to under other weights.

use tenderbus_proto::{Ranking, Rule, Tiebreak, Weights};

use super::{Candidate, Entry, learned, order, textbook};

/// Ranks the same bids, with the chances and prices that they had then, under `weights`. Ties that
/// the agents' passes do not break keep their order.
pub fn reweigh(ranking: &Ranking, weights: Weights) -> Ranking {
    let candidates: Vec<_> = (ranking.bids.iter().enumerate())
        .map(|(place, bid)| Candidate {
            agent: &bid.agent,
            quote: bid.quote,
            confidence: bid.confidence,
            eta: bid.eta,
            quality: None,
            specificity: 0,
            config_order: place,
        })
        .collect();
    let mut entries: Vec<_> = (candidates.iter().zip(&ranking.bids))
        .map(|(candidate, bid)| Entry {
            candidate,
            record: None,
            bid: bid.clone(),
        })
        .collect();
    match (ranking.rule(), &ranking.stakes) {
        (Rule::Learned, Some(stakes)) => learned::weigh(weights, stakes, &mut entries),
        (Rule::Utility, _) => textbook::weigh_utility(weights, &mut entries),
        _ => {}
    }
    for Entry { bid, .. } in &mut entries {
        bid.score = bid.gain - bid.cost - bid.retry - bid.delay;
        bid.tiebreak = Default::default();
    }
    let mut bids = order::best_first(ranking.rule(), entries);
    // The old order stood in for the config's, so the old cause is the true one.
    for bid in &mut bids {
        if bid.tiebreak() == Tiebreak::ConfigOrder {
            let held = ranking.bids.iter().find(|it| it.agent == bid.agent);
            bid.tiebreak = held.map(|it| it.tiebreak).unwrap_or_default();
        }
    }
    Ranking {
        weights,
        bids,
        ..*ranking
    }
}
