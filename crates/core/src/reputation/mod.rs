//! What the market has learned of its agents: a deterministic fold over outcomes.

mod record;

use std::collections::BTreeMap;

use tenderbus_proto::{AgentRecord, Evidence, Outcome, Span, Standings};

pub use record::{MAX_DOMAINS, counts, price_factor};

/// The records of every agent that has worked in a shard.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reputation {
    through: u64,
    probation: Evidence,
    agents: BTreeMap<String, AgentRecord>,
}

impl Reputation {
    /// Learns from one outcome.
    pub fn record(&mut self, outcome: &Outcome) {
        if !self.agents.contains_key(&outcome.agent) {
            let record = AgentRecord {
                agent: outcome.agent.clone(),
                ..AgentRecord::default()
            };
            self.agents.insert(outcome.agent.clone(), record);
        }
        let newcomer_prior = self.newcomer_prior();
        let Some(record) = self.agents.get_mut(&outcome.agent) else {
            return;
        };
        if let (None, Some(passed)) = (record.prior, outcome.passed) {
            record.prior = Some(newcomer_prior);
            self.probation.passes += f64::from(passed);
            self.probation.tries += record::weight(passed, outcome.repost);
        }
        record::learn(record, outcome);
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
        if standings.through >= self.through {
            self.through = standings.through;
            self.probation = standings.probation;
        }
        for record in standings.agents {
            let known = self.agent(&record.agent);
            if known.is_none_or(|known| known.revision < record.revision) {
                self.agents.insert(record.agent.clone(), record);
            }
        }
    }

    /// Every record, by name.
    pub fn standings(&self) -> Standings {
        self.standings_of(self.agents.keys().map(String::as_str))
    }

    /// The records of these agents.
    pub fn standings_of<'a>(&self, agents: impl IntoIterator<Item = &'a str>) -> Standings {
        let records = agents.into_iter().filter_map(|name| self.agent(name));
        Standings {
            through: self.through,
            probation: self.probation,
            agents: records.cloned().collect(),
        }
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

    /// The pass rate to expect of a name with no checked work.
    pub(crate) fn newcomer_prior(&self) -> f64 {
        (4.0 + self.probation.passes) / (5.0 + self.probation.tries)
    }
}

impl From<Standings> for Reputation {
    fn from(standings: Standings) -> Self {
        let mut reputation = Self::default();
        reputation.update(standings);
        reputation
    }
}
