//! One cell of a decision table: a test of one input.

use std::ops::RangeInclusive;

use serde_json::Value;

/// A test of one input. Words stand for their place in the column's list, so that every test is
/// a range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Cell {
    text: String,
    admits: RangeInclusive<u64>,
}

/// What a column's input is.
#[derive(Clone, Copy, Debug)]
pub(super) enum Input {
    OneOf(&'static [&'static str]),
    Count,
}

impl Input {
    /// What a cell of this column may hold, for an error message.
    pub(super) fn forms(self) -> String {
        match self {
            Self::OneOf(words) => format!("-, {}", words.join(", ")),
            Self::Count => "-, a whole number, a comparison such as >=600, or a rising range \
                            such as [600..825]"
                .to_owned(),
        }
    }
}

impl Cell {
    /// Reads a cell. `None` if it is malformed, or if no input could ever match it.
    pub(super) fn parse(text: &str, input: Input) -> Option<Self> {
        let text = text.trim();
        let admits = match input {
            _ if text == "-" => 0..=u64::MAX,
            Input::OneOf(words) => {
                let place = words.iter().position(|word| *word == text)? as u64;
                place..=place
            }
            Input::Count => parse_range(text)?,
        };
        (!admits.is_empty()).then(|| Self {
            text: text.to_owned(),
            admits,
        })
    }

    pub(super) fn admits(&self, input: u64) -> bool {
        self.admits.contains(&input)
    }

    pub(super) fn to_json(&self) -> Value {
        self.text.as_str().into()
    }
}

fn parse_range(text: &str) -> Option<RangeInclusive<u64>> {
    let number = |digits: &str| digits.trim().parse::<u64>().ok();
    Some(if let Some(least) = text.strip_prefix(">=") {
        number(least)?..=u64::MAX
    } else if let Some(most) = text.strip_prefix("<=") {
        0..=number(most)?
    } else if let Some(below) = text.strip_prefix('>') {
        number(below)?.checked_add(1)?..=u64::MAX
    } else if let Some(above) = text.strip_prefix('<') {
        0..=number(above)?.checked_sub(1)?
    } else if let Some(inside) = text.strip_prefix('[') {
        let (least, most) = inside.strip_suffix(']')?.split_once("..")?;
        number(least)?..=number(most)?
    } else {
        number(text)?..=number(text)?
    })
}
