//! Remote agents, served by the official Python `a2a-sdk`.

use std::net::TcpStream;

use serde_json::json;
use tenderbus_tests::{ECHO, Process, Sandbox, assert_mentions, attempts, free_port, until};

use super::{count, event};

/// A folder whose config has the agent `remote`, at `path` on the server, and then `more`.
async fn remote(path: &str, more: &str) -> (Sandbox, Process) {
    let port = free_port();
    let sandbox = Sandbox::new(&format!(
        "[[agent]]\nname = 'remote'\ndomains = ['*']\nslots = 8\na2a = 'http://127.0.0.1:{port}{path}'\n{more}"
    ));
    let server = sandbox.python("a2a_agent.py", &[&port.to_string()]);
    until("the agent", async || {
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    })
    .await;
    (sandbox, server)
}

#[tokio::test]
async fn an_agent_on_the_official_sdk_wins_and_works_with_its_key() {
    let more =
        format!("api_key_env = 'KEY'\nprice = {{ task = 0.01 }}\n{ECHO}price = {{ task = 0.5 }}");
    let (sandbox, _server) = remote("/rpc", &more).await;
    sandbox.write("a.txt", "one");
    let large = "é".repeat(1 << 20);
    let tasks = [
        json!({"prompt": "hello", "equals": "HELLO"}),
        json!({"prompt": "message", "agent": "remote", "equals": "At once."}),
        json!({"prompt": "read", "agent": "remote", "files": ["a.txt"], "equals": "READ a.txt=one"}),
        json!({"prompt": large, "agent": "remote", "equals": large.to_uppercase()}),
    ];
    for record in sandbox
        .run_with(&tasks, &[("KEY", "sesame")])
        .await
        .exited(0)
        .json()
    {
        assert_eq!(
            (attempts(&record).last().unwrap().as_str(), &record["agent"]),
            ("remote:pass", &json!("remote"))
        );
    }

    let task = [json!({"prompt": "again", "agent": "remote"})];
    let refused = sandbox
        .run_with(&task, &[("KEY", "hunter2")])
        .await
        .exited(1);
    assert_eq!(attempts(&refused.json()[0]), ["remote:lost"]);
    assert_mentions(&refused.json()[0], "(HTTP 401): [key] is no key");
    assert!(!refused.stderr.contains("hunter2"));
}

#[tokio::test]
async fn each_state_of_a_remote_task_has_its_ending() {
    let (sandbox, _server) = remote("/rest", "price = { input = 1, output = 1 }").await;
    let prompts = ["data", "fail", "reject", "ask"];
    let [data, failed, rejected, asked] = sandbox
        .run_all(prompts.map(|it| json!({"prompt": it})))
        .await;
    assert_eq!(data["output"], r#"{"tenant":"acme","total":51}"#);
    assert_eq!(
        (&data["cost"], &data["attempts"][0]["estimated"]),
        (&json!(0.000008), &json!(true))
    );
    for (record, note) in [
        (failed, "failed"),
        (rejected, "rejected the task"),
        (asked, "more input"),
    ] {
        assert_eq!(attempts(&record), ["remote:fail"]);
        assert_mentions(&record["attempts"], &format!("{note}: Which one?"));
    }

    let outage = sandbox.run_one(json!({"prompt": "outage"})).await;
    assert_eq!(
        (&outage["output"], count(&sandbox, "began outage")),
        (&json!("OUTAGE"), 1)
    );

    let locked = sandbox.run_one(json!({"prompt": "authorize"})).await;
    assert_eq!(
        (attempts(&locked), &locked["cost"]),
        (vec!["remote:lost".into()], &json!(0.0))
    );
}

#[tokio::test]
async fn a_cancelled_or_handed_back_task_is_cancelled_at_the_agent() {
    let (sandbox, _server) = remote("/rest", "[market]\ndrain_grace = '1ms'").await;
    let up = sandbox.up(&[]).await;
    sandbox
        .submit_tasks(&[json!({"id": "a", "prompt": "hang"})])
        .await;
    event(&sandbox, "began hang").await;
    sandbox.tenderbus(&["cancel", "a"]).await.exited(0);
    event(&sandbox, "cancelled").await;

    sandbox
        .submit_tasks(&[json!({"id": "b", "prompt": "hang"})])
        .await;
    until("the second task", async || {
        count(&sandbox, "began hang") == 2
    })
    .await;
    up.terminate().await.exited(0);
    until("its cancellation", async || {
        count(&sandbox, "cancelled") == 2
    })
    .await;
}

#[tokio::test]
async fn a_silent_agent_times_out_and_one_that_is_not_there_loses_the_attempt() {
    // The kernel accepts connections for it, and nothing answers them.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let agent = |name, port: u16, more| {
        format!(
            "[[agent]]\nname = '{name}'\ndomains = ['{name}']\na2a = 'http://127.0.0.1:{port}'\n{more}\n"
        )
    };
    let port = silent.local_addr().unwrap().port();
    let sandbox = Sandbox::new(
        &(agent("silent", port, "timeout = '200ms'") + &agent("gone", free_port(), "")),
    );
    let [late, lost] = sandbox
        .run_all(["silent", "gone"].map(|it| json!({"prompt": "x", "domain": it})))
        .await;
    assert_eq!(attempts(&late), ["silent:fail"]);
    assert_mentions(&late["attempts"], "timed out");
    assert_eq!(lost["reason"]["code"], "unavailable");
    assert_mentions(
        &lost["attempts"],
        "cannot fetch its agent card: cannot reach",
    );
}

#[tokio::test]
async fn an_agent_beyond_this_machine_needs_a_price() {
    let sandbox =
        Sandbox::new("[[agent]]\nname = 'far'\ndomains = ['*']\na2a = 'https://agent.invalid'");
    let refused = sandbox
        .run_with(&[json!({"prompt": "x"})], &[])
        .await
        .exited(2);
    assert!(
        refused.stderr.contains("needs a price"),
        "{}",
        refused.stderr
    );
}
