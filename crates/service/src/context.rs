//! What a service is given to run with.

use std::path::PathBuf;
use std::sync::Arc;

use tenderbus_bus::Bus;
use tenderbus_core::settings::Mode;
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::{Health, Metrics, Site};

/// A service's surroundings, the same in its own binary as under `tenderbus up`.
#[derive(Clone)]
pub struct Context {
    /// The connection to the broker.
    pub bus: Bus,
    /// The config file.
    pub config: Arc<Config>,
    /// What the market is there for.
    pub mode: Mode,
    /// Whether this process holds the data folder's lock and started the broker.
    pub sole_host: bool,
    /// The `--data` folder, which need not exist.
    pub data_dir: PathBuf,
    /// Cancelled when the service is to drain and return.
    pub shutdown: CancellationToken,
    /// Where the service says that it is ready.
    pub health: Health,
    /// Where the service registers its metrics.
    pub metrics: Metrics,
    /// Where the service mounts its HTTP routes.
    pub site: Site,
}

impl Context {
    /// The context of a process in [`Mode::Service`] that is not a sole host.
    pub fn new(bus: Bus, config: Arc<Config>, data_dir: PathBuf) -> Self {
        Self {
            bus,
            config,
            mode: Mode::Service,
            sole_host: false,
            data_dir,
            shutdown: CancellationToken::new(),
            health: Health::default(),
            metrics: Metrics::default(),
            site: Site::default(),
        }
    }

    /// The context of one service in this process. The process is not ready until that service
    /// is. Its `shutdown` follows this one's, and can also be cancelled alone.
    pub fn for_service(&self, name: &'static str) -> Self {
        Self {
            shutdown: self.shutdown.child_token(),
            health: self.health.enrol(name),
            ..self.clone()
        }
    }
}
