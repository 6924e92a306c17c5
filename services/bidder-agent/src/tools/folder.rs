//! The built-in connector to a task's input folder. It reads what the task's owner uploaded, and
//! never a path on this machine.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use tenderbus_client::bidder::{File, Setback};
use tenderbus_llm::Tool;
use tenderbus_proto::{Attachment, Document, Folder, Message};

const LIST: &str = "list_files";
const READ: &str = "read_file";

/// An input folder, and which of its documents have been read.
pub(crate) struct Shelf {
    documents: Vec<Document>,
    pub read: BTreeSet<u32>,
}

impl Shelf {
    /// Takes the input folder out of a task's attachments, if it has one.
    pub fn take_from(files: &mut Vec<File>) -> Result<Option<Self>, Setback> {
        let Some(file) = files
            .extract_if(.., |it| it.media_type == Attachment::FOLDER)
            .last()
        else {
            return Ok(None);
        };
        let folder = Folder::decode(file.bytes.as_slice());
        let folder = folder
            .map_err(|error| Setback::failed(format!("its input folder is damaged: {error}")))?;
        Ok(Some(Self {
            documents: folder.documents,
            read: BTreeSet::new(),
        }))
    }

    /// Replaces the input folder among `files` with its documents, and returns their places. There
    /// is no telling which of them such an agent opens, so they all count as read.
    pub fn unpack(files: &mut Vec<File>) -> Result<Vec<u32>, Setback> {
        let documents = Self::take_from(files)?.into_iter();
        let (places, documents): (_, Vec<_>) = documents.flat_map(Self::into_files).unzip();
        files.extend(documents);
        Ok(places)
    }

    fn into_files(self) -> impl Iterator<Item = (u32, File)> {
        let readable = (0..)
            .zip(self.documents)
            .filter(|(_, it)| it.fault.is_empty());
        readable.map(|(place, Document { path, text, .. })| {
            let name = if path.to_lowercase().ends_with(".pdf") {
                path + ".txt"
            } else {
                path
            };
            (
                place,
                File {
                    name,
                    media_type: "text/plain".into(),
                    bytes: text.into(),
                },
            )
        })
    }

    pub(super) fn tools() -> [Tool; 2] {
        let tool = |name: &str, description: &str, parameters| Tool {
            name: name.into(),
            description: description.into(),
            parameters,
        };
        [
            tool(
                LIST,
                "Lists the documents that this task is about.",
                json!({"type": "object", "properties": {}}),
            ),
            tool(
                READ,
                "Returns the whole text of one document.",
                json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}),
            ),
        ]
    }

    pub(super) fn call(&mut self, tool: &str, arguments: &Map<String, Value>) -> String {
        if tool == LIST {
            let line = |it: &Document| match it.fault.as_str() {
                "" => format!("{} ({} bytes)\n", it.path, it.text.len()),
                fault => format!("{} (cannot be read: {fault})\n", it.path),
            };
            return self.documents.iter().map(line).collect();
        }
        let path = arguments
            .get("path")
            .and_then(Value::as_str)
            .unwrap_or_default();
        match (0..)
            .zip(&self.documents)
            .find(|(_, it)| it.path == path.trim_start_matches("./"))
        {
            Some((place, document)) if document.fault.is_empty() => {
                self.read.insert(place);
                document.text.clone()
            }
            Some((_, document)) => format!("Error: {path:?} cannot be read: {}", document.fault),
            None => format!("Error: there is no document {path:?}; {LIST} names them all."),
        }
    }
}
