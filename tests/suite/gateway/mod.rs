//! The gateway, through each of its doors.

mod api;
mod chat;
mod clients;
mod guards;
mod responses;
mod tool_loops;

use serde_json::{Value, json};
use tenderbus_tests::{Api, Process, Provider, Reply, Request, Sandbox};

/// Makes the lowest price win, so that tests know who does.
const BY_PRICE: &str = "[market]\nrule = 'utility'\nweights = { alpha = 0, beta = 1, gamma = 0 }\n";
const DEAR: &str = "price = { task = 0.01 }";
const CHAT: &str = "/v1/chat/completions";

struct Market {
    api: Api,
    up: Process,
    sandbox: Sandbox,
}

async fn market(config: &str) -> Market {
    let sandbox = Sandbox::new(config);
    let up = sandbox.up(&[]).await;
    Market {
        api: sandbox.api().await,
        up,
        sandbox,
    }
}

/// A market of the free model `cheap` and the model `dear`, which alone offers `zdr`.
async fn two_models(provider: &Provider, more: &str) -> Market {
    let dear = provider.agent("dear", &format!("{DEAR}\nzdr = true"));
    market(&(provider.agent("cheap", "") + &dear + BY_PRICE + more)).await
}

/// A chat of one message, with `more` fields.
fn ask(model: &str, prompt: &str, more: Value) -> Value {
    with(
        json!({"model": model, "messages": [{"role": "user", "content": prompt}]}),
        more,
    )
}

fn with(mut body: Value, more: Value) -> Value {
    body.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    body
}

fn tools() -> Value {
    json!([{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}])
}

/// `message` as a whole completion, or as a stream if that was asked for.
fn completion(request: &Request, message: Value, finish_reason: &str) -> Reply {
    if request.body["stream"] != true {
        let choice = json!({"index": 0, "message": message, "finish_reason": finish_reason});
        return Reply::json(
            200,
            json!({"id": "c", "choices": [choice], "vendor": "kept"}),
        );
    }
    Reply::begins("")
        .event(json!({"choices": [{"delta": message}]}))
        .event(json!({"choices": [{"delta": {}, "finish_reason": finish_reason}]}))
        .event("[DONE]")
}

fn refusal(status: u16, message: &str) -> Reply {
    Reply::json(
        status,
        json!({"error": {"message": message, "code": "theirs"}}),
    )
}

/// A model that calls a tool, always as `call_0` and with fields that only it can read. It refuses
/// a follow-up that lacks its own, or that has another model's fields or ids.
fn tool_user(request: &Request) -> Reply {
    let (model, messages) = (
        &request.body["model"],
        request.body["messages"].as_array().unwrap(),
    );
    for pair in messages
        .windows(2)
        .filter(|pair| pair[0]["tool_calls"].is_array())
    {
        let (message, call) = (&pair[0], &pair[0]["tool_calls"][0]);
        let (thought, signature) = (
            &message["reasoning_content"],
            &call["extra_content"]["signature"],
        );
        let own_arguments = json!({"by": model}).to_string();
        let is_acceptable = match call["function"]["arguments"] == own_arguments {
            true => thought == model && signature == model && call["id"] == "call_0",
            false => {
                thought.is_null() && signature.is_null() && call["id"].as_str().unwrap().len() == 9
            }
        };
        if !is_acceptable || pair[1]["tool_call_id"] != call["id"] {
            return refusal(400, &format!("unacceptable: {message}"));
        }
    }
    if request.body["tools"].is_null() || request.prompt() == "sunny" {
        return completion(
            request,
            json!({"role": "assistant", "content": model}),
            "stop",
        );
    }
    let function = json!({"name": "weather", "arguments": json!({"by": model}).to_string()});
    let call = json!({"id": "call_0", "type": "function", "function": function, "extra_content": {"signature": model}});
    completion(
        request,
        json!({"role": "assistant", "reasoning_content": model, "tool_calls": [call]}),
        "stop",
    )
}
