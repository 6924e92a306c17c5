//! One sentence for each agent in an auction.

use tenderbus_core::award;
use tenderbus_proto::{Basis, Rule, Scoreboard, ScoredBid, Tiebreak};

use super::{dollars, percent};

pub(super) fn for_winner(board: &Scoreboard) -> String {
    if board.winner.is_empty() {
        return "No agent could take the task.".into();
    }
    let how = match board.basis() {
        Basis::BestBid => on_merit(board),
        Basis::MaxWait => {
            "won as the best free bidder, since the task could wait no longer for a better one"
                .into()
        }
        Basis::Spill => {
            "won because the better bidders could not finish their backlog by the deadline".into()
        }
        Basis::Emitter => "got the request because it continues that agent's own turn".into(),
        Basis::Role => "got the task because it was its turn in the task's role".into(),
        Basis::RoleFallback => "got the task through its role, because nobody bid".into(),
    };
    format!("{} {how}.", board.winner)
}

fn on_merit(board: &Scoreboard) -> String {
    let mut from_winner = board
        .ranking
        .bids
        .iter()
        .skip_while(|bid| bid.agent != board.winner);
    let (Some(winner), Some(next)) = (from_winner.next(), from_winner.next()) else {
        let alone = board.ranking.bids.len() <= 1;
        return format!(
            "won as the only {}",
            if alone {
                "bidder"
            } else {
                "bidder that could take it"
            }
        );
    };
    if let Some(shortfall) = tie_shortfall(next.tiebreak()) {
        return format!("won a tie with {}, which {shortfall}", next.agent);
    }
    let edge = Edge::of(winner, next, board.ranking.rule());
    format!(
        "won, ahead of {}, on {} ({} against {})",
        next.agent, edge.name, edge.ahead, edge.behind
    )
}

pub(super) fn for_loser(bid: &ScoredBid, board: &Scoreboard) -> String {
    let bids = &board.ranking.bids;
    let ahead: Vec<_> = bids
        .iter()
        .take_while(|other| other.agent != bid.agent)
        .collect();
    let winner = ahead.iter().find(|other| other.agent == board.winner);
    let tie = ahead.last().zip(tie_shortfall(bid.tiebreak()));
    let how = match (board.basis(), winner, tie) {
        (Basis::Emitter, ..) => "had no part in the turn that the request continues".into(),
        (_, None, _) if !award::is_able(bid, &board.ranking) => {
            format!(
                "was passed over, with a chance of only {}",
                percent(bid.chance)
            )
        }
        (Basis::BestBid, None, _) => "could not take the task".into(),
        (_, None, _) => "scored higher, but was busy".into(),
        (_, Some(winner), Some((before, shortfall))) if award::is_tie(winner.score, bid.score) => {
            format!("tied with {}, but {shortfall}", before.agent)
        }
        (_, Some(winner), _) => {
            let edge = Edge::of(winner, bid, board.ranking.rule());
            format!(
                "lost on {} ({} against {})",
                edge.name, edge.behind, edge.ahead
            )
        }
    };
    format!("{} {how}.", bid.agent)
}

/// What did most to put one bid ahead of another, with each one's figure.
struct Edge {
    name: &'static str,
    ahead: String,
    behind: String,
}

impl Edge {
    fn of(ahead: &ScoredBid, behind: &ScoredBid, rule: Rule) -> Self {
        let on_chance = (ahead.gain - ahead.retry) - (behind.gain - behind.retry);
        let (on_price, on_time) = (behind.cost - ahead.cost, behind.delay - ahead.delay);
        let edge = |name, figure: fn(&ScoredBid) -> String| Self {
            name,
            ahead: figure(ahead),
            behind: figure(behind),
        };
        if on_chance >= on_price.max(on_time) {
            let name = match rule {
                Rule::Learned if ahead.rate <= behind.rate && ahead.grace > behind.grace => {
                    "the chance that a trial is given"
                }
                Rule::Learned => "the chance of a pass",
                Rule::Utility => "confidence after penalties",
                Rule::Confidence => "stated confidence",
            };
            edge(name, |bid| percent(bid.chance))
        } else if on_price >= on_time {
            edge("price", |bid| dollars(bid.price))
        } else {
            edge("time", |bid| match bid.eta.micros() {
                0 => "not yet timed".into(),
                _ => bid.eta.to_string(),
            })
        }
    }
}

fn tie_shortfall(tiebreak: Tiebreak) -> Option<&'static str> {
    match tiebreak {
        Tiebreak::None => None,
        Tiebreak::Passes => Some("has fewer verified passes in the domain"),
        Tiebreak::Specificity => Some("serves a less specific domain"),
        Tiebreak::Steadiness => Some("has shown a less steady delivery time"),
        Tiebreak::ConfigOrder => Some("comes later in the config"),
        Tiebreak::Name => Some("comes later by name"),
    }
}
