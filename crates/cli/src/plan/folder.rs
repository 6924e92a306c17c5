//! `--input`: a folder's text and PDF files, read here so that no service opens a path.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tenderbus_formats::decode;
use tenderbus_proto::limits::{MAX_BODY, MAX_DOCUMENTS};
use tenderbus_proto::{Document, Folder, Message, Overview, Plan, StepDetails};
use tenderbus_service::Failure;

use crate::terminal::note;

/// The largest file that is opened. A PDF is mostly not text, so this is above the limit on that.
const MAX_FILE: u64 = 256 << 20;

/// Every file under `root` but hidden ones and those at or under `skipped`. One without text is
/// listed with the cause.
pub fn read(root: &Path, skipped: &[PathBuf]) -> Result<Folder, Failure> {
    let refusal = |cause: &dyn std::fmt::Display| {
        Failure::bad_input(format!("--input {}: {cause}", root.display()))
    };
    let skipped = Vec::from_iter(skipped.iter().flat_map(fs::canonicalize));
    let mut paths = Vec::new();
    let top = fs::canonicalize(root).map_err(|error| refusal(&error))?;
    if skipped.contains(&top) {
        return Err(refusal(
            &"that is the market's own; name a folder of documents",
        ));
    }
    list(&top, &skipped, &mut paths).map_err(|error| refusal(&error))?;
    paths.sort();
    let (mut folder, mut size) = (Folder::default(), 0);
    for path in &paths {
        let name = path
            .strip_prefix(&top)
            .unwrap_or(path)
            .to_string_lossy()
            .into();
        let mut document = Document {
            path: name,
            ..Document::default()
        };
        match text_of(path) {
            Ok(text) => document.text = text,
            Err(fault) => {
                note(format_args!(
                    "note: no step can read {}: {fault}",
                    document.path
                ));
                document.fault = fault.to_string();
            }
        }
        size += document.encoded_len() + 8;
        if size > MAX_BODY {
            return Err(refusal(&format_args!(
                "its text is above the limit of {} MiB",
                MAX_BODY >> 20
            )));
        }
        folder.documents.push(document);
    }
    if folder.documents.iter().all(|it| !it.fault.is_empty()) {
        return Err(refusal(&"it has no text or PDF file that can be read"));
    }
    Ok(folder)
}

fn list(folder: &Path, skipped: &[PathBuf], paths: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if is_hidden || skipped.contains(&entry.path()) {
            continue;
        } else if entry.file_type()?.is_dir() {
            list(&entry.path(), skipped, paths)?;
        } else if paths.len() == MAX_DOCUMENTS {
            return Err(io::Error::other(format!(
                "it has more than {MAX_DOCUMENTS} files"
            )));
        } else {
            paths.push(entry.path());
        }
    }
    Ok(())
}

fn text_of(path: &Path) -> Result<String, Box<dyn std::error::Error>> {
    let metadata = path.symlink_metadata()?;
    // A link in somebody else's data room could lead to any file on this machine.
    if !metadata.is_file() {
        return Err("it is a link or a special file".into());
    } else if metadata.len() > MAX_FILE {
        return Err(format!("it is larger than {} MiB", MAX_FILE >> 20).into());
    }
    let bytes = fs::read(path)?;
    if !bytes.starts_with(b"%PDF-") {
        let text = decode(&bytes).ok().filter(|text| !text.contains('\0'));
        return Ok(text.ok_or("it is neither UTF-8 text nor a PDF")?.into());
    }
    let pdf = lopdf::Document::load_mem(&bytes)?;
    let mut pages = Vec::new();
    for number in pdf.get_pages().into_keys() {
        pages.push((number, pdf.extract_text_with_limit(&[number], MAX_BODY)?));
    }
    if pages.iter().all(|(_, text)| text.trim().is_empty()) {
        return Err("it is a PDF with no text, such as a scan".into());
    }
    let page = |(number, text): (u32, String)| match text.trim() {
        "" => format!("[page {number} has no text]\n"),
        text => format!("[page {number}]\n{text}\n"),
    };
    Ok(pages.into_iter().map(page).collect())
}

/// Lets a template run on a market that was not set up for it, and says how. The folder stands in
/// for connectors that no agent has. Roles and payers go only if the market has none at all, so
/// that a slip in one name is still an error.
pub fn stand_in(plan: &mut Plan, market: &Overview) -> Vec<&'static str> {
    let profiles = || market.agents.iter().map(|agent| &agent.profile);
    let has_roles = profiles().any(|it| !it.roles.is_empty());
    let steps = plan.steps.iter_mut().map(|step| &mut step.details);
    let mut notes = Vec::new();
    for details in steps.chain([&mut plan.details]) {
        let StepDetails {
            connectors,
            role,
            payer,
            ..
        } = details;
        let lacking = connectors.extract_if(.., |name| {
            !profiles().any(|it| it.connectors.contains(name))
        });
        if lacking.count() > 0 {
            notes.push("note: the input folder stands in for the connectors that no agent has");
        }
        if !has_roles && !std::mem::take(role).is_empty() {
            notes.push("note: no agent has a role, so the steps are auctioned");
        }
        if market.wallets.is_empty() && !std::mem::take(payer).is_empty() {
            notes.push("note: there are no wallets, so each step is limited by its amount alone");
        }
    }
    notes.sort_unstable();
    notes.dedup();
    notes
}
