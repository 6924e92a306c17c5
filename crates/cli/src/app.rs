//! What every command is given.

use std::path::PathBuf;
use std::process::ExitCode;

use tenderbus_bus::{ConnectOptions, DEFAULT_ACCOUNT};
use tenderbus_formats::{Fault, Field};
use tenderbus_proto::Money;
use tenderbus_service::config::Config;
use tenderbus_service::{Connection, Failure, Options, on_signal};
use tokio_util::sync::CancellationToken;

use crate::market::{Market, Service};

/// How a command ends: with its exit status, or with a message and the status that goes with it.
pub type Outcome = Result<ExitCode, Failure>;

/// Reads an argument that is an amount of dollars.
pub fn dollars(text: &str) -> Result<Money, Fault> {
    Field::plain("amount", text).money()
}

/// The options that every command takes.
#[derive(Clone, clap::Args)]
#[command(about = None, long_about = None)]
pub struct App {
    /// Print JSON Lines on stdout, and nothing else
    #[arg(long, global = true)]
    pub json: bool,
    /// Whose tasks these are [default: the account of the broker login, or "default"]
    #[arg(
        long,
        global = true,
        value_name = "NAME",
        env = "TENDERBUS_ACCOUNT",
        hide_short_help = true
    )]
    account: Option<String>,
    #[command(flatten)]
    pub options: Options,
}

impl App {
    /// The config, or the defaults if there is no file at the default path.
    pub fn config(&self) -> Result<Config, Failure> {
        Ok(Config::load_or_default(&self.options.config)?)
    }

    /// The data folder and the config, which can hold secrets and are never given to an agent.
    pub fn private_paths(&self) -> Vec<PathBuf> {
        vec![self.options.data.clone(), self.options.config.clone()]
    }

    /// The account that is named, or else the one that the broker login is for.
    pub fn account(&self) -> String {
        let of_login = || {
            let in_file = || Some(Connection::read(&self.options.data).ok()??.nats_url);
            let user = ConnectOptions::new(self.options.nats.clone().or_else(in_file)?).user()?;
            user.strip_prefix("account.").map(String::from)
        };
        self.account
            .clone()
            .or_else(of_login)
            .unwrap_or_else(|| DEFAULT_ACCOUNT.into())
    }

    /// Does `job` on the running market, or else on a whole one that is started for it. The job is
    /// given the token that Ctrl-C cancels.
    pub async fn on_market(
        &self,
        config: Config,
        job: impl AsyncFnOnce(&Market, &CancellationToken) -> Outcome,
    ) -> Outcome {
        let interrupt = on_signal()?;
        let joining = interrupt.run_until_cancelled(Market::join_or_start(self, config));
        let Some(market) = joining.await.transpose()? else {
            return Ok(ExitCode::FAILURE);
        };
        let outcome = job(&market, &interrupt).await;
        interrupt
            .run_until_cancelled(market.outstay_guests(self))
            .await;
        market.leave().await;
        outcome
    }

    /// Does `job` on the market. If its data folder is at rest, it is hosted, with no agents, for
    /// just that long.
    pub async fn with_market<T>(
        &self,
        job: impl AsyncFnOnce(&Market) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.with_market_and(&[], job).await
    }

    /// Like [`App::with_market`], for a job that needs these services too.
    pub async fn with_market_and<T>(
        &self,
        services: &[Service],
        job: impl AsyncFnOnce(&Market) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let market = Market::join_or_wake(self, services).await?;
        let outcome = market.attend(job(&market)).await;
        market.leave().await;
        outcome
    }
}
