//! The Responses API, over agents that speak only chat.

use reqwest::Method;
use serde_json::{Value, json};
use tenderbus_tests::{Answer, Api, Provider, Reply, assert_mentions};

use super::{market, tool_user, two_models, with};

async fn respond(api: &Api, model: &str, input: Value, more: Value) -> Answer {
    api.post(
        "/v1/responses",
        with(json!({"model": model, "input": input}), more),
    )
    .await
}

#[tokio::test]
async fn a_stored_conversation_outlives_its_gateway_and_an_unknown_one_is_refused() {
    let provider = Provider::start(tool_user).await;
    let market = two_models(&provider, "").await;
    let sandbox = &market.sandbox;
    let long = "word ".repeat(300_000);
    let first = respond(
        &market.api,
        "dear",
        json!(long),
        json!({"instructions": "Be brief."}),
    )
    .await
    .is(200)
    .body;
    let unstored = respond(&market.api, "dear", json!("hi"), json!({"store": false}))
        .await
        .is(200)
        .body;
    market.up.terminate().await.exited(0);
    let _up = sandbox.up(&["--without", "gateway"]).await;
    let login = sandbox
        .tenderbus(&["access", "add", "gateway"])
        .await
        .exited(0)
        .stdout;
    let (_gateway, api) = sandbox.gateway(&["--nats", login.trim()]).await;

    let after = |response: &Value| json!({"previous_response_id": response["id"]});
    let second = respond(&api, "auto", json!("And then?"), after(&first))
        .await
        .is(200)
        .body;
    assert_eq!(second["orchestration"]["tool_loop_route"], "emitting_agent");
    assert_eq!(second["output"][0]["content"][0]["text"], "dear");
    let history = json!([
        {"role": "user", "content": long},
        {"role": "assistant", "content": "dear"},
        {"role": "user", "content": "And then?"},
    ]);
    assert!(provider.requests().pop().unwrap().body["messages"] == history);

    let path = format!("/v1/responses/{}", first["id"].as_str().unwrap());
    assert_eq!(api.get(&path).await.body, first);
    let stranger = sandbox
        .key(&["k", "--no-wallet", "--account", "other"])
        .await;
    api.with_key(&stranger.key).get(&path).await.is(404);
    Answer::to(api.request(Method::DELETE, &path)).await.is(200);
    for gone in [first, unstored, json!({"id": "resp_unknown"})] {
        respond(&api, "auto", json!("And then?"), after(&gone))
            .await
            .is(404);
    }
    respond(&api, "auto", json!("And then?"), after(&second))
        .await
        .is(200);
}

#[tokio::test]
async fn a_providers_own_fields_return_to_it_whoever_keeps_the_conversation() {
    let provider = Provider::start(tool_user).await;
    let market = two_models(&provider, "").await;
    let (api, tools) = (
        &market.api,
        json!({"tools": [{"type": "function", "name": "weather"}]}),
    );
    for stream in [false, true] {
        let answer = respond(
            api,
            "dear",
            json!("Paris?"),
            with(tools.clone(), json!({"stream": stream})),
        )
        .await
        .is(200)
        .body;
        let first = answer
            .as_array()
            .map_or(&answer, |events| &events.last().unwrap()["response"]);
        let call = &first["output"][0];
        let result =
            json!({"type": "function_call_output", "call_id": call["call_id"], "output": "sunny"});
        let stored = with(tools.clone(), json!({"previous_response_id": first["id"]}));
        let echoed = json!([{"role": "user", "content": "Paris?"}, call, result]);
        for (input, more) in [(json!([result]), stored), (echoed, tools.clone())] {
            for (model, agent, route) in [
                ("auto", "dear", "emitting_agent"),
                ("free", "cheap", "fallback"),
            ] {
                let evidence = &respond(api, model, input.clone(), more.clone())
                    .await
                    .is(200)
                    .body["orchestration"];
                assert_eq!(
                    (&evidence["agent"], &evidence["tool_loop_route"]),
                    (&json!(agent), &json!(route))
                );
            }
        }
    }
}

#[tokio::test]
async fn a_model_is_sent_only_what_chat_takes() {
    let provider = Provider::start(|_| Reply::says("ok")).await;
    let market = market(&provider.agent("m", "accepts = ['tools', 'pdf']")).await;
    let sent = async |input, more| {
        respond(&market.api, "m", input, more).await.is(200);
        provider.requests().pop().unwrap().body
    };
    let choices = json!({"tools": [], "tool_choice": "auto", "parallel_tool_calls": false});
    let chat = sent(
        json!("hi"),
        with(choices, json!({"text": {"verbosity": "low"}})),
    )
    .await;
    assert!(!chat.to_string().contains("tool"), "{chat}");
    assert_eq!(chat["verbosity"], "low");

    let tool = json!({"type": "function", "name": "f", "defer_loading": false});
    let file = json!({"type": "input_file", "file_data": "data:", "detail": "low"});
    let input = json!([{"role": "user", "content": [file]}]);
    let chat = sent(input, json!({"tools": [tool], "tool_choice": "auto"})).await;
    assert_eq!(chat["tool_choice"], "auto");
    assert_eq!(chat["tools"][0]["function"], json!({"name": "f"}));
    assert_eq!(
        chat["messages"][0]["content"][0]["file"],
        json!({"file_data": "data:"})
    );
}

#[tokio::test]
async fn what_cannot_be_served_is_an_error_and_never_a_clean_end() {
    let provider = Provider::start(|_| Reply::begins("The total is")).await;
    let market = market(&provider.agent("m", "")).await;
    let cut = respond(&market.api, "m", json!("hi"), json!({"stream": true})).await;
    assert!(
        cut.text.contains("event: response.failed") && !cut.text.contains("response.completed")
    );
    let orphan = json!([{"type": "function_call_output", "call_id": "x", "output": ""}]);
    let picture = json!([
        {"type": "function_call", "call_id": "x", "name": "f", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "x", "output": [{"type": "input_image", "image_url": "data:"}]},
    ]);
    for (input, more, cause) in [
        (picture, json!({}), "can only be text"),
        (
            json!("hi"),
            json!({"tools": [{"type": "web_search"}]}),
            "web_search",
        ),
        (json!("hi"), json!({"conversation": "c"}), "conversation"),
        (orphan, json!({}), "input[0]"),
        (json!(null), json!({}), "input"),
    ] {
        assert_mentions(
            &respond(&market.api, "m", input, more).await.is(400).body,
            cause,
        );
    }
}
