//! The `[check.NAME]` tables.

use tenderbus_proto::Span;

use super::section::{self, Section};
use super::{ConfigError, schema};

const DEFAULT_TIMEOUT: Span = Span::from_secs(10 * 60);

/// A command that judges results: the output is on its stdin, and exit 0 passes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckConfig {
    /// The program and its arguments; never empty.
    pub command: Vec<String>,
    /// The longest that it may take.
    pub timeout: Span,
    /// How many may run at once, per reviewer. One by default, since all share a folder.
    pub slots: u32,
}

pub(super) fn read(section: &Section<'_>) -> Result<CheckConfig, ConfigError> {
    section.allow::<schema::Check>()?;
    Ok(CheckConfig {
        command: section.require("command", r#"["./run-tests"]"#, section::command)?,
        timeout: (section.get("timeout", |f| f.positive_span())?).unwrap_or(DEFAULT_TIMEOUT),
        slots: section.get("slots", section::slots)?.unwrap_or(1),
    })
}
