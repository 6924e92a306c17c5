//! The ways of choosing an agent that a backtest compares.

use tenderbus_proto::Rule;

/// A way of choosing among a task's bidders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// An auction under one of the market's rules.
    Auction(Rule),
    /// The lowest quote first.
    Cheapest,
    /// Each agent in turn.
    RoundRobin,
    /// The highest pass rate in hindsight first.
    Strongest,
    /// The highest pass rate in hindsight, with no check and no repost: life without a market.
    StrongestOnce,
}

impl Policy {
    /// The market's default rule.
    pub const LEARNED: Self = Self::Auction(Rule::Learned);

    /// Every policy, in the order of a report.
    pub const ALL: [Self; 7] = [
        Self::LEARNED,
        Self::Auction(Rule::Utility),
        Self::Auction(Rule::Confidence),
        Self::Cheapest,
        Self::RoundRobin,
        Self::Strongest,
        Self::StrongestOnce,
    ];

    /// The policy as reports name it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auction(rule) => rule.name(),
            Self::Cheapest => "cheapest",
            Self::RoundRobin => "round-robin",
            Self::Strongest => "strongest",
            Self::StrongestOnce => "strongest-once",
        }
    }
}
