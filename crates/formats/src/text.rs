//! A file's bytes as text, and places in that text as lines.

use std::borrow::Cow;

use icu_normalizer::ComposingNormalizerBorrowed;

use crate::{Fault, Problem};

const FENCE: &str = "```";

/// The text of a file in UTF-8, or in the encoding of its byte-order mark, with `\n` line ends.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // UTF-16 with no byte-order mark passes for UTF-8, with a NUL beside each letter.
    if is_malformed || text.bytes().take(2).any(|byte| byte == 0) {
        let offset = text.find([char::REPLACEMENT_CHARACTER, '\0']).unwrap_or(0);
        let fault = Fault::new(
            r#"the text is not UTF-8; save the file as UTF-8, which in a spreadsheet is "CSV UTF-8""#,
        );
        return Err(fault.at(Lines::new(&text).at(offset)));
    }
    if text.contains('\r') {
        return Ok(text.replace("\r\n", "\n").replace('\r', "\n").into());
    }
    Ok(text)
}

/// Like [`decode`], for a table, a plan, JSON or TOML: without the code fence that it may have been
/// copied with. Lines keep their numbers.
pub fn document(bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
    let text = decode(bytes)?;
    let unfenced = || {
        let (opening, inside) = text.trim().strip_suffix(FENCE)?.split_once('\n')?;
        let is_fenced = opening.starts_with(FENCE) && inside.ends_with('\n');
        is_fenced.then(|| {
            "\n".repeat(Lines::new(&text).at(text.len() - text.trim_start().len())) + inside
        })
    };
    Ok(unfenced().map_or(text, Cow::Owned))
}

/// `name` with each accent joined to its letter, since macOS keeps them apart and others do not.
pub fn composed(name: &str) -> Cow<'_, str> {
    ComposingNormalizerBorrowed::new_nfc().normalize(name)
}

/// Finds the lines of rising offsets in one pass.
pub(crate) struct Lines<'a> {
    text: &'a [u8],
    offset: usize,
    line: usize,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text: text.as_bytes(),
            offset: 0,
            line: 1,
        }
    }

    /// The line of the first thing at or after `offset` that is not a line end.
    pub fn at(&mut self, offset: usize) -> usize {
        let ahead = self.text.get(offset..).unwrap_or_default();
        let offset = offset + ahead.iter().take_while(|&&byte| byte == b'\n').count();
        if let Some(passed) = self.text.get(self.offset..offset) {
            self.line += passed.iter().filter(|&&byte| byte == b'\n').count();
            self.offset = offset;
        }
        self.line
    }
}
