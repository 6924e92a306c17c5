//! Tasks given and records read through the command line.

use serde_json::Value;

use crate::{Finished, Process, Sandbox, eventually};

impl Sandbox {
    /// Does `tasks` with `tenderbus run`, which has these `variables`.
    pub async fn run_with(&self, tasks: &[Value], variables: &[(&str, &str)]) -> Finished {
        self.write_tasks(tasks);
        let mut run = self.command("tenderbus", &["run", "tasks.jsonl", "--json"]);
        Process::start(run.envs(variables.iter().copied()))
            .finish()
            .await
    }

    /// Does `tasks` with `tenderbus run`, and returns their records.
    pub async fn run_all<const N: usize>(&self, tasks: [Value; N]) -> [Value; N] {
        let finished = self.run_with(&tasks, &[]).await;
        let records = finished.json().try_into();
        records.unwrap_or_else(|_| panic!("expected {N} records: {finished:?}"))
    }

    /// Does one task with `tenderbus run`, and returns its record.
    pub async fn run_one(&self, task: Value) -> Value {
        let [record] = self.run_all([task]).await;
        record
    }

    /// Gives `tasks` to a running market.
    pub async fn submit_tasks(&self, tasks: &[Value]) {
        self.write_tasks(tasks);
        self.tenderbus(&["submit", "tasks.jsonl"]).await.exited(0);
    }

    /// The record of a task as it is now.
    pub async fn record(&self, id: &str) -> Value {
        self.tenderbus(&["status", id, "--json"])
            .await
            .json()
            .remove(0)
    }

    /// The record of a task, once it has ended or is held.
    pub async fn settled(&self, id: &str) -> Value {
        let settled = ["done", "failed", "cancelled", "held"];
        let is_settled = |record: &Value| settled.iter().any(|state| record["state"] == *state);
        eventually(id, async || Some(self.record(id).await).filter(is_settled)).await
    }

    /// The process id that a command has written to a file, once it has.
    pub async fn pid_in(&self, file: &str) -> u32 {
        eventually(file, async || {
            self.read(file).strip_suffix('\n')?.parse().ok()
        })
        .await
    }

    fn write_tasks(&self, tasks: &[Value]) {
        let lines: Vec<_> = tasks.iter().map(Value::to_string).collect();
        self.write("tasks.jsonl", lines.join("\n"));
    }
}

/// A config with one agent that echoes, in every domain.
pub const ECHO: &str = "[[agent]]\nname = 'echo'\ndomains = ['*']\necho = true\nslots = 16\n";

/// A `[market]` table under which no award or lease lapses because the machine is slow.
pub const UNHURRIED: &str = "[market]\nbid_window = '10m'\naccept_window = '10m'\nlease = '10m'\n";

/// An `[[agent]]` table for a shell script that serves every domain, with `more` lines.
pub fn shell_agent(name: &str, script: &str, more: &str) -> String {
    let command = format!("command = ['sh', '-c', '''{script} ''']");
    format!("[[agent]]\nname = '{name}'\ndomains = ['*']\n{command}\n{more}\n")
}

/// Each attempt of a record, as `agent:verdict`.
pub fn attempts(record: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or("pending").to_owned();
    let attempt = |it: &Value| format!("{}:{}", text(&it["agent"]), text(&it["verdict"]));
    record["attempts"]
        .as_array()
        .unwrap()
        .iter()
        .map(attempt)
        .collect()
}

/// Fails the test unless `value`, as JSON text, holds `text`.
#[track_caller]
pub fn assert_mentions(value: &Value, text: &str) {
    assert!(value.to_string().contains(text), "no {text:?} in {value:#}");
}
