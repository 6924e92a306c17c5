//! Judges the results of tasks.

mod checks;
mod peers;

use futures::future::BoxFuture;
use tenderbus_bus::Storage;
use tenderbus_client::errands::Dispatcher;
use tenderbus_proto::{Finding, Task};
use tenderbus_service::check::finding;
use tenderbus_service::desk::{self, Desk};
use tenderbus_service::{Context, Failure};

use crate::checks::Checks;

/// Takes results from the solicitor and reports on them, until shutdown.
pub fn run(context: Context) -> BoxFuture<'static, Result<(), Failure>> {
    Box::pin(operate(context))
}

async fn operate(context: Context) -> Result<(), Failure> {
    let opening = context
        .shutdown
        .run_until_cancelled(Storage::open(&context.bus));
    let Some(storage) = opening.await.transpose()? else {
        return Ok(());
    };
    let checks = Checks::new(&context.config, storage.chunks());
    let dispatcher = Dispatcher::new(context.bus.clone());
    Ok(desk::serve(&context, "reviewer", Reviewer { checks, dispatcher }).await?)
}

struct Reviewer {
    checks: Checks,
    dispatcher: Dispatcher,
}

impl Desk for Reviewer {
    fn at_once(&self, task: &Task) -> Option<Finding> {
        let judgement = self.checks.at_once(task)?;
        (judgement.is_err() || task.spec.review.is_none()).then(|| finding(judgement))
    }

    async fn examine(&self, _shard: u32, task: Task) -> Finding {
        match (self.checks.run(&task).await, &task.spec.review) {
            (Ok(()), Some(terms)) => peers::review(&self.dispatcher, &task, terms).await,
            (judgement, _) => finding(judgement),
        }
    }
}
