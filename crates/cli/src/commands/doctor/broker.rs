//! The broker that is running, or else the one that would be started.

use std::time::Duration;

use tenderbus_bus::{Bus, OLDEST_SERVER, subject};
use tenderbus_proto::Layout;
use tenderbus_service::access::Roster;
use tenderbus_service::{broker, connect};

use super::finding::{Finding, Verdict};
use crate::app::App;
use crate::market::{CLIENT_NAME, as_system, is_elsewhere};
use crate::terminal::counted;

const PATIENCE: Duration = Duration::from_secs(3);
const SYNC: &str = "`sync_interval: always` in the `jetstream` block of each node's config";

pub async fn examine(app: &App) -> Vec<Finding> {
    if !is_elsewhere(app) && !broker::is_hosted(&app.options.data) {
        return vec![to_be_started().await.on("broker", "")];
    }
    let bus = match connect(&app.options, CLIENT_NAME, Some(Duration::ZERO)).await {
        Ok(bus) => bus,
        Err(failure) => {
            let fix = format!(
                "start nats-server {OLDEST_SERVER} or later there, or correct --nats, TENDERBUS_NATS_URL or --data"
            );
            return vec![Verdict::failure(failure, fix).on("broker", "")];
        }
    };
    let (sync, market) = tokio::join!(sync(app, &bus), market(&bus));
    vec![
        running(&bus).on("broker", ""),
        sync.on("sync", ""),
        market.on("market", ""),
    ]
}

async fn to_be_started() -> Verdict {
    match broker::find_server_and_version().await {
        Ok((path, version)) => Verdict::ok(format!(
            "`run` and `up` will start nats-server {version} ({}), with a sync on every write",
            path.display()
        )),
        Err(error) => Verdict::failure(
            error,
            "or name the program in TENDERBUS_NATS_SERVER, or a running broker with --nats",
        ),
    }
}

fn running(bus: &Bus) -> Verdict {
    match bus.server() {
        (version, true) => Verdict::ok(format!("nats-server {version} answers, with JetStream")),
        (version, false) => Verdict::failure(
            format!("nats-server {version} has no JetStream"),
            format!("give it a `store_dir`, and set {SYNC}"),
        ),
    }
}

async fn sync(app: &App, bus: &Bus) -> Verdict {
    let ask = async {
        let system = own_system_account(app).await;
        system.as_ref().unwrap_or(bus).syncs_every_write().await
    };
    match tokio::time::timeout(PATIENCE, ask).await {
        Ok(Ok(true)) => Verdict::ok("every write is synced before it is acknowledged"),
        Ok(Ok(false)) => Verdict::failure(
            "writes are acknowledged before they are synced, so a power cut can lose tasks and charges",
            format!("set {SYNC}, and restart it"),
        ),
        _ => Verdict::warning(
            "the broker tells only its system account whether it syncs every write",
            format!("look for {SYNC}, or run this again with that account's login in --nats"),
        ),
    }
}

/// The data folder has a login to the system account of its own broker, and of no other.
async fn own_system_account(app: &App) -> Option<Bus> {
    let roster = Roster::read(&app.options.data)
        .ok()?
        .filter(|_| app.options.nats.is_none())?;
    as_system(app, &roster).await.ok()
}

async fn market(bus: &Bus) -> Verdict {
    match bus.request::<Layout>(subject::LOCATE, &(), PATIENCE).await {
        Ok(layout) => Verdict::ok(format!(
            "a solicitor answers, for {}",
            counted(layout.shards, "shard")
        )),
        Err(_) => Verdict::warning(
            "no solicitor answers this login",
            "start one with `tenderbus up` or `tenderbus-solicitor`, on the same broker and account",
        ),
    }
}
