//! `tenderbus status`.

use std::process::ExitCode;

use tenderbus_client::Client;
use tenderbus_proto::{Batch, List, State, Target, Totals};
use tenderbus_service::Failure;

use crate::app::{App, Outcome};
use crate::batch;
use crate::market::failure;
use crate::records::{self, Fetched};
use crate::terminal::Output;

const RECENT_TASKS: usize = 20;
const RECENT_BATCHES: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// A task's id
    id: Option<String>,
    /// Only this batch
    #[arg(long, value_name = "NAME")]
    batch: Option<String>,
    /// Only tasks in these states, such as failed,held
    #[arg(long, value_name = "STATE,...", value_delimiter = ',', value_parser = state, conflicts_with = "id")]
    state: Vec<State>,
}

fn state(name: &str) -> Result<State, tenderbus_formats::Fault> {
    let states = (0..).map_while(|number| State::try_from(number).ok());
    let choices: Vec<_> = states.map(|state| (state.name(), state)).collect();
    tenderbus_formats::Field::plain("state", name).choice(&choices)
}

pub async fn run(app: &App, args: Args) -> Outcome {
    app.with_market(async |market| {
        let client = &market.client;
        let batch = batch::resolve_name(app, client, args.batch).await?;
        if let Some(id) = args.id {
            let task = client.task(Target { id, batch }).await.map_err(failure)?;
            return records::print_one(client, task, app.json).await;
        }
        let states = args.state.into_iter().map(i32::from).collect();
        let list = List {
            batch,
            states,
            ..List::default()
        };
        if app.json {
            print_all(client, list).await
        } else {
            print_recent(client, list).await
        }
    })
    .await?;
    Ok(ExitCode::SUCCESS)
}

async fn print_all(client: &Client, list: List) -> Result<(), Failure> {
    let mut output = Output::new();
    let mut pages = client.list(list);
    while !output.is_closed()
        && let Some(tasks) = pages.next().await.map_err(failure)?
    {
        for task in tasks {
            output.json(&Fetched::new(client, task.into()).await?.record())?;
        }
    }
    Ok(output.flush()?)
}

async fn print_recent(client: &Client, list: List) -> Result<(), Failure> {
    let mut output = Output::new();
    let overview = client.overview().await.map_err(failure)?;
    let is_wanted = |batch: &&Batch| list.batch.as_ref().is_none_or(|name| *name == batch.name);
    let batches = overview
        .batches
        .iter()
        .filter(is_wanted)
        // Reviews and ballots are in no batch, and count towards their parents' totals.
        .filter(|batch| !batch.name.is_empty() || batch.totals != Totals::default())
        .take(RECENT_BATCHES);
    let mut rows: Vec<_> = batches
        .map(|batch| totals_row(&batch.name, &batch.totals))
        .collect();
    if list.batch.is_none() && rows.len() != 1 {
        rows.push(totals_row("(all)", &overview.totals));
    }
    let header = [
        "BATCH",
        "QUEUED",
        "WORKING",
        "REVIEWING",
        "HELD",
        "DONE",
        "FAILED",
        "CANCELLED",
        "SPENT",
    ];
    output.table(&header, rows)?;

    let mut recent = Vec::new();
    let mut pages = client.list(List {
        limit: RECENT_TASKS as u32 + 1,
        ..list
    });
    while recent.len() <= RECENT_TASKS
        && let Some(tasks) = pages.next().await.map_err(failure)?
    {
        recent.extend(tasks);
    }
    if !recent.is_empty() {
        output.line("")?;
        records::print_table(&mut output, recent.iter().take(RECENT_TASKS))?;
    }
    if recent.len() > RECENT_TASKS {
        output.line("… and more; --json prints every record.")?;
    }
    Ok(output.flush()?)
}

fn totals_row(name: &str, totals: &Totals) -> Vec<String> {
    let name = if name.is_empty() { "(no batch)" } else { name };
    let Totals {
        queued,
        working,
        reviewing,
        held,
        done,
        failed,
        cancelled,
        spent,
        ..
    } = *totals;
    let counts = [queued, working, reviewing, held, done, failed, cancelled];
    let counts = counts.map(|count| indicatif::HumanCount(count).to_string());
    [name.into()]
        .into_iter()
        .chain(counts)
        .chain([spent.to_string()])
        .collect()
}
