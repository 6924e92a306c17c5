//! An agent's reputation as users read it. The fields are the public JSON of `reputation`.

use serde::Serialize;
use tenderbus_core::domain;
use tenderbus_core::reputation::counts;
use tenderbus_proto::{AgentRecord, PassCount, WorkRecord};

/// All that the market has learned of one agent.
#[derive(Clone, Debug, Serialize)]
pub struct Standing<'a> {
    /// Its name.
    pub agent: &'a str,
    /// Its checked work in all domains.
    #[serde(flatten)]
    pub overall: Work,
    /// The dollars that its bids expected its attempts to cost.
    pub quoted: f64,
    /// The dollars that they did cost.
    pub billed: f64,
    /// `billed` over `quoted`: 1 for an honest price.
    pub price_honesty: Option<f64>,
    /// How long its recent attempts took on average.
    pub typical_seconds: Option<f64>,
    /// Its latest verdicts, oldest first: true for a pass.
    pub history: &'a [bool],
    /// When it last worked, in RFC 3339.
    pub last_at: String,
    /// Its checked work in each domain, counting all below that domain.
    pub domains: Vec<DomainWork<'a>>,
}

/// An agent's checked work in one domain.
#[derive(Clone, Debug, Serialize)]
pub struct DomainWork<'a> {
    /// The domain.
    pub domain: &'a str,
    /// The work.
    #[serde(flatten)]
    pub work: Work,
}

/// Checked work.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Work {
    /// All of it.
    #[serde(flatten)]
    pub all: Rate,
    /// The tasks that no agent had failed before.
    pub first_try: Rate,
    /// The tasks that one had.
    pub repost: Rate,
    /// The mean confidence that its bids claimed.
    pub claimed: Option<f64>,
    /// `claimed` less the pass rate: above 0 for an agent that overrates itself.
    pub overconfidence: Option<f64>,
}

/// Passes out of attempts.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Rate {
    /// How many passed.
    pub passes: u64,
    /// How many were checked.
    pub attempts: u64,
    /// Null if none was.
    pub pass_rate: Option<f64>,
}

impl<'a> Standing<'a> {
    /// The public form of a record.
    pub fn new(record: &'a AgentRecord) -> Self {
        let (quoted, billed) = (record.quoted.dollars(), record.billed.dollars());
        let domains = record.domains.iter();
        Self {
            agent: &record.agent,
            overall: Work::new(&record.overall),
            quoted,
            billed,
            price_honesty: (quoted > 0.0).then(|| billed / quoted),
            typical_seconds: record.pace.map(|pace| pace.mean_seconds),
            history: &record.history,
            last_at: record.last_at.to_string(),
            domains: domains
                .map(|(domain, work)| DomainWork {
                    domain,
                    work: Work::new(work),
                })
                .collect(),
        }
    }

    /// Its domains, less each prefix whose work all lies in one longer domain, and so repeats that.
    pub fn distinct_domains(&self) -> impl Iterator<Item = &DomainWork<'a>> {
        self.domains.iter().filter(|prefix| {
            !self.domains.iter().any(|below| {
                below.domain != prefix.domain
                    && below.work.all.attempts == prefix.work.all.attempts
                    && domain::prefixes(below.domain).any(|path| path == prefix.domain)
            })
        })
    }
}

impl Work {
    fn new(work: &WorkRecord) -> Self {
        let (passes, attempts) = counts(work);
        let all = Rate::new(PassCount { passes, attempts });
        let claimed = (attempts > 0).then(|| work.claimed / attempts as f64);
        Self {
            all,
            first_try: Rate::new(work.first_tries),
            repost: Rate::new(work.reposts),
            claimed,
            overconfidence: claimed
                .zip(all.pass_rate)
                .map(|(claimed, real)| claimed - real),
        }
    }
}

impl Rate {
    fn new(PassCount { passes, attempts }: PassCount) -> Self {
        Self {
            passes,
            attempts,
            pass_rate: (attempts > 0).then(|| passes as f64 / attempts as f64),
        }
    }
}
