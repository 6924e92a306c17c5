//! Runs the model agents that have been added on the dashboard, as they come and go.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tenderbus_bus::{Storage, subject};
use tenderbus_proto::{Heartbeat, Profile};
use tenderbus_service::added::{AddedAgent, Register};
use tenderbus_service::{Context, Failure};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::agent::Agent;
use crate::workshop::Workshop;

const POLL: Duration = Duration::from_millis(500);

/// An added agent that has been started.
struct Running {
    agent: AddedAgent,
    removed: CancellationToken,
    serving: JoinHandle<()>,
}

/// Keeps the added agents running until shutdown, and then lets them drain.
pub(crate) async fn watch(context: Context, workshop: Arc<Workshop>) -> Result<(), Failure> {
    let mut running = BTreeMap::new();
    let watching = follow(&context, &workshop, &mut running);
    let outcome = context.shutdown.run_until_cancelled(watching).await;
    if outcome.is_none() {
        for Running { serving, .. } in running.into_values() {
            serving.await?;
        }
    }
    outcome.unwrap_or(Ok(()))
}

async fn follow(
    context: &Context,
    workshop: &Arc<Workshop>,
    running: &mut BTreeMap<String, Running>,
) -> Result<(), Failure> {
    let mut register = Register::new(&Storage::open(&context.bus).await?);
    loop {
        match register.read().await {
            Ok(wanted) => reconcile(context, workshop, wanted, running),
            Err(error) => tracing::warn!("cannot read the added agents: {error}"),
        }
        tokio::time::sleep(POLL).await;
    }
}

fn reconcile(
    context: &Context,
    workshop: &Arc<Workshop>,
    wanted: &BTreeMap<String, AddedAgent>,
    running: &mut BTreeMap<String, Running>,
) {
    // A successor of the same name starts only once the last has left.
    running.retain(|name, it| {
        if wanted.get(name) != Some(&it.agent) {
            it.removed.cancel();
        }
        !(it.removed.is_cancelled() && it.serving.is_finished())
    });
    for (name, agent) in wanted {
        running.entry(name.clone()).or_insert_with(|| {
            let removed = CancellationToken::new();
            let (context, workshop) = (context.clone(), Arc::clone(workshop));
            let (added, leave) = (agent.clone(), removed.clone());
            let serving = tokio::spawn(async move {
                if let Err(cause) = serve(&context, &workshop, &added, &leave).await {
                    tracing::warn!(agent = added.name, "an added agent cannot run: {cause}");
                    retire_once_removed(&context, added.name, &leave).await;
                }
            });
            Running {
                agent: agent.clone(),
                removed,
                serving,
            }
        });
    }
}

async fn serve(
    context: &Context,
    workshop: &Arc<Workshop>,
    added: &AddedAgent,
    removed: &CancellationToken,
) -> Result<(), Failure> {
    let config = added.resolve(&context.config)?;
    let name = config.name.clone();
    let agent = Agent::new(config, &BTreeMap::new(), workshop).map_err(Failure::other)?;
    let leaving = async {
        removed
            .run_until_cancelled(context.shutdown.cancelled())
            .await;
    };
    crate::join(context, agent).await?.serve(leaving).await?;
    if removed.is_cancelled() {
        retire(context, name).await?;
    }
    Ok(())
}

/// For an agent that cannot run, which the market may still know from when it could.
async fn retire_once_removed(context: &Context, name: String, removed: &CancellationToken) {
    let is_listed = context.config.agents.iter().any(|it| it.name == name);
    let removal = context.shutdown.run_until_cancelled(removed.cancelled());
    if !is_listed
        && removal.await.is_some()
        && let Err(error) = retire(context, name).await
    {
        tracing::warn!("cannot retire a removed agent: {error}");
    }
}

/// Tasks wait for a known agent that is down. One that serves no domain is not waited for.
async fn retire(context: &Context, name: String) -> Result<(), tenderbus_bus::Error> {
    let subject = subject::heartbeat(&name);
    let farewell = Heartbeat {
        instance: "retired".into(),
        profile: Profile {
            name,
            ..Profile::default()
        },
        gone: true,
        ..Heartbeat::default()
    };
    context.bus.publish(subject, &farewell).await
}
