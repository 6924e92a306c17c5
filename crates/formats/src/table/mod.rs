//! Tables as spreadsheets save them: with commas, semicolons, tabs or bars, a title above the
//! header, and empty rows.

mod rows;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::iter;
use std::sync::OnceLock;

use csv::StringRecord;

use self::rows::Rows;
use crate::number::{self, Notation};
use crate::{Fault, Field, Problem, nearest};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// The delimiter of a table with one column, whose cells may hold any of the others unquoted.
const NO_DELIMITER: u8 = 0x1f;

/// How far down the header may be.
const HEADER_SEARCH_ROWS: usize = 12;

/// Rows that end beyond this are not tried as the header, since each try reads them again.
const HEADER_SEARCH_BYTES: usize = 1 << 20;

/// What spreadsheets call the sums below a table, as [`column_name`] spells it.
const TOTALS: [&str; 7] = [
    "total",
    "totals",
    "grand_total",
    "sum",
    "summe",
    "gesamt",
    "totale",
];

/// A table whose header has been found.
#[derive(Clone, Debug)]
pub struct Table<'a> {
    text: &'a str,
    delimiter: u8,
    header: Row,
    names: Vec<String>,
    /// Of each column. It takes a pass over the table, which most never need.
    notations: OnceLock<Vec<Notation>>,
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
    let words = title.split(|c: char| c.is_whitespace() || matches!(c, '-' | '_' | '\u{200b}'));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.join("_").to_lowercase()
}

/// Whether a column's name is `known` but for a letter or two.
pub fn is_slip(name: &str, known: &str) -> bool {
    let allowed = known.len() / 4;
    name.len().abs_diff(known.len()) <= allowed
        && strsim::damerau_levenshtein(name, known) <= allowed.min(2)
}

impl<'a> Table<'a> {
    /// Finds the header in `text`, which comes from [`crate::decode`]. It is the first row that
    /// has the most of the `expected` columns, under the delimiter that gives it the most.
    pub fn new(text: &'a str, expected: &[&str]) -> Result<Self, Problem> {
        let top = text.split_at_checked(text.floor_char_boundary(HEADER_SEARCH_BYTES));
        let top = top
            .filter(|(_, rest)| !rest.is_empty())
            .and_then(|(top, _)| top.rsplit_once('\n'));
        let top = top.map_or(text, |(whole_lines, _)| whole_lines);
        let candidates = DELIMITERS.into_iter().flat_map(|delimiter| {
            let rows = Rows::new(top, delimiter).take(HEADER_SEARCH_ROWS).flatten();
            rows.map(move |header| Self {
                text,
                delimiter,
                names: header.cells.iter().map(column_name).collect(),
                header,
                notations: OnceLock::new(),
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

    /// The names of the columns that are none of `known`.
    pub fn others(&self, known: &[&str]) -> impl Iterator<Item = &str> {
        let names = self.names.iter().map(String::as_str);
        names.filter(|name| !name.is_empty() && !known.contains(name))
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
        let line =
            |row: &Result<Row, Problem>| row.as_ref().map_or_else(|it| it.line, |it| it.line);
        let mut rows = Rows::new(self.text, self.delimiter)
            .skip_while(move |row| line(row) <= self.header.line)
            .filter(|row| !row.as_ref().is_ok_and(|row| self.is_layout(row)))
            .peekable();
        iter::from_fn(move || {
            Some(rows.next()?.and_then(|row| {
                if rows.peek().is_none() && row.is_totals() {
                    let fault =
                        "this looks like a row of totals; delete it, or move it up if it is data";
                    return Err(Fault::new(fault).at(row.line));
                }
                self.fitted(row)
            }))
        })
    }

    /// The dashes under a header in Markdown, or the header again where two files were joined. In
    /// a single column, either could be data.
    fn is_layout(&self, row: &Row) -> bool {
        let is_rule = || {
            let text = row.cells.as_slice();
            text.chars().all(|c| "-:+ ".contains(c)) && text.contains("---")
        };
        self.names.len() > 1 && (row.cells == self.header.cells || is_rule())
    }

    /// The cell of `row` in the column at `index`. Outer spaces are dropped from a single line.
    pub fn field<'r>(&'r self, row: &'r Row, index: usize) -> Field<'r> {
        let name = self.names.get(index).map_or("", String::as_str);
        let cell = row.cells.get(index).unwrap_or_default();
        let cell = if cell.contains('\n') {
            cell
        } else {
            cell.trim()
        };
        let field = Field::plain(name, cell);
        if !number::needs_notation(cell) {
            return field;
        }
        let notations = self.notations.get_or_init(|| self.find_notations());
        field.in_notation(notations.get(index).copied().unwrap_or_default())
    }

    /// A column's own numbers decide. Failing those, a point is in doubt wherever there are signs
    /// of decimal commas: in other columns, or in the semicolons that come with them.
    fn find_notations(&self) -> Vec<Notation> {
        let mut columns = vec![Notation::Unknown; self.names.len()];
        for row in self.rows().flatten() {
            for (column, cell) in columns.iter_mut().zip(&row.cells) {
                *column = column.and(Notation::shown_by(cell));
            }
        }
        let has_commas = columns.contains(&Notation::Comma)
            || (self.delimiter == b';' && !columns.contains(&Notation::Point));
        let settled = |column| match column {
            Notation::Unknown if has_commas => Notation::Doubtful,
            shown => shown,
        };
        columns.into_iter().map(settled).collect()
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

    fn is_totals(&self) -> bool {
        let mut cells = self
            .cells()
            .filter(|cell| !cell.trim().is_empty())
            .peekable();
        let label = column_name(
            cells
                .next()
                .unwrap_or_default()
                .trim_end_matches([':', ' ']),
        );
        TOTALS.contains(&label.as_str()) && cells.peek().is_some() && cells.all(number::is_figure)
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
