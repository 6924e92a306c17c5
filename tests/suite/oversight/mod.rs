//! Money, peer review and votes, as their owner sees them.

mod examples;
mod money;
mod review;
mod votes;
mod webhook;

use serde_json::{Value, json};
use tenderbus_tests::{Sandbox, eventually};

const WALLET: &str = "[[wallet]]\nname = \"w\"\nbalance = 1\n";

/// An agent at a cent a call that runs `script`. It first keeps its prompt in the file `NAME.N`,
/// for its Nth call, which the script knows as `$prompt`.
fn agent(name: &str, domain: &str, script: &str) -> String {
    let script = format!(
        "echo >> {name}.calls; call=$(($(wc -l < {name}.calls))); prompt={name}.$call; \
         cat > $prompt; {script}"
    );
    let command = json!(["sh", "-c", script]);
    format!(
        "[[agent]]\nname = \"{name}\"\ndomains = [\"{domain}\"]\ncommand = {command}\n\
         price = {{ task = 0.01 }}\n"
    )
}

/// The start of a script that goes on only once the test has written the file `go`. It also ends
/// with the test, which removes the folder.
const AWAIT_GO: &str = "while [ -e tenderbus.toml ] && [ ! -e go ]; do sleep 0.05; done";

fn calls(sandbox: &Sandbox, agent: &str) -> usize {
    sandbox.read(&format!("{agent}.calls")).len()
}

/// Runs `tenderbus ARGS --json`, which must exit with `status`.
async fn ask(sandbox: &Sandbox, args: &[&str], status: i32) -> Vec<Value> {
    let finished = sandbox.tenderbus(&[args, &["--json"]].concat()).await;
    finished.exited(status).json()
}

async fn run(sandbox: &Sandbox, rows: &[Value], status: i32) -> Vec<Value> {
    sandbox.run_with(rows, &[]).await.exited(status).json()
}

async fn run_one(sandbox: &Sandbox, row: Value, status: i32) -> Value {
    run(sandbox, &[row], status).await.remove(0)
}

/// Waits until the task's record passes `test`.
async fn record_when(sandbox: &Sandbox, id: &str, test: impl Fn(&Value) -> bool) -> Value {
    eventually(id, async || Some(sandbox.record(id).await).filter(&test)).await
}

async fn ended(sandbox: &Sandbox, id: &str) -> Value {
    let endings = ["done", "failed", "cancelled"].map(Value::from);
    record_when(sandbox, id, |record| endings.contains(&record["state"])).await
}

/// What the one wallet has available, held and spent.
async fn balances(sandbox: &Sandbox) -> [f64; 3] {
    let wallet = ask(sandbox, &["wallet"], 0).await.remove(0);
    ["available", "held", "spent"].map(|name| wallet[name].as_f64().unwrap())
}

/// One field of each object in a list.
fn column(list: &Value, name: &str) -> Value {
    let items = list.as_array().unwrap_or_else(|| panic!("no list: {list}"));
    items.iter().map(|item| item[name].clone()).collect()
}
