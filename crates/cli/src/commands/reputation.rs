//! `tenderbus reputation`.

use std::io;
use std::process::ExitCode;

use tenderbus_formats::explanation::{dollars, percent};
use tenderbus_formats::standing::{Rate, Standing, Work};
use tenderbus_proto::Span;
use tenderbus_service::Failure;

use crate::app::{App, Outcome};
use crate::market::failure;
use crate::terminal::Output;

const WORK_HEADER: [&str; 4] = ["PASSED", "FIRST TRIES", "REPOSTS", "CLAIMED"];

/// How many verdicts the table shows.
const LATEST: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Only this agent
    agent: Option<String>,
}

pub async fn run(app: &App, args: Args) -> Outcome {
    let records = app.with_market(async |market| market.client.reputation().await.map_err(failure));
    let mut records = records.await?.agents;
    records.retain(|record| {
        args.agent
            .as_ref()
            .is_none_or(|agent| *agent == record.agent)
    });
    let standings: Vec<_> = records.iter().map(Standing::new).collect();
    let mut output = Output::new();
    match args.agent {
        Some(agent) if standings.is_empty() => {
            let message =
                format!("{agent:?} has no record; `tenderbus reputation` lists those that have");
            return Err(Failure::bad_input(message));
        }
        _ if app.json => standings
            .iter()
            .try_for_each(|standing| output.json(standing))?,
        _ if standings.is_empty() => output.line("No agent has finished any work yet.")?,
        _ => print(&mut output, &standings)?,
    }
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn print(output: &mut Output, standings: &[Standing]) -> io::Result<()> {
    let header = [
        &["AGENT"][..],
        &WORK_HEADER,
        &["BILLED", "OF QUOTES", "TIME", "LATEST"],
    ]
    .concat();
    output.table(&header, standings.iter().map(agent_row))?;
    let by_domain: Vec<_> = standings.iter().flat_map(domain_rows).collect();
    if !by_domain.is_empty() {
        output.line("")?;
        output.table(
            &[&["AGENT", "DOMAIN"][..], &WORK_HEADER].concat(),
            by_domain,
        )?;
    }
    Ok(())
}

fn agent_row(standing: &Standing) -> Vec<String> {
    let latest = standing.history.iter().rev().take(LATEST).rev();
    let rest = [
        dollars(standing.billed),
        or_dash(standing.price_honesty.map(percent)),
        or_dash(
            standing
                .typical_seconds
                .map(|seconds| Span::from_secs_f64(seconds).to_string()),
        ),
        latest
            .map(|&passed| if passed { '✓' } else { '✗' })
            .collect(),
    ];
    [
        &[standing.agent.into()][..],
        &work_cells(standing.overall),
        &rest,
    ]
    .concat()
}

fn domain_rows(standing: &Standing) -> Vec<Vec<String>> {
    (standing.distinct_domains())
        .map(|row| {
            [
                &[standing.agent.into(), row.domain.into()][..],
                &work_cells(row.work),
            ]
            .concat()
        })
        .collect()
}

fn work_cells(work: Work) -> [String; 4] {
    let rate = |Rate {
                    passes,
                    attempts,
                    pass_rate,
                }| {
        or_dash(pass_rate.map(|share| format!("{} ({passes}/{attempts})", percent(share))))
    };
    [
        rate(work.all),
        rate(work.first_try),
        rate(work.repost),
        or_dash(work.claimed.map(percent)),
    ]
}

fn or_dash(cell: Option<String>) -> String {
    cell.unwrap_or_else(|| "-".into())
}
