//! `--out`: results in a file that is whole at every moment.

use std::fmt::Write as _;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use tenderbus_formats::sheet::{self, SheetRow};
use tenderbus_formats::task_file::TaskFile;
use tenderbus_proto::{State, Task};
use tenderbus_service::Failure;

use crate::records::Fetched;
use crate::whole_file;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Where results are written.
pub struct OutFile {
    pub path: PathBuf,
    format: Format,
}

#[derive(Clone, Copy)]
enum Format {
    JsonLines,
    /// Excel reads UTF-8 only after a byte-order mark, so a table has one if its input had.
    Table {
        delimiter: u8,
        is_marked: bool,
    },
    Patches,
}

impl OutFile {
    pub fn is_table(path: &Path) -> bool {
        matches!(format_of(path, false), Some(Format::Table { .. }))
    }

    /// Refuses a path that could not be written, before anything is spent.
    pub fn new(path: &Path, input: Option<&Path>, input_bytes: &[u8]) -> Result<Self, Failure> {
        let refusal = |cause: &dyn std::fmt::Display| {
            Failure::bad_input(format!("--out {}: {cause}", path.display()))
        };
        let format = format_of(path, input_bytes.starts_with(BYTE_ORDER_MARK))
            .ok_or_else(|| refusal(&"name a .csv, .tsv or .jsonl file, or a folder for patches"))?;
        let real = |path: &Path| fs::canonicalize(path).ok();
        if real(path).is_some() && real(path) == input.and_then(real) {
            return Err(refusal(&"that is the input; name another file"));
        }
        if path.is_file() && matches!(format, Format::Patches) {
            return Err(refusal(&"that is a file; patches go in a folder"));
        }
        let out = Self {
            path: path.into(),
            format,
        };
        whole_file::check_folder(out.folder()).map_err(|error| refusal(&error))?;
        Ok(out)
    }

    /// Whether it takes nothing but the edits of tasks that have a workspace.
    pub fn is_for_patches(&self) -> bool {
        matches!(self.format, Format::Patches)
    }

    /// Replaces the file with one for these tasks, which are those of the rows of `input`.
    pub fn write(&self, input: &TaskFile, tasks: &[&Fetched]) -> Result<(), Failure> {
        let written = fs::create_dir_all(self.folder()).and_then(|()| match self.format {
            Format::JsonLines => whole_file::replace(&self.path, |file| {
                tasks.iter().try_for_each(|task| {
                    serde_json::to_writer(&mut *file, &task.record())?;
                    file.write_all(b"\n")
                })
            }),
            Format::Table {
                delimiter,
                is_marked,
            } => whole_file::replace(&self.path, |file| {
                file.write_all(if is_marked { BYTE_ORDER_MARK } else { &[] })?;
                let rows = tasks
                    .iter()
                    .zip(&input.origins)
                    .map(|(task, origin)| sheet_row(&task.0, &origin.cells));
                sheet::write(file, delimiter, &input.columns, &Vec::from_iter(rows))
            }),
            Format::Patches => tasks.iter().try_for_each(|task| self.write_patch(&task.0)),
        });
        written.map_err(|error| {
            let path = self.path.display();
            Failure::other(format!(
                "cannot write {path}: {error}; the results are kept, so run this again"
            ))
        })
    }

    fn write_patch(&self, task: &Task) -> io::Result<()> {
        let path = self
            .path
            .join(format!("{}.patch", file_stem(&task.spec.id)));
        match &task.diff {
            Some(diff) if task.state() == State::Done => {
                whole_file::replace(&path, |file| file.write_all(diff.text.as_bytes()))
            }
            // The patch of an earlier run must not pass for this one's.
            _ if task.state().is_final() && path.exists() => fs::remove_file(path),
            _ => Ok(()),
        }
    }

    fn folder(&self) -> &Path {
        match self.format {
            Format::Patches => &self.path,
            _ => whole_file::folder_of(&self.path),
        }
    }
}

fn format_of(path: &Path, is_marked: bool) -> Option<Format> {
    let extension = path
        .extension()
        .map(|extension| extension.to_string_lossy().to_lowercase());
    match extension.as_deref() {
        _ if path.is_dir() || path.to_string_lossy().ends_with('/') => Some(Format::Patches),
        Some("jsonl" | "ndjson") => Some(Format::JsonLines),
        Some("csv") => Some(Format::Table {
            delimiter: b',',
            is_marked,
        }),
        Some("tsv") => Some(Format::Table {
            delimiter: b'\t',
            is_marked,
        }),
        Some(_) => None,
        None => Some(Format::Patches),
    }
}

fn sheet_row<'a>(task: &'a Task, cells: &'a [String]) -> SheetRow<'a> {
    let accepted = task
        .output
        .as_ref()
        .filter(|_| matches!(task.state(), State::Done | State::Held));
    let winner = task.tally.as_ref().map_or("", |tally| tally.winner());
    SheetRow {
        cells,
        state: task.state(),
        agent: task.agent().unwrap_or_default(),
        cost: task.cost,
        output: accepted.map_or(winner, |body| body.text.trim_end()),
    }
}

/// An id as a file's name: different for different ids, and never a path.
fn file_stem(id: &str) -> String {
    const LONGEST: usize = 200;
    let mut stem = String::new();
    for (index, c) in id.char_indices() {
        if c.is_alphanumeric() || c == '_' || (index > 0 && matches!(c, '-' | '.')) {
            stem.push(c);
        } else {
            for byte in c.to_string().bytes() {
                let _ = write!(stem, "%{byte:02X}");
            }
        }
    }
    if stem.len() > LONGEST {
        stem.truncate(stem.floor_char_boundary(LONGEST));
        let _ = write!(stem, "~{:016x}", xxhash_rust::xxh3::xxh3_64(id.as_bytes()));
    }
    stem
}

#[cfg(test)]
mod tests {
    use super::file_stem;

    #[test]
    fn an_id_cannot_leave_the_folder() {
        assert_eq!(file_stem("fix-12.a"), "fix-12.a");
        assert_eq!(file_stem("../x y"), "%2E.%2Fx%20y");
        let (one, other) = (file_stem(&"/".repeat(199)), file_stem(&"/".repeat(200)));
        assert!(one != other && other.len() < 240);
    }
}
