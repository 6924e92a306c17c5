//! Splits text into rows of cells.
//!
//! The `csv` crate reads what programs write, and misreads what people type: it takes the quoted
//! cell in `a, "b, c"` for two, and drops the quotation marks from `"Hi" in French`.

use csv::StringRecord;

use super::Row;
use crate::text::Lines;
use crate::{Fault, Problem};

const NEVER_CLOSED: &str =
    r#"a quotation mark is never closed; within a quoted cell, write "" for ""#;
const TYPOGRAPHIC: &str =
    r#"typographic quotation marks do not hold a cell together; put straight ones (") around it"#;

/// The rows of a text that are not empty.
pub(super) struct Rows<'a> {
    length: usize,
    rest: &'a str,
    delimiter: u8,
    lines: Lines<'a>,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a str, delimiter: u8) -> Self {
        Self {
            length: text.len(),
            rest: text,
            delimiter,
            lines: Lines::new(text),
        }
    }

    /// Reads up to the end of the row, also past a bad cell.
    fn cells(&mut self) -> Result<StringRecord, Fault> {
        // Files that were joined keep their byte-order marks.
        self.rest = self.rest.trim_start_matches('\u{feff}');
        let (mut cells, mut fault) = (StringRecord::with_capacity(128, 8), None);
        loop {
            fault = fault.or(self.cell(&mut cells).err());
            let goes_on = self.rest.as_bytes().first() == Some(&self.delimiter);
            self.rest = self.rest.get(1..).unwrap_or_default();
            if !goes_on {
                return fault.map_or(Ok(cells), |fault| Err(Fault::new(fault)));
            }
        }
    }

    /// Reads up to the next delimiter or line end that is not within quotation marks.
    fn cell(&mut self, cells: &mut StringRecord) -> Result<(), &'static str> {
        if let Some((quoted, rest)) = self.quoted() {
            cells.push_field(&quoted.replace(r#""""#, r#"""#));
            self.rest = rest;
            return Ok(());
        }
        let end = self.rest.bytes().position(|byte| self.ends_cell(byte));
        let (cell, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        cells.push_field(cell);
        self.rest = rest;
        let closes_later = || rest.matches(['\n', '“', '”']).next() == Some("”");
        match cell.trim_start().chars().next() {
            Some('"') if cell.matches('"').count() % 2 == 1 => Err(NEVER_CLOSED),
            Some('“') if !cell.contains('”') && closes_later() => Err(TYPOGRAPHIC),
            _ => Ok(()),
        }
    }

    /// What is between the quotation marks and what follows them, if they enclose the whole cell.
    fn quoted(&self) -> Option<(&'a str, &'a str)> {
        let inside = self.rest.trim_start_matches(' ').strip_prefix('"')?;
        let mut after = inside.split_once('"')?.1;
        while let Some(doubled) = after.strip_prefix('"') {
            after = doubled.split_once('"')?.1;
        }
        let quoted = inside.get(..inside.len() - after.len() - 1)?;
        let rest = after.trim_start_matches(' ');
        let is_whole = rest.bytes().next().is_none_or(|byte| self.ends_cell(byte));
        is_whole.then_some((quoted, rest))
    }

    fn ends_cell(&self, byte: u8) -> bool {
        byte == self.delimiter || byte == b'\n'
    }
}

impl Iterator for Rows<'_> {
    type Item = Result<Row, Problem>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            self.rest = self.rest.trim_start_matches('\n');
            if self.rest.is_empty() {
                return None;
            }
            let line = self.lines.at(self.length - self.rest.len());
            match self.cells() {
                Ok(cells) if cells.iter().all(|cell| cell.trim().is_empty()) => {}
                Ok(cells) => return Some(Ok(Row { line, cells })),
                Err(fault) => return Some(Err(fault.at(line))),
            }
        }
    }
}
