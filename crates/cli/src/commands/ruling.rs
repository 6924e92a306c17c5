//! `tenderbus approve`, `reject` and `decide`: the owner's say on a held task.

use std::process::ExitCode;

use tenderbus_proto::{Ruling, ruling};

use super::TaskArgs;
use crate::app::{App, Outcome};
use crate::market::{Service, failure};
use crate::records;

#[derive(clap::Args)]
pub struct DecideArgs {
    #[command(flatten)]
    task: TaskArgs,
    /// The option that wins
    option: String,
}

pub async fn settle(app: &App, task: TaskArgs, approved: bool) -> Outcome {
    rule(app, task, ruling::Ruling::Approved(approved)).await
}

pub async fn decide(app: &App, args: DecideArgs) -> Outcome {
    rule(app, args.task, ruling::Ruling::Option(args.option)).await
}

async fn rule(app: &App, task: TaskArgs, ruling: ruling::Ruling) -> Outcome {
    // The tally passes a decision on to the webhook.
    let tally = matches!(ruling, ruling::Ruling::Option(_)).then_some(Service::Tally);
    app.with_market_and(tally.as_slice(), async |market| {
        let client = &market.client;
        let ruling = Ruling {
            target: task.target(app, client).await?,
            ruling: Some(ruling),
        };
        let task = client.rule(ruling).await.map_err(failure)?;
        records::print_one(client, task, app.json).await?;
        Ok(ExitCode::SUCCESS)
    })
    .await
}
