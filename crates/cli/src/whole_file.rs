//! Writing a file so that it is whole at every moment.

use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

/// Tries whether a file could be written in `folder`, which need not exist, and leaves nothing.
pub fn check_folder(folder: &Path) -> io::Result<()> {
    let nearest = folder.ancestors().find(|folder| folder.exists());
    NamedTempFile::new_in(nearest.unwrap_or(Path::new("."))).map(drop)
}

/// The folder that the file at `path` is in.
pub fn folder_of(path: &Path) -> &Path {
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
    folder.unwrap_or(Path::new("."))
}

/// Creates the file and its folder, or replaces the file and keeps its permissions.
pub fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    fs::create_dir_all(folder_of(path))?;
    let kept = fs::metadata(path).ok().map(|it| it.permissions());
    let draft = tempfile::Builder::new()
        .permissions(kept.clone().unwrap_or(Permissions::from_mode(0o666)))
        .tempfile_in(folder_of(path))?;
    if let Some(kept) = kept {
        // This gives back what the umask took. Some file systems have no permissions to set.
        let _ = draft.as_file().set_permissions(kept);
    }
    let mut draft = BufWriter::new(draft);
    fill(&mut draft)?;
    draft.into_inner()?.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_creates_nothing_and_a_replaced_file_keeps_its_mode() {
        let top = tempfile::tempdir().unwrap();
        let path = top.path().join("new/results.csv");
        check_folder(folder_of(&path)).unwrap();
        assert_eq!(fs::read_dir(&top).unwrap().count(), 0);

        replace(&path, |file| file.write_all(b"old")).unwrap();
        for mode in [0o600, 0o666] {
            fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
            replace(&path, |file| file.write_all(b"new")).unwrap();
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, mode);
        }
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert!(check_folder(&path.join("below")).is_err());
    }
}
