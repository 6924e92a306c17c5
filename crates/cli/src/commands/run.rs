//! `tenderbus run`.

use std::collections::HashSet;
use std::path::PathBuf;

use tenderbus_client::Client;
use tenderbus_proto::cancel::Scope;
use tenderbus_proto::{List, Overview, State, TaskNumbers};
use tenderbus_service::Failure;

use crate::app::{App, Outcome};
use crate::batch::{self, Input, InputArgs};
use crate::market::failure;
use crate::terminal::{counted, note};

const UNFINISHED: [State; 5] = [
    State::Queued,
    State::Bidding,
    State::Working,
    State::Reviewing,
    State::Held,
];

#[derive(clap::Args)]
pub struct Args {
    /// Tasks as .jsonl, .json, .csv or .tsv, a .plan, or - for stdin
    file: PathBuf,
    #[command(flatten)]
    input: InputArgs,
}

pub async fn run(app: &App, args: Args) -> Outcome {
    let config = app.config()?;
    let is_dry = args.input.dry_run;
    let bytes = batch::read(&args.file)?;
    if crate::plan::is_plan(&args.file, &bytes) {
        return args
            .input
            .read_plan(app, &args.file, &bytes)?
            .run(app)
            .await;
    }
    let mut input = args.input.read_file(app, &args.file, bytes).await?;
    if is_dry {
        return batch::dry_run(app, &config, input).await;
    }
    app.on_market(config, async move |market, interrupt| {
        let overview = market.client.overview().await.map_err(failure)?;
        input.validate(&overview.catalog)?;
        // Unrelated pipelines share the batch of stdin, and must not cancel each other's rows.
        if input.batch != "-" || market.is_ours() {
            cancel_rows_that_left(&market.client, &overview, &input).await?;
        }
        batch::submit_and_wait(app, market, &overview, input, interrupt).await
    })
    .await
}

/// Rows beyond `--limit` are still in the file.
async fn cancel_rows_that_left(
    client: &Client,
    overview: &Overview,
    input: &Input,
) -> Result<(), Failure> {
    let totals = overview.totals;
    if totals.queued + totals.working + totals.reviewing + totals.held == 0 {
        return Ok(());
    }
    let present: HashSet<_> = input
        .file
        .tasks
        .iter()
        .map(|task| task.id.as_str())
        .collect();
    let list = List {
        batch: Some(input.batch.clone()),
        states: UNFINISHED.map(i32::from).into(),
        ..List::default()
    };
    let mut pages = client.list(list);
    let mut cancelled = 0;
    while let Some(mut tasks) = pages.next().await.map_err(failure)? {
        // The children that agents submit are in no file.
        tasks.retain(|task| task.parent.0 == 0 && !present.contains(task.spec.id.as_str()));
        if !tasks.is_empty() {
            let numbers = tasks.iter().map(|task| task.number).collect();
            cancelled += client
                .cancel(Scope::Superseded(TaskNumbers { numbers }))
                .await
                .map_err(failure)?;
        }
    }
    if cancelled > 0 {
        note(format_args!(
            "Cancelled {} no longer in the file.",
            counted(cancelled, "unfinished row")
        ));
    }
    Ok(())
}
