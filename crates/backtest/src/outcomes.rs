//! A table of how each agent did on each task.

use std::collections::{HashMap, HashSet};

use tenderbus_proto::Money;

/// How one agent did on one task.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// The task's id.
    pub task: String,
    /// The task's domain. That of a task's first row counts.
    pub domain: String,
    /// The agent's name.
    pub agent: String,
    /// Whether its result was right.
    pub success: bool,
    /// What the attempt cost.
    pub cost: Money,
    /// What it claimed beforehand, from 0 to 1.
    pub confidence: f64,
}

/// A second row for the same task and agent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{agent:?} already has a row for task {task:?}; keep one, or give each try a task id of its own"
)]
pub struct Repeated {
    task: String,
    agent: String,
}

/// Tasks, each with the results of the agents that bid on it.
#[derive(Clone, Debug, Default)]
pub struct Outcomes {
    pub(crate) agents: Vec<Agent>,
    pub(crate) cases: Vec<Case>,
}

/// An agent, as its rows show it in hindsight.
#[derive(Clone, Debug)]
pub(crate) struct Agent {
    pub name: String,
    /// Its mean cost, since no bidder knows beforehand what a task will cost it.
    pub quote: Money,
    /// Its pass rate, pulled toward a half so that one lucky row does not make it the strongest.
    pub strength: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub domain: String,
    /// In the order of their agents.
    pub cells: Vec<Cell>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cell {
    /// An index into `Outcomes::agents`.
    pub agent: usize,
    pub success: bool,
    pub cost: Money,
    pub confidence: f64,
}

impl Outcomes {
    /// How many tasks there are.
    pub fn task_count(&self) -> usize {
        self.cases.len()
    }

    /// How many agents there are.
    pub fn agent_count(&self) -> usize {
        self.agents.len()
    }

    /// The share of task and agent pairs that have a row.
    pub fn coverage(&self) -> f64 {
        let rows: usize = self.cases.iter().map(|case| case.cells.len()).sum();
        rows as f64 / (self.task_count() * self.agent_count()).max(1) as f64
    }

    /// The lowest and the highest quote, leaving out free agents.
    pub(crate) fn price_range(&self) -> Option<(Money, Money)> {
        let quotes = self.agents.iter().map(|agent| agent.quote);
        let paid = quotes.filter(|quote| !quote.is_zero());
        paid.clone().min().zip(paid.max())
    }
}

/// Collects rows, in any order, into [`Outcomes`].
#[derive(Debug, Default)]
pub struct Builder {
    cases: Vec<Case>,
    totals: Vec<Totals>,
    task_places: HashMap<String, usize>,
    agent_places: HashMap<String, usize>,
    filled: HashSet<(usize, usize)>,
}

#[derive(Debug, Default)]
struct Totals {
    name: String,
    rows: u64,
    passes: u64,
    cost: Money,
}

impl Builder {
    /// Adds one row.
    pub fn add(&mut self, row: Row) -> Result<(), Repeated> {
        let task = place(&mut self.task_places, &row.task);
        let agent = place(&mut self.agent_places, &row.agent);
        if !self.filled.insert((task, agent)) {
            let Row { task, agent, .. } = row;
            return Err(Repeated { task, agent });
        }
        if task == self.cases.len() {
            let (domain, cells) = (row.domain, Vec::new());
            self.cases.push(Case { domain, cells });
        }
        if agent == self.totals.len() {
            self.totals.push(Totals {
                name: row.agent,
                ..Totals::default()
            });
        }
        if let (Some(case), Some(totals)) = (self.cases.get_mut(task), self.totals.get_mut(agent)) {
            totals.rows += 1;
            totals.passes += u64::from(row.success);
            totals.cost += row.cost;
            case.cells.push(Cell {
                agent,
                success: row.success,
                cost: row.cost,
                confidence: row.confidence,
            });
        }
        Ok(())
    }

    /// The table of all rows added.
    pub fn finish(mut self) -> Outcomes {
        for case in &mut self.cases {
            case.cells.sort_by_key(|cell| cell.agent);
        }
        let agents = self.totals.into_iter().map(|totals| Agent {
            name: totals.name,
            quote: totals.cost.scaled(1, totals.rows),
            strength: (totals.passes + 1) as f64 / (totals.rows + 2) as f64,
        });
        Outcomes {
            agents: agents.collect(),
            cases: self.cases,
        }
    }
}

/// Numbers names in the order in which they first appear.
fn place(places: &mut HashMap<String, usize>, name: &str) -> usize {
    let next = places.len();
    *places.entry(name.to_owned()).or_insert(next)
}
