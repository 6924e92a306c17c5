//! The three operations that a bidder needs, over JSON-RPC or HTTP+JSON.

use std::fmt;
use std::time::Duration;

use a2a::{
    CancelTaskRequest, GetTaskRequest, JsonRpcRequest, Message, SendMessageConfiguration,
    SendMessageRequest, SendMessageResponse, Task, methods,
};
use a2a_pb::protojson_conv::{ProtoJsonPayload, from_value, to_value};
use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder, Url};
use serde_json::Value;

use super::fault::Fault;
use super::http;

/// Room for a result of 32 MiB with its escapes.
const MAX_REPLY: usize = 96 << 20;
/// A poll that hangs is made again, rather than taking up all of the attempt's time.
const POLL_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Binding {
    JsonRpc,
    HttpJson,
}

/// Where and how an agent takes calls.
pub(super) struct Endpoint {
    pub http: Client,
    pub name: String,
    pub url: Url,
    pub binding: Binding,
    pub tenant: Option<String>,
    pub credentials: HeaderMap,
}

impl Binding {
    pub fn name(self) -> &'static str {
        match self {
            Self::JsonRpc => a2a::TRANSPORT_PROTOCOL_JSONRPC,
            Self::HttpJson => a2a::TRANSPORT_PROTOCOL_HTTP_JSON,
        }
    }
}

impl Endpoint {
    pub async fn send(&self, message: Message) -> Result<SendMessageResponse, Fault> {
        let request = SendMessageRequest {
            message,
            configuration: Some(SendMessageConfiguration {
                accepted_output_modes: None,
                task_push_notification_config: None,
                history_length: Some(0),
                return_immediately: Some(true),
            }),
            metadata: None,
            tenant: self.tenant.clone(),
        };
        let request = self.post(methods::SEND_MESSAGE, &["message:send"], request)?;
        self.call(request).await
    }

    pub async fn get(&self, id: &str) -> Result<Task, Fault> {
        let request = match self.binding {
            Binding::JsonRpc => {
                let request = GetTaskRequest {
                    id: id.into(),
                    history_length: Some(0),
                    tenant: self.tenant.clone(),
                };
                self.post(methods::GET_TASK, &[], request)?
            }
            Binding::HttpJson => {
                let mut url = self.resource(&["tasks", id]);
                url.query_pairs_mut().append_pair("historyLength", "0");
                self.http.get(url)
            }
        };
        self.call(request.timeout(POLL_TIMEOUT)).await
    }

    pub async fn cancel(&self, id: &str) -> Result<Task, Fault> {
        let request = CancelTaskRequest {
            id: id.into(),
            metadata: None,
            tenant: self.tenant.clone(),
        };
        let path = ["tasks", &format!("{id}:cancel")];
        self.call(self.post(methods::CANCEL_TASK, &path, request)?)
            .await
    }

    /// `method` names the operation under JSON-RPC, and `path` under HTTP+JSON.
    fn post(
        &self,
        method: &str,
        path: &[&str],
        request: impl ProtoJsonPayload,
    ) -> Result<RequestBuilder, Fault> {
        let body = to_value(&request).map_err(Fault::unreadable)?;
        Ok(match self.binding {
            Binding::JsonRpc => {
                let envelope =
                    JsonRpcRequest::new(a2a::new_message_id().into(), method, Some(body));
                self.http.post(self.url.clone()).json(&envelope)
            }
            Binding::HttpJson => self.http.post(self.resource(path)).json(&body),
        })
    }

    fn resource(&self, path: &[&str]) -> Url {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(&self.tenant).extend(path);
        }
        url
    }

    async fn call<T: ProtoJsonPayload>(&self, request: RequestBuilder) -> Result<T, Fault> {
        let mut reply = http::json(request.headers(self.credentials.clone()), MAX_REPLY).await?;
        if self.binding == Binding::JsonRpc {
            if let Some(error) = reply.get("error").filter(|error| !error.is_null()) {
                return Err(Fault::of_error(error));
            }
            reply = reply.get_mut("result").map(Value::take).unwrap_or_default();
        }
        from_value(reply).map_err(Fault::unreadable)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (binding, origin) = (self.binding.name(), self.url.origin().ascii_serialization());
        write!(
            f,
            "{:?} speaks A2A over {binding} at {origin}{}",
            self.name,
            self.url.path()
        )
    }
}
