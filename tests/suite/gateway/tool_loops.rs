//! Tool calls, and where their results go.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use tenderbus_tests::{Api, Provider, Reply, assert_mentions};

use super::{ask, completion, market, refusal, tool_user, tools, two_models, with};

/// Has `model` call a tool, and returns the request that answers the call with `result`.
async fn turn(api: &Api, model: &str, request: Value, result: &str) -> Value {
    let mut request = with(request, json!({"model": model, "tools": tools()}));
    let answer = api.chat(request.clone()).await.is(200);
    let message = match request["stream"] == true {
        true => with(
            answer.body[1]["choices"][0]["delta"].clone(),
            json!({"role": "assistant"}),
        ),
        false => answer.body["choices"][0]["message"].clone(),
    };
    let result =
        json!({"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": result});
    request["messages"]
        .as_array_mut()
        .unwrap()
        .extend([message, result]);
    with(request, json!({"model": "auto", "stream": false}))
}

async fn follow_up(api: &Api, model: &str, prompt: &str) -> Value {
    turn(api, model, ask("", prompt, json!({})), "sunny").await
}

/// Who answers, by which route, and who is remembered.
async fn route(api: &Api, request: Value) -> Value {
    let evidence = &api.chat(request).await.is(200).body["orchestration"];
    json!([
        evidence["agent"],
        evidence["tool_loop_route"],
        evidence["tool_loop_agent_id"]
    ])
}

#[tokio::test]
async fn a_follow_up_returns_to_its_emitter_through_any_gateway_and_after_a_restart() {
    let provider = Provider::start(tool_user).await;
    let market = two_models(&provider, "").await;
    let (api, sandbox) = (&market.api, &market.sandbox);
    let in_paris = turn(
        api,
        "dear",
        ask("", "Paris?", json!({"stream": true})),
        "sunny",
    )
    .await;
    let in_rome = follow_up(api, "auto", "Rome?").await;
    let returned = json!(["dear", "emitting_agent", "dear"]);
    assert_eq!(route(api, in_paris.clone()).await, returned);
    assert_eq!(
        route(api, in_rome.clone()).await,
        json!(["cheap", "emitting_agent", "cheap"])
    );

    // This one has only the rights that the broker gives a gateway.
    let login = sandbox
        .tenderbus(&["access", "add", "gateway"])
        .await
        .exited(0)
        .stdout;
    let (replica, other) = sandbox.gateway(&["--nats", login.trim()]).await;
    assert_eq!(route(&other, in_paris.clone()).await, returned);
    let in_oslo = follow_up(&other, "dear", "Oslo?").await;
    replica.terminate().await.exited(0);

    let stranger = sandbox
        .key(&["k", "--no-wallet", "--account", "other"])
        .await;
    assert_eq!(
        route(&stranger, in_rome).await,
        json!(["cheap", null, null])
    );

    market.up.terminate().await.exited(0);
    let _up = sandbox.up(&[]).await;
    assert_eq!(route(&sandbox.api().await, in_oslo).await, returned);
}

#[tokio::test]
async fn a_name_and_eligibility_come_before_the_emitter() {
    let is_down = Arc::new(AtomicBool::new(false));
    let switch = Arc::clone(&is_down);
    let provider = Provider::start(move |it| {
        match it.body["model"] == "dear" && switch.load(Ordering::SeqCst) {
            true => refusal(401, "bad key"),
            false => tool_user(it),
        }
    })
    .await;
    let market = two_models(&provider, "circuit_pause = '1h'").await;
    let api = &market.api;
    let (by_dear, by_cheap) = (
        follow_up(api, "dear", "1").await,
        follow_up(api, "cheap", "2").await,
    );
    let fell_back = json!(["cheap", "fallback", "dear"]);
    assert_eq!(
        route(api, with(by_dear.clone(), json!({"model": "free"}))).await,
        fell_back
    );
    assert_eq!(
        route(api, with(by_cheap, json!({"zdr": true}))).await,
        json!(["dear", "fallback", "cheap"])
    );
    let named = api
        .chat(with(by_dear.clone(), json!({"model": "cheap"})))
        .await
        .is(200);
    assert_eq!(
        (named.content().as_str(), &named.body["orchestration"]),
        ("cheap", &Value::Null)
    );

    // After a change of agent, each still gets its own turns as it wrote them, and only those.
    let mixed = turn(api, "dear", ask("", "3", json!({})), "look again").await;
    let mixed = turn(api, "free", mixed, "sunny").await;
    assert_eq!(
        route(api, mixed.clone()).await,
        json!(["cheap", "emitting_agent", "cheap"])
    );
    assert_eq!(
        route(api, with(mixed, json!({"zdr": true}))).await,
        json!(["dear", "fallback", "cheap"])
    );

    is_down.store(true, Ordering::SeqCst);
    api.chat(ask("dear", "hi", json!({}))).await.is(503);
    assert_mentions(&api.get("/v1/agents").await.body, "refused the API key");
    let asked = provider.requests().len();
    assert_eq!(route(api, by_dear).await, fell_back);
    assert_eq!(provider.requests().len(), asked + 1);
}

#[tokio::test]
async fn the_memory_forgets_its_oldest_call_first() {
    let provider = Provider::start(tool_user).await;
    let market = two_models(&provider, "[gateway]\ntool_loops = 2").await;
    let mut follow_ups = Vec::new();
    for prompt in ["1", "2", "3"] {
        follow_ups.push(follow_up(&market.api, "cheap", prompt).await);
    }
    for (follow_up, emitter) in follow_ups
        .into_iter()
        .zip([None, Some("cheap"), Some("cheap")])
    {
        assert_eq!(route(&market.api, follow_up).await[2], json!(emitter));
    }
}

#[tokio::test]
async fn ids_from_elsewhere_are_rewritten_for_a_server_that_refuses_them() {
    let provider = Provider::start(|request| {
        let messages = &request.body["messages"];
        let id = messages[1]["tool_calls"][0]["id"].as_str().unwrap();
        let fits = match request.body["model"] == "cheap" {
            true => id.len() <= 40,
            false => id.len() == 9 && id.chars().all(|it| it.is_ascii_alphanumeric()),
        };
        match fits && messages[2]["tool_call_id"] == id {
            true => Reply::says("fine"),
            false => refusal(400, "bad tool call id"),
        }
    })
    .await;
    let market = two_models(&provider, "").await;
    let id = format!("call_{}", "x".repeat(39));
    let messages = json!([
        {"role": "user", "content": "hi"},
        {"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": {"name": "f", "arguments": "{}"}}]},
        {"role": "tool", "tool_call_id": id, "content": "1"},
    ]);
    for model in ["cheap", "dear"] {
        assert_eq!(
            market
                .api
                .chat(json!({"model": model, "messages": messages}))
                .await
                .content(),
            "fine"
        );
    }
}

#[tokio::test]
async fn calls_are_told_apart_and_half_of_one_is_not_passed_on() {
    let call = |arguments| json!({"index": 0, "id": "", "function": {"name": "f", "arguments": arguments}});
    let provider = Provider::start(move |request| {
        let last = if request.prompt() == "stop" {
            r#"{"p":"b"}"#
        } else {
            r#"{"p":"#
        };
        completion(
            request,
            json!({"tool_calls": [call(r#"{"p":"a"}"#), call(last)]}),
            request.prompt(),
        )
    })
    .await;
    let market = market(&provider.agent("m", "")).await;
    let stream = market
        .api
        .chat(ask("m", "stop", json!({"stream": true})))
        .await
        .body;
    let calls = &stream[1]["choices"][0]["delta"]["tool_calls"];
    assert_eq!(
        (&calls[0]["index"], &calls[1]["index"]),
        (&json!(0), &json!(1))
    );
    assert!(calls[0]["id"] != calls[1]["id"] && calls[0]["id"] != "");
    assert_eq!(stream[2]["choices"][0]["finish_reason"], "tool_calls");

    let cut = &market.api.chat(ask("m", "length", json!({}))).await.body["choices"][0];
    assert_eq!(
        (&cut["finish_reason"], &cut["message"]["tool_calls"][1]),
        (&json!("length"), &Value::Null)
    );
    let response = market
        .api
        .post("/v1/responses", json!({"model": "m", "input": "length"}))
        .await
        .body;
    assert_eq!(
        (&response["status"], &response["output"][1]),
        (&json!("incomplete"), &Value::Null)
    );
}
