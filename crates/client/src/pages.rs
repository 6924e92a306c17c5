use std::collections::BTreeSet;

use tenderbus_proto::call::Request;
use tenderbus_proto::{List, Task, TaskNumber};

use crate::Error;
use crate::line::Line;

/// A listing, a page at a time, in which each task appears once.
pub struct Pages {
    line: Line,
    next: Option<List>,
    /// A task that ends during the listing would otherwise appear again among the finished.
    listed_unfinished: BTreeSet<TaskNumber>,
}

impl Pages {
    pub(crate) fn new(line: Line, list: List) -> Self {
        Self {
            line,
            next: Some(list),
            listed_unfinished: BTreeSet::new(),
        }
    }

    /// The next page, which may be empty even if more follow.
    pub async fn next(&mut self) -> Result<Option<Vec<Task>>, Error> {
        let Some(list) = self.next.take() else {
            return Ok(None);
        };
        let mut records = self.line.records(Request::List(list.clone())).await?;
        self.next = records.next.map(|page| List {
            page: Some(page),
            ..list
        });
        records.tasks.retain(|task| match task.state().is_final() {
            true => !self.listed_unfinished.remove(&task.number),
            false => self.listed_unfinished.insert(task.number),
        });
        Ok(Some(records.tasks))
    }
}
