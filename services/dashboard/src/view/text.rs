//! Prompts and results. They may be 32 MiB long, so a page shows their start and links to the rest.

use maud::{Markup, html};
use tenderbus_proto::limits::clip;
use tenderbus_proto::{Body, Task};

use super::figures;
use super::parts::title;
use crate::error::Result;
use crate::link;
use crate::viewer::Viewer;

const SHOWN_BYTES: usize = 16 << 10;

/// One of a task's texts.
#[derive(Clone, Copy, Debug, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Prompt,
    Output,
    Diff,
}

impl Part {
    pub fn of(self, task: &Task) -> Option<&Body> {
        match self {
            Self::Prompt => Some(&task.spec.prompt).filter(|it| it.size() > 0),
            Self::Output => task.output.as_ref(),
            Self::Diff => task.diff.as_deref(),
        }
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Prompt => ("prompt", "Prompt"),
            Self::Output => ("output", "Output"),
            Self::Diff => ("diff", "Edits"),
        }
    }
}

/// Those of the parts that the task has, each under its name. A prompt that is its own title is
/// not repeated.
pub async fn show(viewer: &Viewer, task: &Task, parts: &[Part]) -> Result<Markup> {
    let mut blocks = Vec::new();
    for &part in parts {
        let is_title = |it: &Body| matches!(part, Part::Prompt) && it.text.trim() == title(task);
        if let Some(body) = part.of(task).filter(|it| !is_title(it)) {
            blocks.push(block(task, part, body.size(), start(viewer, body).await?));
        }
    }
    Ok(html! { @for block in blocks { (block) } })
}

/// A text, or the first of its chunks.
pub async fn start(viewer: &Viewer, body: &Body) -> Result<String> {
    let mut body = body.clone();
    body.blob.iter_mut().for_each(|it| it.chunks.truncate(1));
    Ok(viewer.client().text(&body).await?)
}

fn block(task: &Task, part: Part, size: u64, text: String) -> Markup {
    let (name, label) = part.names();
    let named = [
        ("id", &*task.spec.id),
        ("batch", &task.batch),
        ("part", name),
    ];
    html! {
        div.text {
            h3 { (label) }
            pre class=(name) tabindex="0" { (clip(text, SHOWN_BYTES)) }
            @if size > SHOWN_BYTES as u64 {
                a href=(link::to("/text", &named)) { "Read all " (figures::counted(size, "byte")) }
            }
        }
    }
}
