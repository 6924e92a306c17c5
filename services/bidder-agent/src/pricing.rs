//! The price that an agent names.

use tenderbus_core::market::{self, Size};
use tenderbus_proto::{Lot, Money, Offer, Tariff};
use tenderbus_service::config::AgentConfig;

/// How far below the lowest price an agent goes in an open auction, in percent of that price.
const UNDERCUT: u64 = 10;

/// The offer that the config gives.
pub(crate) fn standing_offer(agent: &AgentConfig, lot: &Lot) -> Offer {
    Offer {
        tariff: match (lot.price_to_beat, agent.floor) {
            (Some(rival), Some(floor)) => {
                let asking = market::quote(&agent.profile(), Size::of_text(lot.prompt_bytes));
                undercut(agent.tariff, asking, rival, floor)
            }
            _ => agent.tariff,
        },
        confidence: agent.confidence,
        eta: agent.eta,
        appraisal: None,
    }
}

/// `list`, which comes to `asking` for this task, with all its parts lowered alike until it beats
/// `rival` or reaches `floor`.
fn undercut(list: Tariff, asking: Money, rival: Money, floor: Money) -> Tariff {
    let target = rival.scaled(100 - UNDERCUT, 100).max(floor);
    // A reported cost is whatever the command says, so there is no price to lower.
    if list.reported || asking < rival || asking <= target {
        return list;
    }
    let lowered =
        |part: Money| part.scaled(target.nanos().unsigned_abs(), asking.nanos().unsigned_abs());
    Tariff {
        per_task: lowered(list.per_task),
        per_million_input: lowered(list.per_million_input),
        per_million_output: lowered(list.per_million_output),
        reported: false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_price_is_undercut_only_when_needed_and_never_below_the_floor() {
        let [list, floor] = [1000, 600].map(Money::from_nanos);
        let answer = |rival| undercut(Tariff::flat(list), list, Money::from_nanos(rival), floor);
        let prices = [2000, 1000, 800, 650, 100].map(|rival| answer(rival).per_task.nanos());
        assert_eq!(prices, [1000, 900, 720, 600, 600]);
    }
}
