//! `tenderbus access`: the broker's users.

use std::fmt::Display;
use std::process::ExitCode;

use serde_json::json;
use tenderbus_bus::{Bus, ConnectError};
use tenderbus_service::access::{Roster, User};
use tenderbus_service::broker::{self, BrokerError};
use tenderbus_service::{Connection, Failure};

use crate::app::{App, Outcome};
use crate::market::{as_system, is_external};
use crate::terminal::{Output, note};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the broker's users
    List,
    /// Add a user if it is new, and print the URL that it logs in with
    Add {
        /// account.NAME, agent.NAME, or a service such as reviewer
        user: User,
    },
    /// Remove a user and disconnect it; a built-in one gets a new password instead, and admin a new API key too
    Revoke {
        /// As `access list` shows it
        user: User,
    },
    /// Generate users for a broker that runs elsewhere, and point connection.json at it
    Init {
        /// Where this machine reaches the broker; separate a cluster's nodes with commas
        #[arg(long, value_name = "HOST:PORT")]
        address: String,
        /// Where the services reach it [default: --address]
        #[arg(long, value_name = "HOST:PORT")]
        services_address: Option<String>,
        /// Where this machine reaches the gateway
        #[arg(long, value_name = "URL")]
        http_url: Option<String>,
    },
}

pub async fn run(app: &App, command: Command) -> Outcome {
    match command {
        Command::List => list(app)?,
        Command::Add { user } => add(app, user).await?,
        Command::Revoke { user } => revoke(app, user).await?,
        Command::Init {
            address,
            services_address,
            http_url,
        } => {
            init(
                app,
                services_address.as_deref().unwrap_or(&address),
                &address,
                http_url,
            )
            .await?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn list(app: &App) -> Result<(), Failure> {
    let mut output = Output::new();
    for user in roster(app)?.users() {
        match app.json {
            true => output.json(&json!({ "user": user }))?,
            false => output.line(user)?,
        }
    }
    Ok(output.flush()?)
}

async fn add(app: &App, user: User) -> Result<(), Failure> {
    let before = roster(app)?;
    let url = Roster::update(&app.options.data, |roster| roster.add(user.clone()))?.url(&user);
    reload(as_system(app, &before).await).await?;
    let mut output = Output::new();
    match app.json {
        true => output.json(&json!({ "user": user, "nats_url": url }))?,
        false => output.line(url.unwrap_or_default())?,
    }
    Ok(output.flush()?)
}

async fn revoke(app: &App, user: User) -> Result<(), Failure> {
    let (data, before) = (&app.options.data, roster(app)?);
    if before.url(&user).is_none() {
        return Err(Failure::bad_input(format!(
            "there is no user {user}; see `tenderbus access list`"
        )));
    }
    // The host logs in as one, and the reload is asked for as the other.
    let needs_a_stop = matches!(user, User::Admin | User::System);
    if needs_a_stop && is_running(app, &before).await {
        return Err(Failure::bad_input(format!(
            "stop the market before changing the password of {user}"
        )));
    }
    Roster::update(data, |roster| roster.revoke(&user))?;
    if user == User::Admin {
        note(
            "The API key is replaced too. `up` writes both to connection.json. For a broker that \
             runs elsewhere, run `tenderbus access init` again, as `make up` does, and then start \
             the broker and the services.",
        );
    }
    match as_system(app, &before).await {
        Err(cause) if !needs_a_stop && may_be_running(app) => Err(not_in_force(cause)),
        reached => reload(reached).await,
    }
}

async fn init(
    app: &App,
    services_address: &str,
    address: &str,
    http_url: Option<String>,
) -> Result<(), Failure> {
    let (data, config) = (&app.options.data, app.config()?);
    if broker::is_hosted(data) {
        return Err(Failure::bad_input(BrokerError::AlreadyHosted(data.clone())));
    }
    let roster = Roster::update(data, |roster| {
        roster.address = address.to_owned();
        config
            .agents
            .iter()
            .for_each(|agent| roster.add(User::Agent(agent.name.clone())));
    })?;
    roster.export(data, services_address)?;
    Connection {
        external: true,
        http_url,
        ..roster.connection()
    }
    .write(data)?;
    if let Ok(bus) = as_system(app, &roster).await {
        bus.reload_broker().await.map_err(not_in_force)?;
    }
    Ok(())
}

fn roster(app: &App) -> Result<Roster, Failure> {
    let data = &app.options.data;
    Roster::read(data)?.ok_or_else(|| {
        Failure::bad_input(format!(
            "{} has no users; start a market with `tenderbus up`, or name its folder with --data",
            data.display()
        ))
    })
}

/// A folder with no host and no pointer to another broker is at rest, whatever is on its old port.
fn may_be_running(app: &App) -> bool {
    broker::is_hosted(&app.options.data) || is_external(app)
}

async fn is_running(app: &App, roster: &Roster) -> bool {
    match as_system(app, roster).await {
        Ok(_) => true,
        Err(ConnectError::Unreachable { .. }) => broker::is_hosted(&app.options.data),
        // Something answered, and refused the login or the TLS files.
        Err(_) => may_be_running(app),
    }
}

async fn reload(reached: Result<Bus, ConnectError>) -> Result<(), Failure> {
    match reached {
        Ok(bus) => bus.reload_broker().await.map_err(not_in_force),
        Err(absence) => {
            note(format_args!(
                "The change takes effect when the broker next starts ({absence})."
            ));
            Ok(())
        }
    }
}

fn not_in_force(cause: impl Display) -> Failure {
    Failure::unreachable(format!(
        "the change is saved but not in force: {cause}; restart the broker"
    ))
}
