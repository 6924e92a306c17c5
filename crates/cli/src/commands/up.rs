//! `tenderbus up`.

use std::io;
use std::path::Path;
use std::process::ExitCode;

use serde_json::json;
use tenderbus_core::settings::Mode;
use tenderbus_service::broker::BrokerError;
use tenderbus_service::http::Endpoints;
use tenderbus_service::{Connection, Failure, on_signal};

use crate::app::{App, Outcome};
use crate::market::{self, Host, Service, Tenancy};
use crate::terminal::{Output, counted, note};

#[derive(clap::Args)]
pub struct Args {
    /// The broker's port on 127.0.0.1; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 0)]
    port: u16,
    /// Where to serve the dashboard, the API, health and metrics; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    http: String,
    /// Services to leave to other processes
    #[arg(long, value_name = "SERVICE,...", value_delimiter = ',')]
    without: Vec<Service>,
}

/// The `connection.json` of `up --nats`. The folder may have had one for that broker already, as
/// from `access init`, which is put back afterwards.
struct Pointer {
    found: Option<Connection>,
    ours: Connection,
}

pub async fn run(app: &App, args: Args) -> Outcome {
    let (shutdown, data) = (on_signal()?, &app.options.data);
    let pointer = app.options.nats.as_ref().map(|url| Pointer::new(data, url));
    let mut pointer = pointer.transpose()?;
    let Some(host) = shutdown
        .run_until_cancelled(start(app, &args))
        .await
        .transpose()?
    else {
        return Ok(ExitCode::SUCCESS);
    };
    let mut hosted = host.connection();
    let connection = pointer.as_mut().map_or(&mut hosted, |it| &mut it.ours);
    let serving = serve(app, &args, &host, connection);
    let served = shutdown.run_until_cancelled(serving).await;
    host.context().health.set_ready(false);
    host.stop().await;
    if let Some(pointer) = pointer {
        pointer.withdraw(data)?;
    }
    served.unwrap_or(Ok(ExitCode::SUCCESS))
}

impl Pointer {
    fn new(data: &Path, url: &str) -> Result<Self, Failure> {
        let found = Connection::read(data).ok().flatten();
        let found = found.filter(|it| it.external && !it.temporary);
        if found.as_ref().is_some_and(|it| it.nats_url != url) {
            return Err(Failure::bad_input(format!(
                "{} points to another broker or login than --nats; use another --data, or delete that file",
                Connection::path(data).display()
            )));
        }
        let api_key = found.as_ref().map(|it| it.api_key.clone());
        let new_key = || uuid::Uuid::new_v4().simple().to_string();
        let ours = Connection {
            nats_url: url.to_owned(),
            http_url: None,
            api_key: api_key.filter(|it| !it.is_empty()).unwrap_or_else(new_key),
            external: true,
            temporary: found.is_none(),
        };
        Ok(Self { found, ours })
    }

    /// Leaves alone a file that this process has not written, or that another has replaced since.
    fn withdraw(self, data: &Path) -> io::Result<()> {
        if Connection::read(data).ok().flatten() != Some(self.ours) {
            return Ok(());
        }
        match self.found {
            Some(found) => found.write(data),
            None => Connection::remove(data),
        }
    }
}

async fn start(app: &App, args: &Args) -> Result<Host, Failure> {
    let config = app.config()?;
    let mut services = Service::ALL.to_vec();
    services.retain(|service| !args.without.contains(service));
    // A config with no agents is a market that others' agents join. No config at all is a slip.
    if services.contains(&Service::BidderAgent) {
        if !config.path.exists() {
            config.require_agents()?;
        }
        tenderbus_bidder_agent::check(&config, &[])?;
    }
    let in_use = || Failure::bad_input(BrokerError::AlreadyHosted(app.options.data.clone()));
    if app.options.nats.is_some() {
        if tenderbus_service::broker::is_hosted(&app.options.data) {
            return Err(in_use());
        }
        return Host::on_external_broker(app, config, Mode::Service, &services).await;
    }
    match market::tenancy(app, &config, args.port).await? {
        Tenancy::Ours(broker) => Ok(Host::on_broker(
            app,
            config,
            Mode::Service,
            broker,
            &services,
        )),
        Tenancy::Taken(_) => Err(in_use()),
    }
}

/// Returns only with a failure.
async fn serve(app: &App, args: &Args, host: &Host, connection: &mut Connection) -> Outcome {
    let endpoints = Endpoints::serve(&args.http, Some(&connection.api_key)).await;
    let endpoints = endpoints.map_err(Failure::bad_input)?;
    host.ready().await?;
    endpoints.attach(host.context());
    connection.http_url = Some(endpoints.url());
    connection.write(&app.options.data)?;

    let path = Connection::path(&app.options.data);
    let link = (!args.without.contains(&Service::Dashboard))
        .then(|| tenderbus_dashboard::sign_in_link(&host.context().site));
    if app.json {
        let url = endpoints.url();
        let mut output = Output::new();
        output.json(&json!({ "connection": path, "http_url": url, "sign_in_url": link }))?;
        output.flush()?;
    } else {
        let agents = counted(host.context().config.agents.len(), "agent");
        note(format_args!(
            "The market is up, with {agents} in its config. Clients find it through {}.\n\
             Send it work with `tenderbus submit FILE`; stop it with Ctrl-C.",
            path.display()
        ));
        if let Some(link) = link {
            note(format_args!("Open the dashboard: {link}"));
        }
    }
    Err(host.breakdown().await)
}
