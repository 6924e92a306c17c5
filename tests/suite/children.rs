//! Command agents that submit children with their attempt's token.

use serde_json::{Value, json};
use tenderbus_tests::{Sandbox, assert_mentions, shell_agent};

/// Posts its arguments as tasks, and prints the last answer. `WAIT` is the query.
const POST: &str = r#"
import os, sys, urllib.error, urllib.request
for task in sys.argv[1:]:
    request = urllib.request.Request(
        os.environ["TENDERBUS_CHILD_URL"] + os.environ.get("WAIT", ""),
        task.encode(),
        {"Authorization": "Bearer " + os.environ["TENDERBUS_CHILD_TOKEN"]},
    )
    try:
        answer = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()
    except urllib.error.HTTPError as error:
        answer = error.read()
print(answer.decode())
"#;

fn sandbox(agents: &[String]) -> Sandbox {
    let sandbox = Sandbox::new(&agents.concat());
    sandbox.write("post.py", POST);
    sandbox
}

fn handing_to(agent: &str) -> String {
    format!(
        r#"WAIT='?wait=true' python3 post.py '{{"id": "part", "prompt": "p", "agent": "{agent}"}}'"#
    )
}

fn answer_in(record: &Value) -> Value {
    serde_json::from_str(record["output"].as_str().unwrap()).unwrap()
}

#[tokio::test]
async fn a_child_is_paid_for_by_its_parent_and_cannot_hand_the_job_back() {
    let price = "price = { task = 0.01 }";
    let sandbox = sandbox(&[
        shell_agent("a", &handing_to("b"), price),
        shell_agent("b", &handing_to("a"), price),
    ]);
    let root = sandbox
        .run_one(json!({"id": "root", "prompt": "p", "agent": "a"}))
        .await;
    let child = answer_in(&root);
    assert_eq!(
        (&child["agent"], &root["cost"]),
        (&json!("b"), &json!(0.02))
    );
    assert_mentions(
        &answer_in(&child)["error"]["message"],
        "root (a) → 1.1/part (b) → 2.1/part",
    );
}

#[tokio::test]
async fn agents_that_spawn_without_limit_are_capped_by_the_roots_budget() {
    let spawn = format!("python3 post.py {}", r#"'{"prompt": "more"}' "#.repeat(5));
    let agents =
        ["a", "b", "c"].map(|name| shell_agent(name, &spawn, "price = { task = 0.01 }\nslots = 4"));
    let root = sandbox(&agents)
        .run_one(json!({"prompt": "p", "max_cost": 0.10}))
        .await;
    assert_eq!(
        (&root["state"], &root["cost"]),
        (&json!("done"), &json!(0.10))
    );
}

#[tokio::test]
async fn a_token_dies_with_its_attempt() {
    let keep = "env | grep ^TENDERBUS_CHILD_ | sed 's/^/export /' > kept; echo done";
    let reuse = r#". ./kept; python3 post.py '{"prompt": "late"}'"#;
    let sandbox = sandbox(&[
        shell_agent("keeper", keep, ""),
        shell_agent("reuser", reuse, ""),
    ]);
    let _market = sandbox.up(&[]).await;
    sandbox
        .submit_tasks(&[json!({"id": "first", "prompt": "p", "agent": "keeper"})])
        .await;
    assert_eq!(sandbox.settled("first").await["state"], "done");
    sandbox
        .submit_tasks(&[json!({"id": "second", "prompt": "p", "agent": "reuser"})])
        .await;
    let answer = answer_in(&sandbox.settled("second").await);
    assert_mentions(&answer["error"]["message"], "not that of a running attempt");
}
