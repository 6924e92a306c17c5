//! `tenderbus cancel` and `feedback`: the owner's say.

use std::process::ExitCode;

use tenderbus_proto::Target;
use tenderbus_proto::cancel::Scope;

use super::TaskArgs;
use crate::app::{App, Outcome};
use crate::market::failure;
use crate::terminal::{Output, counted};
use crate::{batch, records};

#[derive(clap::Args)]
pub struct CancelArgs {
    /// The task's id
    #[arg(required_unless_present = "batch")]
    id: Option<String>,
    /// The task's batch; with no id, the batch to cancel
    #[arg(long, value_name = "NAME")]
    batch: Option<String>,
}

#[derive(clap::Args)]
pub struct FeedbackArgs {
    #[command(flatten)]
    task: TaskArgs,
    /// Whether the result was good
    verdict: Verdict,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Verdict {
    Pass,
    Fail,
}

pub async fn cancel(app: &App, args: CancelArgs) -> Outcome {
    let count = app.with_market(async |market| {
        let batch = batch::resolve_name(app, &market.client, args.batch).await?;
        let scope = match args.id {
            Some(id) => Scope::Task(Target { id, batch }),
            None => Scope::Batch(batch.unwrap_or_default()),
        };
        market.client.cancel(scope).await.map_err(failure)
    });
    let count = count.await?;
    let mut output = Output::new();
    match count {
        _ if app.json => output.json(&serde_json::json!({ "cancelled": count }))?,
        0 => output.line("Nothing to cancel: it had already ended.")?,
        _ => output.line(format_args!("Cancelled {}.", counted(count, "task")))?,
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn feedback(app: &App, args: FeedbackArgs) -> Outcome {
    app.with_market(async |market| {
        let client = &market.client;
        let target = args.task.target(app, client).await?;
        let task = client
            .feedback(target, args.verdict == Verdict::Pass)
            .await
            .map_err(failure)?;
        if app.json {
            records::print_one(client, task, true).await?;
        } else {
            let verdict = if args.verdict == Verdict::Pass {
                "pass"
            } else {
                "fail"
            };
            let agent = task.agent().unwrap_or("its agent");
            Output::new().line(format_args!(
                "Recorded a {verdict} for {agent} in {}.",
                task.spec.domain
            ))?;
        }
        Ok(ExitCode::SUCCESS)
    })
    .await
}
