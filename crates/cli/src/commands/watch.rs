//! `tenderbus watch`.

use std::process::ExitCode;

use tenderbus_formats::event::EventRecord;
use tenderbus_proto::{Event, Follow};
use tenderbus_service::{Failure, on_signal};

use crate::app::{App, Outcome};
use crate::batch;
use crate::market::{Market, failure};
use crate::terminal::{Output, one_line};

#[derive(clap::Args)]
pub struct Args {
    /// Only this batch
    #[arg(long, value_name = "NAME")]
    batch: Option<String>,
    /// Begin with the oldest event that is kept, and not with the next one
    #[arg(long)]
    from_start: bool,
}

pub async fn run(app: &App, args: Args) -> Outcome {
    let shutdown = on_signal()?;
    shutdown
        .run_until_cancelled(follow(app, args))
        .await
        .transpose()?;
    Ok(ExitCode::SUCCESS)
}

async fn follow(app: &App, args: Args) -> Result<(), Failure> {
    let client = Market::join(app).await?.client;
    let mut after = if args.from_start {
        0
    } else {
        client.overview().await.map_err(failure)?.position
    };
    // The batch need not exist yet.
    let batches = args
        .batch
        .map(|name| [batch::default_name(app, name.as_ref()), name]);
    let is_wanted = |event: &&Event| {
        batches
            .as_ref()
            .is_none_or(|names| names.contains(&event.name.batch))
    };
    let mut output = Output::new();
    while !output.is_closed() {
        let feed = client
            .follow(Follow {
                after,
                ..Follow::default()
            })
            .await
            .map_err(failure)?;
        for line in feed
            .events
            .iter()
            .filter(is_wanted)
            .filter_map(EventRecord::new)
        {
            if app.json {
                output.json(&line)?
            } else {
                output.line(for_people(&line))?
            }
        }
        output.flush()?;
        after = feed.through;
    }
    Ok(())
}

fn for_people(line: &EventRecord) -> String {
    let time = line.at.get(11..).unwrap_or(&line.at);
    let subject = one_line(line.id.or(line.batch).unwrap_or("-"), 40);
    let amount = line.amount.map(|amount| amount.to_string());
    let details = [
        line.agent,
        line.verdict,
        amount.as_deref(),
        Some(&line.note),
    ];
    let details = one_line(
        &Vec::from_iter(details.into_iter().flatten()).join(" "),
        200,
    );
    format!(
        "{time}  {subject:<14} {:<10} {details}",
        line.state.unwrap_or(line.event)
    )
}
