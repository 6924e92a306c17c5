//! The bid that a task's saving is measured against.

use tenderbus_proto::{Money, Tariff};

use super::field::Field;

impl Field {
    /// The price of the bidder that quoted most, if that is more than the one in `place` did.
    pub fn dearer_than(&self, place: usize) -> Option<Tariff> {
        let own = self.contenders.get(place)?.price.quote;
        let bids = self.contenders.iter().zip(&self.board.ranking.bids);
        let prices = bids.filter_map(|(contender, bid)| match contender.offer.tariff {
            // Its quote is only a ceiling, so it counts once its bills have shown the real price.
            Tariff { reported: true, .. } => Money::from_dollars(bid.price)
                .ok()
                .filter(|&usual| usual < bid.quote)
                .map(|usual| (usual, Tariff::flat(usual))),
            tariff => Some((bid.quote, tariff)),
        });
        let dearer = prices.filter(|&(price, _)| price > own);
        dearer.max_by_key(|&(price, _)| price).map(|it| it.1)
    }
}
