//! The one reader of what models say: the answer in a reply, and the JSON in an answer.

mod bids;
mod scan;

use serde_json::Value;

pub(crate) use bids::confidence;
pub use bids::{ModelBid, NoBid, bids};

const THINK: &str = "<think>";
const THINK_END: &str = "</think>";

/// Why a reply counts as none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    /// The model was stopped by its cap on output.
    #[error("the reply was cut off at the token limit")]
    TokenLimit,
    /// The provider withheld some or all of it.
    #[error("the reply was cut off by the provider's content filter")]
    Filtered,
    /// The model thought, and then said nothing.
    #[error("the reply holds reasoning but no answer")]
    OnlyReasoning,
    /// The model said nothing.
    #[error("the reply is empty")]
    Empty,
    /// It is prose.
    #[error("the reply holds no JSON")]
    NoJson,
    /// There is no telling which of them is meant.
    #[error("the reply holds two different JSON values")]
    Ambiguous,
}

/// A completion's answer: its content, less a leading `<think>` block.
pub fn answer<'a>(
    content: &'a str,
    has_reasoning: bool,
    finish_reason: Option<&str>,
) -> Result<&'a str, Unreadable> {
    let answer = after_thinking(content);
    match finish_reason {
        Some("length" | "model_length") => Err(Unreadable::TokenLimit),
        Some("content_filter") => Err(Unreadable::Filtered),
        _ if !answer.trim().is_empty() => Ok(answer),
        _ if has_reasoning || answer.len() < content.len() => Err(Unreadable::OnlyReasoning),
        _ => Err(Unreadable::Empty),
    }
}

/// The JSON that `text` is, or else the one value that it holds in a fence or in prose, outside
/// `<think>` blocks. Takes linear time.
pub fn json(text: &str) -> Result<Value, Unreadable> {
    read(text, &|json| serde_json::from_str(json).ok())
}

fn read(text: &str, parse: &dyn Fn(&str) -> Option<Value>) -> Result<Value, Unreadable> {
    if let Some(whole) = parse(text).or_else(|| parse(unfenced(after_thinking(text)))) {
        return Ok(whole);
    }
    // Prose is full of things like "[1]", so a plain list counts only where there is no object.
    for shape in [scan::Shape::Objects, scan::Shape::List] {
        let mut values = scan::candidates(text, shape).into_iter().filter_map(parse);
        if let Some(first) = values.next() {
            let agree = values.all(|other| other == first);
            return agree.then_some(first).ok_or(Unreadable::Ambiguous);
        }
    }
    Err(Unreadable::NoJson)
}

fn after_thinking(mut text: &str) -> &str {
    while let Some(thought) = text.trim_start().strip_prefix(THINK) {
        let rest = thought.split_once(THINK_END).map_or("", |(_, rest)| rest);
        text = rest.trim_start();
    }
    text
}

/// The inside of `text`, if all of it is one code fence.
fn unfenced(text: &str) -> &str {
    let inside = || {
        let fenced = text.trim().strip_prefix("```")?.strip_suffix("```")?;
        Some(fenced.split_once('\n')?.1)
    };
    inside().unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::Unreadable::*;
    use super::*;

    #[test]
    fn an_answer_needs_content_and_a_proper_end() {
        assert_eq!(answer(" 51\n", true, Some("stop")), Ok(" 51\n"));
        assert_eq!(answer("<think>50?</think>\n51", false, None), Ok("51"));
        assert_eq!(
            answer("Use <think> tags", false, None),
            Ok("Use <think> tags")
        );
        assert_eq!(answer("", true, Some("length")), Err(TokenLimit));
        assert_eq!(
            answer("The total is", false, Some("length")),
            Err(TokenLimit)
        );
        assert_eq!(answer("", true, Some("stop")), Err(OnlyReasoning));
        assert_eq!(answer("<think>Let me", false, None), Err(OnlyReasoning));
        assert_eq!(answer("\n", false, Some("stop")), Err(Empty));
    }

    #[test]
    fn json_is_found_in_fences_and_prose_but_not_in_thinking() {
        let replies = [
            r#"{"a": 1}"#,
            "<think>maybe {\"a\": 0}</think>\n```json\n{\"a\": 1}\n```",
            r#"maybe {"a": 0}</think> {"a": 1}"#,
            r#"As [1] says, on [0, 1) use {braces}: {"a": 1}. So {"a":1} it is."#,
            "Like {\"a\": ...\n```\n{\"a\": 1}\n```",
            r#"```json {"a": 1} ```"#,
        ];
        for reply in replies {
            assert_eq!(json(reply), Ok(json!({"a": 1})), "{reply}");
        }
        assert_eq!(json("```json\n42\n```"), Ok(json!(42)));
        assert_eq!(json("They are [1, 2]."), Ok(json!([1, 2])));
        assert_eq!(
            json(r#"See [{"a": 1}, {"a": 2}]"#),
            Ok(json!([{"a": 1}, {"a": 2}]))
        );
    }

    #[test]
    fn doubtful_replies_count_as_none() {
        assert_eq!(json(r#"{"a": 1} or {"a": 2}"#), Err(Ambiguous));
        assert_eq!(json("I am sure that I can."), Err(NoJson));
        assert_eq!(json(r#"<think>maybe {"a": 1}"#), Err(NoJson));
        assert_eq!(json(r#"{"cut": {"a": 1}, "list": [1], "of"#), Err(NoJson));
        assert_eq!(json(r#"{"bad": oops, "inner": {"a": 1}}"#), Err(NoJson));
    }

    /// A reader that went back over the text would need hours for these.
    #[test]
    fn hostile_replies_are_read_in_one_pass() {
        for unit in [
            "{", "[", "{\"", "[{", "[1", "{ ", "<think>", "</think>", "{\"\n```",
        ] {
            assert_eq!(json(&unit.repeat(100_000)), Err(NoJson), "{unit}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn an_object_survives_any_wrapping(
            text in r#"(```|<think>|</think>|[{}\[\]"\\\né ]){0,12}"#,
            before in "[a-zé .\n]{0,20}(<think>\\{\"b\": 2\\}</think>)?(\n```json\n)?",
            after in "(\n```)?[a-zé .\n]{0,20}",
        ) {
            let object = json!({"text": text});
            prop_assert_eq!(json(&format!("{before}{object:#}{after}")), Ok(object));
        }

        #[test]
        fn whatever_is_read_reads_the_same_again(text in r#"(```|<think>|"a"|[{}\[\]":,1\\\né]){0,30}"#) {
            if let Ok(value) = json(&text) {
                prop_assert_eq!(json(&value.to_string()), Ok(value));
            }
        }
    }
}
