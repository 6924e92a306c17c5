use std::fmt;

use crate::{List, Refusal, RefusalKind, State, Target, Task, TaskKind};

/// How much of a prompt a listing searches.
const SEARCHED_BYTES: usize = 512;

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

impl Task {
    /// Whether it is a plan, a vote or plain work.
    pub fn kind(&self) -> TaskKind {
        match (&self.spec.plan, &self.spec.vote) {
            (Some(_), _) => TaskKind::Plan,
            (_, Some(_)) => TaskKind::Vote,
            _ => TaskKind::Work,
        }
    }

    /// `text` is not empty.
    fn mentions(&self, text: &str) -> bool {
        let has_it = |field: &String| {
            let start = field.as_bytes().get(..SEARCHED_BYTES);
            let mut windows = start.unwrap_or(field.as_bytes()).windows(text.len());
            windows.any(|window| window.eq_ignore_ascii_case(text.as_bytes()))
        };
        let spec = &self.spec;
        let agents = self.attempts.iter().map(|attempt| &attempt.agent);
        let fields = [&spec.id, &self.batch, &spec.domain, &spec.prompt.text];
        fields.into_iter().chain(agents).any(has_it)
    }
}

impl List {
    /// Whether it asks for a task that is in `state`. It never asks for an errand.
    pub fn admits(&self, task: &Task, state: State) -> bool {
        !task.is_errand()
            && self.admits_batch(&task.batch)
            && self.admits_state(state)
            && (self.kind.is_none() || self.kind() == task.kind())
            && (self.text.is_empty() || task.mentions(&self.text))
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
