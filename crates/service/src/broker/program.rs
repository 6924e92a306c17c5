//! Finding `nats-server`.

use std::env;
use std::path::{Path, PathBuf};

use tenderbus_bus::is_supported_server;
use tokio::process::Command;

use super::BrokerError;

const NAME: &str = "nats-server";
const OVERRIDE: &str = "TENDERBUS_NATS_SERVER";

/// Where Debian's package puts it, which is on no ordinary user's `PATH`.
const DEBIAN: &str = "/usr/sbin";

/// The first `nats-server` that is new enough: the one that `TENDERBUS_NATS_SERVER` names, or else
/// one beside this executable, in `../tools` from it, on `PATH`, or where Debian puts it.
pub async fn find_server() -> Result<PathBuf, BrokerError> {
    Ok(find_server_and_version().await?.0)
}

/// Like [`find_server`], with the version that it reports.
pub async fn find_server_and_version() -> Result<(PathBuf, String), BrokerError> {
    let mut passed_over = String::new();
    for candidate in candidates() {
        match version_of(&candidate).await {
            Some(version) if is_supported_server(&version) => {
                return Ok((std::path::absolute(candidate)?, version));
            }
            Some(version) => passed_over += &format!(" ({} is {version})", candidate.display()),
            None => passed_over += &format!(" ({} does not run)", candidate.display()),
        }
    }
    Err(BrokerError::NoServer(passed_over))
}

fn candidates() -> Vec<PathBuf> {
    if let Some(chosen) = env::var_os(OVERRIDE).filter(|path| !path.is_empty()) {
        return vec![chosen.into()];
    }
    // On macOS this may be the link that was run, and not what it points to.
    let executable = env::current_exe().and_then(std::fs::canonicalize);
    let executable = executable.unwrap_or_default();
    let nearby = executable
        .parent()
        .into_iter()
        .flat_map(|folder| [folder.to_owned(), folder.join("../tools")]);
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = nearby.chain(env::split_paths(&path).filter(|folder| folder.is_absolute()));
    folders
        .chain([DEBIAN.into()])
        .map(|folder| folder.join(NAME))
        .filter(|file| file.is_file())
        .collect()
}

async fn version_of(program: &Path) -> Option<String> {
    let output = Command::new(program).arg("--version").output().await.ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    Some(text.trim().strip_prefix("nats-server: v")?.to_owned())
}
