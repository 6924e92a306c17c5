//! Keeps a market that one `run` hosts from ending under the commands that have joined it. Each
//! of those holds a shared lock, which the system frees however it exits.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use crate::terminal::note;

const LOCK: &str = "guests.lock";
const POLL: Duration = Duration::from_millis(20);

/// How many polls pass before a wait is worth explaining.
const SILENT_POLLS: u32 = 50;

/// Counts this process as a guest until the file is dropped. A market with no folder needs none.
pub fn sign_in(data: &Path) -> Option<File> {
    File::create(data.join(LOCK))
        .ok()
        .filter(|lock| lock.try_lock_shared().is_ok())
}

/// Waits until no guest is left.
pub async fn all_gone(data: &Path) {
    let Ok(lock) = File::open(data.join(LOCK)) else {
        return;
    };
    for polls in 0.. {
        if !matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
            return;
        }
        if polls == SILENT_POLLS {
            note("Another command is using this market, which stays up until that ends.");
        }
        tokio::time::sleep(POLL).await;
    }
}
