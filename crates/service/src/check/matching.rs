//! The checks that only look at the output: `equals`, `contains`, `regex` and `schema`.

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use regex::Regex;
use tenderbus_core::reply;
use tenderbus_proto::Check;

use super::cache::Cache;
use super::objection::Judgement;
use super::objection::Objection::{Broken, Fail};

/// Runs those checks, and keeps what it has compiled.
#[derive(Default)]
pub struct Matcher {
    patterns: Cache<Regex>,
    schemas: Cache<Validator>,
}

impl Matcher {
    /// Whether `check` needs nothing compiled, which can take a while.
    pub fn is_ready_for(&self, check: &Check) -> bool {
        check.regex.as_ref().is_none_or(|it| self.patterns.has(it))
            && check.schema.as_ref().is_none_or(|it| self.schemas.has(it))
    }

    /// `equals` is the text of `check.equals`, which may have been stored elsewhere.
    pub fn judge(&self, check: &Check, equals: Option<&str>, output: &str) -> Judgement {
        if equals.is_some_and(|expected| expected.trim() != output.trim()) {
            return Err(Fail("equals: the output is not the expected text".into()));
        }
        if !check.contains.iter().all(|text| output.contains(text)) {
            return Err(Fail("contains: the output lacks a required text".into()));
        }
        if let Some(pattern) = &check.regex {
            self.match_pattern(pattern, output)?;
        }
        check
            .schema
            .as_ref()
            .map_or(Ok(()), |schema| self.fit_schema(schema, output))
    }

    fn match_pattern(&self, pattern: &str, output: &str) -> Judgement {
        let pattern = self.patterns.get(pattern, Regex::new);
        let pattern =
            pattern.map_err(|_| Broken("regex: the pattern cannot be compiled".into()))?;
        // Commands end their output with a line break, which `$` would trip over.
        if pattern.is_match(output.trim()) || pattern.is_match(output) {
            return Ok(());
        }
        Err(Fail("regex: the output does not match the pattern".into()))
    }

    fn fit_schema(&self, schema: &str, output: &str) -> Judgement {
        let compile = |schema: &str| {
            let schema = serde_json::from_str(schema).map_err(drop)?;
            jsonschema::validator_for(&schema).map_err(drop)
        };
        let schema = self.schemas.get(schema, compile);
        let schema = schema.map_err(|()| Broken("schema: it is not a valid JSON Schema".into()))?;
        let value = reply::json(output).map_err(|why| Fail(format!("schema: {why}")))?;
        schema
            .validate(&value)
            .map_err(|error| Fail(misfit(&error)))
    }
}

/// Names the place and the keyword. The library's own message would quote `const` and `enum`.
fn misfit(error: &ValidationError<'_>) -> String {
    let place = match error.instance_path().as_str() {
        "" => "the output",
        path => path,
    };
    match error.kind() {
        ValidationErrorKind::Required { property } => format!("schema: {place} lacks {property}"),
        kind => format!("schema: {place} does not satisfy `{}`", kind.keyword()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema(schema: &str, output: &str) -> Judgement {
        let check = Check {
            schema: Some(schema.into()),
            ..Check::default()
        };
        Matcher::default().judge(&check, None, output)
    }

    #[test]
    fn every_part_of_a_check_must_pass_and_no_note_gives_it_away() {
        let check = Check {
            contains: vec!["5".into(), "51".into()],
            regex: Some(r"^51\d*$".into()),
            ..Check::default()
        };
        let judge = |equals, output| Matcher::default().judge(&check, equals, output);
        assert_eq!(judge(Some(" 51"), "51\n"), Ok(()));
        for (equals, output, part) in [
            (Some("51"), "510", "equals"),
            (None, "5", "contains"),
            (None, "51 apples", "regex"),
        ] {
            let judgement = judge(equals, output);
            assert!(
                matches!(judgement, Err(Fail(it)) if it.starts_with(part) && !it.contains('5'))
            );
        }
    }

    #[test]
    fn a_schema_note_names_the_place_but_not_the_value() {
        let secret =
            r#"{"required": ["a"], "properties": {"a": {"const": 51}, "b": {"enum": [51]}}}"#;
        let note = |text: &str| Err(Fail(format!("schema: {text}")));
        assert_eq!(schema(secret, "Here:\n```json\n{\"a\": 51}\n```"), Ok(()));
        assert_eq!(
            schema(secret, r#"{"a": 1}"#),
            note("/a does not satisfy `const`")
        );
        assert_eq!(
            schema(secret, r#"{"a": 51, "b": 1}"#),
            note("/b does not satisfy `enum`")
        );
        assert_eq!(schema(secret, "{}"), note("the output lacks \"a\""));
        assert_eq!(schema(secret, "no idea"), note("the reply holds no JSON"));
    }

    #[test]
    fn a_schema_reads_no_file_and_may_refer_to_itself() {
        let outside = concat!(
            r#"{"$ref": "file://"#,
            env!("CARGO_MANIFEST_DIR"),
            r#"/x.json"}"#
        );
        assert!(matches!(schema(outside, "{}"), Err(Broken(_))));
        assert_eq!(schema(r##"{"allOf": [{"$ref": "#"}]}"##, "{}"), Ok(()));
    }
}
