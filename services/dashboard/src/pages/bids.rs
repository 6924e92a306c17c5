//! The bids of a task's auctions, as they were ranked or as other weights would rank them.

use axum::http::StatusCode;
use maud::{Markup, html};
use tenderbus_core::award::{self, BALANCED};
use tenderbus_formats::explanation::{Auction, Bid, Damaged, dollars, percent};
use tenderbus_proto::{Basis, Message, Money, Rule, Scoreboard, Span, Task, Weights};

use crate::error::{Error, Result};
use crate::link;
use crate::view::figures::{amount, money, span};
use crate::view::weights::{self, Sliders};
use crate::view::{chart, parts};

pub struct Auctions {
    /// One for each attempt, and then the one that found no winner, if there is one.
    boards: Vec<Scoreboard>,
    weights: Weights,
}

impl Auctions {
    pub fn of(task: &Task, sliders: &Sliders) -> Result<Self> {
        let held = task.attempts.iter().map(|attempt| &attempt.scoreboard);
        let unfilled = Some(&task.unfilled).filter(|it| !it.is_empty());
        let boards = held.chain(unfilled).cloned().map(Scoreboard::decode);
        let boards: Vec<_> = (boards.collect::<Result<_, _>>())
            .map_err(|_| Error::new(StatusCode::BAD_GATEWAY, Damaged))?;
        let used = boards.iter().rfind(|it| !it.ranking.bids.is_empty());
        let weights = sliders.read(used.map_or(BALANCED, |it| it.ranking.weights))?;
        Ok(Self { boards, weights })
    }

    pub fn latest(&self) -> Option<&Scoreboard> {
        self.boards.last()
    }

    /// One auction's bids, best first, and why each agent stands where it does.
    pub fn table(&self, place: usize) -> Markup {
        let Some(board) = self.boards.get(place) else {
            return html! {};
        };
        let supposed = self.supposing(board);
        let is_supposed = supposed.is_some();
        let auction = Auction::new(supposed.unwrap_or_else(|| board.clone()));
        let left_out = auction.excluded.iter().map(|it| &it.why);
        let asides: Vec<_> = left_out.chain(&auction.remarks).collect();
        let rows = html! {
            thead { tr {
                th { "Agent" }
                @for name in ["Confidence", "Price", "ETA", "Chance", "Score"] { th.number { (name) } }
            } }
            tbody { @for bid in &auction.bids { (row(bid, &board.winner, is_supposed)) } }
        };
        html! {
            p.why role="status" { (verdict(&auction, is_supposed)) }
            @if !auction.bids.is_empty() { div.bids { (parts::table("Bids", rows)) } }
            details.asides open[auction.bids.is_empty()] {
                summary { "Each score term by term, and who was left out" }
                ul {
                    @for bid in &auction.bids { li { (bid.why) " " span.muted { (terms(bid)) } } }
                    @for aside in asides { li { (aside) } }
                    @if let Some(stakes) = &auction.stakes {
                        li { "A good result was valued at " (dollars(stakes.value)) ", of which " (dollars(stakes.stake)) " rode on this attempt." }
                    }
                }
            }
        }
    }

    /// The auction under the sliders' weights, unless those are the ones that it was held under.
    fn supposing(&self, board: &Scoreboard) -> Option<Scoreboard> {
        if board.ranking.weights == self.weights {
            return None;
        }
        let ranking = award::reweigh(&board.ranking, self.weights);
        Some(Scoreboard {
            winner: ranking.bids.first()?.agent.clone(),
            basis: Basis::BestBid.into(),
            ranking,
            ..board.clone()
        })
    }

    pub fn sliders(&self, task: &Task) -> Markup {
        let Some(board) = self.boards.iter().rfind(|it| !it.ranking.bids.is_empty()) else {
            return html! {};
        };
        html! {
            form.card.stack.side action="/task" data-reranks {
                h2 { "What if?" }
                p.muted {
                    @if board.ranking.rule() == Rule::Confidence { "This task's rule goes by stated confidence alone, so weights change nothing." }
                    @else { "Move a slider, and the market's own rule ranks the same bids again. The award stands." }
                }
                (parts::naming(task))
                div data-still { (weights::sliders(self.weights)) }
                button.unscripted { "Rank again" }
                @if board.ranking.weights != self.weights { a href=(link::task(task)) { "Back to the weights that were used" } }
                dl.legend {
                    dt { "Confidence" } dd { "What the agent claims. A claim can lower its chance, but never raise it." }
                    dt { "Chance" } dd { "How likely a pass is, going by its record on checked work." }
                    dt { "Score" } dd { "The expected gain, less the price, the cost of a retry and the cost of waiting." }
                }
            }
        }
    }
}

fn verdict(auction: &Auction, is_supposed: bool) -> Markup {
    let best = auction.bids.first().map_or("", |bid| &bid.agent);
    let how = auction.why.strip_prefix(&format!("{best} won"));
    match how.filter(|_| is_supposed) {
        Some(how) => html! { "With these weights " strong { (best) } " would have won" (how) },
        None => html! { (auction.why) },
    }
}

fn row(bid: &Bid, winner: &str, is_supposed: bool) -> Markup {
    html! {
        tr.best[bid.won] {
            th scope="row" {
                span.agent { (bid.agent) } " "
                @if bid.won && is_supposed { (parts::pill("busy", "would win")) " " }
                @if bid.agent == winner { (parts::pill("good", "won")) }
                small {
                    @if bid.attempts == 0 { "no record here yet" }
                    @else { "passed " (bid.passes) " of " (bid.attempts) " here" }
                }
            }
            td.number data-name="Confidence" { (percent(bid.confidence)) }
            td.number data-name="Price" { (money(Money::from_dollars(bid.price).unwrap_or(Money::MAX))) }
            td.number data-name="ETA" {
                @match Span::from_secs_f64(bid.eta_seconds) { Span::ZERO => "–", eta => (span(eta)) }
            }
            td.number data-name="Chance" { (percent(bid.chance)) (chart::bar(&[("busy", bid.chance)], 1.0)) }
            td.number data-name="Score" { strong { (amount(bid.score)) } }
        }
    }
}

fn terms(bid: &Bid) -> String {
    let [gain, cost, retry, delay, score] =
        [bid.gain, bid.cost, bid.retry, bid.delay, bid.score].map(amount);
    format!("Gain {gain} − cost {cost} − retry {retry} − delay {delay} = {score}")
}
