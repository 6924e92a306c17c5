//! What a batch is likely to cost, and how long it is likely to take.
//!
//! The rows flow as the market would send them: to the best bidder as far as it can finish them by
//! the deadline, the rest to the next best, and failures round again without the agent that failed.

use std::collections::VecDeque;

use tenderbus_proto::{Money, Rule, ScoredBid, Span};

use crate::award::{self, Candidate, Contest};
use crate::market::{PLANNED_SHARE, pace};
use crate::reputation::Reputation;

/// After this many checked attempts, an agent's own pass rate counts and the rule's prior does not.
const TELLING_ATTEMPTS: u64 = 10;

/// How much work an agent can take on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Supply<'a> {
    /// The agent's name.
    pub agent: &'a str,
    /// Over all of its instances.
    pub slots: u32,
    /// Its limit on requests a minute.
    pub rpm: Option<u32>,
    /// Its limit on tokens a minute.
    pub tpm: Option<u32>,
}

/// Rows that an auction cannot tell apart.
#[derive(Clone, Debug)]
pub struct Load<'a> {
    /// How many there are.
    pub rows: u64,
    /// The tokens that one attempt reads and writes.
    pub tokens: u64,
    /// Their first auction.
    pub contest: Contest<'a>,
    /// The eligible agents. An `eta` of zero is unknown.
    pub candidates: Vec<Candidate<'a>>,
}

/// The expected course of a batch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Forecast {
    /// The work of each agent that gets any.
    pub shares: Vec<Share>,
    /// Rows that no agent may take.
    pub unserved: u64,
    /// Rows for which no agent has time before the deadline.
    pub late: f64,
    /// Rows that every try fails.
    pub failed: f64,
}

/// One agent's part of a forecast.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Share {
    /// The agent's name.
    pub agent: String,
    /// How many attempts it makes.
    pub attempts: f64,
    /// What those cost.
    pub cost: Money,
    /// How long they keep it busy; if its pace is unknown, the least that its rate limits allow.
    pub busy: Span,
    /// Whether its pace is unknown.
    pub is_untimed: bool,
}

/// Forecasts `loads`, of which the earlier have the first claim on the agents' time.
pub fn forecast(loads: &[Load], supplies: &[Supply], reputation: &Reputation) -> Forecast {
    let mut forecast = Forecast::default();
    for load in loads {
        if load.candidates.is_empty() {
            forecast.unserved += load.rows;
        } else {
            forecast.place(load, supplies, reputation);
        }
    }
    forecast
}

impl Forecast {
    /// What all of it costs.
    pub fn cost(&self) -> Money {
        self.shares.iter().map(|share| share.cost).sum()
    }

    /// How long all of it takes: at least this, if any share is untimed.
    pub fn time(&self) -> Span {
        self.shares
            .iter()
            .map(|share| share.busy)
            .max()
            .unwrap_or_default()
    }

    fn place(&mut self, load: &Load, supplies: &[Supply], reputation: &Reputation) {
        let mut auctions =
            VecDeque::from([(load.rows as f64, load.contest, load.candidates.clone())]);
        while let Some((mut rows, contest, candidates)) = auctions.pop_front() {
            let ranking = award::rank(&contest, &candidates, reputation);
            let bids = &ranking.bids;
            let spill = bids
                .iter()
                .skip(1)
                .filter(|bid| award::is_able(bid, &ranking));
            for bid in bids.first().into_iter().chain(spill) {
                let supply = supplies.iter().find(|supply| supply.agent == bid.agent);
                let pace = supply.map_or(0.0, |supply| supply.seconds_a_row(bid.eta, load.tokens));
                let taken = self.assign(bid, rows, pace, contest.time_left);
                rows -= taken;
                let failures = taken * (1.0 - pass_rate(bid, bids, &contest));
                let mut others = candidates.clone();
                others.retain(|candidate| candidate.agent != bid.agent);
                match contest.reposts_left.checked_sub(1) {
                    // Following every sliver through many reposts would take factorial time.
                    Some(reposts_left) if failures > 0.01 && !others.is_empty() => {
                        let contest = Contest {
                            reposts_left,
                            is_repost: true,
                            ..contest
                        };
                        auctions.push_back((failures, contest, others));
                    }
                    _ => self.failed += failures,
                }
            }
            self.late += rows;
        }
    }

    /// Gives the bidder as many of `rows` as it still has time for, and returns how many that is.
    fn assign(&mut self, bid: &ScoredBid, rows: f64, pace: f64, time_left: Span) -> f64 {
        let known = self
            .shares
            .iter()
            .position(|share| share.agent == bid.agent);
        let busy = known
            .and_then(|index| self.shares.get(index))
            .map_or(0.0, |share| share.busy.secs_f64());
        let room = (time_left.secs_f64() * PLANNED_SHARE - busy).max(0.0);
        let taken = if pace > 0.0 {
            rows.min(room / pace)
        } else {
            rows
        };
        if taken > 0.0 && known.is_none() {
            self.shares.push(Share {
                agent: bid.agent.clone(),
                ..Share::default()
            });
        }
        if let Some(share) = self
            .shares
            .iter_mut()
            .find(|share| share.agent == bid.agent)
        {
            share.attempts += taken;
            share.cost += Money::from_nanos((bid.quote.nanos() as f64 * taken).round() as i64);
            share.busy = Span::from_secs_f64(busy + taken * pace);
            share.is_untimed |= bid.eta == Span::ZERO;
        }
        taken
    }
}

impl Supply<'_> {
    /// The time between two rows, under whichever of its limits binds.
    fn seconds_a_row(&self, eta: Span, tokens: u64) -> f64 {
        let by_slots = eta.secs_f64() / f64::from(self.slots.max(1));
        by_slots.max(pace::ceiling(self.rpm, self.tpm, tokens).recip())
    }
}

/// A small trial often reaches only the cheapest agent. One that it did not reach is taken to do
/// no worse than a cheaper one that it did.
fn pass_rate(bid: &ScoredBid, rivals: &[ScoredBid], contest: &Contest) -> f64 {
    let measured = |bid: &ScoredBid| {
        (bid.attempts >= TELLING_ATTEMPTS).then(|| bid.passes as f64 / bid.attempts as f64)
    };
    let presumed = || {
        let believed = if contest.rule == Rule::Learned {
            bid.rate
        } else {
            bid.chance
        };
        let cheaper = rivals.iter().filter(|rival| rival.quote <= bid.quote);
        cheaper.filter_map(measured).fold(believed, f64::max)
    };
    if contest.checked {
        measured(bid).unwrap_or_else(presumed)
    } else {
        1.0
    }
}

#[cfg(test)]
mod tests {
    use tenderbus_proto::Outcome;

    use super::*;

    const HOUR: u64 = 3600;

    /// 50,000 rows for a free agent at 5 s a row, and a paid one at $0.001 and `rpm`.
    fn invoices(hours: u64, rpm: u32, passes_in_100: [u64; 2]) -> Forecast {
        let mut reputation = Reputation::default();
        for (agent, passes) in ["free", "paid"].into_iter().zip(passes_in_100) {
            for job in 0..100 {
                reputation.record(&Outcome {
                    agent: agent.into(),
                    domain: "general".into(),
                    passed: Some(job >= 100 - passes),
                    confidence: 1.0,
                    ..Outcome::default()
                });
            }
        }
        let candidate = |agent, nanos, seconds| Candidate {
            agent,
            quote: Money::from_nanos(nanos),
            confidence: 1.0,
            eta: Span::from_secs(seconds),
            quality: None,
            specificity: 0,
            config_order: 0,
        };
        let load = Load {
            rows: 50_000,
            tokens: 1000,
            contest: Contest {
                domain: "general",
                rule: Rule::Learned,
                weights: award::BALANCED,
                value: None,
                reposts_left: 2,
                is_repost: false,
                checked: true,
                time_left: Span::from_secs(hours * HOUR),
            },
            candidates: vec![candidate("free", 0, 5), candidate("paid", 1_000_000, 2)],
        };
        let supply = |agent, slots, rpm| Supply {
            agent,
            slots,
            rpm,
            tpm: None,
        };
        forecast(
            &[load],
            &[supply("free", 1, None), supply("paid", 16, Some(rpm))],
            &reputation,
        )
    }

    #[test]
    fn only_what_the_free_agent_cannot_finish_is_bought() {
        let forecast = invoices(16, 500, [100, 100]);
        assert_eq!(forecast.shares[0].attempts.round(), 11_174.0);
        assert_eq!(forecast.cost(), Money::from_nanos(38_825_600_000));
        assert_eq!(
            (forecast.time().secs_f64().round(), forecast.late),
            (55_872.0, 0.0)
        );
    }

    #[test]
    fn failures_are_bought_again() {
        assert_eq!(invoices(100, 500, [90, 100]).cost().to_string(), "$5.00");
    }

    #[test]
    fn nothing_spills_to_a_hopeless_agent() {
        let shares = invoices(1, 100, [100, 0]).shares;
        assert!(shares.iter().all(|it| it.agent == "free"), "{shares:?}");
    }

    #[test]
    fn a_rate_limit_can_make_rows_late() {
        assert_eq!(
            invoices(1, 100, [100, 100]).late.round(),
            50_000.0 - 698.0 - 5_725.0
        );
    }
}
