//! Whether the services of a process are ready for work.

use std::collections::BTreeSet;

use tokio::sync::watch;

/// One service's hold on the readiness of its process.
#[derive(Clone, Default)]
pub struct Health {
    service: &'static str,
    unready: watch::Sender<BTreeSet<&'static str>>,
}

impl Health {
    /// Says whether this service can do its job.
    pub fn set_ready(&self, is_ready: bool) {
        self.unready.send_if_modified(|unready| match is_ready {
            true => unready.remove(self.service),
            false => unready.insert(self.service),
        });
    }

    /// Waits until every service of the process is ready.
    pub async fn all_ready(&self) {
        let _ = self.unready.subscribe().wait_for(BTreeSet::is_empty).await;
    }

    /// The services of the process that are not ready.
    pub fn unready(&self) -> Vec<&'static str> {
        self.unready.borrow().iter().copied().collect()
    }

    pub(crate) fn enrol(&self, service: &'static str) -> Self {
        let health = Self {
            service,
            unready: self.unready.clone(),
        };
        health.set_ready(false);
        health
    }
}
