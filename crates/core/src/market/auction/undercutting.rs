//! Open auctions: later rounds, in which bidders learn the lowest price and may go below it.

use tenderbus_proto::{Money, Offer, Task};

use super::{Call, Said};
use crate::market::Market;
use crate::market::lanes::LaneId;
use crate::market::pricing::{self, Size};
use crate::market::roster::AgentId;

const OPEN_ROUNDS: u32 = 3;

impl Market {
    /// The next round of an open auction, for all but the lowest bidder.
    pub(super) fn undercutting_call(&mut self, id: LaneId) -> Option<Call> {
        let (bids, task) = (&self.lanes.get(id)?.bids, self.head_of(id)?);
        let goes_on = bids.open_rounds == 0 || bids.prices_moved;
        if !self.policy(task).is_open_auction() || bids.open_rounds + 1 >= OPEN_ROUNDS || !goes_on {
            return None;
        }
        let quotes = bids
            .offers()
            .filter_map(|(agent, offer)| Some((self.quote_of(task, agent, offer)?, agent)));
        let (lowest, leader) = quotes.min()?;
        let agents: Vec<_> = bids
            .offers()
            .map(|(id, _)| id)
            .filter(|&id| id != leader)
            .collect();
        let bids = &mut self.lanes.get_mut(id)?.bids;
        (bids.open_rounds, bids.prices_moved) = (bids.open_rounds + 1, false);
        (!agents.is_empty()).then_some(Call {
            agents,
            with_viewing: false,
            price_to_beat: Some(lowest),
        })
    }

    /// In a later round only the price can change, and only downwards.
    pub(super) fn undercut(&mut self, id: LaneId, bidder: AgentId, offer: Offer) -> Option<()> {
        let task = self.head_of(id)?;
        let Said::Offer(old) = self.lanes.get(id)?.bids.said(bidder)? else {
            return None;
        };
        let lowered = Offer {
            tariff: offer.tariff,
            ..old.clone()
        };
        if self.quote_of(task, bidder, &lowered) < self.quote_of(task, bidder, old) {
            let bids = &mut self.lanes.get_mut(id)?.bids;
            bids.answers.get_mut(&bidder)?.said = Said::Offer(lowered);
            bids.prices_moved = true;
        }
        Some(())
    }

    fn quote_of(&self, task: &Task, agent: AgentId, offer: &Offer) -> Option<Money> {
        let profile = &self.roster.get(agent)?.profile;
        Some(pricing::price(&offer.tariff, profile, Size::of_next_attempt(task), None).quote)
    }
}
