//! Records as they come in, in any order, and as they go out, in the input's.

use std::io;

use tenderbus_proto::{State, Task, TaskSpec};

use crate::records::{self, Fetched};
use crate::terminal::{Output, counted, note};

/// The most rows that are shown as a table. Of a larger batch, only some that are not done are.
const TABLE_ROWS: usize = 200;
const SHOWN_UNDONE: usize = 20;

/// Where the records go.
#[derive(Clone, Copy)]
pub struct Destination {
    /// To stdout as JSON.
    pub json: bool,
    /// To `--out`.
    pub file: bool,
}

enum Row {
    /// Holds a record that says so, if `--out` will need one.
    Waiting(Option<Fetched>),
    Settled(Fetched),
    /// Settled, and no longer needed.
    Passed,
}

pub struct Results {
    rows: Vec<Row>,
    /// All rows before this one are settled and have been passed on.
    next: usize,
    undone: usize,
    to: Destination,
    output: Output,
}

impl Results {
    pub fn new(batch: &str, tasks: &[TaskSpec], to: Destination) -> Self {
        let queued = |spec: &TaskSpec| {
            let spec = TaskSpec {
                id: spec.id.clone(),
                domain: spec.domain.clone(),
                ..TaskSpec::default()
            };
            Fetched(Box::new(Task {
                batch: batch.into(),
                spec,
                ..Task::default()
            }))
        };
        Self {
            rows: tasks
                .iter()
                .map(|spec| Row::Waiting(to.file.then(|| queued(spec))))
                .collect(),
            next: 0,
            undone: 0,
            to,
            output: Output::new(),
        }
    }

    /// Whether stored outputs will be shown, and so are worth fetching.
    pub fn needs_texts(&self) -> bool {
        self.to.json || self.to.file || self.rows.len() == 1
    }

    /// Whether nobody is left to read the results.
    pub fn is_unread(&self) -> bool {
        self.output.is_closed() && !self.to.file
    }

    pub fn settle(&mut self, index: usize, task: Fetched) {
        if let Some(row) = self.rows.get_mut(index) {
            *row = Row::Settled(task);
        }
    }

    /// Whether the next record in the input's order has come.
    pub fn has_next(&self) -> bool {
        matches!(self.rows.get(self.next), Some(Row::Settled(_)))
    }

    /// Passes on each record that no waiting row stands before.
    pub fn pass_on(&mut self) -> io::Result<()> {
        while self.has_next() {
            self.pass_next()?;
        }
        self.output.flush()
    }

    /// The record of each row, settled or not. Only for `--out`, since no other use keeps them.
    pub fn all(&self) -> Vec<&Fetched> {
        let records = self.rows.iter().filter_map(|row| match row {
            Row::Waiting(record) => record.as_ref(),
            Row::Settled(record) => Some(record),
            Row::Passed => None,
        });
        records.collect()
    }

    /// Prints whatever has settled and has not been printed.
    pub fn finish(&mut self) -> io::Result<()> {
        while self.next < self.rows.len() {
            self.pass_next()?;
        }
        if !self.to.json {
            self.print_for_people()?;
        }
        self.output.flush()
    }

    /// Prints the summary below the table, or beside JSON on stderr.
    pub fn print_summary(&mut self, summary: &str) -> io::Result<()> {
        if self.to.json {
            note(summary);
        } else {
            self.output.line(format_args!("\n{summary}"))?;
        }
        self.output.flush()
    }

    fn pass_next(&mut self) -> io::Result<()> {
        let fits_table = self.fits_table();
        let index = self.next;
        self.next += 1;
        let Some(row) = self.rows.get_mut(index) else {
            return Ok(());
        };
        let Row::Settled(task) = row else {
            return Ok(());
        };
        if self.to.json {
            self.output.json(&task.record())?;
        }
        let is_undone = task.0.state() != State::Done;
        self.undone += usize::from(is_undone);
        let is_shown = !self.to.json && (fits_table || (is_undone && self.undone <= SHOWN_UNDONE));
        if !is_shown && !self.to.file {
            *row = Row::Passed;
        }
        Ok(())
    }

    fn fits_table(&self) -> bool {
        self.rows.len() <= TABLE_ROWS
    }

    fn print_for_people(&mut self) -> io::Result<()> {
        let settled = self.rows.iter().filter_map(|row| match row {
            Row::Settled(task) => Some(&*task.0),
            _ => None,
        });
        let shown: Vec<_> = if self.fits_table() {
            settled.collect()
        } else {
            settled
                .filter(|task| task.state() != State::Done)
                .take(SHOWN_UNDONE)
                .collect()
        };
        match shown.as_slice() {
            [] => {}
            [only] if self.rows.len() == 1 => records::describe(&mut self.output, only)?,
            _ => records::print_table(&mut self.output, shown)?,
        }
        if !self.fits_table() && !self.to.file {
            let rows = counted(self.rows.len(), "row");
            self.output.line(format_args!(
                "{rows} are too many to show; the same command with --json or --out gives them all."
            ))?;
        }
        Ok(())
    }
}
