//! What a record says of an agent's next attempt.

use tenderbus_proto::{AgentRecord, Evidence, Money};

use super::record;
use crate::domain;

/// How many tries the prior counts as.
const PRIOR_WEIGHT: f64 = 5.0;

/// How many tries a wider record counts as, against the evidence of a narrower one.
const PARENT_WEIGHT: f64 = 5.0;

/// How many standard deviations of a domain's record are put down to luck.
const DOMAIN_LUCK: f64 = 1.5;

/// The same, for recent form.
const RECENT_LUCK: f64 = 1.0;

/// How many honest bills a quote counts as, so that one surprise does not decide the price.
const QUOTE_WEIGHT: f64 = 2.0;

/// The agent's likely pass rate in `domain`: its rate over all work, shifted by each prefix
/// of the domain and by its recent form.
pub(crate) fn pass_rate(record: &AgentRecord, domain: &str, prior: f64) -> f64 {
    let Evidence { passes, tries } = record.overall.evidence;
    let overall = (passes + PRIOR_WEIGHT * prior) / (tries + PRIOR_WEIGHT);
    let known = domain::prefixes(domain).map_while(|prefix| record.domains.get(prefix));
    let in_domain = known.fold(overall, |rate, work| {
        rate + shift(rate, work.evidence, DOMAIN_LUCK)
    });
    (in_domain + shift(overall, record.recent, RECENT_LUCK)).clamp(0.0, 1.0)
}

/// How far a part of the evidence moves `rate`. Only the passes count that luck, to `deviations`
/// standard deviations, does not explain. A specialist or a slump thus shows within a few tasks,
/// and a steady all-rounder gets little noise.
fn shift(rate: f64, Evidence { passes, tries }: Evidence, deviations: f64) -> f64 {
    let surprise = passes - rate * tries;
    let luck = deviations * (rate * (1.0 - rate) * tries).max(0.0).sqrt();
    (surprise.abs() - luck).max(0.0).copysign(surprise) / (tries + PARENT_WEIGHT)
}

/// How far the agent's pass rate has fallen from the best that it has shown.
pub(crate) fn lost_form(record: &AgentRecord) -> f64 {
    (record.best_form - record::form(record)).max(0.0)
}

/// The dollars that `quote` is likely to come to, going by the agent's bills.
pub(crate) fn expected_price(record: &AgentRecord, quote: Money) -> f64 {
    if record.bills == 0 {
        return quote.dollars();
    }
    let mean_bill = record.billed.dollars() / record.bills as f64;
    if record.quoted.is_zero() {
        return mean_bill.max(quote.dollars());
    }
    // The lesser, or a quote that is only a generous ceiling would outweigh hundreds of bills.
    let good_faith = QUOTE_WEIGHT * mean_bill.min(quote.dollars());
    let honesty = (record.billed.dollars() + good_faith) / (record.quoted.dollars() + good_faith);
    quote.dollars() * honesty
}
