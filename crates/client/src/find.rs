//! Finding the market from a program that takes no options of its own.

use std::env;
use std::path::PathBuf;

use serde_json::Value;
use tenderbus_bus::{Bus, ConnectOptions, Tls};

use crate::Error;
use crate::request::persist;

const CONNECTION: &str = ".tenderbus/connection.json";

/// Connects to the broker at `TENDERBUS_NATS_URL`, or else to the one that
/// `.tenderbus/connection.json` names, and keeps trying for 10 s. Credentials and TLS files come
/// from the variables that the `tenderbus` command reads. For any other way, use [`Bus::connect`].
pub async fn find_market() -> Result<Bus, Error> {
    let file = |variable| env::var_os(variable).map(PathBuf::from);
    persist(|| async {
        let options = ConnectOptions {
            url: env::var("TENDERBUS_NATS_URL").or_else(|_| url_in_file())?,
            credentials: file("TENDERBUS_NATS_CREDS"),
            tls: Tls {
                ca: file("TENDERBUS_TLS_CA"),
                identity: file("TENDERBUS_TLS_CERT").zip(file("TENDERBUS_TLS_KEY")),
            },
            name: "tenderbus-client".into(),
        };
        let connected = Bus::connect(options).await;
        connected.map_err(|error| Error::Unreachable(error.to_string()))
    })
    .await
}

fn url_in_file() -> Result<String, Error> {
    let read = || {
        let connection: Value = serde_json::from_slice(&std::fs::read(CONNECTION).ok()?).ok()?;
        Some(connection.get("nats_url")?.as_str()?.to_owned())
    };
    read().ok_or_else(|| {
        Error::Unreachable(format!(
            "there is no readable {CONNECTION}; start a market with `tenderbus up`, or set TENDERBUS_NATS_URL"
        ))
    })
}
