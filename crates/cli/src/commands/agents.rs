//! `tenderbus agents`.

use std::process::ExitCode;

use tenderbus_formats::overview;
use tenderbus_proto::{AgentStatus, Timestamp};

use crate::app::{App, Outcome};
use crate::market::failure;
use crate::terminal::{Output, one_line};

const HEADER: [&str; 7] = [
    "AGENT",
    "DOMAINS",
    "PRICE",
    "INSTANCES",
    "FREE SLOTS",
    "WAITING",
    "STATE",
];

pub async fn run(app: &App) -> Outcome {
    let overview = app.with_market(async |market| market.client.overview().await.map_err(failure));
    let agents = overview.await?.agents;
    let mut output = Output::new();
    if app.json {
        agents
            .iter()
            .try_for_each(|agent| output.json(&overview::agent(agent)))?;
    } else if agents.is_empty() {
        output.line("No agent is in the config, and none has joined.")?;
    } else {
        output.table(&HEADER, agents.iter().map(row))?;
    }
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn row(agent: &AgentStatus) -> [String; 7] {
    let mut state = overview::agent_state(agent).replace('_', " ");
    if let Some(moment) = agent.resumes_at {
        state += &format!(" for {}", moment - Timestamp::now());
    }
    if !agent.fault.is_empty() {
        state += &format!(": {}", one_line(&agent.fault, 200));
    }
    [
        agent.profile.name.clone(),
        agent.profile.domains.join(", "),
        overview::price(agent.profile.tariff),
        agent.instances.to_string(),
        format!("{} of {}", agent.free_slots, agent.slots),
        agent.waiting.to_string(),
        state,
    ]
}
