//! TOML tables that know where in the file they stand, so that every error has a line.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use schemars::JsonSchema;
use serde_json::Value;
use tenderbus_formats::{Fault, Field, toml_cause, unknown_name};
use tenderbus_proto::limits;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{ConfigError, schema};

pub(super) struct Document<'a> {
    source: Source<'a>,
    root: Spanned<DeTable<'a>>,
}

#[derive(Clone, Copy)]
struct Source<'a> {
    text: &'a str,
    path: &'a Path,
}

pub(super) struct Section<'a> {
    source: Source<'a>,
    table: &'a DeTable<'a>,
    span: Range<usize>,
}

impl Source<'_> {
    fn lines_before(self, span: &Range<usize>) -> usize {
        let before = self.text.bytes().take(span.start);
        before.filter(|&byte| byte == b'\n').count()
    }

    fn error(self, span: &Range<usize>, fault: Fault) -> ConfigError {
        ConfigError::Invalid {
            path: self.path.into(),
            line: 1 + self.lines_before(span),
            fault,
        }
    }
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str, path: &'a Path) -> Result<Self, ConfigError> {
        let source = Source { text, path };
        let root = DeTable::parse(text).map_err(|error| {
            let span = error.span().unwrap_or_default();
            let line = text.lines().nth(source.lines_before(&span));
            let cause = toml_cause(line.unwrap_or_default(), error.message());
            source.error(&span, Fault::new(format!("not valid TOML: {cause}")))
        })?;
        Ok(Self { source, root })
    }

    pub fn root(&self) -> Section<'_> {
        Section {
            source: self.source,
            table: self.root.get_ref(),
            span: 0..0,
        }
    }
}

impl<'a> Section<'a> {
    /// Refuses any key that `Shape` does not have.
    pub fn allow<Shape: JsonSchema>(&self) -> Result<(), ConfigError> {
        let keys = schema::keys::<Shape>();
        let keys = Vec::from_iter(keys.iter().map(String::as_str));
        match self.keys().find(|key| !keys.contains(key)) {
            Some(key) => Err(self.error_at(key, unknown_name("key", key, &keys))),
            None => Ok(()),
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.table.keys().map(|key| key.get_ref().as_ref())
    }

    pub fn has(&self, key: &str) -> bool {
        self.table.contains_key(key)
    }

    /// The value of `key` as `read` understands it, if there is one.
    pub fn get<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Field<'_>) -> Result<T, Fault>,
    ) -> Result<Option<T>, ConfigError> {
        let Some(value) = self.table.get(key) else {
            return Ok(None);
        };
        serde_json::value::to_raw_value(&to_json(value.get_ref()))
            .map_err(|error| Fault::new(error.to_string()))
            .and_then(|json| read(&Field::json(key, &json)))
            .map(Some)
            .map_err(|fault| self.error_at(key, fault))
    }

    /// Like [`Section::get`], for a key that must be there with a value such as `example`.
    pub fn require<T>(
        &self,
        key: &str,
        example: &str,
        read: impl FnOnce(&Field<'_>) -> Result<T, Fault>,
    ) -> Result<T, ConfigError> {
        self.get(key, read)?.ok_or_else(|| {
            self.error(format!(
                "{key} is missing; add a line such as {key} = {example}"
            ))
        })
    }

    /// The table under `key`, if there is one.
    pub fn table(&self, key: &str) -> Result<Option<Self>, ConfigError> {
        let refusal = || self.reject(key, "is not a table");
        let value = self.table.get(key);
        value
            .map(|value| self.child(value).ok_or_else(refusal))
            .transpose()
    }

    /// The `[[key]]` tables.
    pub fn tables(&self, key: &str) -> Result<Vec<Self>, ConfigError> {
        let Some(value) = self.table.get(key) else {
            return Ok(Vec::new());
        };
        let items = value.get_ref().as_array();
        items
            .and_then(|items| items.iter().map(|item| self.child(item)).collect())
            .ok_or_else(|| {
                let message = format!("write each {key} under [[{key}]], with double brackets");
                self.error_at(key, Fault::new(message))
            })
    }

    /// The `[key.NAME]` tables, each as `read` understands it.
    pub fn named_tables<T>(
        &self,
        key: &str,
        read: impl Fn(&Self) -> Result<T, ConfigError>,
    ) -> Result<BTreeMap<String, T>, ConfigError> {
        let misshapen = |_| {
            let message =
                format!("write each {key} under [{key}.NAME], with single brackets and its name");
            self.error_at(key, Fault::new(message))
        };
        let mut tables = BTreeMap::new();
        let Some(all) = self.table(key).map_err(misshapen)? else {
            return Ok(tables);
        };
        for own in all.keys() {
            let name = name(&Field::plain(key, own)).map_err(|fault| all.error_at(own, fault))?;
            if let Some(section) = all.table(own).map_err(misshapen)? {
                tables.insert(name, read(&section)?);
            }
        }
        Ok(tables)
    }

    fn child(&self, value: &'a Spanned<DeValue<'a>>) -> Option<Self> {
        Some(Self {
            source: self.source,
            table: value.get_ref().as_table()?,
            span: value.span(),
        })
    }

    /// An error about the table as a whole.
    pub fn error(&self, message: impl Into<String>) -> ConfigError {
        self.source.error(&self.span, Fault::new(message))
    }

    /// An error that quotes `key` and its value, and goes on with `complaint`.
    pub fn reject(&self, key: &str, complaint: impl Display) -> ConfigError {
        let quoted = self.get(key, |field| Err::<(), _>(field.fault(&complaint)));
        quoted
            .err()
            .unwrap_or_else(|| self.error(format!("{key} {complaint}")))
    }

    /// An error on the line of `key`.
    pub fn error_at(&self, key: &str, fault: Fault) -> ConfigError {
        let span = self.table.get_key_value(key).map(|(key, _)| key.span());
        self.source
            .error(span.as_ref().unwrap_or(&self.span), fault)
    }
}

/// Reads the name of an agent or a check.
pub(super) fn name(field: &Field<'_>) -> Result<String, Fault> {
    let name = field.word()?;
    if name.len() > limits::MAX_NAME || name.contains(char::is_control) {
        let limit = limits::MAX_NAME;
        let complaint = format_args!("is not a name of at most {limit} bytes of printable text");
        return Err(field.fault(complaint));
    }
    Ok(name)
}

/// Reads the name of an environment variable. The fault does not quote the value, which is likely
/// to be the secret itself.
pub(super) fn variable_name(field: &Field<'_>, example: &str) -> Result<String, Fault> {
    let name = field.word().ok();
    let is_name = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    name.filter(is_name).ok_or_else(|| {
        Fault::new(format!(
            "{} takes the name of an environment variable, such as {example:?}, not its value",
            field.name()
        ))
    })
}

/// Reads a count of at least one.
pub(super) fn count(field: &Field<'_>) -> Result<u32, Fault> {
    field.whole(1, u32::MAX)
}

/// Reads how many things may run at once.
pub(super) fn slots(field: &Field<'_>) -> Result<u32, Fault> {
    field.whole(1, 1_000_000)
}

/// Reads a program and its arguments.
pub(super) fn command(field: &Field<'_>) -> Result<Vec<String>, Fault> {
    let word = |item: &Field<'_>| item.text().map(String::from);
    let words = field
        .items()
        .iter()
        .map(word)
        .collect::<Result<Vec<_>, _>>()?;
    if !field.is_list() || words.first().is_none_or(String::is_empty) {
        return Err(field.fault(
            r#"is not a program and its arguments; write ["python3", "calc.py"], or ["sh", "-c", "..."] for a shell"#,
        ));
    }
    Ok(words)
}

/// What JSON cannot hold, such as a date or `nan`, becomes text, which a reader then refuses.
fn to_json(value: &DeValue<'_>) -> Value {
    let as_text = |value: &dyn Display| Value::from(value.to_string());
    match value {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Boolean(flag) => (*flag).into(),
        DeValue::Datetime(moment) => as_text(moment),
        DeValue::Integer(whole) => i64::from_str_radix(whole.as_str(), whole.radix())
            .map_or_else(|_| as_text(whole), Value::from),
        DeValue::Float(number) => (number.as_str().parse().ok())
            .and_then(serde_json::Number::from_f64)
            .map_or_else(|| as_text(number), Value::from),
        DeValue::Array(items) => items.iter().map(|item| to_json(item.get_ref())).collect(),
        DeValue::Table(table) => table
            .iter()
            .map(|(key, value)| (key.get_ref().as_ref(), to_json(value.get_ref())))
            .collect(),
    }
}
