//! Chat completions: who answers, what passes through, and what follows a fault.

use serde_json::{Value, json};
use tenderbus_tests::{
    Answer, ECHO, Provider, Reply, assert_mentions, attempts, shell_agent, until,
};

use super::{BY_PRICE, CHAT, DEAR, ask, completion, market, refusal, tool_user, tools, two_models};

const METERED: &str = "price = { input = 1000, output = 10000 }\nmax_output_tokens = 500";

fn streamed() -> Value {
    json!({"stream": true})
}

#[tokio::test]
async fn a_name_or_a_selector_decides_who_answers_and_unknown_fields_pass() {
    let provider = Provider::start(tool_user).await;
    let command = "[[agent]]\nname = 'sum'\ndomains = ['math']\ncommand = ['cat']\n";
    let market = two_models(&provider, command).await;
    let api = &market.api;

    let auto = api
        .chat(ask(
            "auto",
            "hi",
            json!({"top_k": 3, "tenderbus": {"value": 1}, "zdr": false}),
        ))
        .await
        .is(200);
    assert_eq!(
        auto.body["orchestration"],
        json!({"task_id": auto.task(), "agent": "cheap"})
    );
    assert_eq!(auto.body["vendor"], "kept");
    assert_eq!(
        provider.requests()[0].body,
        ask("cheap", "hi", json!({"top_k": 3, "max_tokens": 8192}))
    );
    let path = format!("/v1/tasks/{}/feedback", auto.task());
    let record = api
        .post(&path, json!({"verdict": "pass"}))
        .await
        .is(200)
        .body;
    assert_eq!(
        (&record["verified"], &record["output"]),
        (&json!(true), &Value::Null)
    );

    let named = api.chat(ask("dear", "hi", streamed())).await.is(200);
    assert_eq!(
        (named.header("x-tenderbus-agent"), named.content().as_str()),
        ("dear", "dear")
    );
    assert!(!named.text.contains("orchestration") && named.text.ends_with("data: [DONE]\n\n"));
    assert_eq!(
        api.chat(ask("auto", "hi", json!({"zdr": true})))
            .await
            .content(),
        "dear"
    );
    assert_eq!(
        api.chat(ask("sum", "1+1", streamed())).await.content(),
        "1+1"
    );
    assert_eq!(
        api.chat(ask("auto:math", "1+1", json!({}))).await.content(),
        "1+1"
    );
}

#[tokio::test]
async fn a_request_that_cannot_be_served_is_refused_with_its_cause() {
    let provider = Provider::start(tool_user).await;
    let market = two_models(&provider, &shell_agent("sum", "cat", "")).await;
    let api = &market.api;
    for (model, more, status, cause) in [
        ("cheep", json!({}), 404, "cheap"),
        ("free", json!({"zdr": true}), 400, "no free agent"),
        ("cheap", json!({"zdr": true}), 400, "zero data retention"),
        ("auto", json!({"zdr": "yes"}), 400, "true or false"),
        ("sum", json!({"tools": tools()}), 400, "tools"),
        (
            "auto",
            json!({"tenderbus": {"max_cots": 1}}),
            400,
            "max_cost",
        ),
        (
            "auto",
            json!({"tenderbus": {"check": {"regex": "("}}}),
            400,
            "regex",
        ),
        ("auto", json!({"messages": []}), 400, "messages"),
        ("auto", json!({"n": "8"}), 400, "whole number"),
        ("auto", json!({"max_tokens": 100.5}), 400, "whole number"),
    ] {
        let refused = api.chat(ask(model, "hi", more)).await.is(status);
        assert_mentions(&refused.body["error"]["message"], cause);
        assert_eq!(refused.header("x-should-retry"), "false");
    }
    assert!(provider.requests().is_empty());
}

#[tokio::test]
async fn a_fault_fails_over_before_the_first_byte_and_is_an_error_after_it() {
    let provider =
        Provider::start(
            |request| match (request.body["model"].as_str(), request.prompt()) {
                (_, "wrong") => refusal(400, "temperature is too high"),
                (Some("cheap"), "down") => refusal(500, "oops"),
                (Some("cheap"), "mute") => Reply::begins(""),
                (Some("cheap"), "cut") => Reply::begins("The total is"),
                (Some("cheap"), "thinks") => completion(
                    request,
                    json!({"content": "", "reasoning": "Let me"}),
                    "length",
                ),
                _ => Reply::says("51"),
            },
        )
        .await;
    let market = two_models(&provider, "").await;
    let api = &market.api;
    for (prompt, more, first) in [
        ("down", streamed(), "cheap:lost"),
        ("mute", streamed(), "cheap:lost"),
        ("thinks", json!({}), "cheap:fail"),
        ("cut", json!({}), "cheap:lost"),
    ] {
        let answer = api.chat(ask("auto", prompt, more)).await.is(200);
        assert_eq!(answer.content(), "51");
        assert_eq!(
            attempts(&api.ended(answer.task()).await),
            [first, "dear:unchecked"]
        );
    }

    let cut = api.chat(ask("auto", "cut", streamed())).await.is(200);
    assert_eq!(cut.content(), "The total is");
    assert_mentions(
        &cut.body.as_array().unwrap().last().unwrap()["error"],
        "cut",
    );
    assert!(!cut.text.contains("[DONE]"));
    let record = api.ended(cut.task()).await;
    assert_eq!(
        (attempts(&record), &record["state"]),
        (vec!["cheap:lost".into()], &json!("failed"))
    );

    // The caller's own mistake comes back as it was, and counts against no agent.
    let wrong = api.chat(ask("auto", "wrong", json!({}))).await.is(400);
    assert_mentions(&wrong.body["error"], "temperature is too high");
    assert_eq!(
        attempts(&api.ended(wrong.task()).await),
        ["cheap:lost", "dear:lost"]
    );
    let named = api.chat(ask("cheap", "down", json!({}))).await.is(502);
    assert_eq!(attempts(&api.ended(named.task()).await), ["cheap:lost"]);
}

#[tokio::test]
async fn a_short_rate_limit_is_sat_out_and_a_long_one_moves_or_refuses_the_request() {
    let provider = Provider::start(|request| match request.number {
        0 => refusal(429, "slow down").header("retry-after", "1"),
        2 => refusal(429, "slow down").header("retry-after", "600"),
        _ => Reply::says("51"),
    })
    .await;
    let market = two_models(&provider, "").await;
    let chat = async |model| market.api.chat(ask(model, "hi", json!({}))).await;
    chat("cheap").await.is(200);
    assert_eq!(
        chat("auto").await.is(200).header("x-tenderbus-agent"),
        "dear"
    );
    assert_eq!(chat("cheap").await.is(429).header("retry-after"), "10");
    assert_eq!(provider.requests().len(), 4);
}

#[tokio::test]
async fn a_caller_that_hangs_up_stops_the_model_and_is_charged_an_estimate() {
    let provider = Provider::start(|_| Reply::begins("twelve bytes").stalling()).await;
    let wallet = "[market]\npayer = 'w'\n[[wallet]]\nname = 'w'\nbalance = 100";
    let market = market(&(provider.agent("m", METERED) + wallet)).await;
    let api = &market.api;
    let mut stream = api
        .posting(CHAT, &ask("m", "hi", streamed()))
        .send()
        .await
        .unwrap();
    let task = stream.headers()["x-tenderbus-task"]
        .to_str()
        .unwrap()
        .to_owned();
    stream.chunk().await.unwrap();
    drop(stream);
    until("the model to be left", async || provider.hang_ups() == 1).await;
    let record = api.ended(&task).await;
    assert_eq!(
        (&record["state"], &record["attempts"][0]["estimated"]),
        (&json!("cancelled"), &json!(true))
    );
    let wallet = &api.get("/v1/wallets").await.body["data"][0];
    assert!(record["cost"].as_f64() > Some(0.03));
    assert_eq!(
        (&wallet["held"], &wallet["spent"]),
        (&json!(0.0), &record["cost"])
    );

    let waiting = api.posting(CHAT, &ask("m", "hi", json!({}))).send();
    tokio::select! {
        _ = waiting => panic!("the model has not finished"),
        () = until("the second call", async || provider.requests().len() == 2) => {}
    }
    until("the model to be left again", async || {
        provider.hang_ups() == 2
    })
    .await;
}

#[tokio::test]
async fn a_request_is_cancelled_when_its_gateway_dies_and_ends_in_an_error_when_its_agent_does() {
    let provider = Provider::start(|_| Reply::begins("Once").stalling()).await;
    let sandbox =
        tenderbus_tests::Sandbox::new(&(provider.agent("m", "") + "[market]\nlease = '5s'"));
    let _up = sandbox.up(&["--without", "bidder-agent"]).await;
    let (mut agent, api) = (
        sandbox.spawn("tenderbus-bidder-agent", &[]),
        sandbox.api().await,
    );
    let (mut gateway, doomed) = sandbox.gateway(&[]).await;
    let request = ask(
        "m",
        "hi",
        json!({"stream": true, "tenderbus": {"max_wait": "2m"}}),
    );

    let stream = doomed.posting(CHAT, &request).send().await.unwrap();
    gateway.kill();
    let record = api
        .ended(stream.headers()["x-tenderbus-task"].to_str().unwrap())
        .await;
    assert_mentions(&record["reason"], "its gateway has gone");
    until("the model to be left", async || provider.hang_ups() == 1).await;

    let stream = api.posting(CHAT, &request).send().await.unwrap();
    agent.kill();
    let broken = Answer::read(stream).await;
    assert!(
        broken.body.as_array().unwrap().last().unwrap()["error"].is_object(),
        "{broken:?}"
    );
}

#[tokio::test]
async fn a_checked_request_is_reposted_and_sent_only_once_it_passes() {
    let wrong = shell_agent("wrong", "echo 50", "");
    let right = shell_agent("right", r#"printf '```json\n{"n": 51}\n```'"#, DEAR);
    let checks = "[check.has-51]\ncommand = ['grep', '-q', '51']\n[check.absent]\ncommand = ['sh', '-c', 'exit 127']\n";
    let market = market(&(wrong + &right + BY_PRICE + checks)).await;
    let api = &market.api;

    let answer = api
        .chat(ask(
            "auto",
            "?",
            json!({"stream": true, "tenderbus": {"check": {"run": "has-51"}}}),
        ))
        .await;
    assert!(
        answer.content().contains("51") && !answer.content().contains("50"),
        "{answer:?}"
    );
    assert_eq!(
        attempts(&api.ended(answer.task()).await),
        ["wrong:fail", "right:pass"]
    );

    let schema = json!({"name": "n", "schema": {"type": "object", "required": ["n"]}});
    let format = json!({"response_format": {"type": "json_schema", "json_schema": schema}});
    assert_eq!(
        api.chat(ask("auto", "?", format)).await.content(),
        r#"{"n":51}"#
    );

    let failed = api
        .chat(ask(
            "auto",
            "?",
            json!({"tenderbus": {"check": {"equals": "52"}}}),
        ))
        .await
        .is(422);
    assert_eq!(failed.header("x-should-retry"), "false");
    let broken = api
        .chat(ask(
            "auto",
            "?",
            json!({"tenderbus": {"check": {"run": "absent"}}}),
        ))
        .await
        .is(500);
    assert_eq!(api.ended(broken.task()).await["state"], "cancelled");
}

#[tokio::test]
async fn an_idempotency_key_pays_once_and_survives_a_failure_that_was_free() {
    let provider = Provider::start(|it| {
        if it.number == 0 {
            refusal(500, "oops")
        } else {
            Reply::says("51")
        }
    })
    .await;
    let market = market(&provider.agent("m", DEAR)).await;
    let (_replica, other) = market.sandbox.gateway(&[]).await;
    let send = |api: &tenderbus_tests::Api, prompt| {
        Answer::to(
            api.posting(CHAT, &ask("m", prompt, json!({})))
                .header("idempotency-key", "k"),
        )
    };
    send(&market.api, "hi").await.is(502);
    let (first, second) = tokio::join!(send(&market.api, "hi"), send(&market.api, "hi"));
    assert_eq!(first.is(200).body, second.is(200).body);
    send(&market.api, "other").await.is(409);
    assert_eq!(
        send(&other, "hi").await.is(409).header("x-should-retry"),
        "false"
    );
    assert_eq!(provider.requests().len(), 2);
}

#[tokio::test]
async fn a_blank_answer_is_an_error() {
    let market = market(ECHO).await;
    let blank = market.api.posting(CHAT, &ask("echo", " ", json!({})));
    let answer = Answer::to(blank).await.is(502);
    assert_mentions(&answer.body, "its output is empty");
}

#[tokio::test]
async fn three_megabytes_go_each_way() {
    let provider = Provider::start(|request| Reply::says(request.prompt())).await;
    let market = market(&(provider.agent("m", "") + ECHO)).await;
    let large = "€\n".repeat(750_000);
    for (model, more) in [("m", json!({})), ("m", streamed()), ("echo", json!({}))] {
        assert!(
            market
                .api
                .chat(ask(model, &large, more))
                .await
                .is(200)
                .content()
                == large
        );
    }
}

#[tokio::test]
async fn each_server_gets_the_one_limit_field_that_it_obeys() {
    let provider = Provider::start(|request| {
        match request.body["model"] == "new" && !request.body["max_tokens"].is_null() {
            true => refusal(400, "Unsupported parameter: max_tokens"),
            false => completion(request, json!({"content": "Once"}), "length"),
        }
    })
    .await;
    let market = market(&(provider.agent("old", METERED) + &provider.agent("new", ""))).await;
    for (model, asked, sent) in [
        (
            "old",
            json!({"max_completion_tokens": 50}),
            json!({"max_tokens": 50}),
        ),
        (
            "old",
            json!({"max_tokens": 9000}),
            json!({"max_tokens": 500}),
        ),
        (
            "new",
            json!({"max_tokens": 50}),
            json!({"max_completion_tokens": 50}),
        ),
    ] {
        let answer = market.api.chat(ask(model, "hi", asked)).await.is(200);
        assert_eq!(answer.body["choices"][0]["finish_reason"], "length");
        assert_eq!(
            provider.requests().pop().unwrap().body,
            ask(model, "hi", sent)
        );
    }
}

#[tokio::test]
async fn money_is_held_only_for_the_output_that_the_caller_allows() {
    let provider = Provider::start(|_| Reply::begins("Once").stalling()).await;
    let wallet = "\n[market]\npayer = 'w'\n[[wallet]]\nname = 'w'\nbalance = 1000";
    let market = market(&provider.agent(
        "m",
        &format!("price = {{ input = 0, output = 10000 }}{wallet}"),
    ))
    .await;
    let request = ask("m", "hi", json!({"stream": true, "max_tokens": 100}));
    let _stream = market.api.posting(CHAT, &request).send().await.unwrap();
    assert_eq!(
        market.api.get("/v1/wallets").await.body["data"][0]["held"],
        1.28
    );
    assert_eq!(provider.requests()[0].body["max_tokens"], 100);
}

#[tokio::test]
async fn embeddings_go_to_a_named_model() {
    let vectors =
        json!({"object": "list", "data": [{"embedding": [0.5]}], "usage": {"prompt_tokens": 3}});
    let reply = Reply::json(200, vectors.clone());
    let provider = Provider::start(move |_| reply.clone()).await;
    let market = market(&(provider.agent("m", METERED) + ECHO)).await;
    let embed = async |model| {
        market
            .api
            .post("/v1/embeddings", json!({"model": model, "input": "hi"}))
            .await
    };
    let answer = embed("m").await.is(200);
    assert_eq!(answer.body, vectors);
    assert_eq!(provider.requests()[0].path, "/v1/embeddings");
    assert_eq!(market.api.ended(answer.task()).await["cost"], 0.003);
    embed("auto").await.is(400);
    embed("echo").await.is(400);
}
