//! `tenderbus key`.

use std::process::ExitCode;

use serde_json::json;
use tenderbus_bus::Storage;
use tenderbus_client::Client;
use tenderbus_formats::unknown_name;
use tenderbus_proto::Money;
use tenderbus_proto::limits::MAX_NAME;
use tenderbus_service::keys::{ApiKey, KeyError, Keyring};
use tenderbus_service::{Failure, Site};

use crate::app::{App, Outcome, dollars};
use crate::market::{Market, PATIENCE, failure};
use crate::terminal::{Output, note};

const HEADER: [&str; 7] = ["KEY", "ACCOUNT", "WALLET", "RPM", "AGENTS", "VALUE", "ZDR"];

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the keys (the default)
    List,
    /// Create a key for the account, and print its token, which is shown this once
    Create(CreateArgs),
    /// Revoke a key; every gateway refuses it within a second
    Revoke {
        /// The key's name
        name: String,
    },
}

#[derive(clap::Args)]
struct CreateArgs {
    /// A name for the key
    #[arg(value_parser = name)]
    name: String,
    /// The wallet that pays for all that it asks
    #[arg(long, value_name = "NAME", required_unless_present = "no_wallet")]
    wallet: Option<String>,
    /// Let it spend without limit
    #[arg(long, conflicts_with = "wallet")]
    no_wallet: bool,
    /// The most requests a minute, at each gateway
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    rpm: Option<u32>,
    /// The only agents that it may use
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    agents: Vec<String>,
    /// What a good result is worth, where a request does not say
    #[arg(long, value_name = "DOLLARS", value_parser = dollars)]
    value: Option<Money>,
    /// Admit only agents that retain no data, and store no conversation
    #[arg(long)]
    zdr: bool,
}

fn name(text: &str) -> Result<String, String> {
    match (1..=MAX_NAME).contains(&text.len()) && !text.contains(char::is_control) {
        true => Ok(text.to_owned()),
        false => Err(format!("a name is one line of 1 to {MAX_NAME} bytes")),
    }
}

pub async fn run(app: &App, args: Args) -> Outcome {
    let action = args.action.unwrap_or(Action::List);
    app.with_market(async |market| {
        let done = tokio::time::timeout(PATIENCE, act(app, market, action)).await;
        done.map_err(|_| {
            Failure::unreachable("the broker does not answer; keys need the operator's login")
        })?
    })
    .await?;
    Ok(ExitCode::SUCCESS)
}

async fn act(app: &App, market: &Market, action: Action) -> Result<(), Failure> {
    let keyring = Keyring::new(&Storage::open(&market.bus).await?, Site::default());
    let mut output = Output::new();
    match action {
        Action::List => print(
            &mut output,
            &keyring.list().await.map_err(refused)?,
            app.json,
        )?,
        Action::Create(args) => {
            let key = key(&market.client, app.account(), args).await?;
            let token = keyring.create(key.clone()).await.map_err(refused)?;
            if app.json {
                output.json(&json!({"name": key.name, "account": key.account, "key": token}))?;
            } else {
                output.line(token)?;
                note("Only its hash is kept, so it cannot be shown again.");
            }
        }
        Action::Revoke { name } => {
            keyring.revoke(&name).await.map_err(refused)?;
            note(format_args!("Revoked {name:?}."));
        }
    }
    Ok(output.flush()?)
}

/// A slip in a name would otherwise show only when the key is first used.
async fn key(client: &Client, account: String, args: CreateArgs) -> Result<ApiKey, Failure> {
    let catalog = client.overview().await.map_err(failure)?.catalog;
    let wallets = args
        .wallet
        .iter()
        .map(|name| ("wallet", name, &catalog.wallets));
    let agents = args
        .agents
        .iter()
        .map(|name| ("agent", name, &catalog.agents));
    if let Some((kind, name, known)) = wallets
        .chain(agents)
        .find(|(_, name, known)| !known.contains(name))
    {
        let known: Vec<_> = known.iter().map(String::as_str).collect();
        return Err(Failure::bad_input(unknown_name(kind, name, &known)));
    }
    Ok(ApiKey {
        name: args.name,
        account,
        wallet: args.wallet,
        rpm: args.rpm,
        agents: args.agents,
        value: args.value.map(Money::dollars),
        zdr: args.zdr,
        is_operator: false,
    })
}

fn print(output: &mut Output, keys: &[ApiKey], as_json: bool) -> std::io::Result<()> {
    if as_json {
        return keys.iter().try_for_each(|key| output.json(key));
    }
    if keys.is_empty() {
        return output.line("No key yet; make one with `tenderbus key create`.");
    }
    let row = |key: &ApiKey| {
        [
            key.name.clone(),
            key.account.clone(),
            key.wallet.clone().unwrap_or_else(|| "none".into()),
            key.rpm.map(|rpm| rpm.to_string()).unwrap_or_default(),
            key.agents.join(", "),
            key.value
                .map(|value| format!("${value}"))
                .unwrap_or_default(),
            if key.zdr { "yes" } else { "" }.into(),
        ]
    };
    output.table(&HEADER, keys.iter().map(row))
}

fn refused(error: KeyError) -> Failure {
    match error {
        KeyError::Storage(_) => Failure::unreachable(error),
        _ => Failure::bad_input(error),
    }
}
