//! `tenderbus.toml`: the agents, the checks and the market's settings.
//!
//! Each table has a module that reads it. Its keys are listed in `schema`.

mod agent;
mod check;
mod connector;
mod dashboard;
mod gateway;
mod market;
mod money;
mod schema;
mod section;
#[cfg(test)]
mod tests;
mod webhook;
mod worker;
mod workspace;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tenderbus_core::settings::{ListedAgent, ListedWallet, Mode, Settings};
use tenderbus_core::tables::Tables;
use tenderbus_formats::{Fault, Problem, document};
use tenderbus_proto::Catalog;

pub use self::agent::{AgentConfig, Bidding, Input};
pub use self::check::CheckConfig;
pub use self::connector::{ConnectorConfig, Server};
pub use self::dashboard::DashboardConfig;
pub use self::gateway::GatewayConfig;
pub use self::market::MarketConfig;
pub use self::schema::json_schema;
use self::section::{Document, Section};
pub use self::webhook::{WebhookConfig, WebhookFormat};
pub use self::worker::{
    A2aConfig, CommandConfig, ModelConfig, ResultPointers, TokenLimitField, Worker,
};
pub use self::workspace::WorkspaceConfig;

/// Where the config is, unless `--config` says otherwise.
pub const DEFAULT_PATH: &str = "tenderbus.toml";

/// A config that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    /// There is no such file.
    #[error("{0}: no such file; write one with `tenderbus init`, or name yours with --config")]
    Missing(PathBuf),
    /// The file cannot be read.
    #[error("{0}: {1}")]
    Unreadable(PathBuf, io::Error),
    /// Something in the file is wrong.
    #[error("{path}:{line}: {fault}")]
    Invalid {
        /// The file.
        path: PathBuf,
        /// The line, from 1.
        line: usize,
        /// What is wrong there.
        fault: Fault,
    },
    /// Agents are needed, and the file lists none.
    #[error(
        "{0} lists no agent; add an [[agent]] table, as in the one that `tenderbus init` writes"
    )]
    NoAgents(PathBuf),
}

/// Everything that the config file says.
#[derive(Clone, Debug)]
pub struct Config {
    /// The file, which does not exist if these are the defaults.
    pub path: PathBuf,
    /// The file's folder. Commands and checks run there.
    pub folder: PathBuf,
    /// The `[[agent]]` tables, in order.
    pub agents: Vec<AgentConfig>,
    /// The `[check.NAME]` tables.
    pub checks: BTreeMap<String, CheckConfig>,
    /// The `[connector.NAME]` tables.
    pub connectors: BTreeMap<String, ConnectorConfig>,
    /// The `[workspace.NAME]` tables.
    pub workspaces: BTreeMap<String, WorkspaceConfig>,
    /// The `[market]` table.
    pub market: MarketConfig,
    /// The `[[wallet]]` tables, in order.
    pub wallets: Vec<ListedWallet>,
    /// The decision tables, as `[tables]` leaves them.
    pub tables: Tables,
    /// The `[webhook]` table.
    pub webhook: Option<WebhookConfig>,
    /// The `[gateway]` table.
    pub gateway: GatewayConfig,
    /// The `[dashboard]` table.
    pub dashboard: DashboardConfig,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            path: DEFAULT_PATH.into(),
            folder: ".".into(),
            agents: Vec::new(),
            checks: BTreeMap::new(),
            connectors: BTreeMap::new(),
            workspaces: BTreeMap::new(),
            market: MarketConfig::default(),
            wallets: Vec::new(),
            tables: Tables::default(),
            webhook: None,
            gateway: GatewayConfig::default(),
            dashboard: DashboardConfig::default(),
        }
    }
}

impl Config {
    /// Reads the file at `path`, which must exist.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let path = path.as_ref();
        let bytes = fs::read(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => ConfigError::Missing(path.into()),
            _ => ConfigError::Unreadable(path.into(), error),
        })?;
        let text = document(&bytes).map_err(|Problem { line, fault }| ConfigError::Invalid {
            path: path.into(),
            line,
            fault,
        })?;
        Self::parse(&text, path)
    }

    /// Like [`Config::load`], but with no file at [`DEFAULT_PATH`] the defaults apply. A missing
    /// file that the user named is still an error.
    pub fn load_or_default(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        match Self::load(path) {
            Err(ConfigError::Missing(path)) if path == Path::new(DEFAULT_PATH) => {
                Ok(Self::default())
            }
            loaded => loaded,
        }
    }

    /// Reads `text` as the contents of the file at `path`.
    pub fn parse(text: &str, path: &Path) -> Result<Self, ConfigError> {
        let document = Document::parse(text, path)?;
        let root = document.root();
        root.allow::<schema::File>()?;
        let absolute = std::path::absolute(path)
            .map_err(|error| ConfigError::Unreadable(path.into(), error))?;
        let market = root.table("market")?.as_ref().map(MarketConfig::read);
        let webhook = root.table("webhook")?.as_ref().map(WebhookConfig::read);
        let gateway = root.table("gateway")?.as_ref().map(GatewayConfig::read);
        let dashboard = root.table("dashboard")?.as_ref().map(DashboardConfig::read);
        let connectors = root.named_tables("connector", connector::read)?;
        Ok(Self {
            path: path.into(),
            folder: absolute.parent().unwrap_or(&absolute).into(),
            agents: read_agents(&root, &connectors)?,
            connectors,
            checks: root.named_tables("check", check::read)?,
            workspaces: root.named_tables("workspace", workspace::read)?,
            market: market.transpose()?.unwrap_or_default(),
            wallets: money::read_wallets(&root)?,
            tables: money::read_tables(&root)?,
            webhook: webhook.transpose()?,
            gateway: gateway.transpose()?.unwrap_or_default(),
            dashboard: dashboard.transpose()?.unwrap_or_default(),
        })
    }

    /// Refuses a config with no agents, for those who cannot work without any.
    pub fn require_agents(&self) -> Result<(), ConfigError> {
        if !self.agents.is_empty() {
            Ok(())
        } else if self.path.exists() {
            Err(ConfigError::NoAgents(self.path.clone()))
        } else {
            Err(ConfigError::Missing(self.path.clone()))
        }
    }

    /// The names that tasks may refer to.
    pub fn catalog(&self) -> Catalog {
        Catalog {
            checks: self.checks.keys().cloned().collect(),
            workspaces: self.workspaces.keys().cloned().collect(),
            agents: self.agents.iter().map(|agent| agent.name.clone()).collect(),
            wallets: self
                .wallets
                .iter()
                .map(|wallet| wallet.name.clone())
                .collect(),
        }
    }

    /// What the market's core needs to know.
    pub fn settings(&self, mode: Mode) -> Settings {
        let listed = |agent: &AgentConfig| ListedAgent {
            profile: agent.profile(),
            quality: agent.quality,
        };
        Settings {
            defaults: self.market.defaults.clone(),
            agents: self.agents.iter().map(listed).collect(),
            checks: self.checks.keys().cloned().collect(),
            workspaces: self.workspaces.keys().cloned().collect(),
            wallets: self.wallets.clone(),
            tables: self.tables.clone(),
            timing: self.market.timing,
            backlog: self.market.backlog,
            mode,
        }
    }
}

fn read_agents(
    root: &Section<'_>,
    connectors: &BTreeMap<String, ConnectorConfig>,
) -> Result<Vec<AgentConfig>, ConfigError> {
    let mut agents: Vec<AgentConfig> = Vec::new();
    for section in root.tables("agent")? {
        let agent = AgentConfig::read(&section)?;
        if agents.iter().any(|earlier| earlier.name == agent.name) {
            let complaint = "is taken by an earlier agent; to run more at once, raise its slots";
            return Err(section.reject("name", complaint));
        }
        if let Some(name) = agent.mcp.iter().find(|it| !connectors.contains_key(*it)) {
            return Err(section.reject(
                "mcp",
                format!("needs a [connector.{name}] table, with a command or a url"),
            ));
        }
        agents.push(agent);
    }
    Ok(agents)
}
