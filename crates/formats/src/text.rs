//! A file's bytes as text, and places in that text as lines.

use std::borrow::Cow;

use crate::{Fault, Problem};

/// The text of a file in UTF-8, or in the encoding of its byte-order mark, with `\n` line ends.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
        let fault = Fault::new("the text is not UTF-8; save the file as UTF-8");
        return Err(fault.at(Lines::new(&text).at(offset)));
    }
    if text.contains('\r') {
        return Ok(text.replace("\r\n", "\n").replace('\r', "\n").into());
    }
    Ok(text)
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
