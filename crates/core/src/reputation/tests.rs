use proptest::prelude::*;
use tenderbus_proto::{Message, Money, Outcome, PassCount, Span, Standings};

use super::*;

fn outcome(agent: &str, domain: &str, passed: bool) -> Outcome {
    Outcome {
        agent: agent.into(),
        domain: domain.into(),
        passed: Some(passed),
        ..Outcome::default()
    }
}

fn learned_from(outcomes: impl IntoIterator<Item = Outcome>) -> Reputation {
    let mut reputation = Reputation::default();
    for outcome in outcomes {
        reputation.record(&outcome);
    }
    reputation
}

fn price_after(bills: usize, quote: f64, billed: f64) -> f64 {
    let quote = Money::from_dollars(quote).unwrap();
    let bill = Outcome {
        quote,
        billed: Money::from_dollars(billed).ok(),
        ..outcome("a", "x", true)
    };
    expected_price(learned_from(vec![bill; bills]).agent("a").unwrap(), quote)
}

#[test]
fn first_tries_and_reposts_are_counted_apart_under_each_prefix() {
    let repost = Outcome {
        repost: true,
        ..outcome("a", "code.rust", false)
    };
    let reputation = learned_from([outcome("a", "code.python", true), repost]);
    let domains = &reputation.agent("a").unwrap().domains;
    assert_eq!(
        domains["code"].first_tries,
        PassCount {
            passes: 1,
            attempts: 1
        }
    );
    assert_eq!(
        domains["code"].reposts,
        PassCount {
            passes: 0,
            attempts: 1
        }
    );
    assert_eq!(counts(&domains["code.python"]), (1, 1));
    assert_eq!(reputation.verified("a"), (1, 2));
    assert_eq!(reputation.verified("stranger"), (0, 0));
}

#[test]
fn unchecked_work_teaches_only_price_and_time() {
    let unchecked = |seconds| Outcome {
        passed: None,
        took: Some(Span::from_secs(seconds)),
        ..outcome("a", "x", true)
    };
    let reputation = learned_from([unchecked(1), unchecked(3)]);
    assert_eq!(reputation.verified("a"), (0, 0));
    assert_eq!(reputation.typical_time("a"), Some(Span::from_secs(2)));
}

#[test]
fn an_overturned_verdict_is_not_a_second_attempt() {
    let correction = Outcome {
        correction: true,
        ..outcome("a", "x", false)
    };
    let reputation = learned_from([outcome("a", "x", true), correction]);
    assert_eq!(reputation.verified("a"), (0, 1));
    assert!(pass_rate(reputation.agent("a").unwrap(), "x", 0.5) < 0.5);
}

#[test]
fn bills_correct_a_quote_in_either_direction() {
    assert!((price_after(5, 1.0, 1.0) - 1.0).abs() < 1e-12);
    assert!((price_after(2, 1.0, 3.0) - 2.0).abs() < 1e-12);
    assert!(price_after(3, 5.0, 0.05) < 0.1, "a ceiling, quoted");
    assert!((price_after(3, 0.0, 0.5) - 0.5).abs() < 1e-12, "not free");
}

#[test]
fn a_record_keeps_only_its_latest_domains() {
    let domains = (0..1_000).map(|n| outcome("a", &format!("code.d{n}"), true));
    let reputation = learned_from(domains);
    let kept = &reputation.agent("a").unwrap().domains;
    assert_eq!(kept.len(), MAX_DOMAINS);
    assert_eq!(counts(&kept["code"]), (1_000, 1_000));
    assert!(kept.contains_key("code.d999") && !kept.contains_key("code.d0"));
}

fn any_outcome() -> impl Strategy<Value = Outcome> {
    let flags = any::<(Option<bool>, bool, bool)>();
    ("[abc]", "[xy](\\.[xy])?", flags, 0..1_000_i64).prop_map(|(agent, domain, flags, nanos)| {
        Outcome {
            passed: flags.0,
            repost: flags.1,
            correction: flags.2,
            quote: Money::from_nanos(nanos),
            billed: Some(Money::from_nanos(nanos % 7)),
            ..outcome(&agent, &domain, true)
        }
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        cases: 64,
        ..ProptestConfig::default()
    })]

    #[test]
    fn resuming_from_a_checkpoint_equals_one_fold(
        before in prop::collection::vec(any_outcome(), 0..40),
        after in prop::collection::vec(any_outcome(), 0..40),
    ) {
        let stored = learned_from(before.clone()).standings().encode_to_vec();
        let mut resumed = Reputation::from(Standings::decode(&*stored).unwrap());
        for outcome in &after {
            resumed.record(outcome);
        }
        prop_assert_eq!(resumed, learned_from(before.into_iter().chain(after)));
    }

    #[test]
    fn changes_may_arrive_twice_and_in_any_order(
        outcomes in prop::collection::vec(any_outcome(), 1..40),
    ) {
        let mut source = Reputation::default();
        let mut changes = Vec::new();
        for (entry, outcome) in (1..).zip(&outcomes) {
            source.record(outcome);
            source.advance(entry);
            let changed = source.agent(&outcome.agent).unwrap().clone();
changes.push(source.standings_with(vec![changed]));
        }
        let mut copy = Reputation::default();
        for change in changes.iter().rev().chain(changes.iter().step_by(2)) {
            copy.update(change.clone());
        }
        prop_assert_eq!(copy, source);
    }
}
