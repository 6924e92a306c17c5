//! Sessions with MCP servers, on stdio or streamable HTTP. Each attempt has its own, so that
//! nothing of one task lingers for the next.

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, ContentBlock};
use rmcp::service::{RoleClient, RunningService, ServiceError, serve_client};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransport, StreamableHttpClientTransportConfig,
};
use serde_json::{Map, Value};
use tenderbus_client::bidder::Setback;
use tenderbus_llm::{Tool, http_client, root_cause};
use tenderbus_proto::Ending;
use tenderbus_service::config::{ConnectorConfig, Server};
use tenderbus_service::process::{Companion, Runner};

/// How long a server may take to start and list its tools.
const START: Duration = Duration::from_secs(60);

type Client = RunningService<RoleClient, ()>;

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
    _process: Option<Companion<'a>>,
}

impl Connector {
    pub(super) async fn open(&self) -> Result<(Session<'_>, Vec<Tool>), Setback> {
        let mut process = None;
        let start = async {
            let client = self.connect(&mut process).await?;
            let tools = client.list_all_tools().await?;
            Ok::<_, Box<dyn Error + Send + Sync>>((client, tools))
        };
        let started = tokio::time::timeout(START, start).await;
        let started = started.unwrap_or_else(|_| Err(format!("no answer in {START:?}").into()));
        let (client, tools) = match started {
            Ok(started) => started,
            Err(error) => {
                let last_words = process.map(|it| it.last_words()).unwrap_or_default();
                return Err(self.setback(
                    Ending::Unreachable,
                    &format!("{} {last_words}", root_cause(&*error)),
                ));
            }
        };
        let tool = |tool: rmcp::model::Tool| Tool {
            name: tool.name.into(),
            description: tool.description.unwrap_or_default().into(),
            parameters: Map::clone(&tool.input_schema).into(),
        };
        let session = Session {
            connector: self,
            client,
            _process: process,
        };
        Ok((session, tools.into_iter().map(tool).collect()))
    }

    async fn connect<'a>(
        &'a self,
        process: &mut Option<Companion<'a>>,
    ) -> Result<Client, Box<dyn Error + Send + Sync>> {
        match &self.config.server {
            Server::Url(url) => {
                let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                if let Some(key) = &self.key {
                    config = config.auth_header(key);
                }
                let transport =
                    StreamableHttpClientTransport::with_client(http_client(url).build()?, config);
                Ok(serve_client((), transport).await?)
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
                Ok(serve_client((), pipes).await?)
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
        let result = match self.client.call_tool(request).await {
            Ok(result) => result,
            Err(ServiceError::McpError(refusal)) => {
                return Ok(format!("Error: {}", refusal.message));
            }
            Err(error) => {
                return Err(self
                    .connector
                    .setback(Ending::ProviderFault, &error.to_string()));
            }
        };
        let text = |block: &ContentBlock| match block {
            ContentBlock::Text(block) => block.text.clone(),
            ContentBlock::Resource(resource) => resource.get_text(),
            ContentBlock::ResourceLink(link) => link.uri.clone(),
            _ => "[a part that is not text was left out]".to_owned(),
        };
        let mut parts: Vec<_> = result.content.iter().map(text).collect();
        parts.extend(
            result
                .structured_content
                .filter(|_| parts.is_empty())
                .map(|it| it.to_string()),
        );
        let mark = if result.is_error == Some(true) {
            "Error: "
        } else {
            ""
        };
        Ok(format!("{mark}{}", parts.join("\n")))
    }
}
