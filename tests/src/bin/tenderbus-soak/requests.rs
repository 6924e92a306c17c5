//! Two requests each second, one to each gateway. A fault may break one, but never change its answer.

use std::ops::Range;
use std::time::{Duration, Instant};

use futures::StreamExt;
use serde_json::{Value, json};
use tenderbus_tests::{Api, PATIENCE};

use crate::Schedule;
use crate::load::seconds;
use crate::market::Market;

const CHAT: &str = "/v1/chat/completions";

/// How long after a fault a request may still meet with it, as when a standby has yet to take over.
const AFTERMATH: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Requests {
    made: usize,
    /// When each conversation that went unanswered began and ended.
    broken: Vec<Range<Instant>>,
}

impl Requests {
    /// Whether every conversation that went unanswered met with one of these faults.
    pub fn judge(&self, faults: &[Range<Instant>]) -> bool {
        let is_explained = |talk: &&Range<Instant>| {
            let mut faults = faults.iter();
            faults.any(|fault| fault.start <= talk.end && talk.start <= fault.end + AFTERMATH)
        };
        let (made, broken) = (self.made, self.broken.len());
        let explained = self.broken.iter().filter(is_explained).count();
        println!(
            "{broken} of {made} conversations went unanswered, {explained} of them at a fault"
        );
        explained == broken && broken * 4 <= made
    }
}

pub async fn keep_up(market: &Market, schedule: Schedule) -> Requests {
    let timed = async |gateway, number| {
        let began = Instant::now();
        let answer = converse(gateway, number).await;
        answer.is_none().then(|| began..Instant::now())
    };
    let both = |number| futures::stream::iter(&market.gateways).map(move |it| timed(it, number));
    let outcomes = seconds(schedule).flat_map(both).buffer_unordered(128);
    let count = async |mut requests: Requests, broken: Option<Range<Instant>>| {
        requests.made += 1;
        if let Some(talk) = broken {
            schedule.note("a conversation went unanswered");
            requests.broken.push(talk);
        }
        requests
    };
    outcomes.fold(Requests::default(), count).await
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
