//! Numbers as people and spreadsheets write them.

/// Why a text is no number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NumberError {
    Malformed,
    /// `1,234` is a thousand times more in one country than in another.
    Ambiguous,
}

/// Reads a finite number with a decimal point or comma, and with or without groups of thousands.
pub(crate) fn parse(text: &str) -> Result<f64, NumberError> {
    let text = text.trim();
    let number = match text.parse() {
        Ok(number) => number,
        Err(_) => with_decimal_point(text)?
            .parse::<f64>()
            .map_err(|_| NumberError::Malformed)?,
    };
    number
        .is_finite()
        .then_some(number)
        .ok_or(NumberError::Malformed)
}

fn with_decimal_point(text: &str) -> Result<String, NumberError> {
    let decimal_mark = text
        .chars()
        .rfind(|c| matches!(c, '.' | ','))
        .filter(|&mark| text.matches(mark).count() == 1);
    let Some((whole, decimals)) = decimal_mark.and_then(|mark| text.split_once(mark)) else {
        return ungrouped(text);
    };
    let could_be_thousands = is_digits(decimals, 3..=3) && is_digits(whole, 1..=3);
    if could_be_thousands && !whole.starts_with('0') {
        return Err(NumberError::Ambiguous);
    }
    Ok(format!("{}.{decimals}", ungrouped(whole)?))
}

fn ungrouped(whole: &str) -> Result<String, NumberError> {
    let mut groups = whole.split([',', '.', '\'', ' ', '\u{a0}', '\u{202f}']);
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
    use super::*;

    #[test]
    fn both_decimal_marks_are_read() {
        for (text, number) in [
            ("0.05", 0.05),
            (" 0,05 ", 0.05),
            ("0,123", 0.123),
            ("1,5E-05", 1.5e-5),
            ("-2,5", -2.5),
            ("1,234.5", 1234.5),
            ("1.234,5", 1234.5),
            ("1 234", 1234.0),
            ("1,000,000", 1e6),
        ] {
            assert_eq!(parse(text), Ok(number), "{text}");
        }
    }

    #[test]
    fn nothing_is_guessed() {
        assert_eq!(parse("1,234"), Err(NumberError::Ambiguous));
        for text in ["", "NaN", "inf", "1,2,3", "1 2", "five", ","] {
            assert_eq!(parse(text), Err(NumberError::Malformed), "{text}");
        }
    }
}
