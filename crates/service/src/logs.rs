//! Logs, on stderr.

use std::io::{IsTerminal, Write};
use std::sync::OnceLock;

use tracing_subscriber::EnvFilter;

/// How each line is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    /// For people
    Text,
    /// One object a line
    Json,
}

static FORMAT: OnceLock<LogFormat> = OnceLock::new();

/// Starts logging at `level`, unless `TENDERBUS_LOG` gives another filter. Only the first call counts.
pub fn init(format: LogFormat, level: &str) {
    if FORMAT.set(format).is_err() {
        return;
    }
    let wanted = std::env::var("TENDERBUS_LOG").unwrap_or_else(|_| level.to_owned());
    // The NATS client reports each failed reconnect, and at its lower levels whole messages.
    let filter = EnvFilter::new(format!("async_nats=off,{wanted}"));
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    let _ = match format {
        LogFormat::Text => logs
            .with_target(false)
            .with_ansi(std::io::stderr().is_terminal())
            .try_init(),
        LogFormat::Json => logs.json().flatten_event(true).try_init(),
    };
}

/// Prints a process's last words, whatever the level.
pub(crate) fn fatal(message: &str) {
    let line = match FORMAT.get() {
        Some(LogFormat::Json) => {
            let timestamp = tenderbus_proto::Timestamp::now().to_string();
            serde_json::json!({ "timestamp": timestamp, "level": "ERROR", "message": message })
                .to_string()
        }
        _ => format!("error: {message}"),
    };
    let _ = writeln!(std::io::stderr(), "{line}");
}
