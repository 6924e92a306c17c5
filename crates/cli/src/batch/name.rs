//! What batches are called.

use std::fs;
use std::path::{Path, PathBuf};

use tenderbus_client::Client;
use tenderbus_formats::nearest;
use tenderbus_service::Failure;

use crate::app::App;
use crate::market::failure;

/// How many batches an overview lists at most.
const LISTED_BATCHES: usize = 1000;

/// The batch of a file: its path from the folder that holds the data folder, or else its whole
/// path. Neither the spelling of the path nor the working folder changes it, and nor does moving a
/// project together with its data.
pub fn default_name(app: &App, file: &Path) -> String {
    if file == Path::new("-") {
        return "-".into();
    }
    let (file, data) = (located(file), located(&app.options.data));
    let from_home = data.parent().and_then(|home| file.strip_prefix(home).ok());
    from_home.unwrap_or(&file).to_string_lossy().into()
}

/// `path` with its folder resolved. The last part need not exist, and stays if it is a link.
fn located(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let folder = path
        .parent()
        .and_then(|folder| fs::canonicalize(folder).ok());
    folder
        .zip(path.file_name())
        .map_or_else(|| path.clone(), |(folder, name)| folder.join(name))
}

/// The existing batch that `--batch` means: the one of that name, or else the one of that file.
pub async fn resolve_name(
    app: &App,
    client: &Client,
    given: Option<String>,
) -> Result<Option<String>, Failure> {
    let Some(name) = given.as_deref().filter(|name| !name.is_empty()) else {
        return Ok(given);
    };
    let batches = client.overview().await.map_err(failure)?.batches;
    let known: Vec<_> = batches.iter().map(|batch| batch.name.as_str()).collect();
    let of_file = default_name(app, name.as_ref());
    if !known.contains(&name) && known.contains(&of_file.as_str()) {
        return Ok(Some(of_file));
    }
    if known.contains(&name) || known.len() >= LISTED_BATCHES {
        return Ok(given);
    }
    let hint = match nearest(name, &known) {
        Some(nearest) => format!("did you mean {nearest:?}?"),
        None => "`tenderbus status` lists them".into(),
    };
    Err(Failure::bad_input(format!(
        "there is no batch {name:?}; {hint}"
    )))
}
