use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::{Json, Router, routing};
use tenderbus_tests::until;
use tokio::net::TcpListener;

use super::votes::{vote, voters};
use super::*;

/// A receiver on loopback, which keeps what it takes.
#[derive(Clone, Default)]
struct Receiver(Arc<Mutex<Received>>);

#[derive(Default)]
struct Received {
    is_down: bool,
    refused: usize,
    bodies: Vec<Value>,
}

impl Receiver {
    /// Starts it, and returns a sandbox with two voters whose webhook it is.
    async fn in_sandbox(&self, format: &str) -> Sandbox {
        let receiver = self.clone();
        let take = async move |Json(body)| {
            let mut received = receiver.0.lock().unwrap();
            if received.is_down {
                received.refused += 1;
                return StatusCode::SERVICE_UNAVAILABLE;
            }
            received.bodies.push(body);
            StatusCode::OK
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let router = Router::new().route("/hush", routing::post(take));
        tokio::spawn(axum::serve(listener, router).into_future());
        let webhook =
            format!("[webhook]\nurl = \"http://{address}/hush\"\nformat = \"{format}\"\n");
        Sandbox::new(&(webhook + &voters(&["echo Go", "echo SQLite"])))
    }

    fn bodies(&self) -> Value {
        self.0.lock().unwrap().bodies.clone().into()
    }
}

#[tokio::test]
async fn commands_deliver_their_decisions_before_they_exit() {
    let receiver = Receiver::default();
    let sandbox = receiver.in_sandbox("json").await;
    let tied = vote(&["a", "b"], json!({"id": "tied", "tie": "human"}));
    run(&sandbox, &[vote(&["a"], json!({})), tied], 1).await;
    assert_eq!(column(&receiver.bodies(), "winner"), json!(["Go"]));

    ask(&sandbox, &["decide", "tied", "SQLite"], 0).await;
    assert_eq!(
        column(&receiver.bodies(), "decided_by"),
        json!(["vote", "human"])
    );
    assert_eq!(receiver.bodies()[1]["event"], "decision_reached");
}

#[tokio::test]
async fn a_decision_survives_an_outage_and_a_crash() {
    let receiver = Receiver::default();
    receiver.0.lock().unwrap().is_down = true;
    let sandbox = receiver.in_sandbox("slack").await;
    let _up = sandbox.up(&["--without", "tally"]).await;
    let mut tally = sandbox.spawn("tenderbus-tally", &[]);
    sandbox
        .submit_tasks(&[vote(&["a"], json!({"vote": "<!channel> Which?"}))])
        .await;
    until("a retry", async || receiver.0.lock().unwrap().refused >= 2).await;
    tally.kill();
    assert!(tally.stderr().contains("503") && !tally.stderr().contains("hush"));

    receiver.0.lock().unwrap().is_down = false;
    let _tally = sandbox.spawn("tenderbus-tally", &[]);
    let text = eventually("the delivery", async || {
        receiver.bodies()[0]["text"].as_str().map(String::from)
    })
    .await;
    assert!(
        text.starts_with("*Vote:* &lt;!channel&gt; Which?\n*Decision:* Go"),
        "{text}"
    );
}
