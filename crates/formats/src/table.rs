//! Tables as spreadsheets save them: with commas, semicolons, tabs or bars, a title above the
//! header, and empty rows.

use std::cmp::Reverse;
use std::io::Read;

use csv::StringRecord;

use crate::text::Lines;
use crate::{Fault, Field, Problem, nearest};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// The delimiter of a table with one column, whose cells may hold any of the others unquoted.
const NO_DELIMITER: u8 = 0x1f;

/// How far down the header may be.
const HEADER_SEARCH_ROWS: usize = 12;

/// Read after the text. If it is not a row of its own, a quotation mark was left open.
const END_MARK: &str = "\n\0";

/// A table whose header has been found.
#[derive(Clone, Debug)]
pub struct Table<'a> {
    text: &'a str,
    delimiter: u8,
    header: Row,
    names: Vec<String>,
}

/// A row that is not empty.
#[derive(Clone, Debug)]
pub struct Row {
    /// The line on which it begins, from 1.
    pub line: usize,
    cells: StringRecord,
}

/// A column's name in its one spelling: `Max Cost` and `max-cost` are `max_cost`.
pub fn column_name(title: &str) -> String {
    let words = title.split(|c: char| c.is_whitespace() || c == '-' || c == '_');
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.join("_").to_lowercase()
}

impl<'a> Table<'a> {
    /// Finds the header in `text`, which comes from [`crate::decode`]. It is the first row that
    /// has the most of the `expected` columns, under the delimiter that gives it the most.
    pub fn new(text: &'a str, expected: &[&str]) -> Result<Self, Problem> {
        let candidates = DELIMITERS.into_iter().flat_map(|delimiter| {
            let rows = rows(text, delimiter).take(HEADER_SEARCH_ROWS).flatten();
            rows.map(move |header| Self {
                text,
                delimiter,
                names: header.cells.iter().map(column_name).collect(),
                header,
            })
        });
        let fit = |table: &Self| {
            let found = expected.iter().filter(|name| table.column(name).is_some());
            (found.count(), Reverse(table.header.line), table.names.len())
        };
        let mut table = candidates
            .min_by_key(|table| Reverse(fit(table)))
            .ok_or_else(|| Fault::new("there is no header row").at(1))?;
        if table.names.len() == 1 {
            table.delimiter = NO_DELIMITER;
        }
        let mut named = table
            .names
            .iter()
            .enumerate()
            .filter(|(_, name)| !name.is_empty());
        match named.find(|&(index, name)| table.column(name) != Some(index)) {
            Some((_, name)) => Err(table.problem(Fault::new(format!(
                "two columns are named {name:?}; rename one"
            )))),
            None => Ok(table),
        }
    }

    /// The columns' names, as [`column_name`] spells them.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The header, as it was written.
    pub fn header(&self) -> &Row {
        &self.header
    }

    /// The position of the column of that name.
    pub fn column(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|column| column == name)
    }

    /// The position of a column that must be there.
    pub fn require(&self, name: &str) -> Result<usize, Problem> {
        self.column(name).ok_or_else(|| {
            let names: Vec<_> = self.names.iter().map(String::as_str).collect();
            self.problem(missing_column(name, &names))
        })
    }

    /// A fault of the header.
    pub fn problem(&self, fault: Fault) -> Problem {
        fault.at(self.header.line)
    }

    /// The rows below the header.
    pub fn rows(&self) -> impl Iterator<Item = Result<Row, Problem>> {
        rows(self.text, self.delimiter)
            .skip_while(|row| row.as_ref().is_ok_and(|row| row.line <= self.header.line))
            .map(|row| self.fitted(row?))
    }

    /// The cell of `row` in the column at `index`. Outer spaces are dropped from a single line.
    pub fn field<'r>(&'r self, row: &'r Row, index: usize) -> Field<'r> {
        let name = self.names.get(index).map_or("", String::as_str);
        let cell = row.cells.get(index).unwrap_or_default();
        Field::plain(
            name,
            if cell.contains('\n') {
                cell
            } else {
                cell.trim()
            },
        )
    }

    /// A cell under no heading means that a delimiter split a value. The first column may go
    /// without one, as the index of a data frame does.
    fn fitted(&self, row: Row) -> Result<Row, Problem> {
        let is_unnamed = |index: usize| self.names.get(index).is_none_or(String::is_empty);
        let mut cells = row.cells.iter().enumerate().skip(1);
        match cells.find(|&(index, cell)| is_unnamed(index) && !cell.trim().is_empty()) {
            None => Ok(row),
            Some((index, _)) => Err(Fault::new(format!(
                "cell {} is under no heading; name its column, or quote the cell that holds a {:?}",
                index + 1,
                char::from(self.delimiter),
            ))
            .at(row.line)),
        }
    }
}

impl Row {
    /// The cells, as they were written.
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter()
    }
}

pub(crate) fn missing_column(name: &str, names: &[&str]) -> Fault {
    let hint = nearest(name, names).map(|near| format!(" (the nearest is {near:?})"));
    let listed = tenderbus_proto::limits::clip(names.join(", "), 400);
    Fault::new(format!(
        "no column {name:?}{}; the columns are: {listed}",
        hint.unwrap_or_default()
    ))
}

fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Result<Row, Problem>> {
    let mut lines = Lines::new(text);
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes().chain(END_MARK.as_bytes()));
    reader.into_records().filter_map(move |record| {
        let position = record
            .as_ref()
            .map_or_else(csv::Error::position, StringRecord::position);
        let line = lines.at(position.map_or(0, |position| position.byte() as usize));
        let is_blank = |cell: &str| cell.trim().is_empty() || cell == "\0";
        match record {
            Ok(cells) if cells.as_slice().ends_with(END_MARK) => {
                let fault =
                    r#"a quotation mark is never closed; within a quoted cell, write "" for ""#;
                Some(Err(Fault::new(fault).at(line)))
            }
            Ok(cells) if cells.iter().all(is_blank) => None,
            Ok(cells) => Some(Ok(Row { line, cells })),
            Err(error) => Some(Err(Fault::new(error.to_string()).at(line))),
        }
    })
}
