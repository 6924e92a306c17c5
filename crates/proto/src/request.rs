use std::fmt;

use crate::{List, Refusal, RefusalKind, State, Target, Task};

impl Refusal {
    /// A refusal with its message for people.
    pub fn new(kind: RefusalKind, message: impl ToString) -> Self {
        Self {
            kind: kind.into(),
            message: message.to_string(),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}

impl Target {
    /// The task with this id, in whichever batch it is.
    pub fn id(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            batch: None,
        }
    }

    /// The task with this id in this batch, or outside any batch if `batch` is empty.
    pub fn in_batch(id: impl Into<String>, batch: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            batch: Some(batch.into()),
        }
    }

    /// The answer when there is no such task.
    pub fn not_found(&self) -> Refusal {
        let batch = self.batch.as_ref().filter(|batch| !batch.is_empty());
        let place = batch
            .map(|batch| format!(" in the batch {batch:?}"))
            .unwrap_or_default();
        Refusal::new(
            RefusalKind::NotFound,
            format!("there is no task {:?}{place}", self.id),
        )
    }
}

impl List {
    /// Whether it asks for a task that is in `state`. It never asks for an errand.
    pub fn admits(&self, task: &Task, state: State) -> bool {
        !task.is_errand() && self.admits_batch(&task.batch) && self.admits_state(state)
    }

    /// Whether it asks for tasks of that batch.
    pub fn admits_batch(&self, batch: &str) -> bool {
        self.batch.as_ref().is_none_or(|wanted| wanted == batch)
    }

    /// Whether it asks for tasks in that state.
    pub fn admits_state(&self, state: State) -> bool {
        self.states.is_empty() || self.states().any(|wanted| wanted == state)
    }

    /// Whether it may ask for any task that has ended.
    pub fn admits_finished(&self) -> bool {
        self.states.is_empty() || self.states().any(State::is_final)
    }
}
