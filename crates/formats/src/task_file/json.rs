//! The rows of a JSON file: an array of objects, or objects one after another.

use serde_json::value::RawValue;

use crate::syntax::{json_cause, opening};
use crate::text::Lines;
use crate::value::Members;
use crate::{Fault, Field};

/// Calls `visit` with the line and the fields of each row.
pub(super) fn for_each_row<'a>(
    text: &'a str,
    visit: impl FnMut(usize, Result<Vec<Field<'a>>, Fault>),
) {
    if opening(text) == Some('[') {
        in_array(text, visit);
    } else {
        in_sequence(text, visit);
    }
}

fn in_array<'a>(text: &'a str, mut visit: impl FnMut(usize, Result<Vec<Field<'a>>, Fault>)) {
    let items: Vec<&RawValue> = match serde_json::from_str(text) {
        Ok(items) => items,
        Err(error) => return visit(error.line(), Err(syntax_fault(text, &error))),
    };
    let mut lines = Lines::new(text);
    for item in items.into_iter().map(RawValue::get) {
        let line = lines.at(item.as_ptr().addr() - text.as_ptr().addr());
        visit(
            line,
            Field::all_in(item).map_err(|error| syntax_fault(item, &error)),
        );
    }
}

fn in_sequence<'a>(text: &'a str, mut visit: impl FnMut(usize, Result<Vec<Field<'a>>, Fault>)) {
    let mut lines = Lines::new(text);
    let mut rest = text.trim_start();
    loop {
        let line = lines.at(text.len() - rest.len());
        let mut objects = serde_json::Deserializer::from_str(rest).into_iter();
        let used = match objects.next() {
            None => return,
            Some(Ok(Members(fields))) => {
                visit(line, Ok(fields));
                objects.byte_offset()
            }
            Some(Err(error)) => {
                let spans_lines = rest.lines().next().is_some_and(|first| first.trim() == "{");
                let line = if spans_lines {
                    line + error.line().saturating_sub(1)
                } else {
                    line
                };
                visit(line, Err(syntax_fault(rest, &error)));
                next_row(rest)
            }
        };
        // Rows that were cut from an array keep their commas, and joined files their byte-order marks.
        let is_gap = |c: char| c.is_whitespace() || matches!(c, ',' | '\u{feff}');
        rest = rest
            .get(used..)
            .unwrap_or_default()
            .trim_start_matches(is_gap);
    }
}

/// Where to go on after a broken row: the next line that is not the inside of an object.
fn next_row(text: &str) -> usize {
    let mut starts = text.match_indices('\n').map(|(end, _)| end + 1);
    let is_inside = |start: &usize| {
        matches!(
            text.as_bytes().get(*start),
            Some(b' ' | b'\t' | b'\n' | b'}')
        )
    };
    starts.find(|start| !is_inside(start)).unwrap_or(text.len())
}

fn syntax_fault(text: &str, error: &serde_json::Error) -> Fault {
    Fault::new(format!("not a task in JSON: {}", json_cause(text, error)))
}
