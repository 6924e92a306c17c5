//! Two requests each second, one to each gateway. A fault may break one, but never change its answer.

use std::time::Duration;

use futures::StreamExt;
use serde_json::{Value, json};
use tenderbus_tests::{Api, PATIENCE};

use crate::Schedule;
use crate::load::seconds;
use crate::market::Market;

const CHAT: &str = "/v1/chat/completions";

pub struct Requests {
    made: u64,
    answered: u64,
}

impl Requests {
    pub fn judge(&self) {
        let Self { made, answered } = self;
        println!("{answered} of {made} conversations through the gateways were answered");
        assert!(answered * 4 >= made * 3, "faults do not explain that");
    }
}

pub async fn keep_up(market: &Market, schedule: Schedule) -> Requests {
    let both = |number| futures::stream::iter(&market.gateways).map(move |it| converse(it, number));
    let outcomes = seconds(schedule).flat_map(both).buffer_unordered(128);
    let outcomes: Vec<_> = outcomes.collect().await;
    Requests {
        made: outcomes.len() as u64,
        answered: outcomes.iter().flatten().count() as u64,
    }
}

/// Nothing if the gateway gave no whole answer.
async fn converse(gateway: &Api, number: u64) -> Option<()> {
    let text = format!("request-{number}");
    let question = json!({"role": "user", "content": text});
    let mut chat = json!({"model": format!("auto:chat.d{number}"), "messages": [question]});
    let answer = match number % 6 {
        0 => post(gateway, CHAT, &chat).await?,
        1 => {
            chat["stream"] = true.into();
            Some(post(gateway, CHAT, &chat).await?).filter(|it| it.contains("[DONE]"))?
        }
        2 => {
            chat["tenderbus"] = json!({"check": {"equals": text}});
            post(gateway, CHAT, &chat).await?
        }
        3 => {
            let stored = json!({"model": "model", "input": text});
            post(gateway, "/v1/responses", &stored).await?
        }
        4 => {
            chat["tools"] = json!([{"type": "function", "function": {"name": "look"}}]);
            let first: Value = serde_json::from_str(&post(gateway, CHAT, &chat).await?).unwrap();
            let result = json!({"role": "tool", "tool_call_id": "call_0", "content": text});
            chat["messages"] = json!([question, first["choices"][0]["message"], result]);
            post(gateway, CHAT, &chat).await?
        }
        _ => return hang_up(gateway, chat).await,
    };
    assert!(
        answer.contains(&json!(text).to_string()),
        "{text}: {answer}"
    );
    Some(())
}

/// Leaves in the middle of a stream.
async fn hang_up(gateway: &Api, mut chat: Value) -> Option<()> {
    (chat["stream"], chat["messages"][0]["content"]) = (true.into(), "stall".into());
    let _stream = send(gateway, CHAT, &chat).await?;
    tokio::time::sleep(Duration::from_millis(50)).await;
    Some(())
}

async fn post(gateway: &Api, path: &str, body: &Value) -> Option<String> {
    send(gateway, path, body).await?.text().await.ok()
}

async fn send(gateway: &Api, path: &str, body: &Value) -> Option<reqwest::Response> {
    // A pool of connections swells at each pause, which would look like a leak of files.
    let request = gateway.posting(path, body).header("connection", "close");
    let sent = request.timeout(PATIENCE).send().await;
    assert!(!sent.as_ref().is_err_and(|it| it.is_timeout()), "it hangs");
    sent.ok()?.error_for_status().ok()
}
