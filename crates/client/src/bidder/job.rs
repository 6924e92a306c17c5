//! What a bidder is given, and what it gives back.

use tenderbus_proto::{Award, Ending, Span};

/// An awarded task, with its large parts fetched.
#[derive(Clone, Debug, Default)]
pub struct Job {
    /// The terms. Its prompt, files and revision have been moved to the fields below.
    pub award: Award,
    /// What to do.
    pub prompt: String,
    /// The attachments.
    pub files: Vec<File>,
    /// Set when a reviewer has sent the work back.
    pub rework: Option<Rework>,
    /// The way to hand parts of the task to other agents.
    pub children: Option<super::Children>,
}

/// An attachment.
#[derive(Clone, Debug)]
pub struct File {
    /// Its name, as the task's owner gave it.
    pub name: String,
    /// Such as `image/png`.
    pub media_type: String,
    /// Its content.
    pub bytes: Vec<u8>,
}

/// A request for a whole corrected deliverable.
#[derive(Clone, Debug)]
pub struct Rework {
    /// What was handed in.
    pub submission: String,
    /// The edits that were handed in, for a task with a workspace.
    pub diff: Option<String>,
    /// What the reviewer asked for.
    pub request: String,
}

/// How work ended.
pub type Outcome = Result<Delivery, Setback>;

/// Finished work.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Delivery {
    /// The answer.
    pub output: String,
    /// The edits, for a task with a workspace.
    pub diff: Option<String>,
    /// The places in the task's input folder of the files that were read.
    pub files_read: Vec<u32>,
}

/// Why there is nothing to deliver.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setback {
    /// What the market should make of it.
    pub ending: Ending,
    /// What went wrong. The task's owner reads this, and so may the next agent.
    pub note: String,
    /// How long the agent should be left alone.
    pub retry_after: Option<Span>,
}

impl From<String> for Delivery {
    fn from(output: String) -> Self {
        Self {
            output,
            ..Self::default()
        }
    }
}

impl Setback {
    /// A setback that names no wait.
    pub fn new(ending: Ending, note: impl ToString) -> Self {
        Self {
            ending,
            note: note.to_string(),
            retry_after: None,
        }
    }

    /// The agent tried and failed, so the task goes to another.
    pub fn failed(note: impl ToString) -> Self {
        Self::new(Ending::Failed, note)
    }
}
