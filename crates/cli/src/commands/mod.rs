//! The commands, one module each.

mod agents;
mod init;
mod owner;
mod run;
mod status;
mod submit;
mod up;
mod watch;

use tenderbus_proto::Target;

use crate::app::{App, Outcome};
use crate::batch;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a commented config and sample tasks
    Init,
    /// Start a market, do a file of tasks, print the results and stop
    Run(run::Args),
    /// Host the market until stopped
    Up(up::Args),
    /// Send tasks to a running market
    Submit(submit::Args),
    /// Show one task's record, or the totals and recent tasks
    Status(status::Args),
    /// Follow the market's events as they happen
    Watch(watch::Args),
    /// Cancel a task, or all that is unfinished in a batch
    Cancel(owner::CancelArgs),
    /// Say whether a task's result was good, which its agent's reputation learns from
    Feedback(owner::FeedbackArgs),
    /// List the agents, with their instances and free slots
    Agents,
}

impl Command {
    pub async fn run(self, app: &App) -> Outcome {
        match self {
            Self::Init => init::run(app).await,
            Self::Run(args) => run::run(app, args).await,
            Self::Up(args) => up::run(app, args).await,
            Self::Submit(args) => submit::run(app, args).await,
            Self::Status(args) => status::run(app, args).await,
            Self::Watch(args) => watch::run(app, args).await,
            Self::Cancel(args) => owner::cancel(app, args).await,
            Self::Feedback(args) => owner::feedback(app, args).await,
            Self::Agents => agents::run(app).await,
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
