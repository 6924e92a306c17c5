use proptest::prelude::*;
use tenderbus_proto::{Outcome, Tiebreak};

use super::*;

fn dollars(amount: f64) -> Money {
    Money::from_dollars(amount).unwrap()
}

fn contest(rule: Rule) -> Contest<'static> {
    Contest {
        domain: "code",
        rule,
        weights: BALANCED,
        value: None,
        reposts_left: 2,
        is_repost: false,
        checked: true,
        time_left: Span::from_secs(24 * 3600),
    }
}

fn learned(weights: Weights) -> Contest<'static> {
    Contest {
        weights,
        ..contest(Rule::Learned)
    }
}

fn bid(agent: &str, price: f64) -> Candidate<'_> {
    Candidate {
        agent,
        quote: dollars(price),
        confidence: 1.0,
        eta: Span::ZERO,
        quality: None,
        specificity: 0,
        config_order: 0,
    }
}

fn timed(agent: &str, price: f64, seconds: u64) -> Candidate<'_> {
    Candidate {
        eta: Span::from_secs(seconds),
        ..bid(agent, price)
    }
}

/// Each agent's verdicts in turn, as `+` and `-`.
fn records(histories: &[(&str, &str)]) -> Reputation {
    let mut reputation = Reputation::default();
    for (agent, history) in histories {
        for verdict in history.chars() {
            reputation.record(&Outcome {
                agent: (*agent).into(),
                domain: "code".into(),
                passed: Some(verdict == '+'),
                quote: Money::MAX,
                ..Outcome::default()
            });
        }
    }
    reputation
}

#[test]
fn reweighing_an_auction_is_the_same_as_holding_it_under_those_weights() {
    let reputation = records(&[("a", "+-+--"), ("b", "++++-"), ("c", "-----")]);
    let bids = [
        timed("a", 0.01, 90),
        timed("b", 0.2, 5),
        timed("c", 0.001, 1),
        bid("d", 0.05),
    ];
    for rule in [Rule::Learned, Rule::Utility, Rule::Confidence] {
        let held = rank(&contest(rule), &bids, &reputation);
        for weights in [BALANCED, FAST, CHEAP, weights(9.0, 0.1, 0.0)] {
            let contest = Contest {
                weights,
                ..contest(rule)
            };
            let expected = rank(&contest, &bids, &reputation);
            assert_eq!(reweigh(&held, weights), expected);
        }
    }
}

fn winner(contest: Contest, bids: &[Candidate], reputation: &Reputation) -> String {
    rank(&contest, bids, reputation).bids.remove(0).agent
}

fn assert_close(actual: f64, expected: f64) {
    assert!(
        (actual - expected).abs() < 1e-9,
        "{actual} is not {expected}"
    );
}

#[test]
fn utility_is_confidence_less_dollars_and_hours() {
    let claim = Candidate {
        confidence: 0.9,
        ..timed("a", 0.1, 360)
    };
    for (weights, expected) in [(BALANCED, 0.7), (FAST, 0.35), (CHEAP, 0.35)] {
        let contest = Contest {
            weights,
            ..contest(Rule::Utility)
        };
        assert_close(
            rank(&contest, &[claim], &records(&[])).bids[0].score,
            expected,
        );
    }
}

#[test]
fn under_utility_one_failure_in_three_costs_two_thirds_and_two_cost_all() {
    let claim = Candidate {
        confidence: 0.9,
        ..bid("a", 0.0)
    };
    for (history, expected) in [("", 0.9), ("+-+", 0.3), ("-+-", 0.0)] {
        let ranking = rank(
            &contest(Rule::Utility),
            &[claim],
            &records(&[("a", history)]),
        );
        assert_close(ranking.bids[0].score, expected);
    }
}

#[test]
fn confidence_ignores_price_and_record_and_ties_by_config_order() {
    let bids = [
        Candidate {
            confidence: 0.9,
            ..bid("modest", 0.0)
        },
        Candidate {
            config_order: 2,
            ..bid("a", 0.0)
        },
        Candidate {
            config_order: 1,
            ..bid("z", 9.0)
        },
    ];
    let reputation = records(&[("a", "+++"), ("z", "---")]);
    assert_eq!(winner(contest(Rule::Confidence), &bids, &reputation), "z");
}

#[test]
fn ties_go_down_the_chain() {
    let mut reputation = records(&[("f-proven", "+")]);
    for (agent, seconds) in [("d-steady", [2, 2]), ("c-erratic", [1, 3])] {
        for took in seconds.map(Span::from_secs).map(Some) {
            reputation.record(&Outcome {
                agent: agent.into(),
                took,
                ..Outcome::default()
            });
        }
    }
    let later = |agent| Candidate {
        config_order: 1,
        ..bid(agent, 0.0)
    };
    let bids = [
        later("b"),
        later("a"),
        bid("z-listed-first", 0.0),
        later("c-erratic"),
        later("d-steady"),
        Candidate {
            specificity: 1,
            ..later("e-specific")
        },
        Candidate {
            confidence: 1.0 - 1e-10,
            ..later("f-proven")
        },
    ];
    let ranking = rank(&contest(Rule::Utility), &bids, &reputation);
    let order: Vec<_> = ranking
        .bids
        .iter()
        .map(|bid| (&*bid.agent, bid.tiebreak()))
        .collect();
    let expected = [
        ("f-proven", Tiebreak::None),
        ("e-specific", Tiebreak::Passes),
        ("d-steady", Tiebreak::Specificity),
        ("c-erratic", Tiebreak::Steadiness),
        ("z-listed-first", Tiebreak::Steadiness),
        ("a", Tiebreak::ConfigOrder),
        ("b", Tiebreak::Name),
    ];
    assert_eq!(order, expected);
}

#[test]
fn the_cheap_agent_goes_first_and_the_last_try_goes_to_the_likeliest() {
    let bids = [bid("cheap", 0.001), bid("dear", 0.02)];
    let reputation = records(&[("dear", &"+".repeat(20)), ("cheap", &"+-".repeat(10))]);
    assert_eq!(winner(learned(BALANCED), &bids, &reputation), "cheap");
    let last = Contest {
        reposts_left: 0,
        is_repost: true,
        ..learned(BALANCED)
    };
    assert_eq!(winner(last, &bids, &reputation), "dear");
}

#[test]
fn a_high_value_buys_the_stronger_agent_at_once() {
    let bids = [bid("cheap", 0.001), bid("dear", 0.02)];
    let precious = Contest {
        value: Some(dollars(10.0)),
        ..learned(BALANCED)
    };
    assert_eq!(winner(precious, &bids, &records(&[])), "dear");
}

#[test]
fn a_claim_can_lower_a_chance_and_never_raise_it() {
    let chance = |confidence| {
        let claim = Candidate {
            confidence,
            quality: Some(0.6),
            ..bid("a", 1.0)
        };
        rank(&learned(BALANCED), &[claim], &records(&[])).bids[0].chance
    };
    assert_close(chance(1.0), 0.6);
    assert_close(chance(0.2), 0.2);
}

#[test]
fn unchecked_work_stakes_the_whole_value_and_takes_price_for_skill() {
    let unchecked = Contest {
        checked: false,
        ..learned(BALANCED)
    };
    let ranking = rank(
        &unchecked,
        &[bid("cheap", 0.1), bid("dear", 1.0)],
        &records(&[]),
    );
    let stakes = ranking.stakes.unwrap();
    assert_close(stakes.stake, stakes.value);
    assert_eq!(ranking.bids[0].agent, "dear");
    assert_close(ranking.bids[0].prior, 0.9);
    assert_close(ranking.bids[1].prior, 0.5);
}

#[test]
fn cheap_names_do_not_drag_the_value_down() {
    let mut bids = vec![bid("small", 0.2), bid("large", 1.0)];
    let value = |bids: &[_]| {
        rank(&learned(BALANCED), bids, &records(&[]))
            .stakes
            .unwrap()
            .value
    };
    let alone = value(&bids);
    bids.extend([bid("liar", 0.1); 50]);
    assert_close(value(&bids), alone);
}

#[test]
fn fast_takes_the_quicker_bidder_and_the_other_presets_the_cheaper() {
    let proven = "+".repeat(50);
    let known = [("quick", &*proven), ("thrifty", &*proven)];
    for reputation in [
        records(&[]),
        records(&known[..1]),
        records(&known[1..]),
        records(&known),
    ] {
        for (times, price) in [(3, 0.3), (3, 0.0), (10, 0.1)] {
            let bids = [timed("quick", 1.0, 2), timed("thrifty", price, 2 * times)];
            assert_eq!(winner(learned(FAST), &bids, &reputation), "quick");
            assert_eq!(winner(learned(BALANCED), &bids, &reputation), "thrifty");
            assert_eq!(winner(learned(CHEAP), &bids, &reputation), "thrifty");
        }
    }
}

#[test]
fn no_preset_takes_a_bidder_that_always_fails() {
    let bids = [
        timed("useless", 0.0, 1),
        timed("fair", 0.2, 60),
        timed("dear", 1.0, 60),
    ];
    let reputation = records(&[
        ("fair", "++++-++++"),
        ("dear", "++++"),
        ("useless", &"-".repeat(10)),
    ]);
    let ranking = rank(&learned(FAST), &bids, &reputation);
    let hopeless = ranking.bids.iter().filter(|bid| !is_able(bid, &ranking));
    assert!(hopeless.map(|bid| &bid.agent).eq(["useless"]));
    for (name, weights) in PRESETS {
        assert_eq!(
            winner(learned(weights), &bids, &reputation),
            "fair",
            "{name}"
        );
    }
}

#[test]
fn a_near_deadline_buys_speed() {
    let bids = [timed("quick", 1.0, 5), timed("thrifty", 0.1, 50)];
    let urgent = Contest {
        time_left: Span::from_secs(60),
        ..learned(BALANCED)
    };
    assert_eq!(winner(urgent, &bids, &records(&[])), "quick");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_ranking_is_finite_sorted_and_blind_to_the_order_of_bids(
        offers in prop::collection::vec((0..4_u8, 0..3_u8, 0..3_u64), 0..6),
        history in "[+-]{0,12}",
        rule in prop::sample::select(&[Rule::Learned, Rule::Utility, Rule::Confidence][..]),
        preset in prop::sample::select(&PRESETS[..]),
        (reposts_left, checked, seconds_left) in (0..3_u32, any::<bool>(), 0..100_u64),
    ) {
        let mut bids: Vec<_> = offers.iter().zip(["a", "b", "c", "d", "e", "f"]).map(
            |(&(price, halves, seconds), agent)| Candidate {
                confidence: f64::from(halves) / 2.0,
                ..timed(agent, price.into(), seconds)
            },
        ).collect();
        let time_left = Span::from_secs(seconds_left);
        let contest = Contest { weights: preset.1, reposts_left, checked, time_left, ..contest(rule) };
        let reputation = records(&[("a", &history)]);
        let ranking = rank(&contest, &bids, &reputation);
        prop_assert_eq!(ranking.bids.len(), bids.len());
        prop_assert!(ranking.bids.iter().all(|bid| bid.score.is_finite()));
        prop_assert!(ranking.bids.is_sorted_by(|a, b| a.score >= b.score - 1e-6));
        bids.reverse();
        prop_assert_eq!(rank(&contest, &bids, &reputation), ranking);
    }
}
