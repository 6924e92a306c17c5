//! Services running in this process, beside their broker.

use std::sync::Arc;
use std::time::Duration;

use tenderbus_bus::{Bus, Storage};
use tenderbus_client::Client;
use tenderbus_core::settings::Mode;
use tenderbus_proto::Overview;
use tenderbus_service::broker::Broker;
use tenderbus_service::config::Config;
use tenderbus_service::{Connection, Context, Failure, connect};
use tokio::sync::{Mutex, mpsc};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{CLIENT_NAME, PATIENCE, Service, failure};
use crate::app::App;

const POLL: Duration = Duration::from_millis(5);

/// What a service may take to stop, beyond the config's `drain_grace`.
const STOP_MARGIN: Duration = Duration::from_secs(10);

/// The hosted part of a market.
pub struct Host {
    context: Context,
    account: String,
    broker: Option<Broker>,
    services: Vec<Hosted>,
    breakdowns: Mutex<mpsc::UnboundedReceiver<Failure>>,
}

struct Hosted {
    service: Service,
    shutdown: CancellationToken,
    ended: CancellationToken,
}

impl Host {
    /// Starts `services` on a broker of this process's own.
    pub fn on_broker(
        app: &App,
        config: Config,
        mode: Mode,
        broker: Broker,
        services: &[Service],
    ) -> Self {
        Self::start(
            app,
            config,
            mode,
            broker.bus().clone(),
            Some(broker),
            services,
        )
    }

    /// Starts `services` on the broker that `--nats` names, and creates the market there if need be.
    pub async fn on_external_broker(
        app: &App,
        config: Config,
        mode: Mode,
        services: &[Service],
    ) -> Result<Self, Failure> {
        let bus = connect(&app.options, CLIENT_NAME, Some(PATIENCE)).await?;
        timeout(PATIENCE, Storage::create(&bus, config.market.shape()))
            .await
            .map_err(|_| {
                Failure::unreachable("the broker stores nothing; start it with JetStream enabled")
            })?
            .map_err(Failure::unreachable)?;
        Ok(Self::start(app, config, mode, bus, None, services))
    }

    fn start(
        app: &App,
        config: Config,
        mode: Mode,
        bus: Bus,
        broker: Option<Broker>,
        wanted: &[Service],
    ) -> Self {
        let context = Context {
            mode,
            sole_host: broker.is_some(),
            ..Context::new(bus, Arc::new(config), app.options.data.clone())
        };
        let (report, breakdowns) = mpsc::unbounded_channel();
        let is_wanted = |service: &Service| {
            wanted.contains(service)
                && match service {
                    _ if mode == Mode::Service => true,
                    Service::Gateway | Service::Dashboard => false,
                    Service::BidderAgent => !context.config.agents.is_empty(),
                    _ => true,
                }
        };
        let spawn = |service: Service| {
            Hosted::spawn(service, context.for_service(service.name()), report.clone())
        };
        Self {
            services: Service::ALL
                .into_iter()
                .filter(is_wanted)
                .map(spawn)
                .collect(),
            account: app.account(),
            breakdowns: Mutex::new(breakdowns),
            context,
            broker,
        }
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn bus(&self) -> &Bus {
        &self.context.bus
    }

    /// How others reach this process's broker. It is blank if the broker is another's.
    pub fn connection(&self) -> Connection {
        self.broker
            .as_ref()
            .map(Broker::connection)
            .unwrap_or_default()
    }

    /// Waits until every service is ready, and the solicitor knows this process's agents.
    pub async fn ready(&self) -> Result<(), Failure> {
        let ready = async {
            self.context.health.all_ready().await;
            // A solicitor in another process may be waiting for connection.json, and so for this.
            if self.hosts(Service::BidderAgent) && self.hosts(Service::Solicitor) {
                self.wait_until(|overview| self.knows_our_agents(overview))
                    .await?;
            }
            Ok(())
        };
        tokio::select! {
            ready = ready => ready,
            failure = self.breakdown() => Err(failure),
        }
    }

    /// Waits for a service to end unasked.
    pub async fn breakdown(&self) -> Failure {
        match self.breakdowns.lock().await.recv().await {
            Some(failure) => failure,
            None => std::future::pending().await,
        }
    }

    /// Stops the agents once their work is in, and gives its checks a moment to end.
    pub async fn drain(&self) {
        let Some(agents) = self
            .hosted(Service::BidderAgent)
            .filter(|agents| !agents.ended.is_cancelled())
        else {
            return;
        };
        agents.stop(self.grace() + STOP_MARGIN).await;
        if self.context.mode == Mode::OneShot && self.bus().is_connected() {
            let is_checked = |overview: &Overview| overview.totals.reviewing == 0;
            let _ = timeout(self.grace(), self.wait_until(is_checked)).await;
        }
    }

    /// Stops each service in turn, and then the broker.
    pub async fn stop(self) {
        for hosted in &self.services {
            hosted.stop(self.grace() + STOP_MARGIN).await;
        }
        match self.broker {
            Some(broker) => broker.stop().await,
            None => self.context.bus.flush().await,
        }
    }

    fn grace(&self) -> Duration {
        self.context.config.market.drain_grace.into()
    }

    fn hosted(&self, service: Service) -> Option<&Hosted> {
        self.services
            .iter()
            .find(|hosted| hosted.service == service)
    }

    fn hosts(&self, service: Service) -> bool {
        self.hosted(service).is_some()
    }

    fn knows_our_agents(&self, overview: &Overview) -> bool {
        let is_online = |name: &str| {
            overview
                .agents
                .iter()
                .any(|agent| agent.profile.name == name && agent.instances > 0)
        };
        self.context
            .config
            .agents
            .iter()
            .all(|agent| is_online(&agent.name))
    }

    async fn wait_until(&self, holds: impl Fn(&Overview) -> bool) -> Result<(), Failure> {
        let client = Client::connect(self.bus().clone(), &self.account)
            .await
            .map_err(failure)?;
        while !holds(&client.overview().await.map_err(failure)?) {
            sleep(POLL).await;
        }
        Ok(())
    }
}

impl Hosted {
    fn spawn(service: Service, context: Context, report: mpsc::UnboundedSender<Failure>) -> Self {
        let (shutdown, ended) = (context.shutdown.clone(), CancellationToken::new());
        let (asked_to_stop, on_end) = (shutdown.clone(), ended.clone().drop_guard());
        let running = tokio::spawn(service.run(context));
        tokio::spawn(async move {
            let name = service.name();
            let outcome = running
                .await
                .unwrap_or_else(|panic| Err(Failure::other(format!("{name}: {panic}"))));
            match (outcome, asked_to_stop.is_cancelled()) {
                (Ok(()), true) => {}
                (Err(failure), true) => tracing::warn!(service = name, "{failure}"),
                (outcome, false) => {
                    let stopped = || Failure::other(format!("the {name} has stopped"));
                    let _ = report.send(outcome.err().unwrap_or_else(stopped));
                }
            }
            drop(on_end);
        });
        Self {
            service,
            shutdown,
            ended,
        }
    }

    async fn stop(&self, patience: Duration) {
        self.shutdown.cancel();
        if timeout(patience, self.ended.cancelled()).await.is_err() {
            tracing::warn!(
                service = self.service.name(),
                "it has not stopped in time; leaving it"
            );
        }
    }
}
