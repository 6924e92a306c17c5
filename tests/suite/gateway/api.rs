//! The market as JSON, and API keys.

use reqwest::Method;
use serde_json::json;
use tenderbus_tests::{Answer, ECHO, assert_mentions, shell_agent, until};

use super::{BY_PRICE, ask, market};

const WAIT: &str = "/v1/tasks?wait=true";

#[tokio::test]
async fn a_task_is_submitted_read_explained_and_judged() {
    let market = market(ECHO).await;
    let api = &market.api;
    let task = json!({"id": "a/b c", "prompt": "hi"});
    let record = api.post(WAIT, task.clone()).await.is(200).body;
    assert_eq!(
        (&record["output"], &record["verified"]),
        (&json!("hi"), &json!(false))
    );
    assert_eq!(api.post("/v1/tasks", task).await.is(202).body, record);
    assert_eq!(
        api.get("/v1/tasks/a%2Fb%20c").await.body,
        market.sandbox.record("a/b c").await
    );
    assert_mentions(
        &api.get("/v1/tasks/a%2Fb%20c/explain").await.is(200).body,
        "bids",
    );
    let judged = api
        .post("/v1/tasks/a%2Fb%20c/feedback", json!({"verdict": "pass"}))
        .await;
    assert_eq!(judged.is(200).body["verified"], true);
    assert_mentions(&api.get("/v1/reputation").await.body, r#""passes":1"#);
    assert_mentions(&api.get("/v1/events?after=0").await.body, "awarded");

    api.post(WAIT, json!({"id": "a/b c", "prompt": "other"}))
        .await
        .is(409);
    assert_mentions(
        &api.post(WAIT, json!({"promt": "hi"})).await.is(400).body,
        "prompt",
    );
    assert_mentions(
        &api.post("/v1/tasks?wiat=true", json!({}))
            .await
            .is(400)
            .body["error"],
        "wait",
    );
    api.get("/v1/tasks/absent").await.is(404);

    let large = "€".repeat(1_000_000);
    assert!(api.post(WAIT, json!({"prompt": large})).await.body["output"] == large);
}

#[tokio::test]
async fn a_batch_is_listed_approved_and_cancelled() {
    let agent = shell_agent(
        "a",
        "read -r word; [ $word = slow ] && sleep 600; echo $word",
        "slots = 4",
    );
    let market = market(&agent).await;
    let api = &market.api;
    let tasks = json!([{"id": "1", "prompt": "x", "auto_approve": false}, {"id": "2", "prompt": "y", "payer": "nobody"}]);
    let rows = api
        .post(
            "/v1/batches?wait=true",
            json!({"name": "b/1", "tasks": tasks}),
        )
        .await
        .is(200)
        .body;
    assert_eq!(rows["data"][0]["state"], "held");
    assert_mentions(&rows["data"][1]["refusal"], "no wallet");
    let approved = api.post("/v1/tasks/1/approve?batch=b/1", json!({})).await;
    assert_eq!(approved.is(200).body["state"], "done");

    let slow = json!({"name": "b/1", "tasks": [{"id": "3", "prompt": "slow"}]});
    api.post("/v1/batches", slow).await.is(202);
    assert_eq!(api.get("/v1/tasks?limit=1").await.body["has_more"], true);
    assert_eq!(
        api.post("/v1/batches/b%2F1/cancel", json!({})).await.body["cancelled"],
        1
    );
    api.ended("3").await;
    let listed = api.get("/v1/tasks?state=cancelled").await.body;
    assert_eq!(
        (&listed["data"][0]["id"], &listed["data"][1]),
        (&json!("3"), &json!(null))
    );
}

#[tokio::test]
async fn a_batch_that_is_waited_for_gives_large_outputs_whole() {
    let market = market(ECHO).await;
    let prompt = "long ".repeat(20_000) + "end";
    let batch = json!({"name": "b", "tasks": [{"prompt": prompt}]});
    let answer = market.api.post("/v1/batches?wait=true", batch).await;
    assert!(answer.is(200).body["data"][0]["output"] == prompt);
}

#[tokio::test]
async fn every_documented_operation_is_served_and_asks_for_a_key() {
    let market = market(ECHO).await;
    let stranger = market.api.with_key("wrong");
    let document = stranger.get("/openapi.json").await.is(200).body;
    let paths = document["paths"].as_object().unwrap();
    assert!(paths.len() > 20);
    for (path, operations) in paths {
        let path = path.replace(['{', '}'], "");
        for method in operations.as_object().unwrap().keys() {
            let method: Method = method.to_uppercase().parse().unwrap();
            let refused = Answer::to(stranger.request(method.clone(), &path))
                .await
                .is(401);
            assert_eq!(refused.body["error"]["code"], "invalid_api_key");
            let served = Answer::to(market.api.request(method, &path)).await;
            assert!(
                served.status < 500 && served.status != 405,
                "{path}: {served:?}"
            );
            assert_ne!(served.body["error"]["code"], "unknown_url", "{path}");
        }
    }
    market.api.with_key("").get("/v1/models").await.is(401);
    stranger.get("/metrics").await.is(401);
    assert!(
        market
            .api
            .get("/metrics")
            .await
            .text
            .contains("gateway_refusals_total{status=\"401\"}")
    );
}

#[tokio::test]
async fn a_key_is_held_to_its_account_wallet_agents_and_rate_until_it_is_revoked() {
    let agents =
        shell_agent("a", "echo a", "price = { task = 0.6 }") + &shell_agent("b", "echo b", "");
    let market = market(&(agents + BY_PRICE)).await;
    let (sandbox, operator) = (&market.sandbox, &market.api);
    sandbox.tenderbus(&["key", "create", "k"]).await.exited(2);
    sandbox
        .tenderbus(&["key", "create", "k", "--wallet", "w"])
        .await
        .exited(2);
    sandbox
        .tenderbus(&["wallet", "fund", "w", "1", "--account", "team"])
        .await
        .exited(0);
    let team = sandbox
        .key(&["k", "--wallet", "w", "--agents", "a", "--account", "team"])
        .await;

    let answer = team.chat(ask("auto", "hi", json!({}))).await.is(200);
    assert_eq!(team.ended(answer.task()).await["agent"], "a");
    operator
        .get(&format!("/v1/tasks/{}", answer.task()))
        .await
        .is(404);
    let broke = team.chat(ask("auto", "hi", json!({}))).await.is(429);
    assert_eq!(
        (&broke.body["error"]["type"], broke.header("x-should-retry")),
        (&json!("insufficient_quota"), "false")
    );
    assert_eq!(
        team.get("/v1/wallets").await.body["data"][0]["available"],
        0.4
    );
    team.chat(ask("b", "hi", json!({}))).await.is(403);
    team.post(WAIT, json!({"prompt": "hi", "agent": "b"}))
        .await
        .is(403);
    team.post(WAIT, json!({"prompt": "hi", "payer": "other"}))
        .await
        .is(403);
    team.post("/v1/wallets/w/fund", json!({"amount": 5}))
        .await
        .is(403);
    assert!(!team.get("/v1/models").await.text.contains(r#""b""#));
    assert_eq!(
        operator
            .post("/v1/wallets/w/fund", json!({"amount": 5}))
            .await
            .body["available"],
        5.0
    );

    let slow = sandbox.key(&["slow", "--no-wallet", "--rpm", "1"]).await;
    slow.get("/v1/agents").await.is(200);
    assert_ne!(
        slow.get("/v1/agents").await.is(429).header("retry-after"),
        ""
    );

    assert!(!super::guards::is_on_disk(&sandbox.data(), &team.key));
    assert_eq!(
        sandbox
            .tenderbus(&["key", "list", "--json"])
            .await
            .json()
            .len(),
        2
    );
    sandbox.tenderbus(&["key", "revoke", "k"]).await.exited(0);
    until("the key to be refused", async || {
        team.get("/v1/agents").await.status == 401
    })
    .await;
}

#[tokio::test]
async fn a_plan_spends_only_from_its_keys_wallet() {
    let wallets = "[[wallet]]\nname = 'w'\nbalance = 5\n[[wallet]]\nname = 'other'\nbalance = 5";
    let market = market(&(shell_agent("a", "echo a", "price = { task = 0.5 }") + wallets)).await;
    let payer = market.sandbox.key(&["k", "--wallet", "w"]).await;
    let plan = |more| {
        let step = json!({"name": "s", "domain": "text", "amount": 1, "title": "Write"});
        json!({"plan": "Brief", "budget": 1, "steps": [super::with(step, more)]})
    };
    payer
        .post(WAIT, plan(json!({"payer": "other"})))
        .await
        .is(403);
    let record = payer.post(WAIT, plan(json!({}))).await.is(200).body;
    assert_eq!(
        (&record["state"], &record["steps"]["s"]["payer"]),
        (&json!("done"), &json!("w"))
    );
    let limited = market
        .sandbox
        .key(&["l", "--no-wallet", "--agents", "a"])
        .await;
    limited.post(WAIT, plan(json!({}))).await.is(403);
}

#[tokio::test]
async fn a_task_too_large_for_the_broker_fails_alone() {
    let script = "touch started; until [ -e go ]; do sleep 0.05; done; cat";
    let market = market(&shell_agent("a", script, "")).await;
    let (api, sandbox) = (&market.api, &market.sandbox);
    let oversized = async {
        until("the first task", async || sandbox.path("started").exists()).await;
        let check = json!({"contains": "x".repeat(9 << 20)});
        let task = json!({"prompt": "p", "check": check});
        api.post("/v1/tasks", task).await.is(400);
        sandbox.write("go", "");
    };
    let (waited, ()) = tokio::join!(api.post(WAIT, json!({"prompt": "hi"})), oversized);
    assert_eq!(waited.is(200).body["output"], "hi");
}

#[tokio::test]
async fn an_open_circuit_quotes_no_task_to_other_accounts() {
    let market = market(&shell_agent("a", "cat; exit 75", "slots = 4")).await;
    for number in 0..4 {
        let task = json!({"prompt": format!("private {number}")});
        market.api.post("/v1/tasks", task).await.is(202);
    }
    let outsider = market
        .sandbox
        .key(&["k", "--account", "other", "--no-wallet"])
        .await;
    let agents = async || outsider.get("/v1/agents").await.text;
    until("the circuit", async || {
        agents().await.contains("breaking off")
    })
    .await;
    assert!(!agents().await.contains("private"));
}
