//! Domains: dotted paths that say what a task is about, and what an agent serves.

/// The domain of a task that names none.
pub const GENERAL: &str = "general";

/// What an agent lists to serve every domain.
pub const ANY: &str = "*";

const MAX_BYTES: usize = 200;
const MAX_DEPTH: usize = 12;

/// Text that is no domain.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DomainError {
    /// It is too long or too deep.
    #[error("a domain has at most {MAX_BYTES} bytes and {MAX_DEPTH} parts")]
    TooLong,
    /// A part is empty, or holds a wildcard or a control character.
    #[error("{0:?} is not a domain; write a dotted path such as \"code.python\"")]
    Malformed(String),
}

/// A task's domain in its one spelling: trimmed, lower-cased, and `general` if empty.
pub fn normalize(text: &str) -> Result<String, DomainError> {
    let text = text.trim();
    if text.is_empty() {
        return Ok(GENERAL.to_owned());
    }
    if text.len() > MAX_BYTES || text.split('.').count() > MAX_DEPTH {
        return Err(DomainError::TooLong);
    }
    let is_bad = |part: &str| {
        part.is_empty()
            || part.trim() != part
            || part.contains(|c: char| c == '*' || c.is_control())
    };
    if text.split('.').any(is_bad) {
        return Err(DomainError::Malformed(text.to_owned()));
    }
    Ok(text.to_lowercase())
}

/// Like [`normalize`], for what an agent lists, which may also be `*`.
pub fn normalize_served(text: &str) -> Result<String, DomainError> {
    if text.trim() == ANY {
        Ok(ANY.to_owned())
    } else {
        normalize(text)
    }
}

/// Each path that `domain` lies under, shortest first and ending in itself.
pub fn prefixes(domain: &str) -> impl Iterator<Item = &str> {
    let ends = domain
        .match_indices('.')
        .map(|(end, _)| end)
        .chain([domain.len()]);
    ends.filter_map(|end| domain.get(..end))
}

/// How many parts of `domain` the closest of `served` names: 0 for `*`, `None` if none serves it.
pub fn specificity(served: &[String], domain: &str) -> Option<usize> {
    let depth = |listed: &String| match listed.as_str() {
        ANY => Some(0),
        path => prefixes(domain)
            .position(|prefix| prefix == path)
            .map(|index| index + 1),
    };
    served.iter().filter_map(depth).max()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn serves(listed: &str, domain: &str) -> bool {
        specificity(&[listed.to_owned()], domain).is_some()
    }

    #[test]
    fn a_path_serves_itself_and_what_lies_below() {
        assert!(serves("code", "code"));
        assert!(serves("code", "code.python"));
        assert!(serves("*", "anything.at.all"));
        assert!(!serves("code", "codex"));
        assert!(!serves("data.ml.vision", "data"));
    }

    #[test]
    fn the_closest_listed_path_counts() {
        let served = ["*", "code.python", "code"].map(String::from);
        assert_eq!(specificity(&served, "code.python.django"), Some(2));
        assert_eq!(specificity(&served, "poetry"), Some(0));
    }

    #[test]
    fn spelling_does_not_matter() {
        assert_eq!(normalize("  Code.Python ").unwrap(), "code.python");
        assert_eq!(normalize(" ").unwrap(), "general");
    }

    #[test]
    fn malformed_paths_are_refused() {
        for text in ["code.", ".code", "a..b", "code.*", "*", "a\nb", "a. b"] {
            assert!(normalize(text).is_err(), "{text:?}");
        }
    }
}
