//! Bids on a batch of lots that the agent reads first.

use std::iter;
use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use tenderbus_proto::limits::{MAX_NOTE, clip};
use tenderbus_proto::{Bid, Lot, Money, Offer, bid};
use tokio::sync::oneshot;

use super::Bidder;

/// One bid for each lot. If `closed` resolves first they are refusals, which still carry the cost.
pub(super) async fn run(
    bidder: &impl Bidder,
    lots: &[Lot],
    closed: oneshot::Receiver<()>,
) -> Vec<Bid> {
    let mut cost = Money::ZERO;
    let answers = tokio::select! {
        answers = AssertUnwindSafe(bidder.appraise(lots, &mut cost)).catch_unwind() => {
            answers.unwrap_or_default()
        }
        _ = closed => Vec::new(),
    };
    let unanswered = iter::repeat(Err("its bidding was interrupted".to_owned()));
    let answers = answers.into_iter().chain(unanswered);
    let priced = lots.iter().zip(answers).zip(shares(cost, lots));
    priced
        .map(|((lot, answer), cost)| bid(lot, answer, cost))
        .collect()
}

pub(super) fn bid(lot: &Lot, answer: Result<Offer, String>, cost: Money) -> Bid {
    let refusal = |why| bid::Answer::Refusal(clip(why, MAX_NOTE));
    Bid {
        round: lot.round,
        answer: Some(answer.map_or_else(refusal, bid::Answer::Offer)),
        cost,
    }
}

/// Splits `cost` to the last billionth, in proportion to the lots' allowances.
fn shares(cost: Money, lots: &[Lot]) -> impl Iterator<Item = Money> {
    let weight = |lot: &Lot| {
        let allowance = lot.viewing.as_ref().map(|it| it.allowance.nanos());
        allowance.unwrap_or_default().max(1).unsigned_abs()
    };
    let total = lots.iter().map(weight).fold(0, u64::saturating_add);
    lots.iter().scan((cost, total), move |(cost, total), lot| {
        let share = cost.scaled(weight(lot).min(*total), *total);
        (*cost, *total) = (*cost - share, total.saturating_sub(weight(lot)));
        Some(share)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tenderbus_proto::Viewing;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn shares_add_up_and_stay_within_their_allowances(
            allowances in prop::collection::vec(1..10_000_i64, 1..20),
            percent in 0..=100_i64,
        ) {
            let lot = |&nanos: &i64| Lot {
                viewing: Some(Viewing { allowance: Money::from_nanos(nanos), ..Viewing::default() }),
                ..Lot::default()
            };
            let lots: Vec<_> = allowances.iter().map(lot).collect();
            let cost = Money::from_nanos(allowances.iter().sum::<i64>() * percent / 100);
            prop_assert_eq!(shares(cost, &lots).sum::<Money>(), cost);
            for (share, allowance) in shares(cost, &lots).zip(allowances) {
                prop_assert!((0..=allowance).contains(&share.nanos()));
            }
        }
    }
}
