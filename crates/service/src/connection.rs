//! Finding a market: `--nats`, or else `connection.json` in the data folder.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tenderbus_bus::{Bus, ConnectError};

use crate::{Failure, Options, private};

const PAUSE: Duration = Duration::from_millis(50);

/// A broker can refuse good credentials while it is reloading its users.
const RELOAD: Duration = Duration::from_secs(2);

/// The contents of `connection.json`. It is not `Debug`, since it holds secrets.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Connection {
    /// The broker, with credentials.
    pub nats_url: String,
    /// Where HTTP is served, if anywhere.
    #[serde(default)]
    pub http_url: Option<String>,
    /// The bearer token for `http_url`.
    #[serde(default)]
    pub api_key: String,
    /// Whether the market runs elsewhere, as under compose, so that this folder must not host one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub external: bool,
    /// Whether `up --nats` made the file, which then goes when that or its successor stops.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub temporary: bool,
}

impl Connection {
    /// Where the file is.
    pub fn path(data: &Path) -> PathBuf {
        data.join("connection.json")
    }

    /// Reads the file, if there is one.
    pub fn read(data: &Path) -> io::Result<Option<Self>> {
        private::read_json(&Self::path(data))
    }

    /// Replaces the file, with mode 0600.
    pub fn write(&self, data: &Path) -> io::Result<()> {
        private::create_data_folder(data)?;
        private::write_json(&Self::path(data), self)
    }

    /// Removes the file, if there is one.
    pub fn remove(data: &Path) -> io::Result<()> {
        let path = Self::path(data);
        match std::fs::remove_file(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(private::at(&path)(error)),
            _ => Ok(()),
        }
    }
}

/// Connects to the market's broker, waiting for it to appear: for `patience`, or else for ever.
pub async fn connect(
    options: &Options,
    name: &str,
    patience: Option<Duration>,
) -> Result<Bus, Failure> {
    let started = Instant::now();
    let mut next_warning = Duration::from_secs(1);
    loop {
        let absence = match try_connect(options, name, started.elapsed()).await? {
            Ok(bus) => return Ok(bus),
            Err(absence) => absence,
        };
        match patience {
            Some(patience) if started.elapsed() >= patience => {
                return Err(Failure::unreachable(absence));
            }
            None if started.elapsed() >= next_warning => {
                tracing::warn!("waiting for the market: {absence}");
                next_warning *= 4;
            }
            _ => {}
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// The inner error says why the broker is not there yet.
async fn try_connect(
    options: &Options,
    name: &str,
    waited: Duration,
) -> Result<Result<Bus, String>, Failure> {
    let url = match &options.nats {
        Some(url) => url.clone(),
        None => match Connection::read(&options.data).map_err(Failure::bad_input)? {
            Some(connection) => connection.nats_url,
            None => {
                let path = Connection::path(&options.data);
                return Ok(Err(format!(
                    "there is no {}; start a market with `tenderbus up`, or name one with --data or --nats",
                    path.display()
                )));
            }
        },
    };
    match Bus::connect(options.connect_options(&url, name)).await {
        Err(error @ ConnectError::Unreachable { .. }) => Ok(Err(error.to_string())),
        // A file that a dead host left behind may name a port that is now another broker's.
        Err(error @ ConnectError::Denied(_)) if options.nats.is_none() || waited < RELOAD => {
            Ok(Err(error.to_string()))
        }
        connected => Ok(Ok(connected?)),
    }
}
