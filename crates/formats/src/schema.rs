//! The JSON Schemas that users write.

use serde_json::Value;
use tenderbus_proto::limits::clip;

use crate::Fault;

/// Keywords that can make an answer fail. Validators skip a keyword that they do not know, so a slip
/// in one of these would pass wrong answers as verified.
const TESTS: [&str; 25] = [
    "additionalProperties",
    "allOf",
    "anyOf",
    "const",
    "contains",
    "dependentRequired",
    "enum",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "items",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "multipleOf",
    "oneOf",
    "pattern",
    "properties",
    "required",
    "type",
    "uniqueItems",
];

/// Keywords whose value is a schema, or a list of them.
const NESTING: [&str; 11] = [
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "then",
];

/// Keywords whose value has a schema under each name.
const NAMING: [&str; 4] = ["$defs", "definitions", "patternProperties", "properties"];

/// Compiles a schema, so that a broken one is refused before any work is paid for.
pub(crate) fn check(schema: &str) -> Result<(), Fault> {
    let fault = |cause: String| {
        let cause = clip(cause, 400);
        Fault::new(format!("schema is not a valid JSON Schema: {cause}"))
    };
    let schema = serde_json::from_str(schema).map_err(|error| fault(error.to_string()))?;
    jsonschema::validator_for(&schema).map_err(|error| fault(error.to_string()))?;
    match first_slip(&schema) {
        Some((slip, meant)) => Err(Fault::new(format!(
            "schema has the unknown keyword {slip:?}, which would test nothing; did you mean {meant:?}?"
        ))),
        None => Ok(()),
    }
}

fn first_slip(schema: &Value) -> Option<(&str, &'static str)> {
    if let Value::Array(schemas) = schema {
        return schemas.iter().find_map(first_slip);
    }
    let mut members = schema.as_object()?.iter();
    members.find_map(|(keyword, value)| match keyword.as_str() {
        known if NAMING.contains(&known) => value.as_object()?.values().find_map(first_slip),
        known if NESTING.contains(&known) => first_slip(value),
        known if TESTS.contains(&known) => None,
        other => Some((other, slip_for(other)?)),
    })
}

/// Other unknown keywords are annotations, which many tools add.
fn slip_for(keyword: &str) -> Option<&'static str> {
    let is_annotation = keyword.starts_with("x-") || keyword.len() > 30;
    let folded = (!is_annotation).then(|| keyword.replace(['_', '-', ' '], "").to_lowercase())?;
    let edits = |test: &str| strsim::osa_distance(&folded, &test.to_lowercase());
    let nearest = TESTS.into_iter().min_by_key(|test| edits(test))?;
    (edits(nearest) <= 1 + usize::from(nearest.len() > 8)).then_some(nearest)
}

#[cfg(test)]
mod tests {
    use super::check;

    #[test]
    fn a_slip_in_a_keyword_is_refused_at_any_depth() {
        for (schema, meant) in [
            (r#"{"requried": ["total"]}"#, "required"),
            (r#"{"propertys": {}}"#, "properties"),
            (r#"{"items": {"min_length": 1}}"#, "minLength"),
            (
                r#"{"properties": {"a": {"anyOf": [{"Type": "string"}]}}}"#,
                "type",
            ),
        ] {
            let fault = check(schema).unwrap_err().to_string();
            assert!(
                fault.ends_with(&format!("did you mean {meant:?}?")),
                "{fault}"
            );
        }
    }

    #[test]
    fn annotations_and_names_of_fields_are_no_slips() {
        let schema = r#"{
            "title": "T", "example": {"typ": 1}, "nullable": true, "x-type": 1, "format": "date",
            "minContains": 1, "dependencies": {}, "propertyNames": {}, "propertyOrdering": [],
            "properties": {"types": {"enum": [{"item": 1}]}, "cost": true}
        }"#;
        assert!(check(schema).is_ok());
    }
}
