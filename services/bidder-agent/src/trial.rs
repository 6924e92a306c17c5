//! Reaching what agents depend on as they would, but without giving it any work.

use tenderbus_llm::Client;
use tenderbus_service::config::{Config, ConnectorConfig, ModelConfig};
use tenderbus_service::process::Runner;

use crate::agent::read_key;
use crate::model::endpoint;
use crate::tools::Connector;

/// Says what to do if an agent's or connector's key is not in its variable.
pub fn key(variable: Option<&str>) -> Result<Option<String>, String> {
    variable.map(read_key).transpose()
}

/// The client that a model agent would use.
pub fn client(model: &ModelConfig) -> Result<Client, String> {
    let key = key(model.api_key_env.as_deref())?;
    Client::new(endpoint(model, key)).map_err(|error| error.to_string())
}

/// Starts or connects to an MCP server, and counts its tools.
pub async fn connector(
    config: &Config,
    runner: &Runner,
    (name, connector): (&String, &ConnectorConfig),
) -> Result<usize, String> {
    let connector = Connector {
        name: name.clone(),
        key: key(connector.api_key_env.as_deref())?,
        config: connector.clone(),
        home: config.folder.clone(),
        runner: runner.clone(),
    };
    let tools = connector.tools().await.map_err(|setback| setback.note)?;
    Ok(tools.len())
}
