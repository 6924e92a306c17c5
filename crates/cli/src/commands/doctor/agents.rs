//! Each agent's key, and its server and model or its program.

use std::time::Duration;

use tenderbus_bidder_agent::{probe_a2a, trial};
use tenderbus_formats::nearest;
use tenderbus_llm::{Fault, FaultKind, Listing};
use tenderbus_service::config::{AgentConfig, ModelConfig, Worker};
use tokio::time::timeout;

use super::finding::{Finding, Verdict};
use super::programs::Places;

const PATIENCE: Duration = Duration::from_secs(15);

pub async fn examine(agent: &AgentConfig, places: &Places<'_>) -> Finding {
    let verdict = timeout(PATIENCE, verdict(&agent.worker, places)).await;
    let late = |_| {
        let message = format!("its server gave no answer in {PATIENCE:?}");
        Verdict::failure(
            message,
            "check its URL, and any firewall or proxy on the way",
        )
    };
    verdict.unwrap_or_else(late).on("agent", &agent.name)
}

async fn verdict(worker: &Worker, places: &Places<'_>) -> Verdict {
    if let Some(variable) = worker
        .api_key_env()
        .filter(|it| trial::key(Some(it)).is_err())
    {
        return Verdict::failure(
            format!("{variable} is not set"),
            "export the API key under that name, or take the agent out of the config",
        );
    }
    match worker {
        Worker::Echo => Verdict::ok("it echoes its prompts"),
        Worker::Command(config) => places.examine(&config.command),
        Worker::Model(config) => model(config).await,
        Worker::A2a(config) => probe_a2a(config).await.map_or_else(
            |cause| {
                Verdict::failure(
                    cause,
                    "start the agent, or correct its `a2a` URL or its key",
                )
            },
            Verdict::ok,
        ),
    }
}

async fn model(config: &ModelConfig) -> Verdict {
    let client = match trial::client(config) {
        Ok(client) => client,
        Err(cause) => return Verdict::failure(cause, "check its `url` and its key"),
    };
    // The origin leaves out the path and query, which may hold a key.
    let (server, model) = (config.url.origin().ascii_serialization(), &config.model);
    match client.listing().await {
        Ok(Listing::Listed) => Verdict::ok(format!("{server} has the model {model:?}")),
        Ok(Listing::Missing(others)) => Verdict::failure(
            format!("{server} has no model {model:?}"),
            other_model(config, &others),
        ),
        Err(fault) if fault.status == Some(404) && lacks_version(config).await => Verdict::failure(
            format!("{server} has its API under /v1"),
            "add /v1 to its `url`",
        ),
        Err(fault) => unlisted(&server, &fault),
    }
}

fn other_model(config: &ModelConfig, others: &[String]) -> String {
    let pull = match config.is_local() {
        true => format!("load it (for Ollama: `ollama pull {}`), or ", config.model),
        false => String::new(),
    };
    let choices = match (nearest(&config.model, others), others) {
        (Some(near), _) => format!("such as {near:?}"),
        (None, []) => "once it has any".into(),
        (None, _) => format!("from: {}", others.join(", ")),
    };
    format!("{pull}set `model` to one that it has, {choices}")
}

async fn lacks_version(config: &ModelConfig) -> bool {
    let mut versioned = config.clone();
    let path = config.url.path().trim_end_matches('/');
    versioned.url.set_path(&format!("{path}/v1"));
    match trial::client(&versioned) {
        Ok(client) => client.listing().await.is_ok(),
        Err(_) => false,
    }
}

fn unlisted(server: &str, fault: &Fault) -> Verdict {
    match (fault.kind, fault.status) {
        (FaultKind::Unreachable, _) => {
            Verdict::failure(fault, "start the server, or correct its `url`")
        }
        (_, Some(401)) => Verdict::failure(
            fault,
            "put a valid key in an environment variable, and name that in `api_key_env`",
        ),
        (_, None | Some(300..=399 | 500..)) => Verdict::failure(
            format!("{server} does not answer as an OpenAI-compatible server: {fault}"),
            "check its `url`, which usually ends in /v1, and the server's own log",
        ),
        // Some servers have no list, and some keys may ask for completions and not for it.
        (_, Some(status)) => Verdict::warning(
            format!("{server} answers, but does not list its models (HTTP {status})"),
            "check its `url`, `model` and key by running one task with `agent` set to it",
        ),
    }
}
