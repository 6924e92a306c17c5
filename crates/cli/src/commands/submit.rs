//! `tenderbus submit`.

use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;
use tenderbus_client::{Client, News};
use tenderbus_proto::Admission;
use tenderbus_service::{Failure, on_signal};

use crate::app::{App, Outcome};
use crate::batch::{self, Input, InputArgs};
use crate::market::{Market, failure};
use crate::terminal::{Output, counted, note};

#[derive(clap::Args)]
pub struct Args {
    /// Tasks as .jsonl, .json, .csv or .tsv, a .plan, or - for stdin
    #[arg(required_unless_present = "prompt")]
    file: Option<PathBuf>,
    /// Submit this one prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with_all = ["file", "template", "template_file"])]
    prompt: Option<String>,
    /// Wait for the results, and print them
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    input: InputArgs,
}

/// What `--json` prints for a task that is durable.
#[derive(Serialize)]
struct Acknowledgement<'a> {
    id: &'a str,
    batch: Option<&'a str>,
    admission: &'static str,
}

pub async fn run(app: &App, args: Args) -> Outcome {
    let is_dry = args.input.dry_run;
    let waits = args.wait || args.input.out.is_some();
    let mut input = match &args.file {
        Some(path) => {
            let bytes = batch::read(path)?;
            if crate::plan::is_plan(path, &bytes) {
                return args
                    .input
                    .read_plan(app, path, &bytes)?
                    .submit(app, waits)
                    .await;
            }
            args.input.read_file(app, path, bytes).await?
        }
        None => {
            args.input
                .read_prompt(app, &args.prompt.unwrap_or_default())
                .await?
        }
    };
    if is_dry {
        return batch::dry_run(app, &app.config()?, input).await;
    }
    let market = Market::join(app).await?;
    let overview = market.client.overview().await.map_err(failure)?;
    input.validate(&overview.catalog)?;
    if waits {
        batch::submit_and_wait(app, &market, &overview, input, &on_signal()?).await
    } else {
        submit(app, &market.client, input).await
    }
}

async fn submit(app: &App, client: &Client, mut input: Input) -> Outcome {
    let submission = input.take_submission(client, false).await?;
    let ids: Vec<_> = submission
        .tasks
        .iter()
        .map(|task| task.id.clone())
        .collect();
    let batch = Some(input.batch.as_str()).filter(|name| !name.is_empty());
    let mut updates = client.submit_all(submission);
    let mut output = Output::new();
    let (mut new, mut pending, mut kept, mut refusals) = (0_u64, 0_u64, 0_u64, Vec::new());
    while let Some(news) = updates.next().await {
        for update in news.map_err(failure)? {
            let (News::Accepted(receipt), Some(id)) = (update.news, ids.get(update.index)) else {
                continue;
            };
            let (admission, count) = match receipt.admission() {
                Admission::New => ("new", &mut new),
                Admission::Pending => ("pending", &mut pending),
                Admission::Kept => ("kept", &mut kept),
                Admission::Refused => {
                    refusals.push(format!(
                        "{id:?} is refused: {}",
                        receipt.refusal.unwrap_or_default().message
                    ));
                    continue;
                }
            };
            *count += 1;
            if app.json {
                output.json(&Acknowledgement {
                    id,
                    batch,
                    admission,
                })?;
            } else if batch.is_none() {
                output.line(id)?;
            }
        }
        output.flush()?;
    }
    if let Some(batch) = batch {
        let line = format!(
            "Submitted {} to the batch {batch:?}; {pending} already under way, {kept} kept from before.",
            counted(new, "new task")
        );
        if app.json {
            note(line)
        } else {
            output.line(line)?
        }
    }
    match refusals.len() {
        0 => Ok(ExitCode::SUCCESS),
        count if count == ids.len() => Err(Failure::bad_input(refusals.join("\n"))),
        _ => Err(Failure::other(refusals.join("\n"))),
    }
}
