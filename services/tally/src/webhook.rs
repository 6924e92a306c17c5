//! Posts decisions to the configured URL, which is a secret and reaches no log.

use std::time::{Duration, SystemTime};

use reqwest::{StatusCode, Url};
use serde_json::{Value, json};
use tenderbus_formats::{Fault, Record};
use tenderbus_llm::{http_client, retry_after, root_cause};
use tenderbus_proto::{Task, VoteResult};
use tenderbus_service::config::{WebhookConfig, WebhookFormat};
use tracing::{error, warn};

use crate::slack;

const TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Answers that blame one body. To retry these would hold back every later decision for good.
const BODY_REFUSED: [StatusCode; 3] = [
    StatusCode::BAD_REQUEST,
    StatusCode::PAYLOAD_TOO_LARGE,
    StatusCode::UNPROCESSABLE_ENTITY,
];

pub(crate) struct Webhook {
    http: reqwest::Client,
    url: Url,
    format: WebhookFormat,
}

impl Webhook {
    pub fn new(config: &WebhookConfig) -> Result<Self, Fault> {
        let url = config.url()?;
        let http = http_client(&url).timeout(TIMEOUT).build();
        let unusable = |error| Fault::new(format!("cannot set up the webhook: {}", cause(error)));
        Ok(Self {
            http: http.map_err(unusable)?,
            url,
            format: config.format,
        })
    }

    /// Posts a decision until the receiver has taken it, or has refused this very body.
    pub async fn deliver(&self, shard: u32, task: &Task, result: &VoteResult) {
        let vote = &task.spec.id;
        let delivery = format!(
            "{shard}-{}-{:x}",
            task.number.0,
            task.submitted_at.unix_micros()
        );
        let body = self.body(&delivery, task, result);
        let mut pause = FIRST_PAUSE;
        loop {
            let request = self.http.post(self.url.clone()).json(&body);
            let (cause, wait) = match request.header("idempotency-key", &delivery).send().await {
                Ok(response) if response.status().is_success() => return,
                Ok(response) if BODY_REFUSED.contains(&response.status()) => {
                    let status = response.status();
                    return error!(vote, %status, "the webhook refused a decision; passing it over");
                }
                Ok(response) => (
                    response.status().to_string(),
                    retry_after(response.headers(), SystemTime::now()),
                ),
                Err(error) => (cause(error), None),
            };
            let wait = wait.unwrap_or_default().max(pause);
            warn!(
                vote,
                cause,
                ?wait,
                "the webhook did not take a decision; trying again"
            );
            tokio::time::sleep(wait).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    fn body(&self, delivery: &str, task: &Task, result: &VoteResult) -> Value {
        if self.format == WebhookFormat::Slack {
            return slack::message(task, result);
        }
        let mut body =
            json!({"event": "decision_reached", "delivery": delivery, "account": task.account});
        if let (Value::Object(body), Value::Object(record)) =
            (&mut body, json!(Record::new(task, None)))
        {
            body.extend(record);
        }
        body
    }
}

fn cause(error: reqwest::Error) -> String {
    root_cause(&error.without_url())
}
