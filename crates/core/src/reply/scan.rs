//! Finds the stretches of a text that may be JSON, in one pass.

use super::{THINK, THINK_END};

/// What a search is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    /// An object, or a list of them.
    Objects,
    /// Any list.
    List,
}

/// The outermost bracketed stretches of that shape, outside thinking. A broken one is returned
/// whole, so that none of its parts is taken for the answer.
pub(super) fn candidates(text: &str, shape: Shape) -> Vec<&str> {
    let mut found = Vec::new();
    let mut rest = text;
    while let Some(from) = rest.find(['{', '[', '<']).and_then(|at| rest.get(at..)) {
        rest = if let Some(thought) = from.strip_prefix(THINK) {
            thought.split_once(THINK_END).map_or("", |(_, rest)| rest)
        } else if let Some(rest) = from.strip_prefix(THINK_END) {
            // Some chat templates open the block in the prompt, so all so far was thinking.
            found.clear();
            rest
        } else if opens_objects(from) || (shape == Shape::List && from.starts_with('[')) {
            let (candidate, rest) = from.split_at(bracketed_length(from));
            found.push(candidate);
            rest
        } else {
            from.get(1..).unwrap_or_default()
        };
    }
    found
}

fn opens_objects(text: &str) -> bool {
    /// Bounds the look ahead, which would otherwise be quadratic on a run of brackets.
    const DEEPEST: usize = 4;
    let mut signs = text.bytes().filter(|byte| !byte.is_ascii_whitespace());
    signs.by_ref().take(DEEPEST).find(|&sign| sign != b'[') == Some(b'{')
        && matches!(signs.next(), Some(b'"' | b'}'))
}

/// How far the bracket that starts `text` reaches: to its partner, a fence, or the end.
fn bracketed_length(text: &str) -> usize {
    let mut depth = 0_usize;
    let mut strings = Strings::default();
    for (at, sign) in text.char_indices() {
        match (sign, strings.covers(sign)) {
            // JSON has no line breaks in strings, so this fence is not part of it.
            ('\n', _) if text.get(at..).is_some_and(|it| it.starts_with("\n```")) => return at,
            ('{' | '[', false) => depth += 1,
            ('}' | ']', false) if depth <= 1 => return at + 1,
            ('}' | ']', false) => depth -= 1,
            _ => {}
        }
    }
    text.len()
}

/// Follows JSON text in and out of its strings.
#[derive(Clone, Copy, Default)]
pub(super) enum Strings {
    #[default]
    Outside,
    Inside,
    Escaped,
}

impl Strings {
    /// Moves past `sign`, and says whether it lies within a string.
    pub fn covers(&mut self, sign: char) -> bool {
        *self = match (*self, sign) {
            (Self::Outside, '"') | (Self::Escaped, _) => Self::Inside,
            (Self::Inside, '"') => Self::Outside,
            (Self::Inside, '\\') => Self::Escaped,
            (same, _) => same,
        };
        !matches!(self, Self::Outside)
    }
}
