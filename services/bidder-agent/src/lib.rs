//! Runs the agents of a config: each bids, and does the tasks that it wins.

mod a2a;
mod added;
mod agent;
mod appraisal;
mod brief;
mod command;
mod delegation;
mod model;
mod pricing;
mod tools;
pub mod trial;
mod workshop;

use std::sync::Arc;

use futures::future::{BoxFuture, try_join_all};
use tenderbus_client::bidder::{Instance, Settings};
use tenderbus_core::settings::Mode;
use tenderbus_service::access::User;
use tenderbus_service::config::{AgentConfig, Config};
use tenderbus_service::{Context, Failure};
use tokio::task::JoinSet;

pub use crate::a2a::probe as probe_a2a;
use crate::agent::Agent;
use crate::workshop::Workshop;

/// Runs the agents called `names` until shutdown. If that is empty it runs all, and in a lasting
/// market also those that are added on the dashboard.
pub fn run(context: Context, names: &[String]) -> BoxFuture<'_, Result<(), Failure>> {
    // The broker lets an agent's own user be no other agent.
    let is_one_agent = matches!(context.bus.user().map(str::parse), Some(Ok(User::Agent(_))));
    if !names.is_empty() || is_one_agent || context.mode != Mode::Service {
        return Box::pin(operate(context, names));
    }
    let added = added::watch(context.clone(), Workshop::new(&context.config));
    Box::pin(async { tokio::try_join!(operate(context, names), added).map(drop) })
}

/// Runs only the agents that are added on the dashboard, until shutdown.
pub fn run_added(context: Context) -> BoxFuture<'static, Result<(), Failure>> {
    context.health.set_ready(true);
    let workshop = Workshop::new(&context.config);
    Box::pin(added::watch(context, workshop))
}

async fn join(context: &Context, agent: Agent) -> Result<Instance<Agent>, tenderbus_bus::Error> {
    let settings = Settings {
        profile: agent.config.profile(),
        slots: agent.config.slots,
        grace: context.config.market.drain_grace.into(),
    };
    Instance::join(context.bus.clone(), settings, agent).await
}

async fn operate(context: Context, names: &[String]) -> Result<(), Failure> {
    let join = |agent| join(&context, agent);
    let workshop = Workshop::new(&context.config);
    let agents = agents(&context.config, names, &workshop)?;
    let mut serving = JoinSet::new();
    for instance in try_join_all(agents.into_iter().map(join)).await? {
        serving.spawn(instance.serve(context.shutdown.clone().cancelled_owned()));
    }
    context.bus.flush().await;
    context.health.set_ready(true);
    while let Some(ended) = serving.join_next().await {
        ended??;
    }
    // Remote agents are still being told to stop what was handed back.
    workshop.remote_work.close();
    workshop.remote_work.wait().await;
    context.shutdown.cancelled().await;
    Ok(())
}

/// Finds what would keep [`run`] from starting, such as a key that is not set.
pub fn check(config: &Config, names: &[String]) -> Result<(), Failure> {
    agents(config, names, &Workshop::new(config)).map(drop)
}

fn agents(
    config: &Config,
    names: &[String],
    workshop: &Arc<Workshop>,
) -> Result<Vec<Agent>, Failure> {
    let known: Vec<_> = config.agents.iter().map(|it| it.name.as_str()).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        let (path, known) = (config.path.display(), known.join(", "));
        return Err(Failure::bad_input(format!(
            "{path} has no agent {name:?}; it has {known}"
        )));
    }
    let is_chosen = |agent: &&AgentConfig| names.is_empty() || names.contains(&agent.name);
    let build = |agent: &AgentConfig| {
        let named = |problem| Failure::bad_input(format!("agent {:?}: {problem}", agent.name));
        Agent::new(agent.clone(), &config.connectors, workshop).map_err(named)
    };
    config.agents.iter().filter(is_chosen).map(build).collect()
}
