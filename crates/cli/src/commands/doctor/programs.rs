//! Whether the program of an agent or a check is there. It is not run, since that may cost money.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::finding::Verdict;

/// A first argument with one of these extensions is taken for a script that must exist.
const SCRIPTS: [&str; 8] = ["awk", "js", "mjs", "pl", "py", "rb", "sh", "ts"];

/// Where a relative path may lead: the config's folder, and a copy of each workspace.
pub struct Places<'a> {
    pub home: &'a Path,
    pub copies: Vec<&'a Path>,
}

impl Places<'_> {
    pub fn examine(&self, command: &[String]) -> Verdict {
        let program = command.first().map_or("", String::as_str);
        let files = if program.contains('/') {
            self.files(program)
        } else {
            on_path(program)
        };
        let Some(found) = files.iter().find(|file| is_executable(file)) else {
            return match files.first() {
                Some(_) => Verdict::failure(
                    format!("`{program}` is not executable"),
                    "give it `chmod +x`, or put its interpreter first in `command`",
                ),
                None => self.missing(program),
            };
        };
        match command.get(1).filter(|word| is_script(word)) {
            Some(script) if self.files(script).is_empty() => self.missing_file(script),
            _ if program.contains('/') => Verdict::ok(format!("`{program}` is there")),
            _ => Verdict::ok(format!("`{program}` is {}", found.display())),
        }
    }

    fn files(&self, path: &str) -> Vec<PathBuf> {
        let folders = self.copies.iter().chain([&self.home]);
        folders
            .map(|it| it.join(path))
            .filter(|it| it.is_file())
            .collect()
    }

    fn missing_file(&self, path: &str) -> Verdict {
        let path = PathBuf::from_iter(self.home.join(path).components());
        let message = format!("there is no file {}", path.display());
        Verdict::failure(
            message,
            "correct `command`; its paths start at the config's folder",
        )
    }

    fn missing(&self, word: &str) -> Verdict {
        // What follows a space is an argument, and may be a secret.
        if let Some((first, _)) = word.split_once(' ') {
            return Verdict::failure(
                format!("`{first} ...` is taken for the name of one file"),
                r#"make each word an item of `command`, or write ["sh", "-c", "..."]"#,
            );
        }
        if word.contains('/') {
            return self.missing_file(word);
        }
        Verdict::failure(
            format!("`{word}` is not on PATH"),
            format!("install it, or give its path, as in \"./{word}\""),
        )
    }
}

fn on_path(program: &str) -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let files = env::split_paths(&path).map(|folder| folder.join(program));
    files.filter(|file| file.is_file()).collect()
}

fn is_executable(file: &Path) -> bool {
    file.metadata()
        .is_ok_and(|it| it.permissions().mode() & 0o111 != 0)
}

fn is_script(word: &str) -> bool {
    let has_extension = word
        .rsplit_once('.')
        .is_some_and(|(_, it)| SCRIPTS.contains(&it));
    has_extension && !word.starts_with('-') && !word.contains([' ', '*', ':'])
}
