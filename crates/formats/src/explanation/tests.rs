use tenderbus_core::award::{self, BALANCED, Candidate, Contest, FAST};
use tenderbus_core::reputation::Reputation;
use tenderbus_proto::{Basis, Cause, Money, Span, Weights};

use super::*;

/// An auction that `winner` won, among bids of a name, a price in cents, a confidence and seconds.
fn board(rule: Rule, weights: Weights, winner: &str, bids: &[(&str, i64, f64, u64)]) -> Scoreboard {
    let contest = Contest {
        domain: "x",
        rule,
        weights,
        value: None,
        reposts_left: 2,
        is_repost: false,
        checked: true,
        time_left: Span::from_secs(86_400),
    };
    let candidates =
        bids.iter()
            .zip(0..)
            .map(
                |(&(agent, cents, confidence, seconds), config_order)| Candidate {
                    agent,
                    quote: Money::from_nanos(cents * 10_000_000),
                    confidence,
                    eta: Span::from_secs(seconds),
                    quality: None,
                    specificity: 0,
                    config_order,
                },
            );
    Scoreboard {
        ranking: award::rank(
            &contest,
            &candidates.collect::<Vec<_>>(),
            &Reputation::default(),
        ),
        winner: winner.into(),
        ..Scoreboard::default()
    }
}

fn sentences(board: &Scoreboard) -> Vec<String> {
    let auction = Auction::decode(&board.encode_to_vec()).unwrap();
    let bids = auction.bids.into_iter().map(|bid| bid.why);
    bids.chain(auction.excluded.into_iter().map(|left_out| left_out.why))
        .collect()
}

#[test]
fn each_agent_gets_the_reason_that_weighed_most() {
    let bids = [("a", 1, 1.0, 0), ("b", 50, 1.0, 0), ("c", 1, 0.1, 0)];
    let mut board = board(Rule::Learned, BALANCED, "a", &bids);
    board.excluded.push(Exclusion {
        agent: "d".into(),
        cause: Cause::CircuitOpen.into(),
        detail: "bad key".into(),
    });
    let expected = [
        "a won, ahead of c, on the chance of a pass (51% against 10%).",
        "c lost on the chance of a pass (10% against 51%).",
        "b lost on price ($0.500 against $0.0100).",
        "d has an open circuit (bad key), and was left out.",
    ];
    assert_eq!(sentences(&board), expected);
}

#[test]
fn time_and_ties_are_named() {
    let race = board(
        Rule::Learned,
        FAST,
        "a",
        &[("a", 3, 1.0, 1), ("b", 1, 1.0, 9)],
    );
    assert_eq!(sentences(&race)[1], "b lost on time (9s against 1s).");
    let tie = board(
        Rule::Confidence,
        BALANCED,
        "z",
        &[("z", 9, 1.0, 0), ("a", 0, 1.0, 0)],
    );
    let expected = [
        "z won a tie with a, which comes later in the config.",
        "a tied with z, but comes later in the config.",
    ];
    assert_eq!(sentences(&tie), expected);
}

#[test]
fn a_better_bidder_that_lost_was_busy() {
    let mut board = board(
        Rule::Utility,
        BALANCED,
        "b",
        &[("a", 1, 1.0, 0), ("b", 2, 1.0, 0)],
    );
    board.set_basis(Basis::Spill);
    let sentences = sentences(&board);
    assert_eq!(sentences[0], "a scored higher, but was busy.");
    assert!(sentences[1].contains("deadline"));
}

#[test]
fn figures_keep_three_digits() {
    let shown = [0.0, 0.000_123_45, -45.67, 1234.5].map(three_digits);
    assert_eq!(shown, ["0", "0.000123", "-45.7", "1234"]);
}
