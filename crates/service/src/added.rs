//! Model agents that the operator has added on the dashboard. They are kept in the market's
//! key-value bucket, and bidder-agents run them.
//!
//! A record has no field for a command, a connector or a key. It reaches a key only by naming an
//! agent of the config, and then has that agent's URL too. Whoever can write to the bucket can
//! therefore neither run a program nor send a key anywhere new.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tenderbus_bus::{Shelf, Storage, StorageError, subject};

use crate::config::{AgentConfig, Config, ConfigError, ModelConfig, Worker};

const FORMAT: u32 = 1;
/// The most agents that may be added.
pub const MAX_ADDED: usize = 100;

/// All that a page may say about an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddedAgent {
    /// Its name, which no agent of the config has.
    pub name: String,
    /// What it serves.
    pub domains: Vec<String>,
    /// Where its model is.
    pub server: Server,
    /// The model's name there.
    pub model: String,
    /// Dollars per million tokens, in and out.
    pub price: Option<(f64, f64)>,
    /// Tasks at once, per instance.
    pub slots: u32,
}

/// Where an added agent's model is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Server {
    /// At this URL, which is sent no key.
    Url(String),
    /// At the URL of this agent of the config, with that agent's key.
    Like(String),
}

/// Why an added agent cannot run.
#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    /// It would join the pool of an agent of the config.
    #[error("the config already has an agent named {0:?}")]
    Taken(String),
    /// There is no server to share.
    #[error("the config has no model agent named {0:?}, whose server it could share")]
    NoSuchServer(String),
    /// It would be refused in the config too.
    #[error("{0}")]
    Invalid(String),
}

impl AddedAgent {
    /// The agent as the config would have it, held to the same rules.
    pub fn resolve(&self, config: &Config) -> Result<AgentConfig, Unusable> {
        let (url, shared) = match &self.server {
            Server::Url(url) => (url.as_str(), None),
            Server::Like(name) => {
                let found = servers(config).find(|(agent, _)| agent == name);
                let (_, model) = found.ok_or_else(|| Unusable::NoSuchServer(name.clone()))?;
                (model.url.as_str(), Some(model))
            }
        };
        let price = (self.price).map(|(input, output)| json!({"input": input, "output": output}));
        let mut agent = as_agent(json!({
            "name": self.name,
            "domains": self.domains,
            "url": url,
            "api_key_env": shared.and_then(|it| it.api_key_env.as_ref()),
            "model": self.model,
            "price": price,
            "slots": self.slots,
        }))?;
        if config.agents.iter().any(|it| it.name == agent.name) {
            return Err(Unusable::Taken(agent.name));
        }
        if let (Worker::Model(own), Some(shared)) = (&mut agent.worker, shared) {
            own.token_limit_field = shared.token_limit_field;
        }
        Ok(agent)
    }
}

/// The agents of the config whose servers an added agent may share.
pub fn servers(config: &Config) -> impl Iterator<Item = (&str, &ModelConfig)> {
    let agents = config.agents.iter();
    agents.filter_map(|agent| match &agent.worker {
        Worker::Model(model) => Some((agent.name.as_str(), model)),
        _ => None,
    })
}

fn as_agent(mut table: Value) -> Result<AgentConfig, Unusable> {
    if let Value::Object(keys) = &mut table {
        keys.retain(|_, value| !value.is_null());
    }
    let text = toml::to_string(&json!({ "agent": [table] }));
    let text = text.map_err(|error| Unusable::Invalid(error.to_string()))?;
    match Config::parse(&text, "added".as_ref()).map(|mut it| it.agents.pop()) {
        Ok(agent) => agent.ok_or_else(|| Unusable::Invalid("it is no agent".into())),
        Err(ConfigError::Invalid { fault, .. }) => Err(Unusable::Invalid(fault.to_string())),
        Err(error) => Err(Unusable::Invalid(error.to_string())),
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    name: String,
    /// Absent once the agent is removed.
    agent: Option<Value>,
}

/// The added agents, as far as the bucket has been read.
pub struct Register {
    shelf: Shelf,
    position: u64,
    agents: BTreeMap<String, AddedAgent>,
    removed: BTreeSet<String>,
}

impl Register {
    /// Nothing is read yet.
    pub fn new(storage: &Storage) -> Self {
        Self {
            shelf: storage.added_agents(),
            position: 0,
            agents: BTreeMap::new(),
            removed: BTreeSet::new(),
        }
    }

    /// Reads what has changed, and returns every added agent by name. Cancel-safe.
    pub async fn read(&mut self) -> Result<&BTreeMap<String, AddedAgent>, StorageError> {
        while let Some((at, bytes)) = self.shelf.next(self.position).await? {
            self.position = at;
            match serde_json::from_slice(&bytes) {
                Ok(stored) => self.take_in(stored),
                Err(_) => tracing::warn!("an added agent's record is unreadable, and is ignored"),
            }
        }
        Ok(&self.agents)
    }

    /// Whether an agent of this name was added once and has been removed, as of the last read.
    pub fn was_removed(&self, name: &str) -> bool {
        self.removed.contains(name)
    }

    /// Stores an agent, in place of any other of its name.
    pub async fn add(&self, agent: &AddedAgent) -> Result<(), StorageError> {
        self.store(&agent.name, Some(json!(agent))).await
    }

    /// Removes an agent. It finishes the work that it has.
    pub async fn remove(&self, name: &str) -> Result<(), StorageError> {
        self.store(name, None).await
    }

    fn take_in(&mut self, stored: Stored) {
        let Stored {
            format,
            name,
            agent,
        } = stored;
        self.agents.remove(&name);
        self.removed.remove(&name);
        match agent.map(serde_json::from_value::<AddedAgent>) {
            None => {
                self.removed.insert(name);
            }
            Some(Ok(agent)) if format == FORMAT && agent.name == name => {
                self.agents.insert(name, agent);
            }
            // The error is not logged, since it could quote a key that somebody has stored.
            Some(_) => tracing::warn!(agent = name, "an added agent's record is refused"),
        }
    }

    async fn store(&self, name: &str, agent: Option<Value>) -> Result<(), StorageError> {
        let stored = json!(Stored {
            format: FORMAT,
            name: name.to_owned(),
            agent
        });
        let place = subject::token(name);
        self.shelf.put(&place, stored.to_string().into()).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIG: &str = "[[agent]]\nname = 'paid'\ndomains = ['*']\nurl = 'https://models.test/v1'\n\
        model = 'big'\napi_key_env = 'KEY'\nprice = { task = 1 }\n\
        [[agent]]\nname = 'tool'\ndomains = ['*']\ncommand = ['true']\n";

    fn resolve(name: &str, server: Server) -> Result<ModelConfig, String> {
        let added = AddedAgent {
            name: name.into(),
            domains: vec!["text".into()],
            server,
            model: "small\"\ncommand = ['true']\n#".into(),
            price: Some((0.1, 0.4)),
            slots: 2,
        };
        let config = Config::parse(CONFIG, "tenderbus.toml".as_ref()).unwrap();
        match added.resolve(&config).map_err(|it| it.to_string())?.worker {
            Worker::Model(model) => Ok(model),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_key_goes_only_with_its_own_url() {
        let shared = resolve("mini", Server::Like("paid".into())).unwrap();
        assert_eq!(shared.url.as_str(), "https://models.test/v1");
        assert_eq!(shared.api_key_env.as_deref(), Some("KEY"));
        let own = resolve("mini", Server::Url("https://other.test/v1".into())).unwrap();
        assert_eq!(own.api_key_env, None);
    }

    #[test]
    fn what_the_config_would_refuse_is_refused() {
        for (name, server, expected) in [
            ("paid", Server::Like("paid".into()), "already has"),
            (" paid ", Server::Like("paid".into()), "already has"),
            ("mini", Server::Like("tool".into()), "no model agent"),
            ("mini", Server::Url("file:///tmp".into()), "is not a URL"),
            (
                "mini",
                Server::Url("http://a:b@h.test".into()),
                "credentials",
            ),
        ] {
            let error = resolve(name, server).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
