use proptest::prelude::*;
use tenderbus_proto::{Attempt, Money, StepDetails, Task};

use super::draft::Commission;
use super::*;

const HEADER: &str = "plan \"T\" budget $10\n";

fn refusal(text: &str) -> String {
    let problems = PlanFile::read(text).unwrap_err();
    problems.iter().map(|it| format!("{it}\n")).collect()
}

fn steps(text: &str) -> Vec<Step> {
    PlanFile::read(text).unwrap().task.plan.unwrap().steps
}

#[test]
fn every_template_is_sound() {
    for (name, text) in TEMPLATES {
        assert!(is_plan(text), "{name}");
        assert!(steps(text).len() >= 3, "{name}");
    }
}

#[test]
fn a_plan_from_a_word_processor_reads_the_same() {
    let plain = "plan \"P\" budget $2\na = text $0.50 \"A\"\nb = text $1 \"B\" needs a\n";
    let typed = "Plan “P” budget\u{a0}$2\na = text $0,50 „A“\nb = text 1$ « B » needs a\n";
    assert!(is_plan(typed));
    let task = |text| PlanFile::read(text).unwrap().task;
    assert_eq!(task(typed), task(plain));
}

#[test]
fn each_error_names_its_line() {
    let a = "a = text $1 \"A\"\n";
    let cases = [
        ("a = text \"A\"", "line 2: syntax: expected an amount"),
        (
            "a = text 1x \"A\"",
            "line 2: amount = \"1x\" is not an amount",
        ),
        (
            "a = text $1,200 \"A\"",
            "line 2: amount = \"$1,200\" is ambiguous",
        ),
        ("a = text $1 “A", "line 2: syntax: expected a title"),
        ("a = $1 \"A\"", "line 2: syntax: expected a domain"),
        (
            "a = text $-1 \"A\"",
            "line 2: amount = \"$-1\" is not an amount",
        ),
        (
            &format!("{a}  payy x"),
            "line 3: syntax: unknown keyword \"payy\"; did you mean \"pay\"?",
        ),
        (
            &format!("{a}pay x\npay y"),
            "line 4: payer = \"y\" comes on top of \"x\"",
        ),
        (&format!("{a}\n{a}"), "line 4: step \"a\": duplicate step"),
        (
            &format!("{a}b = text $1 \"B\" needs aa"),
            "line 3: step \"b\": unknown step \"aa\"; did you mean \"a\"?",
        ),
        (
            &format!("{a}b = text $1 \"B\" needs a, c\nc = text $1 \"C\" needs b"),
            "line 3: step \"b\": a cycle, in which each step needs the next: b -> c -> b",
        ),
        (
            "a = text $1 \"A\" needs a",
            "line 2: step \"a\": a cycle, in which each step needs the next: a -> a",
        ),
        (
            &format!("{a}r = review $1 \"R\" of a\ns = review $1 \"S\" of r"),
            "line 4: step \"s\": a review of a review",
        ),
        (
            &format!("{a}b = text $9.01 \"B\""),
            "line 3: step \"b\": the amounts come to $10.01, which is above the budget of $10.00",
        ),
        (
            &format!("{a}v = vote $1 \"V\" of a"),
            "line 3: step \"v\": a vote needs a line such as `voters",
        ),
        (
            "z = assemble $1 \"Z\"",
            "line 2: step \"z\": an assembly needs inputs",
        ),
        ("a/b = text $1 \"A\"", "line 2: step \"a/b\": a name is"),
        ("", "line 1: the plan has no steps"),
    ];
    for (body, expected) in cases {
        let found = refusal(&format!("{HEADER}{body}"));
        assert!(found.starts_with(expected), "{body}: {found}");
    }
    assert!(refusal(&format!("# note\n{a}")).starts_with("line 2: no header"));
    assert!(refusal("").starts_with("line 1: no header"));
}

#[test]
fn a_plan_has_at_most_a_thousand_steps() {
    let plan = |count| {
        (0..count).fold(HEADER.to_owned(), |text, it| {
            text + &format!("s{it} = text $0 \"S\"\n")
        })
    };
    assert_eq!(steps(&plan(1_000)).len(), 1_000);
    assert!(
        refusal(&plan(1_001)).starts_with("line 1002: step \"s1000\": a plan has at most 1,000")
    );
}

#[test]
fn errors_in_json_name_their_lines_too() {
    let json = |step| format!("{{\"plan\": \"T\", \"budget\": 1,\n\"steps\": [\n{step}]}}");
    let step = r#"{"name": "a", "amount": 1, "title": "A""#;
    assert!(
        refusal(&json(format!(r#"{step}, "needs": ["b"]}}"#)))
            .starts_with("line 3: step \"a\": unknown step")
    );
    assert!(
        refusal(&json(format!(r#"{step}, "payor": "b"}}"#)))
            .starts_with("line 3: unknown field \"payor\"")
    );
}

#[test]
fn keywords_ignore_case_and_can_be_names() {
    let text = "PLAN \"T # 1\" Budget $3 # why\n\
                do = Code.Python $1 \"D\" NEEDS needs, plan # later\n  DO Fix issue #12 # a comment\n\
                needs=text $1 \"N\"\nplan = text $1 \"P\"\n";
    let first = steps(text).remove(0);
    assert_eq!(
        (first.name.as_str(), first.domain.as_str()),
        ("do", "code.python")
    );
    assert_eq!(first.needs, ["needs", "plan"]);
    assert_eq!(first.details.brief, "Fix issue #12");
}

fn read_draft(reply: &str) -> Result<PlanFile, String> {
    let (budget, served) = (Money::from_whole_dollars(3), &["text".to_owned()]);
    Commission {
        goal: "g",
        budget,
        is_split: false,
        served,
    }
    .read(reply)
}

#[test]
fn a_second_try_goes_to_the_same_planner_for_what_is_left() {
    let commission = Commission {
        goal: "Brew tea",
        budget: Money::from_whole_dollars(3),
        is_split: false,
        served: &[],
    };
    let record = Task {
        cost: Money::from_whole_dollars(1),
        attempts: vec![Attempt {
            agent: "planner".into(),
            ..Attempt::default()
        }],
        ..Task::default()
    };
    let second = commission.second_try(commission.first_try(), &record, "Boil", "no steps");
    for part in ["Brew tea", "Boil", "no steps"] {
        assert!(second.prompt.text.contains(part), "{part}");
    }
    let terms = second.terms.unwrap();
    assert_eq!(terms.agents, ["planner"]);
    assert_eq!(terms.max_cost, Some(Money::from_whole_dollars(2)));
}

#[test]
fn a_draft_keeps_only_what_a_model_may_say() {
    let json = r#"<think>{"plan": 1}</think>Here: {"plan": "T", "budget": 99, "payer": "ceo", "max_cost": 99, "steps": [
        {"name": "a", "domain": "magic", "amount": 1, "title": "A", "brief": "b", "payer": "ceo", "check": "rm", "command": ["rm"]}]}"#;
    let text = "Sure!\n```text\nplan \"T\" budget $99\npay ceo\na = magic $1 \"A\"\ndo b\nagents me\ncheck rm\nuse bank\nby boss\n```";
    for reply in [json, text] {
        let draft = read_draft(reply).unwrap();
        assert_eq!(
            draft.show(View::Text),
            "plan \"T\" budget $3\n\na = text $1 \"A\"\n  do  b\n"
        );
        assert_eq!(draft.task.terms, None);
    }
}

#[test]
fn a_draft_that_loops_overspends_or_picks_voters_is_refused() {
    for (body, expected) in [
        ("a = text $1 \"A\" needs a", "a cycle"),
        ("a = text $4 \"A\"", "above the budget of $3.00"),
        (
            "a = text $1 \"A\"\nv = vote $1 \"V\" of a\nvoters me",
            "may not be a vote",
        ),
    ] {
        let error = read_draft(&format!("{HEADER}{body}")).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

fn any_details() -> impl Strategy<Value = StepDetails> {
    let prose = || "[a-z #\"=\\\\\n\té\u{85}]{0,12}";
    let name = || "[a-z#\"$=é]([a-z ,:]{0,4}[a-z])?";
    let word = || prop::option::of(name()).prop_map(Option::unwrap_or_default);
    let list = || prop::collection::vec(name(), 0..3);
    let rest = (
        any::<bool>(),
        any::<Option<bool>>(),
        prop::option::of(1..9_u32),
    );
    (prose(), prose(), word(), word(), list(), list(), rest).prop_map(
        |(brief, criteria, payer, role, connectors, agents, (zdr, by_role, max_turns))| {
            StepDetails {
                brief,
                criteria,
                payer,
                role,
                connectors,
                agents,
                zdr,
                by_role,
                max_turns,
                ..StepDetails::default()
            }
        },
    )
}

/// A sound plan, whose steps are named like keywords and listed before their inputs.
fn any_plan() -> impl Strategy<Value = PlanFile> {
    const NAMES: [&str; 7] = ["plan", "do", "needs", "of", "zdr", "é-1", "Review"];
    let title = || "[a-z#\"<&\\\\é][a-z #\"]{0,8}";
    let step = (
        0..5_i32,
        any::<u8>(),
        0..9_000_000_000_i64,
        title(),
        any_details(),
    );
    (
        title(),
        any_details(),
        prop::collection::vec(step, 1..=NAMES.len()),
    )
        .prop_map(|(title, details, drawn)| {
            let mut file = PlanFile {
                task: TaskSpec::new(title),
                ..PlanFile::default()
            };
            let plan = file.plan_mut();
            plan.details = StepDetails {
                voters: vec!["a".into(), "b c".into()],
                ..details
            };
            for (name, (kind, edges, nanos, title, details)) in NAMES.into_iter().zip(drawn) {
                let earlier = plan
                    .steps
                    .iter()
                    .enumerate()
                    .filter(|(place, _)| edges >> place & 1 == 1);
                let needs = earlier.map(|(_, it)| it.name.clone()).collect();
                let amount = Money::from_nanos(nanos);
                plan.budget += amount;
                plan.steps.insert(
                    0,
                    Step {
                        name: name.into(),
                        kind,
                        domain: String::new(),
                        amount,
                        title,
                        needs,
                        details,
                    },
                );
                let task = TaskSpec {
                    plan: Some(plan.clone().into()),
                    ..TaskSpec::new("T")
                };
                if kind == 0 || !plan::errors(&task, None).is_empty() {
                    plan.steps
                        .iter_mut()
                        .take(1)
                        .for_each(|it| (it.kind, it.domain) = (0, "data science.ml".into()));
                }
            }
            file
        })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn text_and_json_round_trip(file in any_plan()) {
        for view in [View::Text, View::Json] {
            let shown = file.show(view);
            prop_assert!(is_plan(&shown));
            let read = PlanFile::read(&shown).map(|it| it.task);
            prop_assert_eq!(read.as_ref(), Ok(&file.task), "{}", shown);
        }
    }

    #[test]
    fn no_two_nodes_of_a_diagram_overlap(file in any_plan()) {
        let plan = file.task.plan.unwrap();
        let nodes = layout::Layout::of(&plan).nodes;
        let drawn = nodes.iter().filter(|it| matches!(it.figure, layout::Figure::Step(_)));
        prop_assert_eq!(drawn.count(), plan.steps.len());
        for (a, b) in nodes.iter().enumerate().flat_map(|(place, a)| nodes.iter().take(place).map(move |b| (a, b))) {
            let is_apart = |a: &layout::Node, b: &layout::Node| a.x + a.width < b.x || a.y + a.height < b.y;
            prop_assert!(is_apart(a, b) || is_apart(b, a));
        }
    }

    /// `PROPTEST_CASES` makes this a longer run of fuzzing.
    #[test]
    fn a_mangled_plan_is_refused_by_line_or_read_whole(
        file in any_plan(),
        as_json: bool,
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..4_usize, "[=,\"#$\n{}\\[ ]|\\PC{0,2}| of | needs do"), 1..4),
    ) {
        let mut text = file.show(if as_json { View::Json } else { View::Text });
        for (place, length, insert) in edits {
            let start = text.floor_char_boundary(place.index(text.len()));
            text.replace_range(start..text.floor_char_boundary(start + length), &insert);
        }
        drop(read_draft(&text));
        match PlanFile::read(&text) {
            Ok(read) => {
                prop_assert_eq!(PlanFile::read(&read.show(View::Text)).unwrap().task.plan, read.task.plan.clone());
                let drawn = [View::Bpmn, View::Svg].map(|view| read.show(view)).concat();
 prop_assert!(!drawn.contains(|c: char| c.is_control() && c != '\n'));
            }
            Err(problems) => prop_assert!(problems.iter().all(|it| (1..=text.lines().count() + 1).contains(&it.line))),
        }
    }
}
