//! `tenderbus tables`.

use std::process::ExitCode;

use serde_json::{Map, Value};
use tenderbus_formats::overview::DecisionTable;
use tenderbus_service::{Failure, broker};

use crate::app::{App, Outcome};
use crate::market::failure;
use crate::terminal::Output;

pub async fn run(app: &App) -> Outcome {
    let tables: Vec<DecisionTable> = serde_json::from_str(&in_force(app).await?)?;
    let mut output = Output::new();
    for table in &tables {
        if app.json {
            output.json(table)?;
            continue;
        }
        let titles = Vec::from_iter(table.columns());
        let row = |row: &Map<String, Value>| Vec::from_iter(row.iter().map(cell));
        output.line(format_args!(
            "{} (hit policy {})",
            table.table, table.hit_policy
        ))?;
        output.table(&titles, table.rows.iter().map(row))?;
        output.line("")?;
    }
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// The market's own tables, which need not be those in this config. Where there is no market yet,
/// those that one would start with.
async fn in_force(app: &App) -> Result<String, Failure> {
    let data = &app.options.data;
    let is_elsewhere =
        app.options.nats.is_some() || tenderbus_service::Connection::path(data).exists();
    if !is_elsewhere && !broker::has_market(data) {
        return Ok(app.config()?.tables.to_json());
    }
    let overview = app.with_market(async |market| market.client.overview().await.map_err(failure));
    Ok(overview.await?.tables)
}

fn cell((column, value): (&String, &Value)) -> String {
    match (value.as_str(), value.as_f64()) {
        (Some(text), _) => text.to_owned(),
        (_, Some(dollars)) if column == "ceiling" => format!("${dollars}"),
        _ => value.to_string(),
    }
}
