//! Bidders written on the Rust and the Python SDK, and the Python client.

use serde_json::{Value, json};
use tenderbus_tests::{
    ECHO, Process, Sandbox, Signal, assert_mentions, attempts, python, repository, shell_agent,
    until,
};

use super::{count, event};

const PY: &str = "py.1";

async fn agent_is(sandbox: &Sandbox, name: &str, state: &str) {
    let is_it = |agent: &Value| agent["name"] == name && agent["state"] == state;
    until(name, async || {
        let agents = sandbox.tenderbus(&["agents", "--json"]).await;
        agents.json().iter().any(is_it)
    })
    .await;
}

async fn bidder(sandbox: &Sandbox, args: &[&str]) -> Process {
    let bidder = sandbox.python("own_bidder.py", args);
    agent_is(sandbox, PY, "ready").await;
    bidder
}

/// Starts a script that logs in as a new broker user.
async fn as_user(sandbox: &Sandbox, user: &str, script: &str, args: &[&str]) -> Process {
    let url = sandbox.tenderbus(&["access", "add", user]).await.exited(0);
    let mut command = sandbox.program(python(), &[]);
    command.arg(repository().join("tests/python").join(script));
    Process::start(
        command
            .args(args)
            .env("TENDERBUS_NATS_URL", url.stdout.trim()),
    )
}

/// Submits a task that the bidder holds until [`release`], and waits until it has begun.
async fn hold(sandbox: &Sandbox, id: &str) {
    let task = json!({"id": id, "prompt": "hold", "domain": "python"});
    sandbox.submit_tasks(&[task]).await;
    event(sandbox, &format!("{id} began")).await;
}

fn release(sandbox: &Sandbox, id: &str) {
    sandbox.write(&format!("{id}.go"), "");
}

#[tokio::test]
async fn a_python_bidder_wins_and_works_beside_rust_ones() {
    let editor = "grep -q revised && echo APPROVE || echo 'REVISE: more'";
    let editor = shell_agent("editor", editor, "").replace("'*'", "'review'");
    let by_price = "[market]\nrule = 'utility'\nweights = { alpha = 0, beta = 1, gamma = 0 }\n";
    let sandbox = Sandbox::new(&format!(
        "{ECHO}price = {{ task = 0.01 }}\n{editor}{by_price}"
    ));
    let _up = sandbox.up(&[]).await;
    let shouter = sandbox.spawn("examples/shouter", &[]);
    let _python = bidder(&sandbox, &["plain"]).await;
    agent_is(&sandbox, "shouter", "ready").await;

    let [rust, python, raised, flaky, passed, revised] = sandbox
        .run_all([
            json!({"prompt": "a", "domain": "text", "equals": "A"}),
            json!({"prompt": "b", "domain": "python", "equals": "B"}),
            json!({"prompt": "raise", "domain": "python"}),
            json!({"prompt": "flaky", "domain": "python", "agent": PY}),
            json!({"prompt": "c", "domain": "python.passed"}),
            json!({"prompt": "d", "domain": "python", "review": {"criteria": "Good"}}),
        ])
        .await;
    assert_eq!(
        (attempts(&rust), &rust["cost"]),
        (vec!["shouter:pass".into()], &json!(0.001))
    );
    assert_eq!(
        (attempts(&python), &python["cost"]),
        (vec!["py.1:pass".into()], &json!(0.002))
    );
    assert_eq!(attempts(&raised), ["py.1:fail", "echo:unchecked"]);
    assert_mentions(&raised["attempts"][0]["note"], "KeyError: 'no such thing'");
    assert_eq!(attempts(&flaky), ["py.1:lost", "py.1:unchecked"]);
    assert_eq!(attempts(&passed), ["echo:unchecked"]);
    assert_eq!(revised["output"], "D, revised");

    let chat = json!({"model": PY, "messages": [{"role": "user", "content": "hello"}]});
    assert_eq!(
        sandbox.api().await.chat(chat).await.is(200).content(),
        "HELLO"
    );
    shouter.terminate().await.exited(0);
}

#[tokio::test]
async fn the_python_client_and_bidder_work_under_their_own_logins_and_with_large_bodies() {
    let sandbox = Sandbox::new(&format!(
        "{}[market]\nshards = 3",
        ECHO.replace('*', "general")
    ));
    let _up = sandbox.up(&[]).await;
    let _python = as_user(&sandbox, "agent.py.1", "own_bidder.py", &["async"]).await;
    agent_is(&sandbox, PY, "ready").await;
    let client = as_user(&sandbox, "account.acme é", "own_client.py", &[]).await;
    client.finish().await.exited(0);
}

#[tokio::test]
async fn cancelling_stops_a_python_function_of_either_kind() {
    for kind in ["plain", "async"] {
        let sandbox = Sandbox::new("");
        let _up = sandbox.up(&[]).await;
        let _python = bidder(&sandbox, &[kind]).await;
        hold(&sandbox, "t").await;
        sandbox.tenderbus(&["cancel", "t"]).await.exited(0);
        event(&sandbox, "t stopped").await;
        let record = sandbox.settled("t").await;
        assert_eq!(record["state"], "cancelled");
        assert!(record["cost"].as_f64() > Some(0.0), "{record}");
    }
}

#[tokio::test]
async fn a_python_function_that_exits_fails_its_own_task_and_no_other() {
    for kind in ["plain", "async"] {
        let sandbox = Sandbox::new("");
        let _up = sandbox.up(&[]).await;
        let _python = bidder(&sandbox, &[kind]).await;
        hold(&sandbox, "other").await;
        let task = json!({"id": "t", "prompt": "exit", "domain": "python"});
        sandbox.submit_tasks(&[task]).await;
        let record = sandbox.settled("t").await;
        assert_eq!(attempts(&record), ["py.1:fail"]);
        assert_mentions(&record["attempts"][0]["note"], "SystemExit(3)");
        release(&sandbox, "other");
        assert_eq!(
            attempts(&sandbox.settled("other").await),
            ["py.1:unchecked"]
        );
    }
}

#[tokio::test]
async fn a_python_bidder_drains_and_hands_back_what_it_cannot_finish() {
    let sandbox = Sandbox::new("");
    let _up = sandbox.up(&[]).await;
    let hasty = bidder(&sandbox, &["plain", "0"]).await;
    hold(&sandbox, "t").await;
    hasty.terminate().await.exited(0);

    let mut patient = sandbox.python("own_bidder.py", &["plain"]);
    until("the second try", async || count(&sandbox, "t began") == 2).await;
    patient.signal(Signal::TERM);
    agent_is(&sandbox, PY, "offline").await;
    release(&sandbox, "t");
    patient.finish().await.exited(0);
    let record = sandbox.settled("t").await;
    assert_eq!(
        (&record["output"], count(&sandbox, "t began")),
        (&json!("HOLD"), 2)
    );
}

#[tokio::test]
async fn a_python_bidder_outlasts_a_killed_solicitor_and_a_market_that_moves() {
    let sandbox = Sandbox::new("");
    let _python = sandbox.python("own_bidder.py", &["async"]);
    let up = sandbox.up(&["--without", "solicitor"]).await;
    let mut solicitor = sandbox.spawn("tenderbus-solicitor", &[]);
    agent_is(&sandbox, PY, "ready").await;
    hold(&sandbox, "ends-meanwhile").await;
    hold(&sandbox, "goes-on").await;

    solicitor.kill();
    release(&sandbox, "ends-meanwhile");
    let solicitor = sandbox.spawn("tenderbus-solicitor", &[]);
    sandbox.settled("ends-meanwhile").await;

    solicitor.terminate().await;
    up.terminate().await.exited(0);
    let port = tenderbus_tests::free_port().to_string();
    let _up = sandbox.up(&["--port", &port]).await;
    release(&sandbox, "goes-on");
    for id in ["ends-meanwhile", "goes-on"] {
        assert_eq!(attempts(&sandbox.settled(id).await), ["py.1:unchecked"]);
        assert_eq!(count(&sandbox, &format!("{id} began")), 1);
    }
}
