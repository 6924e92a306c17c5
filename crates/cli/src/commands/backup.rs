//! `tenderbus backup` and `tenderbus restore`.

use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use tempfile::NamedTempFile;
use tenderbus_bus::backup::{self, BackupError, Contents};
use tenderbus_bus::{Bus, Storage};
use tenderbus_service::broker::{self, Broker, BrokerError};
use tenderbus_service::{Failure, connect};
use tokio::time::timeout;

use crate::app::{App, Outcome};
use crate::market::{CLIENT_NAME, PATIENCE};
use crate::terminal::Output;

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The file to write; one that exists is replaced only by a whole backup
    file: PathBuf,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// A file that `tenderbus backup` wrote
    file: PathBuf,
    /// How many of the broker's nodes keep each stream [default: the config's, or 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=5))]
    replicas: Option<u32>,
}

pub async fn backup(app: &App, BackupArgs { file }: BackupArgs) -> Outcome {
    let folder = file.parent().unwrap_or(&file);
    let draft = NamedTempFile::new_in(folder).map_err(|error| failure(&file, error.into()))?;
    let contents = on_broker(app, broker::has_market(&app.options.data), async |bus| {
        let storage = timeout(PATIENCE, Storage::open(bus)).await.map_err(|_| {
            Failure::unreachable(
                "the broker holds no market, or this user may not read it; log in as admin",
            )
        })??;
        backup::save(&storage, BufWriter::new(&draft))
            .await
            .map_err(|error| failure(&file, error))
    })
    .await?;
    draft.as_file().sync_all()?;
    draft
        .persist(&file)
        .map_err(|error| failure(&file, error.error.into()))?;
    report(app, "Saved", contents)
}

pub async fn restore(app: &App, RestoreArgs { file, replicas }: RestoreArgs) -> Outcome {
    let replicas = replicas.unwrap_or(app.config()?.market.replicas) as usize;
    let archive = File::open(&file)
        .map_err(|error| Failure::bad_input(format!("{}: {error}", file.display())))?;
    let contents = on_broker(app, true, async |bus| {
        backup::restore(bus, BufReader::new(archive), replicas)
            .await
            .map_err(|error| failure(&file, error))
    })
    .await?;
    report(app, "Restored", contents)
}

/// Does `job` on the broker that is running, or else on the data folder's own with no services.
async fn on_broker<T>(
    app: &App,
    may_host: bool,
    job: impl AsyncFnOnce(&Bus) -> Result<T, Failure>,
) -> Result<T, Failure> {
    if may_host && app.options.nats.is_none() {
        match Broker::start_bare(&app.options.data, 0).await {
            Ok(broker) => {
                let outcome = job(broker.bus()).await;
                broker.stop().await;
                return outcome;
            }
            Err(BrokerError::AlreadyHosted(_) | BrokerError::External(_)) => {}
            Err(error) => return Err(Failure::unreachable(error)),
        }
    }
    let bus = connect(&app.options, CLIENT_NAME, Some(PATIENCE)).await?;
    tokio::select! {
        outcome = job(&bus) => outcome,
        () = bus.away_for(PATIENCE) => Err(Failure::unreachable("the broker has gone away; run this again once it is back")),
    }
}

fn failure(file: &Path, error: BackupError) -> Failure {
    match error {
        BackupError::Foreign | BackupError::Damaged => {
            Failure::bad_input(format!("{}: {error}", file.display()))
        }
        BackupError::Io(_) => Failure::other(format!("{}: {error}", file.display())),
        BackupError::NotEmpty => Failure::bad_input(error),
        BackupError::Overtaken | BackupError::Storage(_) => Failure::other(error),
    }
}

fn report(app: &App, done: &str, contents: Contents) -> Outcome {
    let Contents {
        entries,
        chunks,
        waiting,
    } = contents;
    let mut output = Output::new();
    match app.json {
        true => output.json(&contents)?,
        false => output.line(format_args!("{done}. Journal entries: {entries}; chunks: {chunks}; published tasks in the intake: {waiting}."))?,
    }
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}
