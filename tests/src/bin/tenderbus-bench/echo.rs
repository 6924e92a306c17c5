//! Markets of echo agents, and checked tasks for them.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tenderbus_proto::{Check, TaskSpec};
use tenderbus_tests::Sandbox;

use crate::Outcome;
use crate::figure::rate_since;

pub const AGENTS: usize = 3;
pub const WALLET: &str = "[market]\npayer = \"w\"\n[[wallet]]\nname = \"w\"\nbalance = 1000\n";
pub const FILE: &str = "tasks.jsonl";
const LONGEST_RUN: Duration = Duration::from_secs(900);

/// The task that every system is given.
pub fn task(number: usize) -> String {
    let prompt = format!("task {number}");
    json!({ "id": format!("t{number}"), "prompt": prompt, "check": { "equals": prompt } })
        .to_string()
}

/// The same task, for the SDK and gRPC.
pub fn spec(number: usize) -> TaskSpec {
    let prompt = format!("task {number}");
    TaskSpec {
        id: format!("t{number}"),
        check: Some(Check {
            equals: Some(prompt.as_str().into()),
            ..Check::default()
        }),
        ..TaskSpec::new(prompt)
    }
}

/// The config of agents named from `echo-0` on, each with these further lines.
pub fn agents(count: usize, more: &str) -> String {
    let agent = |number| {
        format!(
            "[[agent]]\nname = 'echo-{number}'\ndomains = ['*']\necho = true\nslots = 1024\n{more}\n"
        )
    };
    (0..count).map(agent).collect()
}

/// A folder with a config and a file of tasks.
pub fn market(config: &str, tasks: usize, task: impl Fn(usize) -> String) -> Sandbox {
    let sandbox = Sandbox::new(config);
    sandbox.write(
        FILE,
        String::from_iter((0..tasks).map(|it| task(it) + "\n")),
    );
    sandbox
}

/// Tasks a second over a whole command, which must verify every one.
pub async fn rate(sandbox: &Sandbox, command: &[&str], tasks: usize) -> Outcome<f64> {
    let started = Instant::now();
    let mut running = sandbox.spawn("tenderbus", &[command, &[FILE, "--json"]].concat());
    while running.is_running() && started.elapsed() < LONGEST_RUN {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    let rate = rate_since(started, tasks);
    let finished = running.finish().await.exited(0);
    let records = finished
        .stdout
        .lines()
        .flat_map(serde_json::from_str::<Value>);
    match records.filter(|record| record["verified"] == true).count() {
        verified if verified == tasks => Ok(rate),
        verified => Err(format!("only {verified} of {tasks} tasks were verified").into()),
    }
}
