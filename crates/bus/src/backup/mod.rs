//! Copies a running market into one file, and that file into an empty broker.

mod archive;
mod restore;
mod save;

use std::io;

pub use self::restore::restore;
pub use self::save::save;
use crate::StorageError;

/// Why a backup was not made or restored.
#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    /// The file is something else, or comes from a newer release.
    #[error("this is not a backup that this release of tenderbus can read")]
    Foreign,
    /// The file was cut short or altered.
    #[error("the backup is cut short or damaged; nothing was restored")]
    Damaged,
    /// Restoring would destroy data.
    #[error(
        "the broker already holds a market; restore into an empty one, before its solicitors start"
    )]
    NotEmpty,
    /// The market changed in a way that would leave a hole in the copy.
    #[error("the market changed under the copy, as when retention trims its journal; try again")]
    Overtaken,
    /// The broker failed.
    #[error(transparent)]
    Storage(#[from] StorageError),
    /// The file failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// What a backup holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Contents {
    /// Journal entries, of all shards.
    pub entries: u64,
    /// Pieces of large bodies.
    pub chunks: u64,
    /// Messages on `tenderbus.submit` that were still in its stream.
    pub waiting: u64,
}
