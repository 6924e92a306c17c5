//! What all the tabs of one account share: its client, its latest figures and their recent past.
//!
//! The figures are totals that the solicitor keeps anyway, so the cost of reading them does not
//! grow with the market's rate or its history.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tenderbus_bus::DEFAULT_ACCOUNT;
use tenderbus_client::Client;
use tenderbus_proto::{Activity, Money, Overview, Standings};
use tenderbus_service::Context;
use tokio::time::timeout;

use crate::error::{Error, Result};

/// How often the figures are sampled.
pub const TICK: Duration = Duration::from_secs(1);
/// How far back the charts reach, and how long an account is sampled after its last visit.
pub const WINDOW: Duration = Duration::from_secs(5 * 60);
/// Callers take turns to ask, so a market that is away must not cost each a wait of its own.
const PATIENCE: Duration = Duration::from_secs(12);
/// Pages do without reputation rather than wait for it.
const REPUTATION_PATIENCE: Duration = Duration::from_secs(2);

pub struct Accounts {
    context: Context,
    known: Mutex<HashMap<String, Arc<Account>>>,
}

pub struct Account {
    pub client: Client,
    overview: Cached<Overview>,
    standings: Cached<Standings>,
    samples: Mutex<VecDeque<Sample>>,
    visited_at: Mutex<Instant>,
}

/// An account's figures at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub at: Instant,
    pub ended: u64,
    pub backlog: u64,
    pub spent: Money,
    pub results: u64,
    pub verified: u64,
    pub saved: Money,
}

/// An answer of the market, and when it was asked for.
struct Cached<T>(tokio::sync::Mutex<Option<(Instant, Arc<T>)>>);

impl Accounts {
    pub fn new(context: &Context) -> Self {
        Self {
            context: context.clone(),
            known: Mutex::default(),
        }
    }

    pub async fn get(&self, name: &str) -> Result<Arc<Account>> {
        if let Some(account) = lock(&self.known).get(name) {
            *lock(&account.visited_at) = Instant::now();
            return Ok(Arc::clone(account));
        }
        let client = Client::connect(self.context.bus.clone(), name).await?;
        let mut known = lock(&self.known);
        let account = known.entry(name.to_owned()).or_insert_with(|| {
            let account = Arc::new(Account::new(client));
            let sampling = Arc::clone(&account).sample(name == DEFAULT_ACCOUNT);
            let shutdown = self.context.shutdown.clone();
            tokio::spawn(shutdown.run_until_cancelled_owned(sampling));
            account
        });
        Ok(Arc::clone(account))
    }
}

impl Account {
    fn new(client: Client) -> Self {
        Self {
            client,
            overview: Cached(None.into()),
            standings: Cached(None.into()),
            samples: Mutex::default(),
            visited_at: Instant::now().into(),
        }
    }

    /// The market as it stood at most `age` ago.
    pub async fn overview(&self, age: Duration) -> Result<Arc<Overview>> {
        let reading = self.overview.get(age, self.client.overview());
        (timeout(PATIENCE, reading).await).map_err(|_| Error::away("it is not answering"))?
    }

    /// The agents' records, unless the reputation service is away.
    pub async fn standings(&self) -> Option<Arc<Standings>> {
        let reading = self.standings.get(TICK, self.client.reputation());
        timeout(REPUTATION_PATIENCE, reading).await.ok()?.ok()
    }

    /// The samples of the last [`WINDOW`], oldest first.
    pub fn samples(&self) -> Vec<Sample> {
        lock(&self.samples).iter().copied().collect()
    }

    async fn sample(self: Arc<Self>, always: bool) {
        loop {
            let is_watched = always || lock(&self.visited_at).elapsed() < WINDOW;
            let mut latest = None;
            if is_watched {
                latest = self.overview(Duration::ZERO).await.ok();
            }
            self.note(latest.as_deref());
            tokio::time::sleep(TICK).await;
        }
    }

    fn note(&self, overview: Option<&Overview>) {
        let mut samples = lock(&self.samples);
        samples.retain(|sample| sample.at.elapsed() <= WINDOW);
        samples.extend(overview.map(Sample::of));
    }
}

impl Sample {
    fn of(overview: &Overview) -> Self {
        let Activity {
            ended,
            results,
            verified,
            paid,
            at_dearest,
            ..
        } = overview.activity;
        let totals = overview.totals;
        Self {
            at: Instant::now(),
            ended,
            backlog: totals.queued + totals.working + totals.reviewing,
            spent: totals.spent,
            results,
            verified,
            saved: at_dearest - paid,
        }
    }
}

impl<T> Cached<T> {
    /// All who queue up behind one reading share the next.
    async fn get(
        &self,
        age: Duration,
        read: impl Future<Output = Result<T, tenderbus_client::Error>>,
    ) -> Result<Arc<T>> {
        let wanted_at = Instant::now();
        let mut kept = self.0.lock().await;
        if let Some((asked_at, answer)) = &*kept
            && *asked_at + age >= wanted_at
        {
            return Ok(Arc::clone(answer));
        }
        let (asked_at, answer) = (Instant::now(), Arc::new(read.await?));
        *kept = Some((asked_at, Arc::clone(&answer)));
        Ok(answer)
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
