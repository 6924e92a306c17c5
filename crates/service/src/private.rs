//! Secrets, and the files that hold them.

use std::fs::{DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// All that a market keeps in its data folder.
const IGNORED: [&str; 5] = [
    "/access/",
    "/broker/",
    "/connection.json",
    "/host.lock",
    "/guests.lock",
];

/// A new secret of 122 random bits, safe in a URL and in the broker's config.
pub(crate) fn secret() -> String {
    format!("tb{}", uuid::Uuid::new_v4().simple())
}

/// Creates a folder, and any above it, that only this user can enter.
pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(at(path))
}

/// Creates a data folder. It usually stands in a project, whose `git add` must not take its secrets.
pub(crate) fn create_data_folder(data: &Path) -> io::Result<()> {
    create_folder(data)?;
    // A market must start on a full disk too.
    let _ = ignore_in_git(&data.join(".gitignore"));
    Ok(())
}

/// Adds the entries that the file lacks. It may be the user's own, so it is only appended to.
fn ignore_in_git(path: &Path) -> io::Result<()> {
    let mut file = File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(path)?;
    let mut old = Vec::new();
    file.read_to_end(&mut old)?;
    let old = String::from_utf8_lossy(&old);
    let is_missing = |entry: &&str| !old.lines().any(|line| line == *entry);
    let missing = Vec::from_iter(IGNORED.into_iter().filter(is_missing));
    if missing.is_empty() {
        return Ok(());
    }
    let start = match old.chars().next_back() {
        None => "/.gitignore\n",
        Some('\n') => "",
        Some(_) => "\n",
    };
    file.write_all(format!("{start}{}\n", missing.join("\n")).as_bytes())
}

/// Replaces a file with one of mode 0600. A reader sees the old content or the new, whole.
pub(crate) fn write(path: &Path, content: &str) -> io::Result<()> {
    // Leaving it alone saves a sync, and lets a market start on a full disk.
    if std::fs::read(path).is_ok_and(|old| old == content.as_bytes()) {
        return Ok(());
    }
    let replace = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(content.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    replace().map_err(at(path))
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    write(path, &(serde_json::to_string_pretty(value)? + "\n"))
}

/// Reads a JSON file, if it exists.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read
            .and_then(|bytes| Ok(serde_json::from_slice(&bytes)?))
            .map(Some)
            .map_err(at(path)),
    }
}

/// Makes an error name its file.
pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
