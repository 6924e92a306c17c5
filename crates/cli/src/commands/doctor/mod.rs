//! `tenderbus doctor`: tries everything that a market depends on, and gives none of it any work.

mod agents;
mod broker;
mod finding;
mod programs;

use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use futures::future::join_all;
use tenderbus_bidder_agent::trial;
use tenderbus_service::config::{Config, ConfigError, ConnectorConfig, WebhookConfig};
use tenderbus_service::process::Runner;
use tenderbus_service::workspace::{self, Checkout, Workspaces};

use self::finding::{Finding, Verdict};
use self::programs::Places;
use crate::app::{App, Outcome};
use crate::market::is_elsewhere;
use crate::terminal::{Output, counted, note};

/// How long a fetch may take before the wait is worth explaining.
const SILENT_WAIT: Duration = Duration::from_secs(3);

pub async fn run(app: &App) -> Outcome {
    let config = Config::load(&app.options.config);
    let of_parts = async {
        match &config {
            Ok(config) => examine(config).await,
            Err(_) => Vec::new(),
        }
    };
    let (of_broker, of_parts) = tokio::join!(broker::examine(app), of_parts);
    let groups = [
        (2, vec![config_verdict(app, &config).on("config", "")]),
        (3, of_broker),
        (1, of_parts),
    ];
    let has_failed = |group: &&(u8, Vec<Finding>)| group.1.iter().any(Finding::is_failure);
    let status = groups.iter().find(has_failed).map_or(0, |group| group.0);
    let findings = Vec::from_iter(groups.into_iter().flat_map(|group| group.1));
    let mut output = Output::new();
    match app.json {
        true => findings.iter().try_for_each(|it| output.json(it))?,
        false => finding::print(&mut output, &findings)?,
    }
    output.flush()?;
    Ok(ExitCode::from(status))
}

fn config_verdict(app: &App, config: &Result<Config, ConfigError>) -> Verdict {
    let path = app.options.config.display();
    match config {
        Ok(config) => match config.require_agents() {
            Ok(()) => Verdict::ok(format!(
                "{path} has {}",
                counted(config.agents.len(), "agent")
            )),
            Err(error) => Verdict::warning(error, "or start bidders of your own"),
        },
        Err(ConfigError::Missing(_)) if is_elsewhere(app) && app.config().is_ok() => {
            Verdict::ok(format!("there is no {path}, and a client needs none"))
        }
        Err(error) => Verdict::failure(
            error,
            "put that right; agents are tried once the config is read",
        ),
    }
}

async fn examine(config: &Config) -> Vec<Finding> {
    let runner = Runner::new(config);
    let workspaces = Workspaces::new(config, runner.clone());
    let names = || config.workspaces.keys();
    let copies = join_all(names().map(|name| copy(&workspaces, name))).await;
    let places = Places {
        home: &config.folder,
        copies: copies.iter().flatten().map(Checkout::path).collect(),
    };
    let of_agents = config.agents.iter().map(|it| agents::examine(it, &places));
    let of_connectors = config
        .connectors
        .iter()
        .map(|it| connector(config, &runner, it));
    let (mut findings, of_connectors) = tokio::join!(join_all(of_agents), join_all(of_connectors));
    let checks = config.checks.iter();
    findings.extend(checks.map(|(name, it)| places.examine(&it.command).on("check", name)));
    findings.extend(
        names()
            .zip(&copies)
            .map(|(name, it)| workspace(it).on("workspace", name)),
    );
    findings.extend(of_connectors);
    findings.extend(
        config
            .webhook
            .iter()
            .map(|it| webhook(it).on("webhook", "")),
    );
    findings
}

async fn copy(workspaces: &Workspaces, name: &str) -> Result<Checkout, workspace::Error> {
    let mut copying = pin!(workspaces.checkout(name, None));
    if let Ok(copy) = tokio::time::timeout(SILENT_WAIT, &mut copying).await {
        return copy;
    }
    note(format_args!(
        "Still fetching the workspace {name:?}, for at most its `timeout`."
    ));
    copying.await
}

fn workspace(copy: &Result<Checkout, workspace::Error>) -> Verdict {
    match copy {
        Ok(_) => Verdict::ok("a copy was fetched and checked out"),
        Err(error @ workspace::Error::NotRun(_)) => Verdict::failure(error, "install git"),
        Err(error) => Verdict::failure(
            error,
            "`repo` must be a git repository that you can fetch without a prompt, with a commit at `ref`",
        ),
    }
}

async fn connector(
    config: &Config,
    runner: &Runner,
    entry: (&String, &ConnectorConfig),
) -> Finding {
    let verdict = match trial::connector(config, runner, entry).await {
        Ok(0) => Verdict::warning("it offers no tools", "see to the server's own settings"),
        Ok(tools) => Verdict::ok(format!("it offers {}", counted(tools, "tool"))),
        Err(cause) => Verdict::failure(cause, "check its `command` or `url`, and its key"),
    };
    verdict.on("connector", entry.0)
}

fn webhook(webhook: &WebhookConfig) -> Verdict {
    match webhook.url() {
        Ok(_) => Verdict::ok("it has a URL, to which nothing was posted"),
        Err(fault) => Verdict::failure(
            fault,
            "set the variable, or take [webhook] out of the config",
        ),
    }
}
