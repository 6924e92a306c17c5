//! A plain HTTP client of a gateway.

use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use crate::{Process, Sandbox, eventually, free_port, in_time};

/// One gateway, and the key that it is asked with.
#[derive(Clone)]
pub struct Api {
    http: reqwest::Client,
    /// Where it is served.
    pub url: String,
    /// The bearer token.
    pub key: String,
}

/// A whole response.
#[derive(Debug)]
pub struct Answer {
    /// Its status.
    pub status: u16,
    /// Its body as it came.
    pub text: String,
    /// Its body as JSON. Of a stream, the list of its events' data.
    pub body: Value,
    headers: HeaderMap,
}

impl Sandbox {
    /// The gateway of the market that is up, with the operator's key.
    pub async fn api(&self) -> Api {
        let connection = self.connection().await;
        Api::new(connection.http_url.unwrap(), connection.api_key)
    }

    /// Starts a gateway of its own, with these further arguments, and waits until it is ready.
    pub async fn gateway(&self, args: &[&str]) -> (Process, Api) {
        let address = format!("127.0.0.1:{}", free_port());
        let process = self.spawn("tenderbus-gateway", &[&["--http", &address], args].concat());
        let api = Api::new(format!("http://{address}"), self.connection().await.api_key);
        api.until_it_serves("/readyz").await;
        (process, api)
    }

    /// Creates an API key with these arguments, and returns the market's gateway under it.
    pub async fn key(&self, args: &[&str]) -> Api {
        let created = self.tenderbus(&[&["key", "create"], args].concat()).await;
        self.api().await.with_key(created.exited(0).stdout.trim())
    }
}

impl Api {
    /// Nothing is sent yet.
    pub fn new(url: String, key: String) -> Self {
        let http = tenderbus_service::http::client()
            .no_proxy()
            .tls_certs_only([]);
        Self {
            http: http.build().unwrap(),
            url,
            key,
        }
    }

    /// The same gateway under another key.
    pub fn with_key(&self, key: &str) -> Self {
        Self {
            key: key.into(),
            ..self.clone()
        }
    }

    /// Waits until `path` answers with a success.
    pub async fn until_it_serves(&self, path: &str) {
        eventually(path, async || {
            let response = self.request(Method::GET, path).send().await.ok()?;
            response.error_for_status().ok()
        })
        .await;
    }

    /// A request to adjust, and then send or give to [`Answer::to`].
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}{path}", self.url))
            .bearer_auth(&self.key)
    }

    /// The same, for a POST of JSON.
    pub fn posting(&self, path: &str, body: &Value) -> RequestBuilder {
        self.request(Method::POST, path).json(body)
    }

    /// Gets `path`.
    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::GET, path)).await
    }

    /// Posts JSON to `path`.
    pub async fn post(&self, path: &str, body: Value) -> Answer {
        Answer::to(self.posting(path, &body)).await
    }

    /// Asks for a chat completion.
    pub async fn chat(&self, body: Value) -> Answer {
        self.post("/v1/chat/completions", body).await
    }

    /// The record of a task, once it has ended.
    pub async fn ended(&self, id: &str) -> Value {
        let has_ended = |it: &Value| {
            ["done", "failed", "cancelled"]
                .iter()
                .any(|state| it["state"] == *state)
        };
        let path = format!("/v1/tasks/{id}");
        eventually(id, async || {
            Some(self.get(&path).await.body).filter(has_ended)
        })
        .await
    }
}

impl Answer {
    /// Sends a request, and reads all of its response.
    pub async fn to(request: RequestBuilder) -> Self {
        Self::read(in_time("a response", request.send()).await.unwrap()).await
    }

    /// Reads what is left of a response.
    pub async fn read(response: reqwest::Response) -> Self {
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = in_time("a body", response.text()).await.unwrap();
        let events = text.lines().filter_map(|line| line.strip_prefix("data: "));
        let events = events.map(|data| serde_json::from_str(data).unwrap_or(Value::from(data)));
        let body = serde_json::from_str(&text).unwrap_or_else(|_| events.collect());
        Self {
            status,
            text,
            body,
            headers,
        }
    }

    /// Fails the test unless the status is this one.
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{:.2000}", self.text);
        self
    }

    /// A header, or nothing.
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    /// The id of the task behind it.
    pub fn task(&self) -> &str {
        self.header("x-tenderbus-task")
    }

    /// The text of a chat completion, streamed or not.
    pub fn content(&self) -> String {
        let chunks = self.body.as_array().into_iter().flatten();
        let parts = chunks.map(|chunk| &chunk["choices"][0]["delta"]);
        let parts = parts.chain([&self.body["choices"][0]["message"]]);
        parts.filter_map(|part| part["content"].as_str()).collect()
    }
}
