//! One named value that a user wrote, and the ways to read it. Task files, outcome files, flags
//! and the config all go through here, so they accept the same spellings and fail in the same words.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;
use tenderbus_proto::{Money, Span, limits};

use crate::nearest;
use crate::number::{self, Notation, NumberError};

/// How much of a value an error quotes.
const QUOTED_BYTES: usize = 80;

/// How many members of an object a name is compared with. No task has as many fields.
const COMPARED_MEMBERS: usize = 64;

/// What is wrong with something that a user wrote, and how to put it right.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Fault(String);

impl Fault {
    /// A fault with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

/// A name and its value, not yet interpreted.
#[derive(Clone, Debug)]
pub struct Field<'a> {
    name: Cow<'a, str>,
    source: &'a str,
    is_json: bool,
    notation: Notation,
}

impl<'a> Field<'a> {
    /// A value that is plain text, such as a cell or a flag.
    pub fn plain(name: &'a str, text: &'a str) -> Self {
        Self {
            name: name.into(),
            source: text,
            is_json: false,
            notation: Notation::Unknown,
        }
    }

    /// A value in JSON. It is kept as written, so that `1.10` as text is not `1.1`.
    pub fn json(name: impl Into<Cow<'a, str>>, value: &'a RawValue) -> Self {
        Self {
            name: name.into(),
            source: value.get(),
            is_json: true,
            notation: Notation::Unknown,
        }
    }

    pub(crate) fn in_notation(self, notation: Notation) -> Self {
        Self { notation, ..self }
    }

    /// The members of a JSON object, in order.
    pub fn all_in(object: &'a str) -> Result<Vec<Self>, serde_json::Error> {
        serde_json::from_str(object).map(|Members(fields)| fields)
    }

    /// The field's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The value as it was written.
    pub fn source(&self) -> &'a str {
        self.source
    }

    /// Whether the value says nothing: a blank cell, or `null`.
    pub fn is_absent(&self) -> bool {
        if self.is_json {
            self.source == "null"
        } else {
            self.source.trim().is_empty()
        }
    }

    /// A fault that quotes this field. `complaint` goes on from there: "is not a number".
    pub fn fault(&self, complaint: impl fmt::Display) -> Fault {
        let value = limits::clip(self.source.to_owned(), QUOTED_BYTES);
        if self.is_json {
            Fault(format!("{} = {value} {complaint}", self.name))
        } else {
            Fault(format!("{} = {value:?} {complaint}", self.name))
        }
    }

    /// The value as text. A number or a boolean is the text that it was written as.
    pub fn text(&self) -> Result<Cow<'a, str>, Fault> {
        match self.source.as_bytes().first() {
            Some(b'"') if self.is_json => serde_json::from_str(self.source)
                .map(|Text(text)| text)
                .map_err(|error| self.fault(format_args!("is not valid text: {error}"))),
            Some(b'[' | b'{') if self.is_json => {
                Err(self.fault("is not text; put it in quotation marks"))
            }
            _ => Ok(self.source.into()),
        }
    }

    /// The value as a table would show it: text as it is, nothing for `null`, other JSON as written.
    pub fn as_cell(&self) -> Cow<'a, str> {
        if self.is_json && self.is_absent() {
            return Cow::default();
        }
        self.text().unwrap_or(self.source.into())
    }

    /// The same value under another name.
    pub fn renamed(&self, name: &'a str) -> Self {
        Self {
            name: name.into(),
            ..*self
        }
    }

    /// The value as text that is not blank, without outer white space.
    pub fn word(&self) -> Result<String, Fault> {
        match self.text()?.trim() {
            "" => Err(self.fault("is empty; give it a value")),
            word => Ok(word.to_owned()),
        }
    }

    /// A finite number, with a decimal point or comma.
    pub fn number(&self) -> Result<f64, Fault> {
        self.number_in(&self.text()?, "a number")
    }

    fn number_in(&self, text: &str, kind: &str) -> Result<f64, Fault> {
        number::parse(text, self.notation).map_err(|error| match error {
            NumberError::Malformed => self.fault(format_args!("is not {kind}")),
            NumberError::Ambiguous => {
                let text = text.trim();
                let (thousands, decimals) = (text.replace(['.', ','], ""), text.replace(',', "."));
                self.fault(format_args!(
                    "is ambiguous, since that mark differs by country; write {thousands} or {decimals}0"
                ))
            }
        })
    }

    /// A whole number from `least` to `most`.
    pub fn whole<T>(&self, least: T, most: T) -> Result<T, Fault>
    where
        T: TryFrom<i128> + PartialOrd + fmt::Display,
    {
        let text = self.text()?;
        let kind = || format!("a whole number from {least} to {most}");
        let whole = match text.trim().parse() {
            Ok(exact) => Some(exact),
            Err(_) => {
                let number = self.number_in(&text, &kind())?;
                (number.fract() == 0.0).then_some(number as i128)
            }
        };
        whole
            .and_then(|whole| T::try_from(whole).ok())
            .filter(|whole| least <= *whole && *whole <= most)
            .ok_or_else(|| self.fault(format_args!("is not {}", kind())))
    }

    /// A share from 0 to 1, which may be written as a percentage.
    pub fn share(&self) -> Result<f64, Fault> {
        const KIND: &str = "a number from 0 to 1";
        let text = self.text()?;
        let share = match text.trim().strip_suffix('%') {
            Some(percent) => self.number_in(percent, KIND)? / 100.0,
            None => self.number_in(&text, KIND)?,
        };
        if (0.0..=1.0).contains(&share) {
            Ok(share)
        } else {
            Err(self.fault(format_args!("is not {KIND}")))
        }
    }

    /// An amount of dollars, with or without `$` or `USD`.
    pub fn money(&self) -> Result<Money, Fault> {
        let text = self.text()?;
        let bare = ["US$", "USD", "$"].iter().fold(text.trim(), |text, unit| {
            let bare = text.strip_prefix(unit).or(text.strip_suffix(unit));
            bare.unwrap_or(text)
        });
        let dollars = self.number_in(bare, "an amount of dollars, such as 0.05")?;
        Money::from_dollars(dollars)
            .map_err(|_| self.fault("is not an amount from 0 to 1,000,000,000 dollars"))
    }

    /// A length of time, which may be zero.
    pub fn span(&self) -> Result<Span, Fault> {
        const WAY_OUT: &str = r#"write a duration such as "500ms", "2s", "15m" or "16h""#;
        let text = self.text()?;
        let bare_number = number::parse(&text, self.notation);
        match (bare_number, humantime::parse_duration(text.trim())) {
            (Ok(0.0), _) => Ok(Span::ZERO),
            (Ok(_), _) => Err(self.fault(format_args!("has no unit; {WAY_OUT}"))),
            (_, Ok(duration)) => Ok(duration.into()),
            (_, Err(_)) => Err(self.fault(format_args!("is not a duration; {WAY_OUT}"))),
        }
    }

    /// A length of time above zero.
    pub fn positive_span(&self) -> Result<Span, Fault> {
        match self.span()? {
            Span::ZERO => Err(self.fault("leaves no time; write a duration above zero")),
            span => Ok(span),
        }
    }

    /// A yes or a no, in any of the usual words.
    pub fn flag(&self) -> Result<bool, Fault> {
        match self.text()?.trim().to_lowercase().as_str() {
            "true" | "yes" | "y" | "t" | "on" | "1" | "1.0" => Ok(true),
            "false" | "no" | "n" | "f" | "off" | "0" | "0.0" => Ok(false),
            _ => Err(self.fault("is neither true nor false")),
        }
    }

    /// One of `choices`, named in any case.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, Fault> {
        let text = self.text()?;
        let named = |(name, _): &&(&str, T)| name.eq_ignore_ascii_case(text.trim());
        choices.iter().find(named).map(|c| c.1).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
            self.fault(format_args!("is not one of: {}", names.join(", ")))
        })
    }

    /// Whether the value is written as a JSON array.
    pub fn is_list(&self) -> bool {
        self.source.trim_start().starts_with('[')
    }

    /// Whether the value is written as a JSON object.
    pub fn is_object(&self) -> bool {
        self.source.trim_start().starts_with('{')
    }

    /// The items of a JSON array. Any other value is a list of one.
    pub fn items(&self) -> Vec<Self> {
        let item = |value| Self::json(self.name.clone(), value);
        let list = self.is_list().then(|| serde_json::from_str(self.source));
        match list {
            Some(Ok::<Vec<_>, _>(values)) => values.into_iter().map(item).collect(),
            _ => vec![self.clone()],
        }
    }

    /// A list of names: a JSON array, or text with commas or semicolons between them.
    pub fn names(&self) -> Result<Vec<String>, Fault> {
        if self.is_list() {
            return self.items().iter().map(Self::word).collect();
        }
        let text = self.word()?;
        let names = text.split([',', ';']).map(str::trim);
        Ok(names
            .filter(|name| !name.is_empty())
            .map(String::from)
            .collect())
    }

    /// The members of an object like `example`.
    pub fn members(&self, example: &str) -> Result<Vec<Self>, Fault> {
        Self::all_in(self.source)
            .map_err(|_| self.fault(format_args!("is not an object such as {example}")))
    }
}

/// A fault for a `kind` of name, such as "field", that is none of `valid`.
pub fn unknown_name(kind: &str, name: &str, valid: &[&str]) -> Fault {
    match nearest(name, valid) {
        Some(nearest) => mistaken_name(kind, name, nearest),
        None => unknown(kind, name, format_args!("use one of: {}", valid.join(", "))),
    }
}

/// The same, where it is clear which name was `meant`.
pub(crate) fn mistaken_name(kind: &str, name: &str, meant: &str) -> Fault {
    unknown(kind, name, format_args!("did you mean {meant:?}?"))
}

fn unknown(kind: &str, name: &str, advice: fmt::Arguments<'_>) -> Fault {
    let shown = limits::clip(name.to_owned(), QUOTED_BYTES);
    Fault(format!("unknown {kind} {shown:?}; {advice}"))
}

/// A JSON string, borrowed unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

pub(crate) struct Members<'a>(pub Vec<Field<'a>>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"an object such as {"prompt": "..."}"#)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Text(name), value)) = map.next_entry()? {
            if self
                .0
                .iter()
                .take(COMPARED_MEMBERS)
                .any(|it| it.name == name)
            {
                let name = limits::clip(name.into_owned(), QUOTED_BYTES);
                return Err(A::Error::custom(format_args!("{name:?} is given twice")));
            }
            self.0.push(Field::json(name, value));
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cell(text: &str) -> Field<'_> {
        Field::plain("x", text)
    }

    #[test]
    fn money_is_read_as_spreadsheets_write_it() {
        for text in ["0.05", "$0.05", "0,05 $", "USD 0.05", "5E-02"] {
            assert_eq!(cell(text).money(), Ok(Money::from_nanos(50_000_000)));
        }
        for text in ["-1", "€0.05", "1,234", "free"] {
            assert!(cell(text).money().is_err(), "{text}");
        }
    }

    #[test]
    fn a_duration_needs_its_unit() {
        assert_eq!(cell("1h 30m").span(), Ok(Span::from_secs(5400)));
        assert_eq!(cell("0").span(), Ok(Span::ZERO));
        let fault = cell("500").span().unwrap_err().to_string();
        assert!(fault.starts_with(r#"x = "500" has no unit; write"#));
    }

    #[test]
    fn whole_numbers_keep_to_their_range() {
        assert_eq!(cell("2.0").whole(0, 5), Ok(2));
        assert_eq!(
            cell("18446744073709551615").whole(0, u64::MAX),
            Ok(u64::MAX)
        );
        for text in ["2.5", "6", "-1", "1e40"] {
            assert!(cell(text).whole(0, 5).is_err(), "{text}");
        }
    }
}
