//! Notices that a full disk has room again.
//!
//! After a failed write, nats-server may store nothing more until it is restarted.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

/// Below the first, a write may have failed. Above the second, a restart is worth it.
const FULL: u64 = 1 << 20;
const ROOMY: u64 = 16 << 20;

/// Resolves once the disk that holds the server's `log` has been full and no longer is.
pub(super) async fn relieved(log: &Path) {
    let Ok(mut log) = File::open(log) else {
        return std::future::pending().await;
    };
    let _ = log.seek(SeekFrom::End(0));
    let mut was_full = false;
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        // A disk can fill and empty between two looks, but then the server goes on logging it.
        let mut news = Vec::new();
        let _ = log.read_to_end(&mut news);
        was_full |= String::from_utf8_lossy(&news).contains("no space left on device");
        if let Ok(disk) = rustix::fs::fstatvfs(&log) {
            let free = disk.f_bavail.saturating_mul(disk.f_frsize);
            was_full |= free < FULL;
            if was_full && free > ROOMY {
                return;
            }
        }
    }
}
