//! Sessions with MCP servers, on stdio or streamable HTTP. Each attempt has its own, so that
//! nothing of one task lingers for the next.

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, ContentBlock,
    Implementation, ProtocolVersion, ResourceContents,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, RoleClient, RunningService, ServiceError,
    serve_client_with_lifecycle,
};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransport, StreamableHttpClientTransportConfig, StreamableHttpError,
};
use serde_json::{Map, Value};
use tenderbus_client::bidder::Setback;
use tenderbus_llm::{Tool, http_client, root_cause};
use tenderbus_proto::Ending;
use tenderbus_service::config::{ConnectorConfig, Server};
use tenderbus_service::process::{Companion, Runner};
use tokio::time::timeout;

/// How long a server may take to start and list its tools.
const START: Duration = Duration::from_secs(60);
/// How long a server has to end its session before it is killed.
const CLOSE: Duration = Duration::from_secs(2);
const NOT_TEXT: &str = "[a part that is not text was left out]";

type Client = RunningService<RoleClient, ClientConfig>;
type AnyError = Box<dyn Error + Send + Sync>;

/// A connector of the config.
pub(crate) struct Connector {
    pub name: String,
    pub config: ConnectorConfig,
    pub key: Option<String>,
    pub home: PathBuf,
    pub runner: Runner,
}

pub(super) struct Session<'a> {
    connector: &'a Connector,
    client: Client,
    process: Option<Companion<'a>>,
}

impl Connector {
    /// The tools that its server offers.
    pub async fn tools(&self) -> Result<Vec<Tool>, Setback> {
        Ok(self.open().await?.1)
    }

    pub(super) async fn open(&self) -> Result<(Session<'_>, Vec<Tool>), Setback> {
        let mut process = None;
        let start = async {
            let client = self.negotiate(&mut process).await?;
            let has_tools = (client.peer_info()).is_some_and(|it| it.capabilities.tools.is_some());
            let tools = match has_tools {
                true => client.list_all_tools().await?,
                false => Vec::new(),
            };
            Ok::<_, AnyError>((client, tools))
        };
        let started = timeout(START, start).await;
        let started = started.unwrap_or_else(|_| Err(format!("no answer in {START:?}").into()));
        let (client, tools) = match started {
            Ok(started) => started,
            Err(error) => {
                let last_words = process.map(|it| it.last_words()).unwrap_or_default();
                return Err(self.setback(
                    ending(&*error).unwrap_or(Ending::Unreachable),
                    &format!("{} {last_words}", root_cause(&*error)),
                ));
            }
        };
        let session = Session {
            connector: self,
            client,
            process,
        };
        Ok((session, tools.into_iter().map(function).collect()))
    }

    /// The handshake comes first, since some older servers exit on a request that they do not know.
    /// A server that refuses it is of a revision that has none.
    async fn negotiate<'a>(
        &'a self,
        process: &mut Option<Companion<'a>>,
    ) -> Result<Client, AnyError> {
        let refusal = match self.connect(ClientLifecycleMode::Initialize, process).await {
            Err(error)
                if matches!(
                    error.downcast_ref(),
                    Some(ClientInitializeError::JsonRpcError(_))
                ) =>
            {
                error
            }
            connected => return connected,
        };
        let discovery = ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::LATEST],
        };
        let discovered = self.connect(discovery, process).await;
        discovered.map_err(|error| match ending(&*error) {
            Some(_) => error,
            None => refusal,
        })
    }

    async fn connect<'a>(
        &'a self,
        lifecycle: ClientLifecycleMode,
        process: &mut Option<Companion<'a>>,
    ) -> Result<Client, AnyError> {
        let us = Implementation::new("tenderbus", env!("CARGO_PKG_VERSION"));
        let us = ClientConfig::new(ClientCapabilities::default(), us)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        match &self.config.server {
            Server::Url(url) => {
                let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                if let Some(key) = &self.key {
                    config = config.auth_header(key);
                }
                let transport =
                    StreamableHttpClientTransport::with_client(http_client(url).build()?, config);
                Ok(serve_client_with_lifecycle(us, transport, lifecycle).await?)
            }
            Server::Command(words) => {
                let (program, arguments) = words.split_first().ok_or("it has no command")?;
                let program = if program.contains('/') {
                    self.home.join(program)
                } else {
                    program.into()
                };
                let mut command = self.runner.command(program);
                command.args(arguments).current_dir(&self.home);
                command.envs(self.config.api_key_env.as_ref().zip(self.key.as_ref()));
                let (companion, pipes) = self.runner.start(&mut command).await?;
                *process = Some(companion);
                Ok(serve_client_with_lifecycle(us, pipes, lifecycle).await?)
            }
        }
    }

    fn setback(&self, ending: Ending, cause: &str) -> Setback {
        let cause = self
            .key
            .iter()
            .fold(cause.trim().to_owned(), |it, key| it.replace(key, "[key]"));
        Setback::new(
            ending,
            format!("the connector {:?} failed: {cause}", self.name),
        )
    }
}

impl Session<'_> {
    /// The tool's result as text. A server that refuses the call is answering; one that is gone
    /// says nothing of the agent's skill.
    pub async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Result<String, Setback> {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        match self.client.call_tool(request).await {
            Ok(result) => Ok(text(result)),
            Err(ServiceError::McpError(refusal)) => Ok(format!("Error: {}", refusal.message)),
            Err(error) => {
                let ending = ending(&error).unwrap_or(Ending::ProviderFault);
                Err(self.connector.setback(ending, &root_cause(&error)))
            }
        }
    }

    /// Deletes an HTTP session, or closes a program's stdin and lets it exit.
    pub async fn close(mut self) {
        let closing = async {
            let _ = self.client.cancel().await;
            if let Some(process) = &mut self.process {
                process.exited().await;
            }
        };
        let _ = timeout(CLOSE, closing).await;
    }
}

/// MCP lets a tool without arguments leave `properties` out, which some providers refuse.
fn function(tool: rmcp::model::Tool) -> Tool {
    let mut parameters = Map::clone(&tool.input_schema);
    parameters.entry("properties").or_insert(Map::new().into());
    Tool {
        name: tool.name.into(),
        description: tool.description.unwrap_or_default().into(),
        parameters: parameters.into(),
    }
}

fn text(result: CallToolResult) -> String {
    let part = |block: &ContentBlock| match block {
        ContentBlock::Text(block) => block.text.clone(),
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text.clone(),
            _ => NOT_TEXT.to_owned(),
        },
        ContentBlock::ResourceLink(link) => format!("{}: {}", link.name, link.uri),
        _ => NOT_TEXT.to_owned(),
    };
    let mut parts: Vec<_> = result.content.iter().map(part).collect();
    // A server should repeat its structured content as text, but may send only a summary.
    let is_among = |data: &Value| parts.iter().any(|part| repeats(part, data));
    let structured = result.structured_content.filter(|data| !is_among(data));
    parts.extend(structured.map(|data| data.to_string()));
    let mark = if result.is_error == Some(true) {
        "Error: "
    } else {
        ""
    };
    format!("{mark}{}", parts.join("\n"))
}

/// Whether `text` is `data` written out, or the one value that `data` wraps.
fn repeats(text: &str, data: &Value) -> bool {
    let fields = data.as_object().filter(|fields| fields.len() == 1);
    let mut forms = fields.into_iter().flat_map(Map::values).chain([data]);
    let parsed = serde_json::from_str::<Value>(text).ok();
    forms.any(|form| *form == text || Some(form) == parsed.as_ref())
}

/// How an attempt ends if `error` is more than a server that is away.
fn ending(error: &(dyn Error + 'static)) -> Option<Ending> {
    use StreamableHttpError::{AuthRequired, HttpStatus, InsufficientScope, ResponseBodyTooLarge};
    use io::ErrorKind::{NotFound, PermissionDenied};
    if let Some(error) = error.downcast_ref::<io::Error>() {
        return matches!(error.kind(), NotFound | PermissionDenied).then_some(Ending::Broken);
    }
    let transport = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(ClientInitializeError::NoCompatibleProtocolVersion { .. }), _) => {
            return Some(Ending::Broken);
        }
        (_, Some(ServiceError::ResponseTooLarge { .. })) => return Some(Ending::Failed),
        (Some(ClientInitializeError::TransportError { error, .. }), _)
        | (_, Some(ServiceError::TransportSend(error))) => &error.error,
        _ => return None,
    };
    match transport.downcast_ref::<StreamableHttpError<reqwest::Error>>()? {
        AuthRequired(_) | InsufficientScope(_) => Some(Ending::Broken),
        HttpStatus(refusal) if refusal.status == 429 => Some(Ending::Throttled),
        ResponseBodyTooLarge { .. } => Some(Ending::Failed),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_result_loses_nothing_in_silence_and_says_nothing_twice() {
        let read = |content: Value, data: Value| {
            let result = json!({"content": [content], "structuredContent": data});
            text(serde_json::from_value(result).unwrap())
        };
        let says = |text| json!({"type": "text", "text": text});
        assert_eq!(read(says("{ \"n\": 1 }"), json!({"n": 1})), "{ \"n\": 1 }");
        assert_eq!(read(says("hi"), json!({"result": "hi"})), "hi");
        assert_eq!(
            read(says("Found it."), json!({"n": 1})),
            "Found it.\n{\"n\":1}"
        );
        let blob = json!({"type": "resource", "resource": {"uri": "file:///a", "blob": "AA=="}});
        assert_eq!(
            read(blob, json!({"n": 1})),
            format!("{NOT_TEXT}\n{{\"n\":1}}")
        );
    }
}
