//! Who wins an auction: scores each bid by the task's rule, and breaks ties.

mod grace;
mod learned;
mod order;
mod reweigh;
#[cfg(test)]
mod tests;
mod textbook;

use tenderbus_proto::{AgentRecord, Money, Ranking, Rule, ScoredBid, Span, Weights};

pub use self::order::is_tie;
pub use self::reweigh::reweigh;
use crate::reputation::{self, Reputation};

/// Quality, price and time at face value.
pub const BALANCED: Weights = weights(1.0, 1.0, 1.0);
/// Time above price.
pub const FAST: Weights = weights(1.0, 0.5, 5.0);
/// Price above time.
pub const CHEAP: Weights = weights(1.0, 5.0, 0.5);

/// The weights that have names.
pub const PRESETS: [(&str, Weights); 3] =
    [("balanced", BALANCED), ("fast", FAST), ("cheap", CHEAP)];

const fn weights(alpha: f64, beta: f64, gamma: f64) -> Weights {
    Weights { alpha, beta, gamma }
}

/// The weights of that name.
pub fn preset(name: &str) -> Option<Weights> {
    let found = PRESETS.iter().find(|(preset, _)| *preset == name);
    found.map(|&(_, weights)| weights)
}

/// What is being auctioned, and on which terms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Contest<'a> {
    /// The task's domain.
    pub domain: &'a str,
    /// How bids are scored.
    pub rule: Rule,
    /// What quality, price and time each count for.
    pub weights: Weights,
    /// What a good result is worth, if the task or the market says.
    pub value: Option<Money>,
    /// How many more times the task may be auctioned if this attempt fails.
    pub reposts_left: u32,
    /// Whether an agent has already failed the task.
    pub is_repost: bool,
    /// Whether anything will check the result.
    pub checked: bool,
    /// Until the task's deadline.
    pub time_left: Span,
}

/// An eligible agent's bid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidate<'a> {
    /// The bidder's name.
    pub agent: &'a str,
    /// What it expects the attempt to cost.
    pub quote: Money,
    /// How sure it claims to be, from 0 to 1.
    pub confidence: f64,
    /// As stated, else as measured by the market, else zero.
    pub eta: Span,
    /// The operator's starting belief in its pass rate.
    pub quality: Option<f64>,
    /// How many parts of the task's domain it names.
    pub specificity: usize,
    /// Its place in the config.
    pub config_order: usize,
}

/// A bid beside its bidder's record, while it is scored and sorted.
struct Entry<'a> {
    candidate: &'a Candidate<'a>,
    record: Option<&'a AgentRecord>,
    bid: ScoredBid,
}

/// Scores the bids, and returns them best first with every term of each score.
pub fn rank(contest: &Contest, candidates: &[Candidate], reputation: &Reputation) -> Ranking {
    let mut entries: Vec<_> = candidates
        .iter()
        .map(|candidate| Entry::new(candidate, contest.domain, reputation))
        .collect();
    let mut stakes = None;
    match contest.rule {
        Rule::Learned => stakes = Some(learned::score(contest, &mut entries, reputation)),
        Rule::Utility => textbook::score_utility(contest.weights, &mut entries),
        Rule::Confidence => textbook::score_confidence(&mut entries),
    }
    for Entry { bid, .. } in &mut entries {
        bid.score = bid.gain - bid.cost - bid.retry - bid.delay;
    }
    Ranking {
        rule: contest.rule.into(),
        weights: contest.weights,
        bids: order::best_first(contest.rule, entries),
        stakes,
    }
}

/// Whether a bid has enough of a chance, beside the others in `ranking`, to be worth a task while
/// better bidders are busy. Only the `learned` rule knows of any that has not.
pub fn is_able(bid: &ScoredBid, ranking: &Ranking) -> bool {
    ranking.rule() != Rule::Learned
        || learned::merit(bid) >= learned::least_able(ranking.bids.iter())
}

impl<'a> Entry<'a> {
    fn new(candidate: &'a Candidate, domain: &str, reputation: &'a Reputation) -> Self {
        let record = reputation.agent(candidate.agent);
        let work = record.and_then(|record| record.domains.get(domain));
        let (passes, attempts) = work.map_or((0, 0), reputation::counts);
        let bid = ScoredBid {
            agent: candidate.agent.to_owned(),
            quote: candidate.quote,
            confidence: candidate.confidence,
            eta: candidate.eta,
            price: candidate.quote.dollars(),
            passes,
            attempts,
            ..ScoredBid::default()
        };
        Self {
            candidate,
            record,
            bid,
        }
    }
}
