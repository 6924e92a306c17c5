//! The official clients, unchanged.

use serde_json::json;
use tenderbus_tests::{ECHO, Process, Provider, Reply, python, repository};

use super::{Market, completion, market, tool_user, two_models};

async fn run(market: &Market, script: &str, args: &[&str]) {
    let script = repository().join("tests/python").join(script);
    let start = [script.to_str().unwrap(), &market.api.url, &market.api.key];
    let mut command = market.sandbox.program(python(), &[&start, args].concat());
    Process::start(command.env("no_proxy", "127.0.0.1"))
        .finish()
        .await
        .exited(0);
}

#[tokio::test]
async fn the_openai_package_chats_streams_calls_tools_and_parses() {
    let provider = Provider::start(|request| match request.prompt() {
        "cut" => Reply::begins("The total is"),
        _ if request.body["response_format"].is_object() => {
            completion(request, json!({"content": r#"{"city": "Paris"}"#}), "stop")
        }
        _ => tool_user(request),
    })
    .await;
    run(
        &two_models(&provider, "").await,
        "openai_client.py",
        &["scripted"],
    )
    .await;
}

#[tokio::test]
#[ignore = "needs Ollama: make test-llm"]
async fn the_openai_package_works_on_a_real_model() {
    let url = std::env::var("MODEL_URL").expect("run this with `make test-llm`");
    let keys = "domains = ['*']\nmodel = 'smollm2'\nmax_output_tokens = 32\nextra_body = { temperature = 0 }";
    let market = market(&format!("[[agent]]\nname = 'small'\nurl = '{url}'\n{keys}")).await;
    run(&market, "openai_client.py", &["real"]).await;
}

#[tokio::test]
async fn grpc_is_served_with_reflection_health_and_a_watch() {
    run(&market(ECHO).await, "grpc_client.py", &[]).await;
}
