//! One way into the market for each account, so that its requests travel in batches.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tenderbus_bus::Bus;
use tenderbus_client::Client;
use tenderbus_proto::Profile;
use tokio::sync::{Mutex, RwLock};

use crate::error::{Error, Result};

/// How long the agents' profiles are relied on before the market is asked again.
const FRESH: Duration = Duration::from_secs(2);
/// Callers take turns to ask, so a market that is away must not cost each a wait of its own.
const PATIENCE: Duration = Duration::from_secs(12);

pub struct Accounts {
    bus: Bus,
    known: RwLock<HashMap<String, Arc<Account>>>,
}

pub struct Account {
    /// Has the account's own rights, and no more.
    pub client: Client,
    /// Has the rights of a service, which relayed requests need.
    pub relays: Client,
    profiles: Mutex<Option<(Instant, Arc<[Profile]>)>>,
}

impl Accounts {
    pub fn new(bus: Bus) -> Self {
        Self {
            bus,
            known: RwLock::default(),
        }
    }

    pub async fn get(&self, name: &str) -> Result<Arc<Account>> {
        if let Some(account) = self.known.read().await.get(name) {
            return Ok(Arc::clone(account));
        }
        let (client, relays) = tokio::try_join!(
            Client::connect(self.bus.clone(), name),
            Client::for_errands(self.bus.clone(), name)
        )?;
        let account = Arc::new(Account {
            client,
            relays,
            profiles: Mutex::default(),
        });
        let mut known = self.known.write().await;
        Ok(Arc::clone(known.entry(name.to_owned()).or_insert(account)))
    }
}

impl Account {
    /// The market's agents. They are read again if they are stale, or if `suffices` says no.
    pub async fn profiles(&self, suffices: impl Fn(&[Profile]) -> bool) -> Result<Arc<[Profile]>> {
        let asked_at = Instant::now();
        let reading = async {
            let mut kept = self.profiles.lock().await;
            if let Some((read_at, profiles)) = &*kept
                && (*read_at >= asked_at || asked_at < *read_at + FRESH && suffices(profiles))
            {
                return Ok(Arc::clone(profiles));
            }
            let read_at = Instant::now();
            let agents = self.client.overview().await?.agents;
            let profiles: Arc<[_]> = agents.into_iter().map(|agent| agent.profile).collect();
            *kept = Some((read_at, Arc::clone(&profiles)));
            Ok(profiles)
        };
        let read = tokio::time::timeout(PATIENCE, reading).await;
        read.map_err(|_| Error::unavailable("the market is not answering"))?
    }
}
