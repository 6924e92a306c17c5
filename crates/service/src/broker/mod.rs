//! Hosts `nats-server` for `tenderbus up` and `run`: on loopback, with generated credentials and
//! a sync on every write. It is restarted if it dies, and it never outlives its host.

mod child;
mod disk;
mod program;

use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tenderbus_bus::{
    Bus, ConnectOptions, HOW_TO_GET_A_SERVER, OLDEST_SERVER, Shape, Storage, StorageError,
};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use self::child::{Launch, Server};
pub use self::program::{find_server, find_server_and_version};
use crate::access::Roster;
use crate::{Connection, private};

const LOCK: &str = "host.lock";
const FOLDER: &str = "broker";

/// Outlasts another process's look at the lock, and the exit of a host that was just killed.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);
const RESTART_PAUSE: Duration = Duration::from_millis(250);

/// Why there is no broker.
#[derive(Debug, thiserror::Error)]
pub enum BrokerError {
    /// No `nats-server` is new enough. Holds a list of those that are not.
    #[error("found no nats-server {OLDEST_SERVER} or later{0}: {HOW_TO_GET_A_SERVER}")]
    NoServer(String),
    /// Another process hosts this data folder.
    #[error(
        "a market is already running in {0}; send it tasks with `tenderbus submit`, or use another --data"
    )]
    AlreadyHosted(PathBuf),
    /// The folder points to a market that runs elsewhere.
    #[error(
        "{0} points to a market that runs elsewhere; send it tasks with `tenderbus submit`, or use another --data"
    )]
    External(PathBuf),
    /// The port that was asked for is taken.
    #[error("cannot listen on 127.0.0.1:{0}: {1}; choose another --port, or 0 for a free one")]
    Port(u16, io::Error),
    /// The server stopped before it was ready.
    #[error("nats-server did not start: {last_words} (see {log})")]
    Stopped {
        /// The last line of its log.
        last_words: String,
        /// Its log.
        log: PathBuf,
    },
    /// The market's streams cannot be created.
    #[error("cannot open the market: {0}")]
    Storage(#[from] StorageError),
    /// A file or a process failed.
    #[error("cannot host the broker: {0}")]
    Io(#[from] io::Error),
}

/// A running broker, with the market's streams in it. Dropping it stops the broker.
pub struct Broker {
    bus: Bus,
    connection: Connection,
    data: PathBuf,
    pid: watch::Receiver<Option<u32>>,
    stop: oneshot::Sender<()>,
    supervisor: JoinHandle<()>,
    _lock: File,
}

impl Broker {
    /// Takes the data folder and starts its broker. With `port` 0, it listens where it did last
    /// time, or else on any free port. `shape` matters only if the folder has no market yet.
    pub async fn start(data: &Path, port: u16, shape: Shape) -> Result<Self, BrokerError> {
        let broker = Self::start_bare(data, port).await?;
        Storage::create(&broker.bus, shape).await?;
        Ok(broker)
    }

    /// Like [`Self::start`], but creates no market.
    pub async fn start_bare(data: &Path, port: u16) -> Result<Self, BrokerError> {
        if Connection::read(data).is_ok_and(|found| found.is_some_and(|found| found.external)) {
            return Err(BrokerError::External(Connection::path(data)));
        }
        let launch = Launch {
            program: find_server().await?,
            folder: std::path::absolute(data.join(FOLDER))?,
        };
        private::create_folder(&launch.folder)?;
        let lock = child::lock(&data.join(LOCK), LOCK_PATIENCE).await?;
        let lock = lock.ok_or_else(|| BrokerError::AlreadyHosted(data.to_owned()))?;
        Connection::remove(data)?;

        let (server, bus, connection) = boot(data, &launch, port).await?;
        let (stop, stopped) = oneshot::channel();
        let (report_pid, pid) = watch::channel(server.process.id());
        let supervisor = tokio::spawn(supervise(launch, server, report_pid, stopped));
        Ok(Self {
            bus,
            connection,
            data: data.to_owned(),
            pid,
            stop,
            supervisor,
            _lock: lock,
        })
    }

    /// A connection with every permission.
    pub fn bus(&self) -> &Bus {
        &self.bus
    }

    /// What to write to `connection.json` once the services are ready.
    pub fn connection(&self) -> Connection {
        self.connection.clone()
    }

    /// The id of the latest `nats-server` process.
    pub fn pid(&self) -> Option<u32> {
        *self.pid.borrow()
    }

    /// Removes `connection.json`, stops the broker cleanly and frees the data folder.
    pub async fn stop(self) {
        if let Err(error) = Connection::remove(&self.data) {
            tracing::warn!("{error}");
        }
        self.bus.close().await;
        drop(self.stop);
        let _ = self.supervisor.await;
    }
}

/// Whether some process is hosting this data folder now.
pub fn is_hosted(data: &Path) -> bool {
    File::open(data.join(LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

/// Whether this data folder holds a market's data, hosted or not.
pub fn has_market(data: &Path) -> bool {
    data.join(FOLDER).join("jetstream").is_dir()
}

async fn boot(
    data: &Path,
    launch: &Launch,
    wanted_port: u16,
) -> Result<(Server, Bus, Connection), BrokerError> {
    // The last port and the passwords are kept, so that services in other processes reconnect.
    let last_address =
        Roster::read(data)?.and_then(|roster| roster.address.parse::<SocketAddr>().ok());
    let last_port = last_address.map_or(0, |address| address.port());
    let mut tries_left = 3;
    loop {
        // The last host's server may still have the port.
        let log = launch.claim_log().await?;
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, choose_port(wanted_port, last_port)?));
        let connection =
            Roster::update(data, |roster| roster.address = address.to_string())?.connection();
        private::write(&launch.config(), &config(address))?;
        let mut server = launch.spawn(log)?;
        tokio::select! {
            bus = first_connection(&connection.nats_url) => return Ok((server, bus, connection)),
            _ = server.process.wait() => tries_left -= 1,
        }
        // Another process can take a port between our look at it and the server's start.
        if tries_left == 0 {
            return Err(BrokerError::Stopped {
                last_words: launch.last_words(),
                log: launch.log(),
            });
        }
    }
}

fn choose_port(wanted: u16, last: u16) -> Result<u16, BrokerError> {
    let probe = |port| {
        Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, port))?
            .local_addr()?
            .port())
    };
    let chosen = match wanted {
        0 => probe(last).or_else(|_| probe(0)),
        _ => probe(wanted),
    };
    chosen.map_err(|error| BrokerError::Port(wanted, error))
}

/// Left alone, the server limits itself to 75% of what is free as it starts, so that a store on a
/// half-full disk would not load again.
fn config(address: SocketAddr) -> String {
    format!(
        r#"listen: "{address}"
max_payload: 8MB
jetstream {{ store_dir: ".", sync_interval: always, max_file_store: 1024TB }}
include "../access/broker/users.conf"
"#
    )
}

async fn first_connection(url: &str) -> Bus {
    loop {
        let options = ConnectOptions {
            name: "tenderbus".into(),
            ..ConnectOptions::new(url)
        };
        match Bus::connect(options).await {
            Ok(bus) => return bus,
            Err(_) => sleep(Duration::from_millis(3)).await,
        }
    }
}

async fn supervise(
    launch: Launch,
    mut server: Server,
    pid: watch::Sender<Option<u32>>,
    mut stopped: oneshot::Receiver<()>,
) {
    let log = launch.log();
    loop {
        tokio::select! {
            _ = &mut stopped => return server.stop().await,
            _ = server.process.wait() => {
                tracing::warn!(log = %log.display(), "nats-server has stopped; starting it again");
            }
            () = disk::relieved(&log) => {
                tracing::warn!("the disk has room again; restarting nats-server");
                server.stop().await;
            }
        }
        tokio::select! {
            _ = &mut stopped => return,
            restarted = restart(&launch) => server = restarted,
        }
        pid.send_replace(server.process.id());
    }
}

async fn restart(launch: &Launch) -> Server {
    loop {
        sleep(RESTART_PAUSE).await;
        match launch.claim_log().await.and_then(|log| launch.spawn(log)) {
            Ok(server) => return server,
            Err(error) => tracing::error!("cannot start nats-server: {error}"),
        }
    }
}
