//! Reaching a market, and hosting one when there is none.

mod guests;
mod host;
mod service;

use std::fs::File;
use std::future::pending;
use std::time::{Duration, Instant};

use tenderbus_bus::{Bus, ConnectError, subject};
use tenderbus_client::{Client, Error};
use tenderbus_core::settings::Mode;
use tenderbus_proto::{Layout, RefusalKind};
use tenderbus_service::access::{Roster, User};
use tenderbus_service::broker::{self, Broker, BrokerError};
use tenderbus_service::config::Config;
use tenderbus_service::{Connection, Failure, connect};

pub use self::host::Host;
pub use self::service::Service;
use crate::app::App;

/// How long a command waits for a market that is starting or failing over.
pub const PATIENCE: Duration = Duration::from_secs(10);
pub const CLIENT_NAME: &str = "tenderbus";
const PAUSE: Duration = Duration::from_millis(25);

/// A market that this command can talk to.
pub struct Market {
    pub client: Client,
    pub bus: Bus,
    host: Option<Host>,
    _guest_lock: Option<File>,
}

/// Who has a data folder.
pub enum Tenancy {
    /// A market is up on it.
    Taken(Bus),
    /// This process does now.
    Ours(Broker),
}

/// A client's error, with the exit status that it calls for.
pub fn failure(error: Error) -> Failure {
    match &error {
        Error::Refused(refusal) if refusal.kind() != RefusalKind::Unavailable => {
            Failure::bad_input(error)
        }
        _ => Failure::unreachable(error),
    }
}

impl Market {
    /// Joins a market that is running or about to.
    pub async fn join(app: &App) -> Result<Self, Failure> {
        let bus = connect(&app.options, CLIENT_NAME, Some(PATIENCE)).await?;
        Self::on(app, bus).await
    }

    /// Joins the running market, or else hosts the data folder's own with no agents, so that its
    /// records can be read.
    pub async fn join_or_wake(app: &App, also: &[Service]) -> Result<Self, Failure> {
        if app.options.nats.is_some() || !broker::has_market(&app.options.data) {
            return Self::join(app).await;
        }
        if let Some(bus) = running(app).await {
            return Self::on(app, bus).await;
        }
        let config = app.config()?;
        match tenancy(app, &config, 0).await? {
            Tenancy::Taken(bus) => Self::on(app, bus).await,
            // No connection.json is written, or others would join a market that is about to end.
            Tenancy::Ours(broker) => {
                let services = [also, &[Service::Solicitor, Service::Reputation]].concat();
                Self::hosting(
                    app,
                    Host::on_broker(app, config, Mode::OneShot, broker, &services),
                )
                .await
            }
        }
    }

    /// Joins the running market, or else hosts a whole one for this command.
    pub async fn join_or_start(app: &App, config: Config) -> Result<Self, Failure> {
        if let Some(bus) = running(app).await {
            return Self::on(app, bus).await;
        }
        config.require_agents()?;
        tenderbus_bidder_agent::check(&config, &[])?;
        let host = if app.options.nats.is_some() {
            Host::on_external_broker(app, config, Mode::OneShot, &Service::ALL).await?
        } else {
            match tenancy(app, &config, 0).await? {
                Tenancy::Taken(bus) => return Self::on(app, bus).await,
                Tenancy::Ours(broker) => {
                    Host::on_broker(app, config, Mode::OneShot, broker, &Service::ALL)
                }
            }
        };
        let market = Self::hosting(app, host).await?;
        if let Some(host) = market.host.as_ref().filter(|_| app.options.nats.is_none()) {
            host.connection().write(&app.options.data)?;
        }
        Ok(market)
    }

    /// Joins the market only if it is running now.
    pub async fn join_if_running(app: &App) -> Option<Self> {
        Self::on(app, running(app).await?).await.ok()
    }

    async fn on(app: &App, bus: Bus) -> Result<Self, Failure> {
        let client = Client::connect(bus.clone(), &app.account())
            .await
            .map_err(failure)?;
        Ok(Self {
            client,
            bus,
            host: None,
            _guest_lock: guests::sign_in(&app.options.data),
        })
    }

    async fn hosting(app: &App, host: Host) -> Result<Self, Failure> {
        let started = async {
            host.ready().await?;
            Self::on(app, host.bus().clone()).await
        };
        match started.await {
            Ok(market) => Ok(Self {
                host: Some(host),
                _guest_lock: None,
                ..market
            }),
            Err(failure) => {
                host.stop().await;
                Err(failure)
            }
        }
    }

    /// Whether the market ends with this command.
    pub fn is_ours(&self) -> bool {
        self.host.is_some()
    }

    /// Awaits `job`, unless one of the services that this process hosts fails first.
    pub async fn attend<T>(
        &self,
        job: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let breakdown = async {
            match &self.host {
                Some(host) => host.breakdown().await,
                None => pending().await,
            }
        };
        tokio::select! {
            outcome = job => outcome,
            failure = breakdown => Err(failure),
        }
    }

    /// Lets the work that hosted agents have in hand end, and starts no more.
    pub async fn drain(&self) {
        if let Some(host) = &self.host {
            host.drain().await;
        }
    }

    /// Waits for the other commands that are using a market that this process hosts.
    pub async fn outstay_guests(&self, app: &App) {
        if self.is_ours() {
            guests::all_gone(&app.options.data).await;
        }
    }

    /// Stops whatever this process hosts.
    pub async fn leave(self) {
        if let Some(host) = self.host {
            host.stop().await;
        }
    }
}

/// The bus of the market that is up now, if there is one.
async fn running(app: &App) -> Option<Bus> {
    let options = &app.options;
    // A killed host leaves its connection.json behind, and its broker may take a moment to follow.
    if !is_elsewhere(app) && !broker::is_hosted(&options.data) {
        return None;
    }
    let bus = connect(options, CLIENT_NAME, Some(Duration::ZERO))
        .await
        .ok()?;
    if options.nats.is_some() {
        let answer = bus.request::<Layout>(subject::LOCATE, &(), PATIENCE).await;
        return answer.ok().map(|_| bus);
    }
    Some(bus)
}

/// Tries once to log in to the system account of the broker that `roster` is for.
pub async fn as_system(app: &App, roster: &Roster) -> Result<Bus, ConnectError> {
    let url = roster.url(&User::System).unwrap_or_default();
    Bus::connect(app.options.connect_options(&url, CLIENT_NAME)).await
}

/// Whether the market's broker is not the data folder's own.
pub fn is_elsewhere(app: &App) -> bool {
    app.options.nats.is_some() || is_external(app)
}

/// Whether the data folder points to a market that runs elsewhere.
pub fn is_external(app: &App) -> bool {
    Connection::read(&app.options.data).is_ok_and(|found| found.is_some_and(|found| found.external))
}

/// Takes the data folder, unless a market is up on it. Whoever holds it in between, while starting,
/// stopping or reading records, is waited for.
pub async fn tenancy(app: &App, config: &Config, port: u16) -> Result<Tenancy, Failure> {
    let started = Instant::now();
    loop {
        let refusal = match Broker::start(&app.options.data, port, config.market.shape()).await {
            Ok(broker) => return Ok(Tenancy::Ours(broker)),
            Err(error @ (BrokerError::AlreadyHosted(_) | BrokerError::External(_))) => error,
            Err(error @ BrokerError::Port(..)) => return Err(Failure::bad_input(error)),
            Err(error) => return Err(Failure::unreachable(error)),
        };
        if let Some(bus) = running(app).await {
            return Ok(Tenancy::Taken(bus));
        }
        if started.elapsed() >= PATIENCE {
            return Err(Failure::unreachable(format!(
                "{refusal}; it does not answer"
            )));
        }
        tokio::time::sleep(PAUSE).await;
    }
}
