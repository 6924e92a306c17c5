//! Writes the plan language.

use serde_json::{Value, json};
use tenderbus_proto::{Money, Plan, Step, StepDetails, StepKind};

use super::details::{self, Shape};
use super::language::{comment_in, ends_word};

pub(super) fn write(title: &str, plan: &Plan) -> String {
    let mut lines = vec![format!(
        "plan {} budget {}",
        json!(title),
        amount(plan.budget)
    )];
    lines.extend(detail_lines(&plan.details));
    lines.push(String::new());
    let width = plan
        .steps
        .iter()
        .map(|it| it.name.chars().count())
        .max()
        .unwrap_or(0);
    for step in &plan.steps {
        lines.push(step_line(step, width));
        lines.extend(detail_lines(&step.details));
    }
    lines.join("\n") + "\n"
}

pub(super) fn amount(money: Money) -> String {
    money.to_string().trim_end_matches(".00").to_owned()
}

/// The word after a step's `=`.
pub(super) fn sort(step: &Step) -> &str {
    if step.kind() == StepKind::Work {
        &step.domain
    } else {
        step.kind().name()
    }
}

fn step_line(step: &Step, width: usize) -> String {
    let inputs = match step.kind() {
        _ if step.needs.is_empty() => "",
        StepKind::Work | StepKind::Subcontract => " needs ",
        _ => " of ",
    };
    let (name, needs) = (&step.name, step.needs.join(", "));
    let (sort, amount, title) = (word(sort(step)), amount(step.amount), json!(step.title));
    format!("{name:width$} = {sort} {amount} {title}{inputs}{needs}")
}

fn detail_lines(details: &StepDetails) -> impl Iterator<Item = String> {
    details::given(details).flat_map(|((_, keyword, shape), value)| {
        let rests = match (shape, &value) {
            (Shape::Nothing, _) => vec![String::new()],
            (Shape::Prose, Value::String(text)) if text.split('\n').all(is_plain) => {
                text.split('\n').map(String::from).collect()
            }
            (Shape::Word, Value::String(text)) => vec![word(text)],
            (_, Value::Array(items)) => {
                vec![
                    items
                        .iter()
                        .filter_map(Value::as_str)
                        .map(word)
                        .collect::<Vec<_>>()
                        .join(", "),
                ]
            }
            _ => vec![value.to_string()],
        };
        rests
            .into_iter()
            .map(move |rest| format!("  {keyword:3} {rest}").trim_end().to_owned())
    })
}

/// Whether a line of prose reads back the same without quotation marks.
fn is_plain(line: &str) -> bool {
    let is_bare = !line.is_empty() && line.trim() == line && !line.starts_with(['"', '=']);
    is_bare && comment_in(line).is_none() && !line.contains(char::is_control)
}

fn word(text: &str) -> String {
    if text.starts_with('$') || text.contains(|c: char| ends_word(c) || c.is_control()) {
        json!(text).to_string()
    } else {
        text.to_owned()
    }
}
