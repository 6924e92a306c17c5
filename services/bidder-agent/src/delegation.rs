//! Lets a command submit children of its task, over loopback HTTP and with no market secret.
//!
//! Each attempt gets a token that stands for its right to do so, and that dies with it.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, RequestExt, Router};
use serde_json::json;
use tenderbus_client::Error;
use tenderbus_client::bidder::Children;
use tenderbus_formats::{Record, task_from_json};
use tenderbus_proto::limits::MAX_BODY;
use tenderbus_service::http::bearer;
use tenderbus_service::listener;
use tokio::net::TcpListener;
use tokio::sync::OnceCell;

/// How long a connection may take to send a request.
const PATIENCE: Duration = Duration::from_secs(30);

type Tokens = Arc<Mutex<HashMap<String, Children>>>;

/// The endpoint, which starts with the first command.
#[derive(Default)]
pub(crate) struct Delegation {
    url: OnceCell<String>,
    tokens: Tokens,
}

/// One attempt's token, which is good until this is dropped.
pub(crate) struct Pass<'a> {
    url: &'a str,
    token: String,
    tokens: &'a Tokens,
}

impl Delegation {
    pub async fn issue(&self, children: Children) -> io::Result<Pass<'_>> {
        let url = self
            .url
            .get_or_try_init(|| serve(self.tokens.clone()))
            .await?;
        let token = uuid::Uuid::new_v4().simple().to_string();
        lock(&self.tokens).insert(token.clone(), children);
        Ok(Pass {
            url,
            token,
            tokens: &self.tokens,
        })
    }
}

impl Pass<'_> {
    pub fn variables(&self) -> [(&str, &str); 2] {
        [
            ("TENDERBUS_CHILD_URL", self.url),
            ("TENDERBUS_CHILD_TOKEN", &self.token),
        ]
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        lock(self.tokens).remove(&self.token);
    }
}

fn lock(tokens: &Tokens) -> MutexGuard<'_, HashMap<String, Children>> {
    tokens.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn serve(tokens: Tokens) -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/v1/tasks", listener.local_addr()?);
    // JSON may spell a byte of text in two.
    let router = Router::new()
        .route("/v1/tasks", post(submit))
        .layer(DefaultBodyLimit::max(2 * MAX_BODY));
    tokio::spawn(listener::serve(listener, router.with_state(tokens), || {
        PATIENCE
    }));
    Ok(url)
}

struct Rejection(StatusCode, String);

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"error": {"message": self.1}}))).into_response()
    }
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        let is_refusal = matches!(error, Error::Refused(_));
        Self(
            if is_refusal {
                StatusCode::BAD_REQUEST
            } else {
                StatusCode::SERVICE_UNAVAILABLE
            },
            error.to_string(),
        )
    }
}

async fn submit(State(tokens): State<Tokens>, request: Request) -> Result<Response, Rejection> {
    let bad = |cause: &dyn ToString| Rejection(StatusCode::BAD_REQUEST, cause.to_string());
    let children = bearer(request.headers()).and_then(|token| lock(&tokens).get(token).cloned());
    let children = children.ok_or_else(|| {
        Rejection(
            StatusCode::UNAUTHORIZED,
            "the token is not that of a running attempt".into(),
        )
    })?;
    let waits = request.uri().query() == Some("wait=true");
    let body: Bytes = request.extract().await.map_err(|error| bad(&error))?;

    let mut spec = task_from_json(&body).map_err(|fault| bad(&fault))?;
    let own_id = Some(spec.id).filter(|id| !id.is_empty());
    spec.id = children.scoped(&own_id.unwrap_or_else(|| uuid::Uuid::new_v4().to_string()));
    let client = children.client();
    if !waits {
        let id = spec.id.clone();
        client.submit(spec).await?;
        return Ok((StatusCode::ACCEPTED, Json(json!({"id": id}))).into_response());
    }
    let task = client.run(spec).await?;
    let output = match &task.output {
        Some(body) => Some(client.text(body).await?),
        None => None,
    };
    Ok(Json(Record::new(&task, output.as_deref())).into_response())
}
