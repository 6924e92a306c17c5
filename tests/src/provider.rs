//! A scripted OpenAI-compatible server on loopback, for provoking faults.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// The server. Dropping it stops it.
pub struct Provider {
    url: String,
    log: Arc<Log>,
    _server: JoinSet<()>,
}

#[derive(Default)]
struct Log {
    requests: Mutex<Vec<Request>>,
    hang_ups: AtomicUsize,
}

/// What the server was sent.
#[derive(Clone, Debug)]
pub struct Request {
    /// How many came before it.
    pub number: usize,
    /// When it came.
    pub at: SystemTime,
    /// Where it was sent.
    pub path: String,
    /// Its `Authorization` header, or empty.
    pub authorization: String,
    /// Its JSON, or null if it has no body.
    pub body: Value,
}

/// What the server answers.
#[derive(Clone, Debug)]
pub struct Reply {
    head: String,
    body: String,
    stalls: bool,
}

impl Provider {
    /// Starts a server that answers as `script` says.
    pub async fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let (log, script) = (Arc::<Log>::default(), Arc::new(script));
        let (mut server, shared) = (JoinSet::new(), Arc::clone(&log));
        server.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let (log, script) = (Arc::clone(&shared), Arc::clone(&script));
                connections.spawn(async move { serve(stream, &log, &*script).await });
            }
        });
        Self {
            url,
            log,
            _server: server,
        }
    }

    /// Its base URL.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// An `[[agent]]` table for a model here that serves every domain, with `more` lines.
    pub fn agent(&self, name: &str, more: &str) -> String {
        let url = &self.url;
        let domains = if more.contains("domains") {
            ""
        } else {
            "domains = ['*']"
        };
        format!("[[agent]]\nname = '{name}'\nurl = '{url}'\nmodel = '{name}'\n{domains}\n{more}\n")
    }

    /// The requests so far.
    pub fn requests(&self) -> Vec<Request> {
        self.log.requests.lock().unwrap().clone()
    }

    /// How many clients have left a reply that stalled.
    pub fn hang_ups(&self) -> usize {
        self.log.hang_ups.load(Ordering::SeqCst)
    }
}

impl Request {
    /// The text of the last message.
    pub fn prompt(&self) -> &str {
        let last = self.body["messages"].as_array().unwrap().last().unwrap();
        last["content"].as_str().unwrap_or_default()
    }
}

impl Reply {
    /// A whole streamed answer, which used 100 tokens in and 10 out.
    pub fn says(text: &str) -> Self {
        let usage =
            json!({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}});
        let end = json!({"choices": [{"delta": {}, "finish_reason": "stop"}]});
        Self::begins(text).event(end).event(usage).event("[DONE]")
    }

    /// The start of a streamed answer.
    pub fn begins(text: &str) -> Self {
        let first = json!({"choices": [{"delta": {"content": text}}], "usage": null});
        Self::new(200, "text/event-stream", String::new()).event(first)
    }

    /// A JSON body.
    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    /// With one more event in its stream.
    pub fn event(mut self, data: impl std::fmt::Display) -> Self {
        self.body += &format!("data: {data}\n\n");
        self
    }

    /// With one more header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.head += &format!("{name}: {value}\r\n");
        self
    }

    /// Followed by keep-alives until the client leaves.
    pub fn stalling(self) -> Self {
        Self {
            stalls: true,
            ..self
        }
    }

    fn new(status: u16, content_type: &str, body: String) -> Self {
        let head = format!("HTTP/1.1 {status} Scripted\r\nconnection: close\r\n");
        let reply = Self {
            head,
            body,
            stalls: false,
        };
        reply.header("content-type", content_type)
    }
}

async fn serve(
    stream: TcpStream,
    log: &Log,
    script: &impl Fn(&Request) -> Reply,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let (mut length, mut authorization) = (0, String::new());
    let mut lines = (&mut stream).lines();
    let first = lines.next_line().await?.unwrap_or_default();
    let path = first.split(' ').nth(1).unwrap_or_default().to_owned();
    while let Some(line) = lines.next_line().await?.filter(|line| !line.is_empty()) {
        match line.split_once(": ") {
            Some(("content-length", value)) => length = value.parse().unwrap(),
            Some(("authorization", value)) => authorization = value.into(),
            _ => {}
        }
    }
    let mut body = vec![0; length];
    stream.read_exact(&mut body).await?;
    let body = match length {
        0 => Value::Null,
        _ => serde_json::from_slice(&body)?,
    };
    let reply = {
        let mut requests = log.requests.lock().unwrap();
        let (number, at) = (requests.len(), SystemTime::now());
        requests.push(Request {
            number,
            at,
            path,
            authorization,
            body,
        });
        script(&requests[number])
    };

    stream
        .write_all(format!("{}\r\n{}", reply.head, reply.body).as_bytes())
        .await?;
    if reply.stalls {
        while stream.write_all(b": keep-alive\n\n").await.is_ok() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        log.hang_ups.fetch_add(1, Ordering::SeqCst);
    }
    stream.shutdown().await
}
