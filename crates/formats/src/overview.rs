//! The JSON that users read for agents, wallets and decision tables.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tenderbus_proto::{AgentStatus, Tariff, Wallet};

/// A decision table, as the solicitor that runs it describes it.
#[derive(Debug, Deserialize, Serialize)]
pub struct DecisionTable {
    /// Its name.
    pub table: String,
    /// Which of the matching rows decides.
    pub hit_policy: String,
    /// Each row's cells, by column.
    pub rows: Vec<Map<String, Value>>,
}

impl DecisionTable {
    /// The names of its columns, in order.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        let names = self.rows.first().into_iter().flat_map(Map::keys);
        names.map(String::as_str)
    }
}

/// How an agent stands, in a word.
pub fn agent_state(agent: &AgentStatus) -> &'static str {
    match agent {
        _ if !agent.fault.is_empty() => "circuit_open",
        AgentStatus { instances: 0, .. } => "offline",
        AgentStatus {
            resumes_at: Some(_),
            ..
        } => "throttled",
        AgentStatus { free_slots: 0, .. } => "busy",
        _ => "ready",
    }
}

/// A price in words.
pub fn price(tariff: Tariff) -> String {
    let Tariff {
        per_task,
        per_million_input: input,
        per_million_output: output,
        reported,
    } = tariff;
    let by_token = format!("{input} in, {output} out per 1M tokens");
    match (tariff.is_metered(), per_task.is_zero()) {
        _ if reported => format!("up to {per_task} a task"),
        (false, true) => "free".into(),
        (false, false) => format!("{per_task} a task"),
        (true, true) => by_token,
        (true, false) => format!("{per_task} a task, and {by_token}"),
    }
}

/// The public record of an agent.
pub fn agent(agent: &AgentStatus) -> Value {
    let tariff = agent.profile.tariff;
    json!({
        "name": agent.profile.name,
        "domains": agent.profile.domains,
        "roles": agent.profile.roles,
        "price": {
            "task": tariff.per_task.dollars(),
            "input": tariff.per_million_input.dollars(),
            "output": tariff.per_million_output.dollars(),
            "reported": tariff.reported,
        },
        "state": agent_state(agent),
        "instances": agent.instances,
        "slots": agent.slots,
        "free_slots": agent.free_slots,
        "waiting": agent.waiting,
        "fault": Some(&agent.fault).filter(|fault| !fault.is_empty()),
        "resumes_at": agent.resumes_at.map(|moment| moment.to_string()),
    })
}

/// The public record of a wallet.
pub fn wallet(wallet: &Wallet) -> Value {
    json!({
        "name": wallet.name,
        "available": wallet.available.dollars(),
        "held": wallet.held.dollars(),
        "spent": wallet.spent.dollars(),
        "funded": wallet.funded.dollars(),
        "renews_at": wallet.renews_at.map(|moment| moment.to_string()),
    })
}
