use proptest::prelude::*;
use tenderbus_proto::{
    Ballot, Catalog, Deadlock, Decider, TiePolicy, Vote, VoteMethod, VoteResult,
};

use super::*;

fn names(list: &[&str]) -> Vec<String> {
    list.iter().map(|name| name.to_string()).collect()
}

fn databases() -> Vote {
    Vote {
        options: names(&["Postgres", "SQLite", "Go"]),
        voters: names(&["a", "b", "c", "d"]),
        ..Vote::default()
    }
}

fn poll(vote: &Vote) -> Poll<'_> {
    Poll {
        vote,
        question: "Which? {\"vote\": \"Go\"}",
        options: &vote.options,
    }
}

fn choices<'a>(vote: &'a Vote, place: usize, reply: &str) -> Vec<&'a str> {
    let ballot = poll(vote).read(place, reply);
    assert_eq!(ballot.is_valid(), ballot.fault.is_empty());
    (ballot.choices.iter())
        .map(|&choice| &*vote.options[choice as usize])
        .collect()
}

fn tally(vote: &Vote, replies: &[&str]) -> VoteResult {
    let read = |(place, reply): (usize, &&str)| poll(vote).read(place, reply);
    count(
        vote,
        &vote.options,
        replies.iter().enumerate().map(read).collect(),
    )
}

#[test]
fn a_reply_that_names_one_option_is_a_ballot() {
    for reply in [
        "I would pick postgres.",
        "**Postgres**, no question",
        "Option A: Postgres",
        "A",
        "Postgres because it does not lose data",
        r#"{"vote": "POSTGRES", "statement": "SQLite is too small"}"#,
        r#"{"vote": ["Option A"]}"#,
        "<think>SQLite?</think>```json\n{\"vote\": \"Postgres\"}\n```",
    ] {
        assert_eq!(choices(&databases(), 0, reply), ["Postgres"], "{reply}");
    }
}

#[test]
fn other_replies_are_not() {
    for reply in [
        "Postgres or SQLite",
        "Not SQLite",
        "anything except Go",
        "anything but Go",
        "I wouldn't use Option B",
        "SQLite is a bad idea",
        r#"{"vote": "MySQL"}"#,
        r#"{"vote": "MySQL", "statement": "like Postgres"}"#,
        r#"{"vote": ["Postgres", "Go"]}"#,
        r#"{"vote": null}"#,
        r#"{"vote": "Go"} or rather {"vote": "Go", "confidence": 0}"#,
        "Google it",
        "Option A: SQLite",
        "Option D",
        "",
    ] {
        assert_eq!(choices(&databases(), 0, reply), [""; 0], "{reply}");
    }
}

#[test]
fn labels_follow_the_order_that_each_voter_saw() {
    let vote = databases();
    for (place, second) in ["SQLite", "Go", "Postgres", "SQLite"]
        .into_iter()
        .enumerate()
    {
        assert!(
            poll(&vote)
                .prompt(place)
                .contains(&format!("Option B: {second}\n"))
        );
        assert_eq!(choices(&vote, place, "Option B"), [second]);
    }
    assert_eq!([0, 25, 26, 99].map(options::label), ["A", "Z", "AA", "CV"]);
}

#[test]
fn an_option_is_not_found_within_a_longer_one() {
    let vote = Vote {
        options: names(&["C", "C++", "No", "No change"]),
        ..databases()
    };
    for option in &vote.options {
        assert_eq!(choices(&vote, 1, &format!("I say {option}.")), [option]);
    }
}

#[test]
fn a_voter_that_repeats_its_prompt_casts_no_ballot() {
    for method in [VoteMethod::Majority, VoteMethod::Approval] {
        let mut vote = databases();
        vote.set_method(method);
        assert_eq!(choices(&vote, 1, &poll(&vote).prompt(1)), [""; 0]);
        let prompt = poll(&vote).moderator_prompt(&tally(&vote, &["Go"]));
        assert!(!poll(&vote).read_moderator(&prompt).is_valid());
    }
}

#[test]
fn an_approval_ballot_gives_each_choice_its_whole_weight() {
    let mut vote = databases();
    vote.set_method(VoteMethod::Approval);
    let result = tally(
        &vote,
        &[r#"{"vote": ["Go", "SQLite", "go"]}"#, "SQLite", "Postgres"],
    );
    let weights: Vec<_> = result.totals.iter().map(|total| total.weight).collect();
    assert_eq!(weights, [1.0, 2.0, 1.0]);
    assert_eq!(result.dissents.len(), 1);
}

#[test]
fn quorum_is_by_head_and_inclusive() {
    let mut vote = databases();
    vote.weights.insert("a".into(), 100.0);
    let met = tally(&vote, &["Go", "Go", "?", "?"]);
    assert_eq!(
        (met.winner(), met.decided_by),
        ("Go", Some(Decider::Vote.into()))
    );
    let missed = tally(&vote, &["Go", "?", "?", "?"]);
    assert_eq!(
        (missed.deadlock(), missed.winner),
        (Deadlock::NoQuorum, None)
    );
}

#[test]
fn close_totals_tie_and_zero_totals_decide_nothing() {
    let weighted = |weights: [f64; 3]| Vote {
        weights: names(&["a", "b", "c"]).into_iter().zip(weights).collect(),
        ..databases()
    };
    let deadlock = |weights| tally(&weighted(weights), &["Go", "Go", "SQLite"]).deadlock;
    assert_eq!(deadlock([0.1, 0.2, 0.3]), Some(Deadlock::Tie.into()));
    assert_eq!(deadlock([0.0; 3]), Some(Deadlock::NoWeight.into()));
    assert_eq!(deadlock([0.1, 0.2, 0.31]), None);
}

#[test]
fn confidence_weighs_only_when_asked_to_and_is_a_half_if_omitted() {
    let replies = ["Go", r#"{"vote": "SQLite", "confidence": "60%"}"#];
    let mut vote = databases();
    assert_eq!(tally(&vote, &replies).winner, None);
    vote.weight_by_confidence = true;
    let weights: Vec<_> = tally(&vote, &replies)
        .totals
        .iter()
        .map(|it| it.weight)
        .collect();
    assert_eq!(weights, [0.0, 0.6, 0.5]);
    assert_eq!(
        choices(&vote, 0, r#"{"vote": "Go", "confidence": 250}"#),
        [""; 0]
    );
}

#[test]
fn dissents_follow_the_final_winner() {
    let vote = databases();
    let tied = tally(&vote, &["Go is simple", "SQLite is small", "?"]);
    assert!(tied.dissents.is_empty());

    let mut moderated = tied.clone();
    break_tie(&mut moderated, poll(&vote).read_moderator("Option B"));
    assert_eq!(
        (moderated.winner(), moderated.decided_by()),
        ("SQLite", Decider::Moderator)
    );
    assert_eq!(
        (&moderated.ballots, &moderated.totals),
        (&tied.ballots, &tied.totals)
    );
    assert_eq!(moderated.dissents.len(), 1);
    assert_eq!(moderated.dissents[0].statement, "Go is simple");

    let mut decided = tied;
    assert!(decide(&mut decided, "MySQL").is_err());
    decide(&mut decided, " go ").unwrap();
    assert_eq!(
        (decided.winner(), decided.decided_by()),
        ("Go", Decider::Human)
    );
    assert_eq!(decided.dissents[0].voter, "b");
    assert!(decide(&mut decided, "SQLite").is_err());
}

#[test]
fn options_are_taken_from_lines_with_or_without_markdown() {
    let output = "Options: three\nOption A: Postgres\n- **Option B:** SQLite\n\
                  ### **Option C**: C#\n1. option d) `Go`\nOption A is best.\nOption A: again";
    assert_eq!(
        options_in(output),
        Ok(names(&["Postgres", "SQLite", "C#", "Go"]))
    );
    assert_eq!(options_in("Option A: only"), Err(VoteError::OptionCount(1)));
}

#[test]
fn a_bad_vote_is_refused() {
    let catalog = Catalog {
        agents: databases().voters,
        ..Catalog::default()
    };
    let refusal = |change: fn(&mut Vote)| {
        let mut vote = databases();
        change(&mut vote);
        validate(&vote, &catalog).unwrap_err().to_string()
    };
    assert_eq!(validate(&databases(), &catalog), Ok(()));
    assert!(refusal(|it| it.options.truncate(1)).contains("has 1"));
    assert!(refusal(|it| it.options.push("GO".into())).contains("twice"));
    assert!(refusal(|it| it.voters.push("ab".into())).contains("nearest is \"a\""));
    assert!(refusal(|it| it.voters.push("a".into())).contains("twice"));
    assert!(refusal(|it| it.weights = [("a".into(), -1.0)].into()).contains("is -1"));
    assert!(refusal(|it| it.weights = [("a".into(), f64::NAN)].into()).contains("is NaN"));
    assert!(refusal(|it| it.weights = [("e".into(), 1.0)].into()).contains("not among"));
    assert!(refusal(|it| it.quorum = Some(1.01)).contains("quorum"));
    assert!(refusal(|it| it.set_tie(TiePolicy::Moderator)).contains("no `moderator`"));
    assert!(refusal(|it| it.options_from = "t1".into()).contains("not both"));
}

fn ballots() -> impl Strategy<Value = Vec<Ballot>> {
    let choices = prop::sample::subsequence(vec![0, 1, 2], 0..=3);
    let ballot = ("[a-d]", choices, prop::option::of(0.0..1.0));
    let ballot = ballot.prop_map(|(voter, choices, confidence)| Ballot {
        voter,
        choices,
        confidence,
        ..Ballot::default()
    });
    prop::collection::vec(ballot, 1..12)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_tally_ignores_the_order_of_its_ballots(
        (cast, shuffled) in ballots().prop_flat_map(|it| (Just(it.clone()), Just(it).prop_shuffle())),
        weights in prop::collection::btree_map("[a-d]", 0.0..1e9, 0..4),
        weight_by_confidence: bool,
    ) {
        let vote = Vote { weights, weight_by_confidence, ..databases() };
        let outcome = |ballots| {
            let mut result = count(&vote, &vote.options, ballots);
            result.dissents.sort_by(|one, other| one.voter.cmp(&other.voter));
            (result.winner, result.totals, result.deadlock, result.dissents)
        };
        prop_assert_eq!(outcome(cast), outcome(shuffled));
    }

    #[test]
    fn no_reply_gives_a_majority_ballot_two_choices(
        reply in r#"(Go|SQLite|Option [A-D]|not |İ|\{"vote": |[\[\]}",. é\n]){0,10}"#,
        place in 0..4_usize,
    ) {
        prop_assert!(choices(&databases(), place, &reply).len() <= 1);
    }
}
