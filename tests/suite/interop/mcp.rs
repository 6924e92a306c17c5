//! `tenderbus mcp`, driven by the official Python client. The assertions are in its script.

use serde_json::json;
use tenderbus_tests::{ECHO, Sandbox, binary, shell_agent};

fn market() -> Sandbox {
    let serving = |domain: &str, table: String| table.replace("['*']", &format!("['{domain}']"));
    let paid = ECHO.replace("'echo'", "'paid'") + "price = { task = 0.01 }\n";
    let reader =
        r#"if [ -n "$TENDERBUS_FILES" ]; then cat "$TENDERBUS_FILES/a.txt"; else echo Tea; fi"#;
    let slow = "until [ -e go ]; do sleep 0.05; done; cat";
    let sandbox = Sandbox::new(
        &[
            serving("paid", paid),
            serving("files", shell_agent("reader", reader, "")),
            serving("slow", shell_agent("slow", slow, "")),
            "[market]\ndrain_grace = '1ms'\nno_bids_grace = '1ms'\n[[wallet]]\nname = 'savings'\nbalance = 100".into(),
        ]
        .concat(),
    );
    sandbox.write("shared/a.txt", "Tea");
    sandbox
}

async fn drive(sandbox: &Sandbox, scenario: &str) {
    let tenderbus = binary("tenderbus");
    let client = sandbox.python("mcp_client.py", &[tenderbus.to_str().unwrap(), scenario]);
    client.finish().await.exited(0);
}

#[tokio::test]
async fn every_tool_works_on_a_market_that_the_server_hosts() {
    drive(&market(), "tools").await;
}

#[tokio::test]
async fn an_assistant_cannot_pass_its_budget_or_touch_what_is_not_its_own() {
    let sandbox = market();
    let _up = sandbox.up(&[]).await;
    sandbox
        .submit_tasks(&[json!({"id": "private", "prompt": "x", "domain": "slow"})])
        .await;
    drive(&sandbox, "guards").await;
    assert_eq!(sandbox.record("private").await["state"], "working");
}

#[tokio::test]
async fn calls_report_progress_and_can_be_cancelled_and_work_outlasts_a_session() {
    drive(&market(), "patience").await;
}

#[tokio::test]
async fn with_no_market_and_no_config_the_assistant_is_told_what_to_tell_the_user() {
    drive(&Sandbox::empty(), "no_market").await;
}
