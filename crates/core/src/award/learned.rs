//! The default rule: expected value, from verified outcomes. `docs/awards.md` has it in full.

use tenderbus_proto::{ScoredBid, Span, Stakes, Weights};

use super::{Contest, Entry, grace};
use crate::reputation::{self, Reputation};

/// The value of a task that states none, in going prices.
const VALUE_IN_PRICES: f64 = 4.0;

/// Prices within this ratio count as one.
const SAME_PRICE: f64 = 1.02;

/// The share of the value that rides on a try while a repost can still mend a failure.
const EARLY_STAKE: f64 = 0.2;

/// The prior for checked work, from a free agent to one at the going price or above.
const CHECKED_PRIOR: (f64, f64) = (0.5, 0.8);

/// The prior for unchecked work, from the cheapest bidder to the dearest.
const UNCHECKED_PRIOR: (f64, f64) = (0.5, 0.9);

/// Nobody is certain to fail or to pass.
const CHANCE_LIMITS: (f64, f64) = (0.01, 0.99);

/// The most of the value that being slower than the quickest can cost.
const HASTE: f64 = 0.5;

/// A bidder is able if its chance is at least this share of the best.
const ABLE: f64 = 1.0 / 3.0;

pub(super) fn score(contest: &Contest, entries: &mut [Entry], reputation: &Reputation) -> Stakes {
    for Entry { record, bid, .. } in entries.iter_mut() {
        if let Some(record) = record {
            bid.price = reputation::expected_price(record, bid.quote);
        }
    }
    let prices = Prices::of(entries);
    for entry in entries.iter_mut() {
        judge(entry, contest, &prices, reputation);
    }
    let stakes = stakes(contest, prices.going, entries);
    let bidders = entries.len();
    for Entry { record, bid, .. } in entries.iter_mut() {
        let idle = reputation.since_failure(*record, bid.quote, contest.is_repost);
        let is_bargain = bid.price <= stakes.retry_price;
        let grace = grace::due(contest, *record, grace::earned(idle, bidders), is_bargain);
        bid.grace = grace.min(1.0 - bid.rate);
        let (least, most) = CHANCE_LIMITS;
        bid.chance = (bid.rate + bid.grace)
            .clamp(least, most)
            .min(bid.confidence);
    }
    weigh(contest.weights, &stakes, entries);
    stakes
}

/// Works out the terms of each score. Nothing else in the rule depends on the weights.
pub(super) fn weigh(weights: Weights, stakes: &Stakes, entries: &mut [Entry]) {
    let etas = able(entries).map(|bid| bid.eta);
    let quickest = etas.filter(|&eta| eta > Span::ZERO).min();
    let Weights { alpha, beta, .. } = weights;
    for Entry { bid, .. } in entries {
        bid.gain = alpha * bid.chance * stakes.stake;
        bid.cost = beta * bid.price;
        bid.retry = beta * (1.0 - bid.chance) * stakes.retry_price;
        bid.delay = delay(bid.eta, quickest, weights, stakes);
    }
}

/// What the bidders ask.
struct Prices {
    /// One for each bidder, lowest first.
    sorted: Vec<f64>,
    /// See [`going_price`].
    going: f64,
}

impl Prices {
    fn of(entries: &[Entry]) -> Self {
        let mut sorted: Vec<_> = entries.iter().map(|entry| asked(&entry.bid)).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        Self {
            going: going_price(sorted.clone()),
            sorted,
        }
    }

    /// What price alone suggests of a bidder's pass rate.
    fn prior(&self, price: f64, checked: bool) -> f64 {
        let ((low, high), dearness) = if checked {
            (CHECKED_PRIOR, price / self.going.max(f64::MIN_POSITIVE))
        } else {
            let cheaper = self.sorted.partition_point(|&other| other < price);
            let rivals = self.sorted.len().saturating_sub(1).max(1);
            (UNCHECKED_PRIOR, cheaper as f64 / rivals as f64)
        };
        low + (high - low) * dearness.min(1.0)
    }
}

/// The price at or below which half of all the money asked lies, counting prices that are nearly
/// the same once. Unlike the median, it hardly falls when cheap names are added.
fn going_price(mut sorted: Vec<f64>) -> f64 {
    sorted.dedup_by(|higher, lower| *higher <= *lower * SAME_PRICE);
    let mut to_half = sorted.iter().sum::<f64>() / 2.0;
    let middle = sorted.into_iter().find(|price| {
        to_half -= price;
        to_half <= 0.0
    });
    middle.unwrap_or(0.0)
}

/// A bid's price as a sign of skill and worth, which billing above the quote must not raise.
fn asked(bid: &ScoredBid) -> f64 {
    bid.price.min(bid.quote.dollars())
}

/// Works out the pass rate that a bidder's record supports.
fn judge(entry: &mut Entry, contest: &Contest, prices: &Prices, reputation: &Reputation) {
    let Entry {
        candidate,
        record,
        bid,
    } = entry;
    let from_price =
        || reputation.trust(*record, bid.quote) * prices.prior(asked(bid), contest.checked);
    bid.prior = candidate.quality.unwrap_or_else(from_price);
    bid.rate = record.map_or(bid.prior, |record| {
        reputation::pass_rate(record, contest.domain, bid.prior)
    });
}

fn stakes(contest: &Contest, going_price: f64, entries: &[Entry]) -> Stakes {
    let derived = if going_price > 0.0 {
        VALUE_IN_PRICES * going_price
    } else {
        1.0
    };
    let value = contest.value.map_or(derived, |value| value.dollars());
    let reposts_left = if contest.checked {
        contest.reposts_left
    } else {
        0
    };
    let (stake, retry_price) = if reposts_left == 0 {
        (value, 0.0)
    } else {
        let per_pass = able(entries).map(|bid| bid.price / merit(bid).max(CHANCE_LIMITS.0));
        (
            EARLY_STAKE * value,
            per_pass.reduce(f64::min).unwrap_or(0.0),
        )
    };
    Stakes {
        value,
        derived: contest.value.is_none(),
        stake,
        reposts_left,
        checked: contest.checked,
        time_left: contest.time_left,
        going_price,
        retry_price,
    }
}

/// A bid's chance without its grace.
pub(super) fn merit(bid: &ScoredBid) -> f64 {
    bid.rate.min(bid.confidence)
}

/// The bids that others are measured against. A hopeless bidder sets no standard, however cheap
/// or quick it is.
fn able<'a>(entries: &'a [Entry]) -> impl Iterator<Item = &'a ScoredBid> {
    let bids = entries.iter().map(|entry| &entry.bid);
    let least = least_able(bids.clone());
    bids.filter(move |bid| merit(bid) >= least)
}

/// The least merit that counts as able among these bids.
pub(super) fn least_able<'a>(bids: impl Iterator<Item = &'a ScoredBid>) -> f64 {
    ABLE * bids.map(merit).fold(0.0, f64::max)
}

/// What a bidder's time costs. The deadline always counts. Weights that put time above price
/// also charge for being slower than the quickest, since a distant deadline tells none apart.
fn delay(eta: Span, quickest: Option<Span>, weights: Weights, stakes: &Stakes) -> f64 {
    let Weights { beta, gamma, .. } = weights;
    let time_left = stakes.time_left.max(Span::from_millis(1));
    let lateness = gamma * stakes.value * eta.secs_f64() / time_left.secs_f64();
    match quickest {
        Some(quickest) if gamma > beta && eta > quickest => {
            let haste = HASTE * (gamma - beta) / gamma;
            let slowness = 1.0 - quickest.secs_f64() / eta.secs_f64();
            lateness + haste * slowness * stakes.value
        }
        _ => lateness,
    }
}
