//! `tenderbus wallet`.

use std::process::ExitCode;

use serde_json::json;
use tenderbus_client::Client;
use tenderbus_formats::statement::{Key, Scope, Statement};
use tenderbus_formats::{Fault, Field, unknown_name};
use tenderbus_proto::{Earnings, Follow, Money, Overview, Wallet};
use tenderbus_service::Failure;

use crate::app::{App, Outcome, dollars};
use crate::market::failure;
use crate::terminal::Output;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show what each wallet has available, held and spent (the default)
    List,
    /// Put money into a wallet, which is created if need be
    Fund {
        /// The wallet
        name: String,
        /// How much
        #[arg(value_parser = dollars, allow_negative_numbers = true)]
        dollars: Money,
    },
    /// Print what was spent, as CSV
    Statement(StatementArgs),
    /// Show what each agent has been paid
    Earnings,
}

#[derive(clap::Args)]
struct StatementArgs {
    /// Only this wallet
    name: Option<String>,
    /// Only this month, in UTC
    #[arg(long, value_name = "YYYY-MM", value_parser = month)]
    month: Option<String>,
    /// What has a row of its own: any of month, wallet, task and agent
    #[arg(long, value_name = "KEYS", value_delimiter = ',', value_parser = key, default_value = "month,wallet,task")]
    by: Vec<Key>,
}

fn key(text: &str) -> Result<Key, Fault> {
    Field::plain("key", text).choice(&Key::ALL)
}

fn month(text: &str) -> Result<String, &'static str> {
    let first_day = humantime::parse_rfc3339(&format!("{text}-01T00:00:00Z"));
    first_day
        .map(|_| text.into())
        .map_err(|_| "write a month such as 2027-01")
}

pub async fn run(app: &App, args: Args) -> Outcome {
    let mut output = Output::new();
    app.with_market(async |market| {
        let client = &market.client;
        let overview = client.overview().await.map_err(failure)?;
        match args.action.unwrap_or(Action::List) {
            Action::List => print_wallets(&mut output, &overview.wallets, app.json),
            Action::Fund { name, dollars } => {
                let mut wallets = client
                    .deposit(&name, dollars)
                    .await
                    .map_err(failure)?
                    .wallets;
                wallets.retain(|wallet| wallet.name == name);
                print_wallets(&mut output, &wallets, app.json)
            }
            Action::Statement(args) => {
                let statement = statement(client, &overview, args).await?;
                print_statement(&mut output, &statement, app.json)
            }
            Action::Earnings => print_earnings(&mut output, &overview.earnings, app.json),
        }
    })
    .await?;
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}

async fn statement(
    client: &Client,
    overview: &Overview,
    args: StatementArgs,
) -> Result<Statement, Failure> {
    let names: Vec<_> = overview
        .wallets
        .iter()
        .map(|wallet| wallet.name.as_str())
        .collect();
    if let Some(name) = args.name.as_deref().filter(|name| !names.contains(name)) {
        return Err(Failure::bad_input(unknown_name("wallet", name, &names)));
    }
    let mut statement = Statement::new(Scope {
        keys: args.by,
        wallet: args.name,
        month: args.month,
    });
    let mut after = 0;
    while after < overview.position {
        let feed = client
            .follow(Follow {
                after,
                money_only: true,
                ..Follow::default()
            })
            .await
            .map_err(failure)?;
        feed.events.iter().for_each(|event| statement.add(event));
        after = feed.through;
    }
    Ok(statement)
}

fn print_wallets(output: &mut Output, wallets: &[Wallet], as_json: bool) -> Result<(), Failure> {
    let renews_at = |wallet: &Wallet| wallet.renews_at.map(|moment| moment.to_string());
    if as_json {
        for wallet in wallets {
            output.json(&tenderbus_formats::overview::wallet(wallet))?;
        }
    } else if wallets.is_empty() {
        output.line(
            "No wallet yet; add a [[wallet]] to the config, or use `tenderbus wallet fund`.",
        )?;
    } else {
        let row = |wallet: &Wallet| {
            let amounts = [wallet.available, wallet.held, wallet.spent].map(|it| it.to_string());
            [wallet.name.clone()]
                .into_iter()
                .chain(amounts)
                .chain(renews_at(wallet))
        };
        output.table(
            &["NAME", "AVAILABLE", "HELD", "SPENT", "RENEWS"],
            wallets.iter().map(row),
        )?;
    }
    Ok(())
}

fn print_statement(
    output: &mut Output,
    statement: &Statement,
    as_json: bool,
) -> Result<(), Failure> {
    if as_json {
        return Ok(statement
            .records()
            .try_for_each(|record| output.json(&record))?);
    }
    let mut csv = Vec::new();
    statement.write_csv(&mut csv)?;
    Ok(output.line(String::from_utf8_lossy(csv.trim_ascii_end()))?)
}

fn print_earnings(
    output: &mut Output,
    earnings: &[Earnings],
    as_json: bool,
) -> Result<(), Failure> {
    if as_json {
        let record = |it: &Earnings| json!({"agent": it.agent, "earned": it.amount.dollars()});
        return Ok(earnings
            .iter()
            .try_for_each(|it| output.json(&record(it)))?);
    }
    let row = |it: &Earnings| [it.agent.clone(), it.amount.to_string()];
    Ok(output.table(&["AGENT", "EARNED"], earnings.iter().map(row))?)
}
