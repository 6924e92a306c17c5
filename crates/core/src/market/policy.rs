//! A task's terms, with the market's defaults filled in.

use tenderbus_proto::{Assign, AuctionKind, Money, Rule, Span, Task, TaskSpec, Terms, Weights};

use crate::award;

const DEADLINE: Span = Span::from_secs(24 * 60 * 60);
const REPOSTS: u32 = 2;

/// Reads each term from the task, else the market, else the built-in default.
#[derive(Clone, Copy, Debug)]
pub(super) struct Policy<'a> {
    own: Option<&'a Terms>,
    market: &'a Terms,
}

impl<'a> Policy<'a> {
    pub fn of(spec: &'a TaskSpec, market: &'a Terms) -> Self {
        Self {
            own: spec.terms.as_deref(),
            market,
        }
    }

    fn term<T>(self, read: impl Fn(&'a Terms) -> Option<T>) -> Option<T> {
        self.own.and_then(&read).or_else(|| read(self.market))
    }

    pub fn max_cost(self) -> Option<Money> {
        self.term(|terms| terms.max_cost)
    }

    pub fn max_turns(self) -> Option<u32> {
        self.term(|terms| terms.max_turns)
    }

    pub fn payer(self) -> Option<&'a str> {
        self.term(|terms| terms.payer.as_deref())
    }

    pub fn value(self) -> Option<Money> {
        self.term(|terms| terms.value)
    }

    pub fn deadline(self) -> Span {
        self.term(|terms| terms.deadline).unwrap_or(DEADLINE)
    }

    pub fn max_wait(self) -> Option<Span> {
        let when_fast = (self.weights() == award::FAST).then_some(Span::ZERO);
        self.term(|terms| terms.max_wait).or(when_fast)
    }

    /// Empty if any agent may bid.
    pub fn agents(self) -> &'a [String] {
        let listed = |terms: &'a Terms| Some(terms.agents.as_slice()).filter(|it| !it.is_empty());
        self.term(listed).unwrap_or_default()
    }

    pub fn role(self) -> Option<&'a str> {
        self.term(|terms| terms.role.as_deref())
    }

    pub fn assigns_by_role(self) -> bool {
        self.term(|terms| terms.assign) == Some(Assign::Role.into())
    }

    pub fn is_open_auction(self) -> bool {
        self.term(|terms| terms.auction) == Some(AuctionKind::Open.into())
    }

    pub fn rule(self) -> Rule {
        self.term(|terms| Rule::try_from(terms.rule?).ok())
            .unwrap_or_default()
    }

    pub fn weights(self) -> Weights {
        self.term(|terms| terms.weights).unwrap_or(award::BALANCED)
    }

    pub fn reposts(self) -> u32 {
        self.term(|terms| terms.reposts).unwrap_or(REPOSTS)
    }

    pub fn priority(self) -> i32 {
        self.term(|terms| terms.priority).unwrap_or(0)
    }

    /// A market that demands zero data retention cannot be talked out of it by a task.
    pub fn zdr(self) -> bool {
        self.market.zdr() || self.own.is_some_and(Terms::zdr)
    }

    pub fn auto_approve(self) -> bool {
        self.term(|terms| terms.auto_approve).unwrap_or(true)
    }
}

impl super::Market {
    pub(super) fn policy<'a>(&'a self, task: &'a Task) -> Policy<'a> {
        Policy::of(&task.spec, &self.settings.defaults)
    }
}
