//! Numbers as people and spreadsheets write them.

/// Why a text is no number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NumberError {
    Malformed,
    /// `1,234` is a thousand times more in one country than in another.
    Ambiguous,
}

/// What is known of how the author of a number marks decimals. It decides only whether `1,234` or
/// `1.234` may be read as a little over one. Neither is ever taken for a thousand times as much.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Notation {
    /// Nothing. A point marks decimals, as it does for programs, and a comma could be either.
    #[default]
    Unknown,
    Point,
    Comma,
    /// There are signs of both, so a point could be either too.
    Doubtful,
}

impl Notation {
    /// What a cell gives away, whatever unit stands beside its number.
    pub fn shown_by(cell: &str) -> Self {
        let text = without_unit(cell);
        if is_two_faced(text) || parse(text, Self::Unknown).is_err() {
            return Self::Unknown;
        }
        match (decimal_mark(text), text.contains(','), text.contains('.')) {
            (Some(','), ..) | (None, _, true) => Self::Comma,
            (Some(_), ..) | (None, true, _) => Self::Point,
            (None, false, false) => Self::Unknown,
        }
    }

    /// What both show together.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unknown, only) | (only, Self::Unknown) => only,
            _ if self == other => self,
            _ => Self::Doubtful,
        }
    }
}

/// Whether the reading of a cell depends on its [`Notation`].
pub(crate) fn needs_notation(cell: &str) -> bool {
    const LONGEST: usize = "US$ -999.999 ".len();
    cell.len() <= LONGEST && is_two_faced(without_unit(cell))
}

/// Whether a cell is a number, whatever unit stands beside it.
pub(crate) fn is_figure(cell: &str) -> bool {
    parse(without_unit(cell), Notation::Unknown) != Err(NumberError::Malformed)
}

/// Reads a finite number with a decimal point or comma, and with or without groups of thousands.
pub(crate) fn parse(text: &str, notation: Notation) -> Result<f64, NumberError> {
    let text = text.trim();
    let mark = decimal_mark(text);
    let is_expected = matches!(
        (mark, notation),
        (Some('.'), Notation::Unknown | Notation::Point) | (Some(','), Notation::Comma)
    );
    if is_two_faced(text) && !is_expected {
        return Err(NumberError::Ambiguous);
    }
    let number = match mark.and_then(|mark| text.split_once(mark)) {
        Some((whole, decimals)) => format!("{}.{decimals}", ungrouped(whole)?),
        None => ungrouped(text)?,
    };
    let finite = number.parse().ok().filter(|it: &f64| it.is_finite());
    finite.ok_or(NumberError::Malformed)
}

/// The last point or comma, unless it is one of several, which group thousands.
fn decimal_mark(text: &str) -> Option<char> {
    let last = text.chars().rfind(|c| matches!(c, '.' | ','));
    last.filter(|&mark| text.matches(mark).count() == 1)
}

/// Whether its one mark may as well group thousands as begin decimals.
fn is_two_faced(text: &str) -> bool {
    let parts = text.trim_start_matches(['-', '+']).split_once(['.', ',']);
    parts.is_some_and(|(whole, rest)| {
        is_digits(whole, 1..=3) && !whole.starts_with('0') && is_digits(rest, 3..=3)
    })
}

fn without_unit(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || "USD$€£%".contains(c))
}

fn ungrouped(whole: &str) -> Result<String, NumberError> {
    let mut groups = whole.split([',', '.', '\'', '’', ' ', '\u{a0}', '\u{202f}']);
    let first = groups.next().unwrap_or_default().to_owned();
    groups.try_fold(first, |digits, group| {
        is_digits(group, 3..=3)
            .then(|| digits + group)
            .ok_or(NumberError::Malformed)
    })
}

fn is_digits(text: &str, count: std::ops::RangeInclusive<usize>) -> bool {
    count.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::Notation::{Comma, Doubtful, Point, Unknown};
    use super::*;

    #[test]
    fn both_decimal_marks_are_read() {
        for (text, number) in [
            ("0.05", 0.05),
            (" 0,05 ", 0.05),
            ("0,123", 0.123),
            ("1,5E-05", 1.5e-5),
            ("5e-2", 0.05),
            (".5", 0.5),
            ("-2,5", -2.5),
            ("1,234.5", 1234.5),
            ("1.234,5", 1234.5),
            ("1’234.5", 1234.5),
            ("1 234", 1234.0),
            ("1,000,000", 1e6),
        ] {
            for notation in [Unknown, Point, Comma, Doubtful] {
                assert_eq!(parse(text, notation), Ok(number), "{text}");
            }
        }
    }

    #[test]
    fn nothing_is_guessed() {
        let ambiguous = Err(NumberError::Ambiguous);
        for (notation, with_point, with_comma) in [
            (Unknown, Ok(-1.234), ambiguous),
            (Point, Ok(-1.234), ambiguous),
            (Comma, ambiguous, Ok(-1.234)),
            (Doubtful, ambiguous, ambiguous),
        ] {
            assert_eq!(parse("-1.234", notation), with_point);
            assert_eq!(parse("-1,234", notation), with_comma);
        }
        for text in ["", "NaN", "inf", "1,2,3", "1 2", "five", ","] {
            assert_eq!(parse(text, Unknown), Err(NumberError::Malformed), "{text}");
        }
    }

    #[test]
    fn a_number_with_one_reading_shows_its_notation() {
        for (cell, notation) in [
            ("$0.05", Point),
            ("1,000,000", Point),
            ("0,123 USD", Comma),
            ("1.000.000", Comma),
            ("1.234", Unknown),
            ("12", Unknown),
            ("Well, no", Unknown),
        ] {
            assert_eq!(Notation::shown_by(cell), notation, "{cell}");
        }
    }
}
