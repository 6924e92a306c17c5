use std::iter::Sum;

use crate::event::Change;
use crate::{Attempt, Event, Task, TaskName, Timestamp, Totals};

impl Event {
    /// An event about `task`, still without its change.
    pub fn about(task: &Task, at: Timestamp) -> Self {
        Self::reusing(TaskName::default(), task, at)
    }

    /// The same, with its name written into the buffers of another.
    pub fn reusing(mut name: TaskName, task: &Task, at: Timestamp) -> Self {
        name.account.clone_from(&task.account);
        name.batch.clone_from(&task.batch);
        name.id.clone_from(&task.spec.id);
        Self {
            at,
            task: task.number,
            name,
            parent: task.parent,
            sealed: task.is_sealed(),
            is_errand: task.is_errand(),
            change: None,
        }
    }

    /// The same event, saying `change`.
    pub fn with(self, change: Change) -> Self {
        Self {
            change: Some(change),
            ..self
        }
    }

    /// The final record, if the event ends a task.
    pub fn record(&self) -> Option<&Task> {
        match &self.change {
            Some(Change::Ended(record)) => Some(record),
            _ => None,
        }
    }

    /// Takes the final record out, if the event ends a task.
    pub fn into_record(self) -> Option<Box<Task>> {
        match self.change {
            Some(Change::Ended(record)) => Some(record),
            _ => None,
        }
    }

    /// Every attempt that it holds.
    pub fn attempts_mut(&mut self) -> &mut [Attempt] {
        match &mut self.change {
            Some(Change::Awarded(it) | Change::Resumed(it)) => std::slice::from_mut(it),
            Some(Change::Submitted(it) | Change::Ended(it)) => &mut it.attempts,
            _ => &mut [],
        }
    }
}

impl Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(totals: I) -> Self {
        totals.fold(Self::default(), |sum, more| Self {
            queued: sum.queued + more.queued,
            working: sum.working + more.working,
            reviewing: sum.reviewing + more.reviewing,
            held: sum.held + more.held,
            done: sum.done + more.done,
            failed: sum.failed + more.failed,
            cancelled: sum.cancelled + more.cancelled,
            spent: sum.spent + more.spent,
            reserved: sum.reserved + more.reserved,
        })
    }
}
