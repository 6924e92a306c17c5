//! What a parser's "expected value" means, when a word processor, a web page or another language
//! has left its mark on a line. Nothing here quotes the line, which may hold a secret.

/// The first character past any `//` comments, so that such a file is refused for its comments.
pub(crate) fn opening(text: &str) -> Option<char> {
    let mut rest = text.trim_start();
    while rest.starts_with("//") {
        rest = rest.split_once('\n')?.1.trim_start();
    }
    rest.chars().next()
}

/// Why JSON could not be parsed, without the position.
pub(crate) fn json_cause(text: &str, error: &serde_json::Error) -> String {
    let message = error.to_string();
    let cause = (message.rsplit_once(" at line ")).map_or(&*message, |(cause, _)| cause);
    let line = text.lines().nth(error.line().saturating_sub(1));
    let bare = outside_strings(line.unwrap_or_default(), &['"']);
    let has = |marks: &[&str]| marks.iter().any(|mark| bare.contains(mark));
    let advice = match () {
        () if !error.is_syntax() => None,
        () if bare.trim_start().starts_with(['/', '#']) => Some("JSON has no comments"),
        () if cause.contains("escape") => Some(r"write \\ for a backslash"),
        () if cause.contains("control") => {
            Some(r"within a text, write \n for a line break and \t for a tab")
        }
        () => slip(&bare).or(match () {
            () if has(&["'"]) => Some(r#"JSON takes only double quotation marks (")"#),
            () if has(&["//", "/*", "#"]) => Some("JSON has no comments"),
            () if has(&["NaN", "Infinity", "None"]) => Some("write null for a missing value"),
            () => None,
        }),
    };
    advised(cause, advice)
}

/// A TOML parser's `cause`, with advice on the `line` that it blames.
pub fn toml_cause(line: &str, cause: &str) -> String {
    let bare = outside_strings(line, &['"', '\'']);
    let advice = if cause.contains("escape") || cause.contains("unicode") {
        Some(r"put a text with backslashes between single quotation marks, as in 'a\b'")
    } else {
        slip(bare.split('#').next().unwrap_or_default())
    };
    advised(cause, advice)
}

fn advised(cause: &str, advice: Option<&str>) -> String {
    advice.map_or_else(|| cause.to_owned(), |advice| format!("{cause}; {advice}"))
}

/// The slips that JSON and TOML forbid alike, in a line without its strings.
fn slip(bare: &str) -> Option<&'static str> {
    if bare.contains(['“', '”', '„', '‘', '’', '«', '»']) {
        return Some(r#"replace the typographic quotation marks with straight ones (")"#);
    }
    if bare.contains(['\u{a0}', '\u{202f}', '\u{200b}', '\u{feff}', '\u{3000}']) {
        return Some("the line has a no-break or invisible space; type it again");
    }
    bare.split([':', '=']).skip(1).find_map(|value| {
        let value = value.trim_start();
        let word = value.split([',', ' ', '}']).next().unwrap_or_default();
        let is_digit = |c: char| c.is_ascii_digit();
        let after_comma = value.trim_start_matches(is_digit).strip_prefix(',');
        if value.starts_with('$') || after_comma.is_some_and(|rest| rest.starts_with(is_digit)) {
            return Some("write a number as 1234.5, or put it between quotation marks");
        }
        let is_flag = |flag: &&str| word.eq_ignore_ascii_case(flag);
        let is_foreign = !matches!(word, "true" | "false");
        (is_foreign && ["true", "false", "yes", "no"].iter().any(is_flag))
            .then_some("write true or false, in lower case")
    })
}

fn outside_strings(line: &str, quotes: &[char]) -> String {
    let (mut bare, mut open) = (String::new(), None);
    let mut characters = line.chars();
    while let Some(c) = characters.next() {
        match open {
            Some('"') if c == '\\' => _ = characters.next(),
            Some(quote) => open = open.filter(|_| c != quote),
            None if quotes.contains(&c) => open = Some(c),
            None => bare.push(c),
        }
    }
    bare
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_in_json_is_named() {
        for (text, expected) in [
            ("{\n“prompt”: “p”}", "typographic"),
            ("{\"a\":\u{a0}1}", "no-break"),
            ("// it's mine\n{}", "no comments"),
            ("{\"a\": 1 // mine\n}", "no comments"),
            ("{'a': 1}", "double quotation"),
            (r#"{"a": "“it's”", "b": NaN}"#, "write null"),
            (r#"{"a": 0,05}"#, "1234.5"),
            (r#"{"a": $5}"#, "1234.5"),
            (r#"{"a": True}"#, "lower case"),
            (r#"{"a": "C:\data"}"#, "backslash"),
            ("{\"a\": \"b\nc\"}", "line break"),
            (r#"{"a": 1,}"#, "trailing comma"),
        ] {
            let error = serde_json::from_str::<serde_json::Value>(text).unwrap_err();
            let cause = json_cause(text, &error);
            assert!(cause.contains(expected), "{text}: {cause}");
        }
    }
}
