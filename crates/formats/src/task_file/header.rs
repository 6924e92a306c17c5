//! What is wrong with the header of a table of tasks.

use super::Recipe;
use crate::table::{Table, is_slip};
use crate::value::mistaken_name;
use crate::{Fault, Problem, task, unknown_name};

/// What people call a field instead.
const SYNONYMS: [(&str, &[&str]); 6] = [
    (
        "equals",
        &["answer", "expected", "gold", "output", "solution", "target"],
    ),
    ("max_cost", &["budget", "cap", "cost", "price"]),
    ("files", &["attachment", "image"]),
    ("agent", &["model"]),
    ("deadline", &["timeout"]),
    ("payer", &["wallet"]),
];

/// Words for something that an agent should be told or held to, which point to no one field.
const VAGUE_WORDS: [&str; 7] = [
    "context", "criteria", "input", "limit", "max", "options", "system",
];

pub(super) fn problems(table: &Table<'_>, recipe: &Recipe) -> Vec<Problem> {
    let needed = recipe.columns();
    let missing = needed.iter().filter_map(|name| table.require(name).err());
    let mut problems: Vec<_> = missing.collect();
    if recipe.template.is_some() {
        return problems;
    }
    if table.column("prompt").is_none() {
        let advice = "name one column \"prompt\", or make prompts from the columns with --template";
        problems.push(table.problem(Fault::new(advice)));
        return problems;
    }
    let known = [needed, task::names()].concat();
    problems.extend(table.others(&known).filter_map(misnamed).map(|fault| {
        table.problem(Fault::new(format!(
            "{fault} (--template '{{{{prompt}}}}' allows any other column)"
        )))
    }));
    problems
}

/// A fault if a column that is no field looks like one. To pass over `Expected` or `Max cost ($)`,
/// as over `Notes`, would leave tasks unchecked or uncapped.
fn misnamed(column: &str) -> Option<Fault> {
    let mentions = |name: &&str| {
        let mut words = column.split(|c: char| !c.is_alphanumeric()).chain([column]);
        words.any(|word| is_slip(word, name))
    };
    if let Some((field, _)) = SYNONYMS
        .iter()
        .find(|(_, words)| words.iter().any(mentions))
    {
        return Some(mistaken_name("column", column, field));
    }
    // Any table may have a `customer_id`, and a row that loses its id gets another.
    let fields = Vec::from_iter(task::names().into_iter().filter(|name| *name != "id"));
    let is_telling = fields.iter().chain(&VAGUE_WORDS).any(mentions);
    is_telling.then(|| unknown_name("column", column, &fields))
}
