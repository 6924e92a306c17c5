//! The command-line options that every binary takes.

use std::path::PathBuf;

use tenderbus_bus::{ConnectOptions, Tls};

use crate::logs::LogFormat;

/// Where the config, the data and the broker are. It is not `Debug`: the URL may hold a password.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Market options", about = None, long_about = None)]
pub struct Options {
    /// The config file
    #[arg(long, global = true, value_name = "FILE", default_value = crate::config::DEFAULT_PATH)]
    pub config: PathBuf,
    /// The folder with the market's data and its connection.json
    #[arg(long, global = true, value_name = "DIR", default_value = ".tenderbus")]
    pub data: PathBuf,
    /// The broker, as nats://USER:PASSWORD@HOST:PORT [default: from DIR/connection.json]
    #[arg(
        long,
        global = true,
        value_name = "URL",
        env = "TENDERBUS_NATS_URL",
        hide_env_values = true
    )]
    pub nats: Option<String>,
    /// A NATS credentials file
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        env = "TENDERBUS_NATS_CREDS",
        hide_short_help = true
    )]
    pub nats_creds: Option<PathBuf>,
    /// The authority that signed the broker's TLS certificate (PEM)
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        env = "TENDERBUS_TLS_CA",
        hide_short_help = true
    )]
    pub tls_ca: Option<PathBuf>,
    /// A TLS certificate to show the broker (PEM)
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        env = "TENDERBUS_TLS_CERT",
        requires = "tls_key",
        hide_short_help = true
    )]
    pub tls_cert: Option<PathBuf>,
    /// The key of --tls-cert (PEM)
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        env = "TENDERBUS_TLS_KEY",
        requires = "tls_cert",
        hide_short_help = true
    )]
    pub tls_key: Option<PathBuf>,
    /// How logs are written to stderr; TENDERBUS_LOG sets their level
    #[arg(
        long,
        global = true,
        value_name = "FORMAT",
        env = "TENDERBUS_LOG_FORMAT",
        default_value = "text",
        hide_short_help = true
    )]
    pub log_format: LogFormat,
}

impl Options {
    /// How to reach the broker at `url` with these credentials and TLS files.
    pub fn connect_options(&self, url: &str, name: &str) -> ConnectOptions {
        ConnectOptions {
            url: url.to_owned(),
            credentials: self.nats_creds.clone(),
            tls: Tls {
                ca: self.tls_ca.clone(),
                identity: self.tls_cert.clone().zip(self.tls_key.clone()),
            },
            name: name.to_owned(),
        }
    }
}

/// The arguments of a service that has none of its own.
#[derive(Clone, Copy, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct NoArgs {}
