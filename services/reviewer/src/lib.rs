//! Judges the results of tasks.

mod cache;
mod checks;
mod commands;
mod matching;
mod objection;

use tenderbus_bus::Storage;
use tenderbus_proto::{Finding, Task};
use tenderbus_service::desk::{self, Desk};
use tenderbus_service::{Context, Failure};

use crate::checks::Checks;
use crate::objection::finding;

/// Takes results from the solicitor and reports on them, until shutdown.
pub async fn run(context: Context) -> Result<(), Failure> {
    let opening = context
        .shutdown
        .run_until_cancelled(Storage::open(&context.bus));
    let Some(storage) = opening.await.transpose()? else {
        return Ok(());
    };
    let checks = Checks::new(&context.config, storage.chunks());
    Ok(desk::serve(&context, "reviewer", Reviewer { checks }).await?)
}

struct Reviewer {
    checks: Checks,
}

impl Desk for Reviewer {
    fn at_once(&self, task: &Task) -> Option<Finding> {
        self.checks.at_once(task).map(finding)
    }

    async fn examine(&self, _shard: u32, task: Task) -> Finding {
        finding(self.checks.run(&task).await)
    }
}
