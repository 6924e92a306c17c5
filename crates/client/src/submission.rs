//! Many tasks at once, and the news of them.

use tenderbus_proto::{Money, Receipt, Redo, Task, TaskSpec};
use tokio::sync::mpsc;

use crate::Error;

/// Tasks to submit together.
#[derive(Clone, Debug, Default)]
pub struct Submission {
    /// The batch that they belong to, or empty.
    pub batch: String,
    /// One with no id gets a UUID.
    pub tasks: Vec<TaskSpec>,
    /// Which of the batch's finished rows are done again.
    pub redo: Redo,
    /// Sets the most that the batch may spend, reruns included.
    pub budget: Option<Money>,
    /// Whether to follow each task until it has ended or is held.
    pub wait: bool,
    /// The W3C `traceparent` that the tasks' spans go under, or empty.
    pub trace: String,
}

/// News of one task of a [`Submission`].
#[derive(Clone, Debug)]
pub struct Update {
    /// The task's place in the submission.
    pub index: usize,
    /// What has happened to it.
    pub news: News,
}

/// What has happened to a task.
#[derive(Clone, Debug)]
pub enum News {
    /// The market has it on disk, or has refused it.
    Accepted(Receipt),
    /// It has ended or is held. The record may lack its prompt, check and scoreboards, which
    /// [`crate::Client::task`] has.
    Settled(Box<Task>),
}

/// The news of a [`Submission`], as it comes. Dropping this leaves the tasks running.
pub struct Updates(pub(crate) mpsc::UnboundedReceiver<Result<Update, Error>>);

impl Updates {
    /// The next piece of news; nothing when there will be no more. Cancel-safe.
    pub async fn next_one(&mut self) -> Option<Result<Update, Error>> {
        self.0.recv().await
    }

    /// All the news that there is, once there is any; nothing when there will be no more.
    /// Cancel-safe.
    pub async fn next(&mut self) -> Option<Result<Vec<Update>, Error>> {
        const AT_ONCE: usize = 8_192;
        let mut arrived = Vec::new();
        let count = self.0.recv_many(&mut arrived, AT_ONCE).await;
        (count > 0).then(|| arrived.into_iter().collect())
    }
}
