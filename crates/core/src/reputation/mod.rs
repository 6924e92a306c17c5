//! What the market has learned of its agents: a deterministic fold over outcomes.

mod belief;
mod record;
#[cfg(test)]
mod tests;
mod trail;

use std::collections::BTreeMap;

use tenderbus_proto::{AgentRecord, Message, Money, Outcome, Probation, Span, Standings};

pub(crate) use belief::{expected_price, lost_form, pass_rate};
pub use record::{MAX_DOMAINS, counts};

/// How many first jobs' worth of good faith a price band starts with.
const GOOD_FAITH: f64 = 8.0;

/// The share of first jobs that a price band must pass to keep the market's whole trust.
const FAIR_START: f64 = 0.5;

/// The records of every agent that has worked in a shard.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reputation {
    through: u64,
    clock: u64,
    probation: BTreeMap<u32, Probation>,
    agents: BTreeMap<String, AgentRecord>,
}

impl Reputation {
    /// The format of a checkpoint. It rises whenever the fold changes, so that the records are
    /// rebuilt from the journal.
    pub const FORMAT: u32 = 1;

    /// The records in a checkpoint, unless it is of another format or damaged.
    pub fn from_checkpoint(format: u32, bytes: &[u8]) -> Option<Self> {
        let standings = Standings::decode(bytes).ok()?;
        (format == Self::FORMAT).then(|| standings.into())
    }

    /// Learns from one outcome.
    pub fn record(&mut self, outcome: &Outcome) {
        if !self.agents.contains_key(&outcome.agent) {
            let record = AgentRecord {
                agent: outcome.agent.clone(),
                ..AgentRecord::default()
            };
            self.agents.insert(outcome.agent.clone(), record);
        }
        let Some(record) = self.agents.get_mut(&outcome.agent) else {
            return;
        };
        if outcome.passed.is_some() && !outcome.repost && !outcome.correction {
            self.clock += 1;
        }
        if let (None, Some(passed)) = (record.trust, outcome.passed) {
            let band = self.probation.entry(price_band(outcome.quote)).or_default();
            record.trust = Some(trust_in(band));
            (record.failed_at, record.failed_first_try_at) = (self.clock, self.clock);
            band.first_jobs.attempts += 1;
            band.first_jobs.passes += u64::from(passed);
            if !passed {
                band.failed_at = self.clock;
            }
        }
        record::learn(record, outcome, self.clock);
    }

    /// Notes that the outcomes of the journal's entries up to `entry` have been recorded.
    pub fn advance(&mut self, entry: u64) {
        self.through = self.through.max(entry);
    }

    /// The last journal entry that these records include.
    pub fn through(&self) -> u64 {
        self.through
    }

    /// Takes in records from the reputation service, all of them or some. Those that are older
    /// than what is known are ignored, so messages may be repeated or come from any replica.
    pub fn update(&mut self, standings: Standings) {
        let is_latest = standings.through >= self.through;
        if is_latest {
            self.through = standings.through;
            self.clock = standings.clock;
            self.probation = standings.probation;
        }
        for record in standings.agents {
            let known = self.agent(&record.agent);
            if is_latest || known.is_none_or(|known| known.revision < record.revision) {
                self.agents.insert(record.agent.clone(), record);
            }
        }
    }

    /// Every record, by name.
    pub fn standings(&self) -> Standings {
        self.standings_with(self.agents().cloned().collect())
    }

    /// A message that carries only these records.
    pub fn standings_with(&self, agents: Vec<AgentRecord>) -> Standings {
        Standings {
            through: self.through,
            clock: self.clock,
            probation: self.probation.clone(),
            agents,
        }
    }

    /// Every agent that has done any work, by name.
    pub fn agents(&self) -> impl Iterator<Item = &AgentRecord> {
        self.agents.values()
    }

    /// An agent's record, if it has done any work.
    pub fn agent(&self, name: &str) -> Option<&AgentRecord> {
        self.agents.get(name)
    }

    /// An agent's verified passes and attempts, over all of its work.
    pub fn verified(&self, agent: &str) -> (u64, u64) {
        self.agent(agent)
            .map_or((0, 0), |record| counts(&record.overall))
    }

    /// How long an agent's recent attempts took on average.
    pub fn typical_time(&self, agent: &str) -> Option<Span> {
        let pace = self.agent(agent)?.pace?;
        Some(Span::from_secs_f64(pace.mean_seconds))
    }

    /// The share of the usual prior that a bidder gets. A name with no checked work answers for
    /// the newcomers before it at its price, so an agent gains nothing by dropping a bad name.
    pub(crate) fn trust(&self, record: Option<&AgentRecord>, quote: Money) -> f64 {
        let own = record.and_then(|record| record.trust);
        own.unwrap_or_else(|| self.probation.get(&price_band(quote)).map_or(1.0, trust_in))
    }

    /// How many tasks the market has checked since a bidder last failed, or a newcomer like it did.
    pub(crate) fn since_failure(
        &self,
        record: Option<&AgentRecord>,
        quote: Money,
        repost: bool,
    ) -> u64 {
        let failed_at = match record.filter(|record| record.trust.is_some()) {
            Some(record) if repost => record.failed_at,
            // Reposts are hard, so failing them must not put off a trial on an ordinary task.
            Some(record) => record.failed_first_try_at,
            None => self
                .probation
                .get(&price_band(quote))
                .map_or(0, |band| band.failed_at),
        };
        self.clock.saturating_sub(failed_at)
    }
}

/// Prices within a factor of two share a band.
fn price_band(quote: Money) -> u32 {
    quote.nanos().checked_ilog2().map_or(0, |log| log + 1)
}

fn trust_in(band: &Probation) -> f64 {
    let jobs = band.first_jobs;
    let rate = (jobs.passes as f64 + GOOD_FAITH * FAIR_START) / (jobs.attempts as f64 + GOOD_FAITH);
    (rate / FAIR_START).min(1.0)
}

impl From<Standings> for Reputation {
    fn from(standings: Standings) -> Self {
        let mut reputation = Self::default();
        reputation.update(standings);
        reputation
    }
}
