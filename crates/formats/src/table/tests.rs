use super::*;

/// The rows' cells with a slash between them, or the first problem.
fn read(text: &str) -> Result<Vec<String>, String> {
    let table = Table::new(text, &["a"]).unwrap();
    let cells = |row: Row| {
        let named = (0..table.names.len()).map(|index| table.field(&row, index));
        let named = named.filter(|field| !field.name().is_empty());
        Vec::from_iter(named.map(|field| field.source())).join("/")
    };
    let rows = table.rows().map(|row| row.map(cells));
    rows.collect::<Result<_, _>>().map_err(|it| it.to_string())
}

/// The numbers in the first column.
fn numbers(text: &str) -> Result<Vec<f64>, String> {
    let table = Table::new(text, &["a"]).unwrap();
    let dollars = |row: Row| Ok(table.field(&row, 0).money()?.dollars());
    let rows = table.rows().flatten().map(dollars);
    rows.collect::<Result<_, Fault>>()
        .map_err(|it| it.to_string())
}

#[test]
fn typed_quotation_marks_are_read_as_they_were_meant() {
    for (text, expected) in [
        ("a, b\n1, \"x, \"\"y\"\"\" ", r#"1/x, "y""#),
        (
            "a,b\n\"Hi\" in French,5\" nail",
            r#""Hi" in French/5" nail"#,
        ),
        ("a\n\"Hi\", she said", r#""Hi", she said"#),
        ("a,b\n“Hi”,\"\"", "“Hi”/"),
        ("\"Draft\na,b\n1,2", "1/2"),
    ] {
        assert_eq!(read(text), Ok(vec![expected.into()]), "{text}");
    }
}

#[test]
fn a_cell_that_may_have_been_split_is_refused() {
    for (text, expected) in [
        (
            "a,b\n\"Say \"hi\", then go\"",
            "line 2: a quotation mark is never",
        ),
        (
            "a,b\n\"open,1\n2,\"x\"",
            "line 2: a quotation mark is never",
        ),
        ("a,b\n1,2\n“x, y”", "line 3: typographic"),
    ] {
        assert!(read(text).unwrap_err().starts_with(expected), "{text}");
    }
}

#[test]
fn layout_is_not_data() {
    for text in [
        "| a | b |\n|---|:-:|\n| 1 | 2 |\n| 3 | 4 |",
        "a,b\n1,2\n\u{feff}a,b\n3,4",
        "#TYPE Selected.Object\n\"a\",\"b\"\n\"1\",\"2\"\n\"3\",\"4\"",
        "sep=;\na;b;\n1;2;\n;;\n3;4;\n;;",
    ] {
        assert_eq!(read(text), Ok(vec!["1/2".into(), "3/4".into()]), "{text}");
    }
}

#[test]
fn a_last_row_of_totals_is_refused() {
    let refusal = read("a,b\nx,1\nTotal:,$1.00\n,").unwrap_err();
    assert!(refusal.starts_with("line 3: this looks like a row of totals"));
    for text in ["a,b\nTotal,1\nx,1", "a,b\nx,1\nTotal,Summe", "a\nx\nTotal"] {
        assert_eq!(read(text).unwrap().len(), 2, "{text}");
    }
}

#[test]
fn a_column_shows_what_its_marks_mean() {
    for (text, expected) in [
        ("a;b\n2,500\n1.234,5", [2.5, 1234.5]),
        ("a;b\n1,234\n0,0121", [1.234, 0.0121]),
        ("a;b\n1.234\n0.5", [1.234, 0.5]),
        ("a,b\n1.234\n2", [1.234, 2.0]),
    ] {
        assert_eq!(numbers(text), Ok(expected.into()), "{text}");
    }
    for text in [
        "a;b\n2.500\n3",
        "a\tb\n2.500\t0,5",
        "a;b\n2.500\n1.234,5",
        "a,b\n\"$2,500\"\n$0.05",
        "a;b\n2.500\n0.5\n0,5",
    ] {
        let refusal = numbers(text).unwrap_err();
        assert!(refusal.ends_with("write 2500 or 2.5000"), "{refusal}");
    }
}
