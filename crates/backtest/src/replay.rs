//! One pass over the tasks, under one policy, from a cold start.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tenderbus_core::award::{self, Candidate, Contest};
use tenderbus_core::reputation::Reputation;
use tenderbus_proto::{Money, Outcome, Rule, Span, Weights};

use crate::Policy;
use crate::outcomes::{Agent, Case, Cell, Outcomes};

/// The terms of every task in a replay.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Terms {
    /// How many times a failed task is auctioned again.
    pub reposts: u32,
    /// What a good result is worth; derived from the bids if absent.
    pub value: Option<Money>,
    /// What quality and price each count for.
    pub weights: Weights,
    /// The check on each attempt.
    pub review: Review,
}

impl Default for Terms {
    fn default() -> Self {
        Self {
            reposts: 2,
            value: None,
            weights: award::BALANCED,
            review: Review::default(),
        }
    }
}

/// The check on each attempt. The default is perfect and free.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Review {
    /// The share of wrong results that it passes.
    pub false_pass: f64,
    /// The share of right results that it fails.
    pub false_fail: f64,
    /// What each check costs.
    pub cost: Money,
}

/// What became of one task.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fate {
    /// The agents that tried it, in turn.
    pub tried: Vec<usize>,
    /// Whether it ended with a result that was both accepted and right.
    pub solved: bool,
    pub cost: Money,
}

#[derive(Clone, Copy)]
struct Bidder<'a> {
    agent: &'a Agent,
    cell: &'a Cell,
}

struct Replay<'a> {
    agents: &'a [Agent],
    policy: Policy,
    terms: Terms,
    luck: ChaCha8Rng,
    reputation: Reputation,
    /// The agent whose turn is next under round-robin.
    turn: usize,
}

/// Plays the tasks in the order that they have in `outcomes`.
pub(crate) fn replay(
    outcomes: &Outcomes,
    policy: Policy,
    mut terms: Terms,
    seed: u64,
) -> Vec<Fate> {
    if policy == Policy::StrongestOnce {
        (terms.reposts, terms.review) = (0, Review::default());
    }
    let mut replay = Replay {
        agents: &outcomes.agents,
        policy,
        terms,
        // Inverted, so that the check's errors are unrelated to the shuffle under the same seed.
        luck: ChaCha8Rng::seed_from_u64(!seed),
        reputation: Reputation::default(),
        turn: 0,
    };
    outcomes
        .cases
        .iter()
        .map(|case| replay.play(case))
        .collect()
}

impl<'a> Replay<'a> {
    fn play(&mut self, case: &'a Case) -> Fate {
        let bidder = |cell: &'a Cell| {
            Some(Bidder {
                agent: self.agents.get(cell.agent)?,
                cell,
            })
        };
        let mut bidders: Vec<_> = case.cells.iter().filter_map(bidder).collect();
        let mut fate = Fate::default();
        for failures in 0..=self.terms.reposts {
            let Some(winner) = self.choose(case, &bidders, failures) else {
                break;
            };
            let passed = self.check(winner.cell.success);
            self.learn(case, winner, passed, failures > 0);
            fate.tried.push(winner.cell.agent);
            fate.cost += winner.cell.cost + self.terms.review.cost;
            if passed {
                fate.solved = winner.cell.success;
                break;
            }
            bidders.retain(|bidder| bidder.cell.agent != winner.cell.agent);
        }
        fate
    }

    fn choose(&mut self, case: &Case, bidders: &[Bidder<'a>], failures: u32) -> Option<Bidder<'a>> {
        let mut all = bidders.iter().copied();
        match self.policy {
            Policy::Auction(rule) => {
                let winner = self.auction(rule, case, bidders, failures)?;
                all.find(|bidder| bidder.agent.name == winner)
            }
            Policy::Cheapest => all.min_by_key(|bidder| bidder.agent.quote),
            Policy::RoundRobin => {
                let next = all.min_by_key(|bidder| bidder.cell.agent < self.turn)?;
                self.turn = next.cell.agent + 1;
                Some(next)
            }
            Policy::Strongest | Policy::StrongestOnce => all.min_by(|a, b| {
                let stronger_first = b.agent.strength.total_cmp(&a.agent.strength);
                stronger_first.then(a.agent.quote.cmp(&b.agent.quote))
            }),
        }
    }

    fn auction(
        &self,
        rule: Rule,
        case: &Case,
        bidders: &[Bidder],
        failures: u32,
    ) -> Option<String> {
        let contest = Contest {
            domain: &case.domain,
            rule,
            weights: self.terms.weights,
            value: self.terms.value,
            reposts_left: self.terms.reposts - failures,
            is_repost: failures > 0,
            checked: true,
            // Recorded outcomes hold no times, so no bid has an ETA for a deadline to weigh.
            time_left: Span::ZERO,
        };
        let candidates: Vec<_> = bidders.iter().map(Bidder::candidate).collect();
        let ranking = award::rank(&contest, &candidates, &self.reputation);
        ranking.bids.into_iter().next().map(|bid| bid.agent)
    }

    fn check(&mut self, is_right: bool) -> bool {
        let review = self.terms.review;
        let error_rate = if is_right {
            review.false_fail
        } else {
            review.false_pass
        };
        is_right != (self.luck.random::<f64>() < error_rate)
    }

    fn learn(&mut self, case: &Case, winner: Bidder, passed: bool, repost: bool) {
        if let Policy::Auction(Rule::Learned | Rule::Utility) = self.policy {
            self.reputation.record(&Outcome {
                agent: winner.agent.name.clone(),
                domain: case.domain.clone(),
                passed: Some(passed),
                repost,
                confidence: winner.cell.confidence,
                quote: winner.agent.quote,
                billed: Some(winner.cell.cost),
                ..Outcome::default()
            });
        }
    }
}

impl<'a> Bidder<'a> {
    fn candidate(&self) -> Candidate<'a> {
        Candidate {
            agent: &self.agent.name,
            quote: self.agent.quote,
            confidence: self.cell.confidence,
            eta: Span::ZERO,
            quality: None,
            specificity: 0,
            config_order: self.cell.agent,
        }
    }
}
