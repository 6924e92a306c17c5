//! `tenderbus outcomes`.

use std::process::ExitCode;

use serde_json::json;
use tenderbus_backtest::file::{self, Export};
use tenderbus_proto::List;

use crate::app::{App, Outcome};
use crate::batch;
use crate::market::failure;
use crate::terminal::Output;

#[derive(clap::Args)]
pub struct Args {
    /// Only this batch
    #[arg(long, value_name = "NAME")]
    batch: Option<String>,
}

pub async fn run(app: &App, args: Args) -> Outcome {
    let rows = app.with_market(async |market| {
        let batch = batch::resolve_name(app, &market.client, args.batch).await?;
        let mut pages = market.client.list(List {
            batch,
            ..List::default()
        });
        let (mut export, mut rows) = (Export::default(), Vec::new());
        while let Some(tasks) = pages.next().await.map_err(failure)? {
            rows.extend(tasks.iter().flat_map(|task| export.rows(task)));
        }
        Ok(rows)
    });
    let rows = rows.await?;
    let mut output = Output::new();
    if app.json {
        for row in rows {
            output.json(&json!({
                "task": row.task,
                "domain": row.domain,
                "agent": row.agent,
                "success": row.success,
                "cost_usd": row.cost.dollars(),
                "confidence": row.confidence,
            }))?;
        }
    } else {
        let mut table = Vec::new();
        file::write(&mut table, &rows)?;
        output.line(String::from_utf8_lossy(&table).trim_end())?;
    }
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}
