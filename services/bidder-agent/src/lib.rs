//! Runs the agents of a config: each bids, and does the tasks that it wins.

mod agent;
mod appraisal;
mod brief;
mod command;
mod delegation;
mod model;
mod pricing;
mod tools;

use std::sync::Arc;

use futures::future::{BoxFuture, try_join_all};
use tenderbus_client::bidder::{Instance, Settings};
use tenderbus_service::config::{AgentConfig, Config};
use tenderbus_service::process::Runner;
use tenderbus_service::workspace::Workspaces;
use tenderbus_service::{Context, Failure};
use tokio::task::JoinSet;

use crate::agent::Agent;

/// Runs the agents called `names`, or all if that is empty, until shutdown.
pub fn run(context: Context, names: &[String]) -> BoxFuture<'_, Result<(), Failure>> {
    Box::pin(operate(context, names))
}

async fn operate(context: Context, names: &[String]) -> Result<(), Failure> {
    let join = |agent: Agent| {
        let settings = Settings {
            profile: agent.config.profile(),
            slots: agent.config.slots,
            grace: context.config.market.drain_grace.into(),
        };
        Instance::join(context.bus.clone(), settings, agent)
    };
    let agents = agents(&context.config, names)?;
    let mut serving = JoinSet::new();
    for instance in try_join_all(agents.into_iter().map(join)).await? {
        serving.spawn(instance.serve(context.shutdown.clone().cancelled_owned()));
    }
    context.bus.flush().await;
    context.health.set_ready(true);
    while let Some(ended) = serving.join_next().await {
        ended??;
    }
    context.shutdown.cancelled().await;
    Ok(())
}

/// Finds what would keep [`run`] from starting, such as a key that is not set.
pub fn check(config: &Config, names: &[String]) -> Result<(), Failure> {
    agents(config, names).map(drop)
}

fn agents(config: &Config, names: &[String]) -> Result<Vec<Agent>, Failure> {
    let known: Vec<_> = config.agents.iter().map(|it| it.name.as_str()).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        let (path, known) = (config.path.display(), known.join(", "));
        return Err(Failure::bad_input(format!(
            "{path} has no agent {name:?}; it has {known}"
        )));
    }
    let runner = Runner::new(config);
    let site = Arc::new(command::Site {
        home: config.folder.clone(),
        delegation: delegation::Delegation::default(),
        workspaces: Workspaces::new(config, runner.clone()),
        runner,
    });
    let is_chosen = |agent: &&AgentConfig| names.is_empty() || names.contains(&agent.name);
    let build = |agent: &AgentConfig| {
        let named = |problem| Failure::bad_input(format!("agent {:?}: {problem}", agent.name));
        Agent::new(agent.clone(), &config.connectors, &site).map_err(named)
    };
    config.agents.iter().filter(is_chosen).map(build).collect()
}
