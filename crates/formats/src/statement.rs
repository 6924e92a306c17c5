//! What was spent, summed by month, wallet, task or agent.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::{Map, Value};
use tenderbus_proto::event::Change;
use tenderbus_proto::{Charged, Event, Money};

use crate::sheet::as_text;

const AMOUNTS: [&str; 3] = ["spent", "estimated", "overrun"];

/// Something that charges are grouped by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    /// The calendar month in UTC, as `2027-01`.
    Month,
    /// The wallet that paid; empty for a task with no payer.
    Wallet,
    /// The task that its owner submitted, which also bears the cost of its reviews and children.
    Task,
    /// The agent that was paid.
    Agent,
}

impl Key {
    /// Each key, with its name.
    pub const ALL: [(&str, Self); 4] = [
        ("month", Self::Month),
        ("wallet", Self::Wallet),
        ("task", Self::Task),
        ("agent", Self::Agent),
    ];

    fn columns(self) -> &'static [&'static str] {
        match self {
            Self::Month => &["month"],
            Self::Wallet => &["wallet"],
            Self::Task => &["batch", "task"],
            Self::Agent => &["agent"],
        }
    }

    fn cells(self, event: &Event, charge: &Charged) -> Vec<String> {
        match self {
            Self::Month => vec![month_of(event)],
            Self::Wallet => vec![charge.wallet.clone()],
            Self::Task => vec![charge.root.batch.clone(), charge.root.id.clone()],
            Self::Agent => vec![charge.agent.clone()],
        }
    }
}

/// Which charges a statement has, and how it groups them.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// A row for each combination of these.
    pub keys: Vec<Key>,
    /// Only this wallet.
    pub wallet: Option<String>,
    /// Only this month.
    pub month: Option<String>,
}

/// Sums of charges. Of what was `spent`, part may be `estimated`, and part an `overrun`.
#[derive(Clone, Debug)]
pub struct Statement {
    scope: Scope,
    rows: BTreeMap<Vec<String>, [Money; 3]>,
}

impl Statement {
    /// A statement with no rows yet.
    pub fn new(scope: Scope) -> Self {
        let rows = BTreeMap::new();
        Self { scope, rows }
    }

    /// Adds an event, if it is a charge within the scope.
    pub fn add(&mut self, event: &Event) {
        let Some(Change::Charged(charge)) = &event.change else {
            return;
        };
        let Scope {
            keys,
            wallet,
            month,
        } = &self.scope;
        if wallet
            .as_ref()
            .is_some_and(|wallet| *wallet != charge.wallet)
            || month
                .as_ref()
                .is_some_and(|month| *month != month_of(event))
        {
            return;
        }
        let cells = keys.iter().flat_map(|key| key.cells(event, charge));
        let [spent, estimated, overrun] = self.rows.entry(cells.collect()).or_default();
        *spent += charge.amount;
        *overrun += charge.overrun;
        if charge.estimated {
            *estimated += charge.amount;
        }
    }

    /// Writes the statement as CSV, with exact amounts and no cell that a spreadsheet would run.
    pub fn write_csv(&self, to: impl Write) -> io::Result<()> {
        let mut writer = csv::Writer::from_writer(to);
        writer.write_record(self.columns())?;
        for (cells, amounts) in &self.rows {
            let cells = cells.iter().map(|cell| as_text(cell.into()).into_owned());
            let amounts = amounts.map(|amount| amount.to_string().replace('$', ""));
            writer.write_record(cells.chain(amounts))?;
        }
        writer.flush()
    }

    /// The rows as JSON objects.
    pub fn records(&self) -> impl Iterator<Item = Map<String, Value>> {
        self.rows.iter().map(|(cells, amounts)| {
            let cells = cells.iter().map(|cell| Value::from(cell.as_str()));
            let values = cells.chain(amounts.map(|amount| amount.dollars().into()));
            self.columns().map(String::from).zip(values).collect()
        })
    }

    fn columns(&self) -> impl Iterator<Item = &'static str> {
        let keys = self.scope.keys.iter().flat_map(|key| key.columns());
        keys.copied().chain(AMOUNTS)
    }
}

fn month_of(event: &Event) -> String {
    format!("{:.7}", event.at.to_string())
}

#[cfg(test)]
mod tests {
    use tenderbus_proto::{TaskName, Timestamp};

    use super::*;

    fn csv(scope: Scope) -> String {
        let mut statement = Statement::new(scope);
        for (day, wallet, id) in [
            (0, "a", "=1+1"),
            (30, "a", "=1+1"),
            (31, "a", "t"),
            (31, "b", "t"),
        ] {
            let charge = Charged {
                wallet: wallet.into(),
                amount: Money::from_nanos(100_000_001),
                estimated: day == 30,
                root: TaskName {
                    id: id.into(),
                    ..TaskName::default()
                },
                ..Charged::default()
            };
            statement.add(&Event {
                at: Timestamp::from_unix_micros(day * 86_400_000_000),
                change: Some(Change::Charged(charge.into())),
                ..Event::default()
            });
        }
        let mut written = Vec::new();
        statement.write_csv(&mut written).unwrap();
        String::from_utf8(written).unwrap()
    }

    #[test]
    fn charges_are_summed_exactly_and_ids_stay_text() {
        let scope = Scope {
            keys: vec![Key::Month, Key::Task],
            wallet: Some("a".into()),
            month: None,
        };
        let expected = "month,batch,task,spent,estimated,overrun\n\
                        1970-01,,'=1+1,0.200000002,0.100000001,0.00\n\
                        1970-02,,t,0.100000001,0.00,0.00\n";
        assert_eq!(csv(scope), expected);
    }

    #[test]
    fn a_month_leaves_out_the_others() {
        let scope = Scope {
            keys: vec![Key::Wallet],
            wallet: None,
            month: Some("1970-02".into()),
        };
        assert!(csv(scope).ends_with("\na,0.100000001,0.00,0.00\nb,0.100000001,0.00,0.00\n"));
    }
}
