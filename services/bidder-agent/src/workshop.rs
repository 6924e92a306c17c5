//! What the agents of one process share, whatever their kind.

use std::path::PathBuf;
use std::sync::Arc;

use tenderbus_service::config::Config;
use tenderbus_service::process::Runner;
use tenderbus_service::workspace::Workspaces;
use tokio_util::task::TaskTracker;

use crate::delegation::Delegation;

pub(crate) struct Workshop {
    /// The config's folder.
    pub home: PathBuf,
    pub delegation: Delegation,
    pub runner: Runner,
    pub workspaces: Workspaces,
    /// The exchanges with A2A agents, which can outlast their attempts.
    pub remote_work: TaskTracker,
}

impl Workshop {
    pub fn new(config: &Config) -> Arc<Self> {
        let runner = Runner::new(config);
        Arc::new(Self {
            home: config.folder.clone(),
            delegation: Delegation::default(),
            workspaces: Workspaces::new(config, runner.clone()),
            runner,
            remote_work: TaskTracker::new(),
        })
    }
}
