//! `tenderbus up`.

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

pub async fn run(app: &App, args: Args) -> Outcome {
    let shutdown = on_signal()?;
    let Some(host) = shutdown
        .run_until_cancelled(start(app, &args))
        .await
        .transpose()?
    else {
        return Ok(ExitCode::SUCCESS);
    };
    let served = shutdown.run_until_cancelled(serve(app, &args, &host)).await;
    host.context().health.set_ready(false);
    host.stop().await;
    if app.options.nats.is_some() {
        Connection::remove(&app.options.data)?;
    }
    served.unwrap_or(Ok(ExitCode::SUCCESS))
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
async fn serve(app: &App, args: &Args, host: &Host) -> Outcome {
    let mut connection = match &app.options.nats {
        None => host.connection(),
        Some(url) => Connection {
            nats_url: url.clone(),
            api_key: uuid::Uuid::new_v4().simple().to_string(),
            external: true,
            ..Connection::default()
        },
    };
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
