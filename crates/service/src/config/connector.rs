//! The `[connector.NAME]` tables.

use url::Url;

use super::section::{self, Section};
use super::{ConfigError, schema, worker};

/// An MCP server whose tools a model agent may call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConnectorConfig {
    /// How it is reached.
    pub server: Server,
    /// The variable that holds its key: a bearer token for a URL, and passed on to a command.
    pub api_key_env: Option<String>,
}

/// The way to an MCP server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Server {
    /// A program and its arguments, which speaks on stdio.
    Command(Vec<String>),
    /// A streamable HTTP endpoint.
    Url(Url),
}

pub(super) fn read(section: &Section<'_>) -> Result<ConnectorConfig, ConfigError> {
    section.allow::<schema::Connector>()?;
    let server = match (
        section.get("command", section::command)?,
        section.get("url", worker::base_url)?,
    ) {
        (Some(command), None) => Server::Command(command),
        (None, Some(url)) => Server::Url(url),
        _ => return Err(section.error("a connector takes one of command and url")),
    };
    let api_key_env = section.get("api_key_env", worker::key_variable)?;
    Ok(ConnectorConfig {
        server,
        api_key_env,
    })
}
