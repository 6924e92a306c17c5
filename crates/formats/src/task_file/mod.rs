//! A file of tasks: JSON Lines, JSON or a table.

mod header;
mod json;
mod row;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use tenderbus_proto::TaskSpec;

use self::row::RowReader;
use crate::table::Table;
use crate::{Fault, Field, Problem, Refused, Template, document, task};

/// How rows become tasks.
#[derive(Clone, Debug, Default)]
pub struct Recipe {
    /// Makes each prompt from the row's columns, which may then have any names.
    pub template: Option<Template>,
    /// The column that holds the ids, as [`crate::table::column_name`] spells it.
    pub id_column: Option<String>,
    /// The columns that hold paths of attachments, besides `files`.
    pub file_columns: Vec<String>,
    /// Fields, as names and text, for the rows that do not give them.
    pub defaults: Vec<(String, String)>,
    /// Whether to keep each row's cells, so that results can be written beside them.
    pub keep_cells: bool,
}

/// What was read from a file: its good rows, and what is wrong with the others.
#[derive(Clone, Debug, Default)]
pub struct TaskFile {
    /// The task of each good row, with an id.
    pub tasks: Vec<TaskSpec>,
    /// Where each of `tasks` came from.
    pub origins: Vec<Origin>,
    /// The titles of the input's columns, if cells are kept.
    pub columns: Vec<String>,
    /// Columns that are named like a task's field, and were taken as data for the template.
    pub shadowed: Vec<String>,
    /// Columns that are like no field, and that no template uses either.
    pub unused: Vec<String>,
    problems: Vec<Problem>,
}

/// The row behind a task.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The line on which it begins.
    pub line: usize,
    /// The attachments that it names, as written.
    pub files: Box<[PathBuf]>,
    /// Its cells, in the order of [`TaskFile::columns`], if they are kept. Trailing ones may be missing.
    pub cells: Box<[String]>,
}

impl Recipe {
    /// Refuses defaults that no row could take, so that the fault is not blamed on each row.
    pub fn check_defaults(&self) -> Result<(), Fault> {
        let mut task = TaskSpec::default();
        for (name, text) in &self.defaults {
            task::set(&mut task, &Field::plain(name, text))?;
        }
        task::schema_of(&task).map_or(Ok(()), crate::schema::check)
    }

    /// The columns that the recipe cannot do without.
    fn columns(&self) -> Vec<&str> {
        let prompt = self.template.is_none().then_some("prompt");
        let named = self.id_column.iter().chain(&self.file_columns);
        (self.template.iter().flat_map(Template::columns))
            .chain(prompt)
            .chain(named.map(String::as_str))
            .collect()
    }
}

impl TaskFile {
    /// Reads the contents of the file at `path`. Unless its extension tells, its first character does.
    pub fn read(path: &Path, bytes: &[u8], recipe: &Recipe) -> Self {
        let mut file = Self::default();
        if let Err(problem) = file.read_rows(path, bytes, recipe) {
            file.problems.push(problem);
        }
        // A failed export must not pass for a batch whose every row has been removed.
        if file.tasks.is_empty() && file.is_sound() {
            file.problems
                .push(Fault::new("there are no tasks in it").at(1));
        }
        file.refuse_repeated_ids();
        file
    }

    /// A file of the one task that these fields make. Its id is empty unless they give one.
    pub fn single(fields: &[Field<'_>], recipe: &Recipe) -> Self {
        let mut file = Self::default();
        file.add(1, RowReader::new(recipe).task(fields), Vec::new());
        file
    }

    /// Whether no problem has been found.
    pub fn is_sound(&self) -> bool {
        self.problems.is_empty()
    }

    /// Puts each task through one more test, which may also amend it.
    pub fn examine<E: Display>(
        &mut self,
        mut test: impl FnMut(&mut TaskSpec, &Origin) -> Result<(), E>,
    ) {
        for (task, origin) in self.tasks.iter_mut().zip(&self.origins) {
            if let Err(error) = test(task, origin) {
                self.problems
                    .push(Fault::new(error.to_string()).at(origin.line));
            }
        }
    }

    /// Refuses the file, which users know as `name`, if any row is bad.
    pub fn verdict(&self, name: &str) -> Result<(), Refused> {
        if self.is_sound() {
            Ok(())
        } else {
            Err(Refused::new(name, self.problems.clone()))
        }
    }

    fn read_rows(&mut self, path: &Path, bytes: &[u8], recipe: &Recipe) -> Result<(), Problem> {
        let text = document(bytes)?;
        let extension = path.extension().and_then(|extension| extension.to_str());
        let is_json = match extension.map(str::to_lowercase).as_deref() {
            _ if text.trim().is_empty() => return Ok(()),
            Some("json" | "jsonl" | "ndjson") => true,
            Some("csv" | "tsv") => false,
            _ => text.trim_start().starts_with(['{', '[']),
        };
        self.make_room(&text);
        let mut reader = RowReader::new(recipe);
        if is_json {
            self.read_json(&text, &mut reader, recipe);
        } else {
            self.read_table(&text, &mut reader, recipe)?;
        }
        self.shadowed = reader.into_shadowed();
        Ok(())
    }

    /// Growing by doubling would touch twice the memory. Room that stays unused costs nothing.
    fn make_room(&mut self, text: &str) {
        let rows = text.lines().count();
        let _ = self.tasks.try_reserve_exact(rows);
        let _ = self.origins.try_reserve_exact(rows);
    }

    fn read_json(&mut self, text: &str, reader: &mut RowReader<'_>, recipe: &Recipe) {
        json::for_each_row(text, |line, fields| {
            let cells = match &fields {
                Ok(fields) if recipe.keep_cells => self.cells_of(fields),
                _ => Vec::new(),
            };
            self.add(
                line,
                fields.and_then(|fields| reader.task_with_id(&fields)),
                cells,
            );
        });
    }

    /// Lays an object out under the columns seen so far, adding those that are new.
    fn cells_of(&mut self, fields: &[Field<'_>]) -> Vec<String> {
        for field in fields {
            if !self.columns.iter().any(|column| column == field.name()) {
                self.columns.push(field.name().into());
            }
        }
        let cell = |column: &String| {
            let field = fields.iter().find(|field| field.name() == column);
            field.map(Field::as_cell).unwrap_or_default().into()
        };
        self.columns.iter().map(cell).collect()
    }

    fn read_table(
        &mut self,
        text: &str,
        reader: &mut RowReader<'_>,
        recipe: &Recipe,
    ) -> Result<(), Problem> {
        let table = Table::new(text, &recipe.columns())?;
        self.problems.extend(header::problems(&table, recipe));
        if !self.is_sound() {
            return Ok(());
        }
        if recipe.template.is_none() {
            let known = [recipe.columns(), task::names()].concat();
            self.unused = table.others(&known).map(String::from).collect();
        }
        let named = table
            .names()
            .iter()
            .enumerate()
            .filter(|(_, name)| !name.is_empty() && !self.unused.contains(name));
        let named: Vec<usize> = named.map(|(index, _)| index).collect();
        let kept = |row: &crate::table::Row| {
            let cells = row.cells().take(if recipe.keep_cells {
                table.names().len()
            } else {
                0
            });
            cells.map(String::from).collect()
        };
        self.columns = kept(table.header());
        for row in table.rows() {
            match row {
                Ok(row) => {
                    let fields: Vec<_> = named
                        .iter()
                        .map(|&index| table.field(&row, index))
                        .collect();
                    self.add(row.line, reader.task_with_id(&fields), kept(&row));
                }
                Err(problem) => self.problems.push(problem),
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        line: usize,
        read: Result<(TaskSpec, Vec<PathBuf>), Fault>,
        cells: Vec<String>,
    ) {
        match read {
            Ok((task, files)) => {
                self.tasks.push(task);
                self.origins.push(Origin {
                    line,
                    files: files.into(),
                    cells: cells.into(),
                });
            }
            Err(fault) => self.problems.push(fault.at(line)),
        }
    }

    fn refuse_repeated_ids(&mut self) {
        let mut lines = HashMap::with_capacity(self.tasks.len());
        for (task, origin) in self.tasks.iter().zip(&self.origins) {
            if let Some(earlier) = lines.insert(&task.id, origin.line) {
                let id = &task.id;
                let fault = format!("id {id:?} is also on line {earlier}; give each row its own");
                self.problems.push(Fault::new(fault).at(origin.line));
            }
        }
    }
}
