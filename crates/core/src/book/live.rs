//! An unfinished task, which can be packed to a third of its size while it waits in a long queue.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use tenderbus_proto::{Message, State, Task, encode};

use super::batches::BatchId;
use super::index::Key;

#[derive(Clone, Debug)]
pub(super) struct Live {
    pub key: Key,
    /// The encoded size of its spec.
    pub spec_bytes: u32,
    /// The encoded task, unless it may have changed since it was last packed.
    packed: Option<Arc<[u8]>>,
    /// Empty while the task is packed and nobody has looked at it.
    open: OnceLock<Box<Task>>,
}

impl Live {
    pub fn new(task: Box<Task>, key: Key) -> Self {
        Self {
            key,
            spec_bytes: task.spec.encoded_len() as u32,
            packed: None,
            open: task.into(),
        }
    }

    pub fn batch(&self) -> BatchId {
        self.key.batch
    }

    pub fn task(&self) -> &Task {
        self.open.get_or_init(|| self.unpacked().into())
    }

    pub fn task_mut(&mut self) -> Option<&mut Task> {
        if self.packed.is_some() {
            self.task();
            self.packed = None;
        }
        self.open.get_mut().map(|task| &mut **task)
    }

    /// The task, which stays packed if it is.
    pub fn glance(&self) -> Cow<'_, Task> {
        let open = self.open.get().map(|task| Cow::Borrowed(&**task));
        open.unwrap_or_else(|| Cow::Owned(self.unpacked()))
    }

    pub fn state(&self) -> State {
        self.open.get().map_or(State::Queued, |task| task.state())
    }

    pub fn encoded(&self) -> Arc<[u8]> {
        let packed = self.packed.clone();
        packed.unwrap_or_else(|| encode(self.task()).into())
    }

    /// Packs the task if it is queued.
    pub fn pack(&mut self) {
        if self.state() == State::Queued
            && let Some(task) = self.open.take()
        {
            self.packed.get_or_insert_with(|| encode(&*task).into());
        }
    }

    fn unpacked(&self) -> Task {
        // These bytes were encoded here, so they decode.
        Task::decode(self.packed.as_deref().unwrap_or_default()).unwrap_or_default()
    }
}

impl PartialEq for Live {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key && self.glance() == other.glance()
    }
}
