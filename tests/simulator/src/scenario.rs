//! Everything that one run of the simulator is made from.

use tenderbus_core::settings::{ListedAgent, Settings};
use tenderbus_proto::{Ending, Money, Profile, Span, Submit, Tariff};

#[derive(Clone, Debug, Default)]
pub struct Scenario {
    pub seed: u64,
    pub settings: Settings,
    pub agents: Vec<Agent>,
    /// What the owner does, and how long after the start.
    pub deeds: Vec<(Span, Deed)>,
    pub faults: Faults,
    /// Whether the owner ever answers a held task.
    pub owner_rules: bool,
    /// The least time between an idle solicitor's steps, to get through long scenarios.
    pub tick: Span,
}

#[derive(Clone, Debug)]
pub enum Deed {
    Submit(Submit),
    /// Cancels the task with this id.
    Cancel(String),
}

/// How often things go wrong, until they stop.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    pub last_for: Span,
    /// The shares of messages that are dropped, repeated, and held up for seconds.
    pub drops: f64,
    pub repeats: f64,
    pub delays: f64,
    /// The chance each second that a process crashes or pauses.
    pub upsets: f64,
}

/// How an agent behaves.
#[derive(Clone, Debug)]
pub struct Agent {
    pub profile: Profile,
    pub instances: usize,
    pub slots: u32,
    pub joins_after: Span,
    /// The share of its results that pass.
    pub skill: f64,
    /// An attempt takes from the first of these to the second.
    pub takes: (Span, Span),
    /// Other ends than delivery, each with its chance.
    pub mishaps: Vec<(Ending, f64)>,
    pub retry_after: Option<Span>,
    /// The chance that an attempt submits a child.
    pub delegates: f64,
    /// The lowest price for a task that it will name in an open auction.
    pub floor: Option<Money>,
    pub answers_lots: bool,
    pub answers_awards: bool,
}

impl Agent {
    /// One reliable instance with one slot, which serves every domain and takes a second.
    pub fn new(name: &str, dollars: f64) -> Self {
        let tariff = Tariff::flat(Money::from_dollars(dollars).unwrap_or_default());
        Self {
            profile: Profile {
                name: name.into(),
                domains: vec!["*".into()],
                tariff,
                ..Profile::default()
            },
            instances: 1,
            slots: 1,
            joins_after: Span::ZERO,
            skill: 1.0,
            takes: (Span::from_secs(1), Span::from_secs(1)),
            mishaps: Vec::new(),
            retry_after: None,
            delegates: 0.0,
            floor: None,
            answers_lots: true,
            answers_awards: true,
        }
    }
}

impl Scenario {
    /// A market with these agents in its config, and no faults.
    pub fn with(agents: Vec<Agent>) -> Self {
        let listed = |agent: &Agent| ListedAgent {
            profile: agent.profile.clone(),
            quality: None,
        };
        let settings = Settings {
            agents: agents.iter().map(listed).collect(),
            ..Settings::default()
        };
        Self {
            settings,
            agents,
            ..Self::default()
        }
    }
}
