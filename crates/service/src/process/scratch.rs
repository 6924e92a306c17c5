//! Temporary folders that do not pile up, even after a power cut.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::OnceCell;
use uuid::Uuid;

const PREFIX: &str = "tenderbus-scratch-";

/// The root of one runner's folders. It is locked while in use, so an unlocked one is abandoned.
#[derive(Debug)]
pub(super) struct Scratch {
    path: PathBuf,
    lock: OnceCell<File>,
    folders: AtomicU64,
}

/// A temporary folder, which is removed when this is dropped.
#[derive(Debug)]
pub struct Folder(PathBuf);

impl Scratch {
    pub fn new() -> Self {
        let path = std::env::temp_dir().join(format!("{PREFIX}{}", Uuid::new_v4().simple()));
        Self {
            path: std::path::absolute(&path).unwrap_or(path),
            lock: OnceCell::new(),
            folders: AtomicU64::new(0),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub async fn folder(&self) -> io::Result<Folder> {
        self.lock.get_or_try_init(async || self.create()).await?;
        let number = self.folders.fetch_add(1, Ordering::Relaxed);
        let path = self.path.join(number.to_string());
        fs::create_dir(&path)?;
        Ok(Folder(path))
    }

    fn create(&self) -> io::Result<File> {
        // It gets its name only once it is locked, or another process could sweep it away.
        let unnamed = self.path.with_file_name(format!(".{}", Uuid::new_v4()));
        DirBuilder::new().mode(0o700).create(&unnamed)?;
        let lock = File::open(&unnamed)?;
        lock.lock()?;
        fs::rename(&unnamed, &self.path)?;
        tokio::task::spawn_blocking(|| sweep(&std::env::temp_dir()));
        Ok(lock)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // The watchdog tries harder, but only after this process has gone.
        let _ = fs::remove_dir_all(&self.path);
    }
}

/// Removes the roots in `parent` that no process holds.
pub(super) fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_root = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir());
        if is_root && File::open(entry.path()).is_ok_and(|root| root.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

impl Folder {
    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let path = std::mem::take(&mut self.0);
        // What cannot be removed now goes with the root.
        let remove = move || drop(fs::remove_dir_all(path));
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => drop(runtime.spawn_blocking(remove)),
            Err(_) => remove(),
        }
    }
}
