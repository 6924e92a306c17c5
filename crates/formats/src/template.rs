//! Prompts made from a row's columns.

use std::borrow::Cow;

use crate::table::{column_name, missing_column};
use crate::{Fault, Field};

/// Text with `{{column}}` placeholders. `\{{` is a literal `{{`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template {
    parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Literal(String),
    Column(String),
}

impl Template {
    /// Reads a template.
    pub fn parse(mut text: &str) -> Result<Self, Fault> {
        let mut parts = Vec::new();
        while let Some((before, after)) = text.split_once("{{") {
            if let Some(before) = before.strip_suffix('\\') {
                parts.push(Part::Literal(format!("{before}{{{{")));
                text = after;
                continue;
            }
            let (column, rest) = after.split_once("}}").ok_or_else(|| {
                Fault::new(r"the template has a {{ with no }}; write \{{ for the braces themselves")
            })?;
            parts.push(Part::Literal(before.into()));
            parts.push(Part::Column(column_name(column)));
            text = rest;
        }
        parts.push(Part::Literal(text.into()));
        Ok(Self { parts })
    }

    /// The columns that it names.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| match part {
            Part::Column(name) => Some(name.as_str()),
            Part::Literal(_) => None,
        })
    }

    /// The prompt for a row. What a cell holds is never read as a placeholder.
    pub(crate) fn render(&self, row: &[Field<'_>]) -> Result<String, Fault> {
        let texts = self.parts.iter().map(|part| match part {
            Part::Literal(text) => Ok(Cow::from(text)),
            Part::Column(name) => cell(row, name),
        });
        texts.collect()
    }
}

/// The field of `row` that is the column of that name.
pub(crate) fn column<'r, 'a>(row: &'r [Field<'a>], name: &str) -> Result<&'r Field<'a>, Fault> {
    let exact = row.iter().find(|field| field.name() == name);
    exact
        .or_else(|| row.iter().find(|field| column_name(field.name()) == name))
        .ok_or_else(|| missing_column(name, &Vec::from_iter(row.iter().map(Field::name))))
}

pub(crate) fn cell<'a>(row: &[Field<'a>], name: &str) -> Result<Cow<'a, str>, Fault> {
    column(row, name).map(Field::as_cell)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_are_put_in_once_and_as_they_are() {
        let template =
            Template::parse(r#"{{ Invoice No }}: {{text}} \{{x}} {"a":{"b":1}}"#).unwrap();
        let row = [
            Field::plain("invoice_no", "7"),
            Field::plain("text", "{{invoice_no}}"),
        ];
        assert_eq!(
            template.render(&row).unwrap(),
            r#"7: {{invoice_no}} {{x}} {"a":{"b":1}}"#
        );
    }

    #[test]
    fn an_open_placeholder_is_refused() {
        assert!(Template::parse("Read {{text}").is_err());
    }
}
