use proptest::prelude::*;
use tenderbus_proto::{Money, Span};

use super::*;

const PLAIN: &str = "id,prompt,equals,max_cost,zdr\na,\"one, two\",3,0.05,true\nb,\"x\ny\",,,\n";

fn read_with(name: &str, text: &str, recipe: &Recipe) -> TaskFile {
    TaskFile::read(Path::new(name), text.as_bytes(), recipe)
}

#[track_caller]
fn tasks_with(name: &str, text: &str, recipe: &Recipe) -> Vec<TaskSpec> {
    let file = read_with(name, text, recipe);
    assert_eq!(file.verdict(name), Ok(()));
    file.tasks
}

#[track_caller]
fn tasks(name: &str, text: &str) -> Vec<TaskSpec> {
    tasks_with(name, text, &Recipe::default())
}

#[track_caller]
fn assert_problems(file: &TaskFile, expected: &[(usize, &str)]) {
    let refused = file.verdict("file").unwrap_err();
    assert_eq!(refused.problems().len(), expected.len(), "{refused}");
    for (problem, (line, text)) in refused.problems().iter().zip(expected) {
        assert!(
            problem.line == *line && problem.to_string().contains(text),
            "{refused}"
        );
    }
}

fn templated(template: &str) -> Recipe {
    Recipe {
        template: Some(Template::parse(template).unwrap()),
        ..Recipe::default()
    }
}

#[test]
fn every_form_of_a_file_gives_the_same_tasks() {
    let expected = tasks("t.csv", PLAIN);
    assert_eq!(
        expected[0].terms.as_ref().unwrap().max_cost,
        Some(Money::from_nanos(50_000_000))
    );
    assert_eq!(
        expected[1],
        TaskSpec {
            id: "b".into(),
            ..TaskSpec::new("x\ny")
        }
    );
    let a = r#"{"id": "a", "prompt": "one, two", "check": {"equals": 3}, "max_cost": 0.05, "zdr": true}"#;
    let b = "{\n  \"id\": \"b\",\n  \"prompt\": \"x\\ny\"\n}";
    for (name, text) in [
        ("t.csv", format!("\u{feff}{}", PLAIN.replace('\n', "\r\n"))),
        ("t.csv", format!("Tasks for May,,,,\n,,,,\n{PLAIN},,,,\n\n")),
        (
            "t.csv",
            "sep=;\n ID ;Prompt;EQUALS;Max Cost;ZDR\na;one, two;3;0,05;TRUE\n\nb;\"x\ny\"".into(),
        ),
        (
            "-",
            "id\tprompt\tequals\tmax-cost\tzdr\t\na\tone, two\t3\t$0.05\tyes\t\nb\t\"x\ny\"\n"
                .into(),
        ),
        ("t.jsonl", format!("\u{feff}{a}\r\n\r\n{b}")),
        ("t.json", format!("[{a},\n{b}]")),
        ("-", format!("{a}\n{b}\n")),
        ("-", format!("```json\n{a},\n\u{feff}{b}\n```\n")),
        ("-", format!("\n```csv\n{PLAIN}```")),
        (
            "t.csv",
            "id, prompt, equals, max_cost, zdr, Notes\na, \"one, two\", 3, 0.05, true, mine\nb, \"x\ny\""
                .into(),
        ),
    ] {
        assert_eq!(tasks(name, &text), expected, "{text}");
    }
}

#[test]
fn utf16_is_read_by_its_byte_order_mark() {
    let read = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        let bytes = Vec::from_iter(text.encode_utf16().flat_map(bytes));
        TaskFile::read(Path::new("t.txt"), &bytes, &Recipe::default())
    };
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let marked = read("\u{feff}id\tprompt\r\na\tcafé\r\n", bytes);
        assert_eq!(marked.tasks, tasks("t.csv", "id,prompt\na,café"));
        assert_problems(&read("prompt\na", bytes), &[(1, "not UTF-8")]);
    }
}

#[test]
fn another_column_is_passed_over_unless_it_looks_like_a_field() {
    let read =
        |title: &str| read_with("t.csv", &format!("prompt,{title}\np,1"), &Recipe::default());
    for title in [
        "notes",
        "date",
        "status",
        "customer_id",
        "comment",
        "source",
    ] {
        let file = read(title);
        assert_eq!(
            (file.tasks, file.unused),
            (tasks("t.csv", "prompt\np"), vec![title.into()])
        );
    }
    for title in [
        "Expected answer",
        "Max cost ($)",
        "maxcost",
        "Budget",
        "domian",
        "file",
    ] {
        assert_problems(&read(title), &[(1, "unknown column")]);
    }
}

#[test]
fn a_domain_is_the_same_however_its_accents_are_stored() {
    assert_eq!(
        tasks("t.csv", "domain,prompt\ncafe\u{301},p")[0].domain,
        "café"
    );
}

#[test]
fn a_lone_column_may_hold_commas() {
    assert_eq!(
        tasks("t.csv", "prompt\none, two; three")[0].prompt.text,
        "one, two; three"
    );
}

#[test]
fn each_bad_line_of_json_is_named() {
    let text = r#"{"id": "a", "prompt": "p"}
{"prompt": "cut off"
oops

{"id": "a", "prompt": "q"}
{"prompt": "p", "domian": "x"}
{"prompt": "p", "check": {"schema": {"type": 5}}}
{"prompt": "p", "max_cost": 1, "max_cost": 2}
{"prompt": "p", "regex": ""}
{"prompt": “p”}
"#;
    let expected = [
        (2, "not a task in JSON"),
        (3, "not a task in JSON"),
        (5, "also on line 1"),
        (6, r#"did you mean "domain"?"#),
        (7, "JSON Schema"),
        (8, r#""max_cost" is given twice"#),
        (9, "is empty"),
        (10, "typographic"),
    ];
    assert_problems(&read_with("t.jsonl", text, &Recipe::default()), &expected);
    let array = read_with(
        "t.json",
        "[\n{\"prompt\": \"p\"},\n{},\n7]",
        &Recipe::default(),
    );
    let commented = read_with("t.json", "// Mine\n[\n{}\n]", &Recipe::default());
    assert_problems(&commented, &[(1, "JSON has no comments")]);
    assert_problems(&array, &[(3, "no \"prompt\""), (4, "expected an object")]);
}

#[test]
fn each_bad_line_of_a_table_is_named() {
    let read = |text| read_with("t.csv", text, &Recipe::default());
    let rows =
        read("prompt,max_cost\r\n\"a\r\nb\",lots\r\n\r\nc,0,05\r\n,1\r\n\"open,1\r\nd,1\r\n");
    let expected = [
        (2, "lots"),
        (5, "under no heading"),
        (6, "no \"prompt\""),
        (7, "never closed"),
    ];
    assert_problems(&rows, &expected);
    assert_problems(&read("prompt,equal\na,b\nc,d"), &[(1, r#""equals"?"#)]);
    assert_problems(&read("prompt,Prompt\na,b"), &[(1, "two columns")]);
    assert_problems(&read("prompt\n"), &[(1, "no tasks")]);
    let latin1 = TaskFile::read(Path::new("t.csv"), b"prompt\ncaf\xe9", &Recipe::default());
    assert_problems(&latin1, &[(2, "not UTF-8")]);
}

#[test]
fn a_prompt_past_the_limit_is_refused_with_its_size() {
    let text = format!("{{\"prompt\": \"{}\"}}", "x".repeat((32 << 20) + 1));
    let expected = "33554433 bytes; the limit is 33554432 bytes (32 MiB)";
    assert_problems(
        &read_with("t.jsonl", &text, &Recipe::default()),
        &[(1, expected)],
    );
}

#[test]
fn derived_ids_follow_content_and_repeats_not_position() {
    let ids = |text| Vec::from_iter(tasks("t.csv", text).into_iter().map(|task| task.id));
    let (first, second) = (ids("prompt\na\nb\na"), ids("prompt\nc\na\na\nb"));
    assert_eq!(first[2], format!("{}-2", first[0]));
    assert_eq!(
        [&first[0], &first[2], &first[1]],
        [&second[1], &second[2], &second[3]]
    );
    assert_eq!(
        first[0], "red75a5181022",
        "stored batches depend on this id"
    );
}

#[test]
fn a_reworded_template_keeps_the_ids() {
    let text = "text,other\none,1\ntwo,2";
    let before = tasks_with("t.csv", text, &templated("Read {{text}}"));
    let after = tasks_with("t.csv", text, &templated("Sum up {{ Text }}"));
    assert_eq!(
        (&before[1].id, after[1].prompt.text.as_str()),
        (&after[1].id, "Sum up two")
    );
    assert_ne!(before[0].id, before[1].id);
}

#[test]
fn under_a_template_everyday_columns_are_data() {
    let recipe = Recipe {
        id_column: Some("invoice_no".into()),
        file_columns: vec!["scan".into()],
        defaults: vec![
            ("deadline".into(), "16h".into()),
            ("max_cost".into(), "1".into()),
        ],
        keep_cells: true,
        ..templated("Total of {{text}}")
    };
    let text = "Invoice No,text,value,deadline,max_cost,scan\n7,abc,1200,1 May,2,a.png; b.pdf";
    let file = read_with("t.csv", text, &recipe);
    let terms = file.tasks[0].terms.as_ref().unwrap();
    assert_eq!((file.tasks[0].id.as_str(), terms.value), ("7", None));
    assert_eq!(terms.deadline, Some(Span::from_secs(16 * 3600)));
    assert_eq!(terms.max_cost, Some(Money::from_whole_dollars(2)));
    assert_eq!(file.shadowed, ["deadline", "value"]);
    assert_eq!(
        *file.origins[0].files,
        [Path::new("a.png"), Path::new("b.pdf")]
    );
    assert_eq!(
        (file.columns[0].as_str(), file.origins[0].cells[2].as_str()),
        ("Invoice No", "1200")
    );
}

#[test]
fn a_row_of_words_like_field_names_is_not_the_header() {
    let text = "text,kind,desk\nfirst,review,agent";
    assert_eq!(
        tasks_with("t.csv", text, &templated("{{text}}"))[0]
            .prompt
            .text,
        "first"
    );
}

#[test]
fn a_template_that_names_a_missing_column_is_refused() {
    let recipe = templated("Read {{txet}}");
    let expected = [(1, r#"no column "txet" (the nearest is "text")"#)];
    assert_problems(&read_with("t.csv", "no,text\n1,a\n2,b", &recipe), &expected);
    assert_problems(
        &read_with("t.jsonl", r#"{"text": "a"}"#, &recipe),
        &expected,
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_a_csv_writer_saves_is_read_back(
        prompts in prop::collection::vec(r#"[a-zé][a-z ,;|"\t\n]{0,12}[a-z"]"#, 1..8),
        delimiter in prop::sample::select(b",;\t".as_slice()),
    ) {
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        writer.write_record(["domain", "prompt"]).unwrap();
        for prompt in &prompts {
            writer.write_record(["d", prompt]).unwrap();
        }
        let text = String::from_utf8(writer.into_inner().unwrap()).unwrap();
        let read = Vec::from_iter(tasks("t.csv", &text).into_iter().map(|task| task.prompt.text));
        prop_assert_eq!(read, prompts);
    }

    #[test]
    fn any_text_gives_whole_tasks_or_problems_on_its_lines(
        text in r#"(prompt|\{"prompt":|[\[\]{}",;:\n é1]){0,24}"#,
    ) {
        let file = read_with("-", &text, &Recipe::default());
        prop_assert!(file.tasks.iter().all(|task| !task.id.is_empty() && task.prompt.size() > 0));
        let lines = 1..=text.split('\n').count();
        prop_assert!(file.problems.iter().all(|problem| lines.contains(&problem.line)));
    }
}

#[test]
fn a_column_under_another_name_is_pointed_to_its_field() {
    for (column, field) in [
        ("Budget", "max_cost"),
        ("Max cost ($)", "max_cost"),
        ("Expected answer", "equals"),
        ("Model", "agent"),
        ("Domian", "domain"),
    ] {
        let file = read_with(
            "t.csv",
            &format!("prompt,{column}\np,1"),
            &Recipe::default(),
        );
        assert_problems(&file, &[(1, &format!("did you mean {field:?}?"))]);
    }
}
