//! The `[workspace.NAME]` tables.

use tenderbus_formats::{Fault, Field};
use tenderbus_proto::Span;

use super::section::Section;
use super::{ConfigError, schema};

/// Each process's first fetch brings the whole history.
const DEFAULT_TIMEOUT: Span = Span::from_secs(5 * 60);

/// A git repository that tasks may edit copies of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkspaceConfig {
    /// A path from the config's folder, or a URL.
    pub repo: String,
    /// The branch, tag or commit that each copy starts from.
    pub git_ref: String,
    /// The paths that a diff may not change. A pattern with no slash matches at any depth.
    pub protected: Vec<String>,
    /// The longest that one fetch may take.
    pub timeout: Span,
}

pub(super) fn read(section: &Section<'_>) -> Result<WorkspaceConfig, ConfigError> {
    section.allow::<schema::Workspace>()?;
    Ok(WorkspaceConfig {
        repo: section.require("repo", r#""../project""#, |f| f.word())?,
        git_ref: section
            .get("ref", git_ref)?
            .unwrap_or_else(|| "HEAD".into()),
        protected: section.get("protected", paths)?.unwrap_or_default(),
        timeout: (section.get("timeout", |f| f.positive_span())?).unwrap_or(DEFAULT_TIMEOUT),
    })
}

fn git_ref(field: &Field<'_>) -> Result<String, Fault> {
    let name = field.word()?;
    if name.starts_with(['-', '+']) || name.contains([':', '*', '~', '^', ' ']) {
        return Err(field.fault("is not a branch, a tag or a full commit id"));
    }
    Ok(name)
}

fn paths(field: &Field<'_>) -> Result<Vec<String>, Fault> {
    let paths = field.names()?;
    let is_outside = |path: &String| path.starts_with('/') || path.split('/').any(|it| it == "..");
    if paths.iter().any(is_outside) {
        return Err(field.fault(r#"must be paths from the repository's root, such as ["tests"]"#));
    }
    Ok(paths)
}
