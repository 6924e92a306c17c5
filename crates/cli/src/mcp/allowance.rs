//! What an assistant may spend, and which tasks are its own.

use schemars::JsonSchema;
use serde::Serialize;
use tenderbus_proto::{Money, Overview, Timestamp};

/// What the name of each day's batch begins with.
const DAILY: &str = "mcp/";

#[derive(Clone)]
pub struct Allowance {
    pub budget: Money,
    /// Absent for a batch each day.
    batch: Option<String>,
}

/// The money that the user has given you, in dollars. Only the user can raise it.
#[derive(Serialize, JsonSchema)]
pub struct Budget {
    limit: f64,
    spent: f64,
    /// What is neither spent nor set aside for work under way.
    left: f64,
    /// Whether it starts afresh at midnight UTC.
    daily: bool,
}

impl Allowance {
    pub fn new(budget: Money, batch: Option<String>) -> Self {
        Self { budget, batch }
    }

    /// The batch that work goes into now.
    pub fn batch(&self) -> String {
        self.batch.clone().unwrap_or_else(|| {
            let now = Timestamp::now().to_string();
            format!("{DAILY}{}", now.split('T').next().unwrap_or_default())
        })
    }

    pub fn owns(&self, batch: &str) -> bool {
        match &self.batch {
            Some(own) => batch == own,
            None => (batch.strip_prefix(DAILY))
                .is_some_and(|day| day.chars().all(|it| it.is_ascii_digit() || it == '-')),
        }
    }

    pub fn standing(&self, overview: &Overview) -> Budget {
        let name = self.batch();
        let batch = overview.batches.iter().find(|batch| batch.name == name);
        let totals = batch.map(|batch| batch.totals).unwrap_or_default();
        Budget {
            limit: self.budget.dollars(),
            spent: totals.spent.dollars(),
            left: (self.budget - totals.spent - totals.reserved)
                .max(Money::ZERO)
                .dollars(),
            daily: self.batch.is_none(),
        }
    }
}
