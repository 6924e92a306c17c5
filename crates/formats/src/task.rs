//! One task, from its fields.

use tenderbus_proto::{Check, TaskSpec, limits};

use crate::{Fault, Field, composed, review, terms, unknown_name, vote};

const OWN_NAMES: [&str; 8] = [
    "id",
    "domain",
    "prompt",
    "check",
    "files",
    "review",
    "parent",
    "workspace",
];

/// The kinds of check. A table has no nesting, so each may also stand beside `prompt`.
const CHECK_NAMES: [&str; 5] = ["equals", "contains", "regex", "schema", "run"];

/// Every name that a task's field can have.
pub(crate) fn names() -> Vec<&'static str> {
    [OWN_NAMES.as_slice(), &CHECK_NAMES, &terms::NAMES].concat()
}

/// Reads one task from a JSON object. Its id is empty if it has none.
pub fn task_from_json(json: &[u8]) -> Result<TaskSpec, Fault> {
    let json = str::from_utf8(json).map_err(|error| Fault::new(format!("not UTF-8: {error}")))?;
    let fields = Field::all_in(json.trim_start_matches('\u{feff}'))
        .map_err(|error| Fault::new(format!("not a task in JSON: {error}")))?;
    if crate::plan::has_steps(&fields) {
        let read = crate::plan::PlanFile::read(json.trim_start_matches('\u{feff}'));
        let first = |problems: Vec<_>| {
            Fault::new(
                problems
                    .first()
                    .map(ToString::to_string)
                    .unwrap_or_default(),
            )
        };
        return read.map(|file| file.task).map_err(first);
    }
    if vote::is_vote(&fields) {
        return vote::from_fields(&fields, &[]);
    }
    let mut task = TaskSpec::default();
    for field in &fields {
        set(&mut task, field)?;
    }
    check_prompt(&task)?;
    schema_of(&task).map_or(Ok(()), crate::schema::check)?;
    Ok(task)
}

/// Reads the `tenderbus` object of a gateway's request: a domain, a check and terms.
pub fn request_options(json: &str) -> Result<TaskSpec, Fault> {
    let fields = Field::all_in(json).map_err(|_| Fault::new("`tenderbus` must be an object"))?;
    let known = [["domain", "check"].as_slice(), &terms::NAMES].concat();
    let mut task = TaskSpec::default();
    for field in &fields {
        if !known.contains(&field.name()) {
            return Err(unknown_name("option", field.name(), &known));
        }
        set(&mut task, field)?;
    }
    schema_of(&task).map_or(Ok(()), crate::schema::check)?;
    Ok(task)
}

pub(crate) fn check_prompt(task: &TaskSpec) -> Result<(), Fault> {
    if task.prompt.text.trim().is_empty() {
        return Err(Fault::new(r#"no "prompt"; every task needs one"#));
    }
    check_size("prompt", &task.prompt.text, limits::MAX_BODY)
}

pub(crate) fn schema_of(task: &TaskSpec) -> Option<&str> {
    task.check.as_ref()?.schema.as_deref()
}

/// Sets the part of `task` that `field` names.
pub(crate) fn set(task: &mut TaskSpec, field: &Field<'_>) -> Result<(), Fault> {
    let name = field.name();
    let is_term = || terms::NAMES.contains(&name);
    if !OWN_NAMES.contains(&name) && !CHECK_NAMES.contains(&name) && !is_term() {
        return Err(unknown_name("field", name, &names()));
    }
    match name {
        _ if field.is_absent() => {}
        "id" => task.id = sized(field, limits::MAX_ID)?,
        "domain" => task.domain = composed(&field.text()?).into(),
        "prompt" => task.prompt = field.text()?.into_owned().into(),
        "files" => {
            return Err(field.fault("names paths, which no service opens; use `tenderbus submit`"));
        }
        "review" => task.review = review::read(field)?.map(Box::new),
        "workspace" => task.workspace = field.word()?,
        "parent" => task.parent = field.text()?.into(),
        "check" => {
            for member in field.members(r#"{"equals": "51"}"#)? {
                set_check(task, &member)?;
            }
        }
        _ if is_term() => terms::set(task.terms.get_or_insert_default(), field)?,
        _ => set_check(task, field)?,
    }
    Ok(())
}

fn set_check(task: &mut TaskSpec, field: &Field<'_>) -> Result<(), Fault> {
    if field.is_absent() {
        return Ok(());
    }
    let check: &mut Check = task.check.get_or_insert_default();
    match field.name() {
        "equals" | "regex" if field.source() == r#""""# && field.text()?.is_empty() => {
            return Err(field.fault("is empty; give the text to look for, or null for no check"));
        }
        "equals" => {
            check.equals = Some(sized(field, limits::MAX_BODY)?.into());
        }
        "contains" => check.contains = needles(field)?,
        "regex" => check.regex = Some(field.text()?.into()),
        "schema" => check.schema = Some(schema(field)?),
        "run" => check.run = Some(field.word()?),
        other => return Err(unknown_name("check", other, &CHECK_NAMES)),
    }
    Ok(())
}

fn needles(field: &Field<'_>) -> Result<Vec<String>, Fault> {
    let needle = |item: &Field<'_>| item.text().map(String::from);
    let mut needles = field
        .items()
        .iter()
        .map(needle)
        .collect::<Result<Vec<_>, _>>()?;
    if needles.is_empty() || needles.iter().any(String::is_empty) {
        return Err(field.fault("would pass any result; give the text to look for"));
    }
    // A file may hold a million of these.
    needles.shrink_to_fit();
    Ok(needles)
}

/// A schema as compact JSON, so that a change of layout is no change to the task.
fn schema(field: &Field<'_>) -> Result<String, Fault> {
    let json = if field.is_object() {
        field.source().into()
    } else {
        field.text()?
    };
    serde_json::from_str::<serde_json::Value>(&json)
        .map(|schema| schema.to_string())
        .map_err(|error| field.fault(format_args!("is not a JSON Schema: {error}")))
}

fn sized(field: &Field<'_>, limit: usize) -> Result<String, Fault> {
    let text = field.text()?;
    check_size(field.name(), &text, limit)?;
    Ok(text.into())
}

fn check_size(name: &str, text: &str, limit: usize) -> Result<(), Fault> {
    if text.len() > limit {
        let size = text.len();
        let mebibytes = match limit >> 20 {
            0 => String::new(),
            count => format!(" ({count} MiB)"),
        };
        return Err(Fault::new(format!(
            "{name} has {size} bytes; the limit is {limit} bytes{mebibytes}"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use tenderbus_proto::{Money, Span};

    use super::*;

    fn read(json: &str) -> Result<TaskSpec, String> {
        task_from_json(json.as_bytes()).map_err(|fault| fault.to_string())
    }

    #[test]
    fn numbers_are_taken_as_they_were_written() {
        let task = read(r#"{"id": 7, "prompt": "p", "check": {"equals": 1.10}}"#).unwrap();
        assert_eq!(task.id, "7");
        assert_eq!(task.check.unwrap().equals.unwrap().text, "1.10");
    }

    #[test]
    fn terms_are_read() {
        let json = r#"{"prompt": "p", "agent": "a", "max_cost": 0.05, "deadline": "15m",
                       "weights": {"beta": 5}, "role": null}"#;
        let terms = read(json).unwrap().terms.unwrap();
        assert_eq!(terms.agents, ["a"]);
        assert_eq!(terms.max_cost, Some(Money::from_nanos(50_000_000)));
        assert_eq!(terms.deadline, Some(Span::from_secs(900)));
        assert_eq!(terms.weights.map(|w| (w.alpha, w.beta)), Some((1.0, 5.0)));
        assert_eq!(terms.role, None);
    }

    #[test]
    fn faults_name_the_field_and_the_way_out() {
        for (json, expected) in [
            (r#"{"promt": "p"}"#, r#"did you mean "prompt"?"#),
            (r#"{"id": "a"}"#, r#"no "prompt""#),
            (r#"{"prompt": ["p"]}"#, "is not text"),
            (r#"{"prompt": "p", "check": "51"}"#, "is not an object"),
            (r#"{"prompt": "p", "check": {"equal": 1}}"#, r#""equals"?"#),
            (r#"{"prompt": "p", "contains": ""}"#, "would pass any"),
            (r#"{"prompt": "p", "max_cost": -1}"#, "max_cost = -1 is not"),
            (r#"{"prompt": "p", "rule": "best"}"#, "one of: learned"),
            (
                r#"{"prompt": "p", "schema": {"type": "text"}}"#,
                "not a valid JSON Schema",
            ),
            (r#"{"prompt": "p", "files": ["a.png"]}"#, "no service opens"),
            ("[]", "not a task in JSON"),
        ] {
            let fault = read(json).unwrap_err();
            assert!(fault.contains(expected), "{json}: {fault}");
        }
    }
}
