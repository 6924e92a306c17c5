//! The commands, one module each.

mod access;
mod agents;
mod backtest;
mod backup;
mod bench;
mod describe;
mod doctor;
mod explain;
mod init;
mod key;
mod outcomes;
mod owner;
mod plan;
mod probe;
mod reputation;
mod ruling;
mod run;
mod status;
mod submit;
mod tables;
mod up;
mod wallet;
mod watch;

use tenderbus_proto::Target;

use crate::app::{App, Outcome};
use crate::batch;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a commented config and sample tasks
    Init,
    /// Try out the config, the broker and each agent, without spending anything
    Doctor,
    /// Start a market, do a file of tasks, print the results and stop
    Run(run::Args),
    /// Host the market until stopped
    Up(up::Args),
    /// Send tasks to a running market
    Submit(submit::Args),
    /// Draft, check and show plans, or start from a template
    #[command(subcommand)]
    Plan(plan::Command),
    /// Show one task's record, or the totals and recent tasks
    Status(status::Args),
    /// Show why a task went to its agents: every bid, term by term
    Explain(TaskArgs),
    /// Follow the market's events as they happen
    Watch(watch::Args),
    /// Cancel a task, or all that is unfinished in a batch
    Cancel(owner::CancelArgs),
    /// Say whether a task's result was good, which its agent's reputation learns from
    Feedback(owner::FeedbackArgs),
    /// Accept a held task's work, and release its escrow
    Approve(TaskArgs),
    /// Turn down a held task's work, and refund its escrow
    Reject(TaskArgs),
    /// Choose the winner of a vote that is held for you
    Decide(ruling::DecideArgs),
    /// Show and fund wallets, and print statements
    Wallet(wallet::Args),
    /// Show the decision tables that settle tasks
    Tables,
    /// List the agents, with their instances and free slots
    Agents,
    /// Serve the market to a coding assistant over MCP on stdio, within a budget
    Mcp(crate::mcp::Args),
    /// Create, list and revoke the API keys of the gateway
    Key(key::Args),
    /// Show what the market has learned of each agent
    Reputation(reputation::Args),
    /// Print the market's passed and failed attempts, as CSV that `backtest` reads
    Outcomes(outcomes::Args),
    /// Replay recorded outcomes through the award rules, beside simpler policies
    Backtest(backtest::Args),
    /// Measure how fast a market is on this machine
    Bench(bench::Args),
    /// Add and revoke the broker's users: accounts, agents and services
    #[command(subcommand)]
    Access(access::Command),
    /// Copy the market into one file, while it runs or not
    Backup(backup::BackupArgs),
    /// Fill an empty broker or data folder from a backup
    Restore(backup::RestoreArgs),
    /// Print the JSON Schema of the config, for editors
    Schema,
    /// Print a script that completes commands and flags in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Fetch a health URL, and fail unless it answers with success
    #[command(hide = true)]
    Probe(probe::Args),
}

impl Command {
    pub async fn run(self, app: &App) -> Outcome {
        match self {
            Self::Init => init::run(app).await,
            Self::Doctor => doctor::run(app).await,
            Self::Schema => describe::schema(app),
            Self::Completions { shell } => describe::completions(shell),
            Self::Run(args) => run::run(app, args).await,
            Self::Up(args) => up::run(app, args).await,
            Self::Submit(args) => submit::run(app, args).await,
            Self::Plan(command) => plan::run(app, command).await,
            Self::Status(args) => status::run(app, args).await,
            Self::Watch(args) => watch::run(app, args).await,
            Self::Cancel(args) => owner::cancel(app, args).await,
            Self::Feedback(args) => owner::feedback(app, args).await,
            Self::Approve(task) => ruling::settle(app, task, true).await,
            Self::Reject(task) => ruling::settle(app, task, false).await,
            Self::Decide(args) => ruling::decide(app, args).await,
            Self::Wallet(args) => wallet::run(app, args).await,
            Self::Tables => tables::run(app).await,
            Self::Access(command) => access::run(app, command).await,
            Self::Bench(args) => bench::run(app, args).await,
            Self::Backup(args) => backup::backup(app, args).await,
            Self::Restore(args) => backup::restore(app, args).await,
            Self::Probe(args) => probe::run(args).await,
            Self::Mcp(args) => crate::mcp::run(app, args).await,
            Self::Key(args) => key::run(app, args).await,
            Self::Agents => agents::run(app).await,
            Self::Explain(args) => explain::run(app, args).await,
            Self::Reputation(args) => reputation::run(app, args).await,
            Self::Outcomes(args) => outcomes::run(app, args).await,
            Self::Backtest(args) => backtest::run(app, &args),
        }
    }
}

/// The arguments that name one task.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct TaskArgs {
    /// The task's id
    pub id: String,
    /// Its batch, if the id is in several
    #[arg(long, value_name = "NAME")]
    pub batch: Option<String>,
}

impl TaskArgs {
    pub async fn target(
        self,
        app: &App,
        client: &tenderbus_client::Client,
    ) -> Result<Target, tenderbus_service::Failure> {
        Ok(Target {
            id: self.id,
            batch: batch::resolve_name(app, client, self.batch).await?,
        })
    }
}
