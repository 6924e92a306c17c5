//! Model bids and open auctions.

use serde_json::{Value, json};
use tenderbus_tests::{Provider, Reply, Request, Sandbox, assert_mentions, shell_agent, until};

const BIDS: &str = "bid = 'model'";

fn is_bidding(request: &Request) -> bool {
    request.prompt().starts_with("Bid on each task")
}

/// A server whose models do any task, and bid as `bid` says for their names.
async fn bidders(bid: impl Fn(&str) -> Reply + Send + Sync + 'static) -> Provider {
    Provider::start(move |request| match is_bidding(request) {
        true => bid(request.body["model"].as_str().unwrap()),
        false => Reply::says("done"),
    })
    .await
}

fn config(provider: &Provider, names: &[&str], more: &str) -> String {
    let agent = |name: &&str| provider.agent(name, &format!("{BIDS}\n{more}"));
    names.iter().map(agent).collect()
}

fn bid_calls(provider: &Provider) -> Vec<Request> {
    provider.requests().into_iter().filter(is_bidding).collect()
}

#[tokio::test]
async fn a_batch_takes_one_blind_call_to_each_model_and_shares_its_cost() {
    let provider = bidders(|name| {
        let confidence = if name == "bold" { 91 } else { 37 };
        let bid = |task| {
            json!({"task": task, "confidence": confidence, "cost_dollars": 99, "complexity": "XS", "rationale": format!("says-{name}")})
        };
        Reply::says(&json!({"bids": [bid(1), bid(2)]}).to_string())
    })
    .await;
    let sandbox = Sandbox::new(&config(
        &provider,
        &["meek", "bold"],
        "price = { task = 0.02 }",
    ));
    let task = |id| json!({"id": id, "prompt": format!("job {id}"), "rule": "confidence", "auction": "open"});
    for record in sandbox.run_all(["1", "2"].map(task)).await {
        assert_eq!(
            (&record["agent"], &record["cost"]),
            (&json!("bold"), &json!(0.04))
        );
    }
    let calls = bid_calls(&provider);
    assert_eq!(calls.len(), 2);
    assert_eq!(calls[0].body["messages"], calls[1].body["messages"]);
    assert!(calls[0].prompt().contains("job 1") && calls[0].prompt().contains("job 2"));
    assert!(
        provider
            .requests()
            .iter()
            .all(|it| !it.body.to_string().contains("says-"))
    );
    let explained = sandbox.tenderbus(&["explain", "1"]).await.exited(0).stdout;
    assert!(
        explained.contains("says-bold") && explained.contains("XS"),
        "{explained}"
    );
}

#[tokio::test]
async fn confidence_is_read_on_one_scale_and_outside_thinking() {
    let provider = bidders(|name| {
        Reply::says(match name {
            "percent" => r#"{"confidence": 85}"#,
            "negative" => r#"{"confidence": -1}"#,
            "wordy" => r#"{"confidence": "high"}"#,
            "unclosed" => r#"<think>maybe {"confidence": 1}"#,
            _ => "<think>maybe {\"confidence\": 0.1}</think>\n```json\n{\"confidence\": 0.9}\n```",
        })
    })
    .await;
    let names = ["percent", "negative", "wordy", "unclosed", "share"];
    let sandbox = Sandbox::new(&config(&provider, &names, ""));
    let record = sandbox
        .run_one(json!({"id": "t", "prompt": "p", "rule": "confidence"}))
        .await;
    assert_eq!(record["agent"], "share");
    let explained = sandbox.tenderbus(&["explain", "t"]).await.stdout;
    assert!(
        explained.contains("void") && explained.contains("reasoning"),
        "{explained}"
    );
}

#[tokio::test]
async fn unreadable_bids_never_send_a_task_to_the_poet() {
    let provider = bidders(|_| Reply::says("I am the best choice!")).await;
    let poet = Provider::start(|_| Reply::says(r#"{"confidence": 1.0}"#)).await;
    let config = [
        poet.agent("a", "domains = ['poetry']\nbid = 'model'\nroles = ['dba']"),
        provider.agent("b", "domains = ['sql']\nbid = 'model'"),
        provider.agent("c", "domains = ['sql']\nbid = 'model'\nroles = ['dba']"),
    ];
    let task = |role: Value| json!({"prompt": "p", "domain": "sql", "role": role});
    let [plain, with_role] = Sandbox::new(&config.concat())
        .run_all([task(Value::Null), task("dba".into())])
        .await;
    assert_eq!(plain["reason"]["code"], "no_bids");
    assert_mentions(&plain["reason"], "unreadable");
    assert_eq!(with_role["agent"], "c");
    assert_eq!(poet.requests().len(), 0);
}

#[tokio::test]
async fn a_provider_fault_during_bidding_does_not_end_the_task() {
    let provider = bidders(|_| Reply::json(429, json!({})).header("retry-after", "2")).await;
    let sandbox = Sandbox::new(&config(&provider, &["a", "b"], ""));
    assert_eq!(
        sandbox.run_one(json!({"prompt": "p"})).await["state"],
        "done"
    );
    let requests = provider.requests();
    assert!(
        requests[2]
            .at
            .duration_since(requests[0].at)
            .unwrap()
            .as_secs()
            >= 2
    );
}

#[tokio::test]
async fn cancel_interrupts_bidding() {
    let provider = bidders(|_| Reply::begins("{").stalling()).await;
    let sandbox =
        Sandbox::new(&(config(&provider, &["a", "b"], "") + "[market]\nmodel_bid_window = '1h'"));
    let _market = sandbox.up(&[]).await;
    sandbox
        .submit_tasks(&[json!({"id": "t", "prompt": "p"})])
        .await;
    until("both calls", async || provider.requests().len() == 2).await;
    sandbox.tenderbus(&["cancel", "t"]).await.exited(0);
    until("both hang-ups", async || provider.hang_ups() == 2).await;
    assert_eq!(sandbox.settled("t").await["state"], "cancelled");
}

#[tokio::test]
async fn an_open_auction_is_undercut_down_to_a_floor() {
    let config = [
        shell_agent("firm", "cat", "price = { task = 0.10 }"),
        shell_agent("keen", "cat", "price = { task = 0.20 }\nfloor = 0.095"),
        shell_agent("proud", "cat", "price = { task = 0.30 }\nfloor = 0.25"),
    ];
    let task = |auction| json!({"prompt": "p", "auction": auction, "rule": "utility"});
    let records = Sandbox::new(&config.concat())
        .run_all(["sealed", "open"].map(task))
        .await;
    let seen = records.map(|it| json!([it["agent"], it["cost"]]));
    assert_eq!(json!(seen), json!([["firm", 0.1], ["keen", 0.095]]));
}
