//! The files that rows name.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use futures::{StreamExt, TryStreamExt, stream};
use tenderbus_bus::blob;
use tenderbus_client::Client;
use tenderbus_formats::task_file::{Origin, TaskFile};
use tenderbus_proto::limits::MAX_BODY;
use tenderbus_proto::{Attachment, TaskSpec};
use tenderbus_service::Failure;

use crate::market::failure;

/// How many files are in memory at once.
const UPLOADS_AT_ONCE: usize = 8;

/// Enough of a file to tell its kind.
const HEAD_BYTES: u64 = 1024;

const SIGNATURES: [(usize, &[u8], &str); 5] = [
    (0, b"\x89PNG", "image/png"),
    (0, b"\xff\xd8\xff", "image/jpeg"),
    (0, b"GIF8", "image/gif"),
    (8, b"WEBP", "image/webp"),
    (0, b"%PDF-", "application/pdf"),
];

/// Lists the row's files on its task, not yet stored. Paths are from `folder`.
pub fn describe(task: &mut TaskSpec, origin: &Origin, folder: &Path) -> Result<(), String> {
    let describe = |path: &Path| {
        let media_type = media_type(&folder.join(path))
            .map_err(|cause| format!("cannot attach {}: {cause}", folder.join(path).display()))?;
        Ok::<_, String>(Attachment {
            name: path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            media_type: media_type.into(),
            ..Attachment::default()
        })
    };
    task.files = origin
        .files
        .iter()
        .map(|path| describe(path))
        .collect::<Result<_, _>>()?;
    Ok(())
}

/// The kind of a file that can be attached.
pub fn media_type(path: &Path) -> Result<&'static str, Box<dyn std::error::Error>> {
    let metadata = path.metadata()?;
    match metadata.len() {
        _ if !metadata.is_file() => return Err("it is not a file".into()),
        0 => return Err("it is empty".into()),
        size if size > MAX_BODY as u64 => {
            return Err(format!("it has {size} bytes; the limit is {MAX_BODY} bytes").into());
        }
        _ => {}
    }
    let mut head = Vec::new();
    File::open(path)?.take(HEAD_BYTES).read_to_end(&mut head)?;
    let is_signed = |(offset, signature, _): &&(usize, &[u8], &str)| {
        head.get(*offset..)
            .is_some_and(|rest| rest.starts_with(signature))
    };
    // The head may end in the middle of a character.
    let is_text = !head.contains(&0)
        && str::from_utf8(&head)
            .err()
            .is_none_or(|error| error.error_len().is_none());
    match SIGNATURES.iter().find(is_signed) {
        Some((_, _, media_type)) => Ok(media_type),
        None if is_text => Ok("text/plain"),
        None => Err(
            "it is not a PNG, JPEG, GIF, WebP, PDF or UTF-8 text file; convert it to one".into(),
        ),
    }
}

/// Stores each file that was described, a few at a time.
pub async fn upload(client: &Client, file: &mut TaskFile, folder: &Path) -> Result<(), Failure> {
    stream::iter(described(file))
        .map(Ok)
        .try_for_each_concurrent(UPLOADS_AT_ONCE, async |(attachment, path)| {
            let path = folder.join(path);
            let bytes = tokio::fs::read(&path).await.map_err(unreadable(&path))?;
            attachment.blob = client.store(bytes.into()).await.map_err(failure)?;
            Ok(())
        })
        .await
}

/// Names each file that was described as [`upload`] would, and stores nothing.
pub fn fingerprint(file: &mut TaskFile, folder: &Path) -> Result<(), Failure> {
    for (attachment, path) in described(file) {
        let path = folder.join(path);
        attachment.blob = blob::of(&fs::read(&path).map_err(unreadable(&path))?);
    }
    Ok(())
}

fn described(file: &mut TaskFile) -> impl Iterator<Item = (&mut Attachment, &PathBuf)> {
    let rows = file.tasks.iter_mut().zip(&file.origins);
    rows.flat_map(|(task, origin)| task.files.iter_mut().zip(&origin.files))
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> Failure {
    move |error| Failure::bad_input(format!("cannot attach {}: {error}", path.display()))
}
