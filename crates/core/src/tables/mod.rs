//! The two decision tables that settle a task. They are data: the rows that are shown are the
//! rows that run. In both, the first row that matches decides.

mod cell;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value, json};
use tenderbus_proto::{Action, Money, Settlement, Verdict};

use self::cell::{Cell, Input};

const FLAG: Input = Input::OneOf(&["false", "true"]);

const SETTLEMENT: Layout<5> = Layout {
    name: "settlement",
    inputs: [
        ("verdict", Input::OneOf(&["pending", "fail", "pass"])),
        ("escrowed", FLAG),
        ("auto_approve", FLAG),
        ("within_ceiling", FLAG),
        ("reposts_left", Input::Count),
    ],
    output: "action",
};

const CEILING: Layout<1> = Layout {
    name: "ceiling",
    inputs: [("credit_score", Input::Count)],
    output: "ceiling",
};

const STANDARD_SETTLEMENT: [[&str; 6]; 7] = [
    ["pending", "-", "-", "-", "-", "wait"],
    ["fail", "-", "-", "-", ">0", "refund_repost"],
    ["fail", "false", "-", "-", "0", "fail"],
    ["fail", "true", "-", "-", "0", "manual_review"],
    ["pass", "-", "false", "-", "-", "manual_review"],
    ["pass", "true", "-", "false", "-", "manual_review"],
    ["pass", "-", "-", "-", "-", "auto_release"],
];

const STANDARD_CEILING: [[&str; 2]; 4] = [
    ["<875", "50"],
    ["[875..949]", "60"],
    ["[950..1074]", "75"],
    [">=1075", "100"],
];

const ACTIONS: [Action; 5] = [
    Action::Wait,
    Action::RefundRepost,
    Action::Fail,
    Action::ManualReview,
    Action::AutoRelease,
];

/// The most rows that a table may have.
pub const MAX_ROWS: usize = 200;

/// The decision tables of a market.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tables {
    settlement: Vec<Row<5, Action>>,
    ceiling: Vec<Row<1, Money>>,
}

/// What the settlement table is asked about an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    /// Unchecked work enters as a pass, and a lost attempt as pending.
    pub verdict: Verdict,
    /// Whether the agent is paid only for accepted work.
    pub escrowed: bool,
    /// Whether the task lets good work through without its owner.
    pub auto_approve: bool,
    /// Whether the amount due is at most the agent's [`Tables::ceiling`].
    pub within_ceiling: bool,
    /// 0 also when no other agent is eligible.
    pub reposts_left: u32,
}

/// A table that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("row {row} of the {table} table {problem}")]
pub struct TableError {
    table: &'static str,
    /// The row at fault, from 1.
    pub row: usize,
    problem: String,
}

/// An agent's credit score, from 300 to 1099, given its passes among its verified attempts.
pub fn credit_score(passes: u64, attempts: u64) -> u64 {
    let earned = 800 * u128::from(passes.min(attempts)) / (u128::from(attempts) + 10);
    300 + earned as u64
}

impl Tables {
    /// Replaces the settlement table. A row is `verdict`, `escrowed`, `auto_approve`,
    /// `within_ceiling`, `reposts_left` and `action`.
    pub fn set_settlement<S: AsRef<str>>(
        &mut self,
        rows: &[impl AsRef<[S]>],
    ) -> Result<(), TableError> {
        let forms = ACTIONS.map(Action::name).join(", ");
        self.settlement = SETTLEMENT.parse(rows, &forms, |text| {
            ACTIONS.into_iter().find(|action| action.name() == text)
        })?;
        Ok(())
    }

    /// Replaces the ceiling table. A row is `credit_score` and an amount in dollars.
    pub fn set_ceiling<S: AsRef<str>>(
        &mut self,
        rows: &[impl AsRef<[S]>],
    ) -> Result<(), TableError> {
        self.ceiling = CEILING.parse(rows, "an amount of dollars, such as 50", |text| {
            Money::from_dollars(text.parse().ok()?).ok()
        })?;
        Ok(())
    }

    /// The largest escrow that is released to an agent with this record without the owner's say.
    /// Zero if no row matches.
    pub fn ceiling(&self, passes: u64, attempts: u64) -> Money {
        first_match(&self.ceiling, [credit_score(passes, attempts)])
            .map_or(Money::ZERO, |(_, ceiling)| ceiling)
    }

    /// What follows a verdict. If no row matches, the owner decides.
    pub fn settle(&self, facts: &Facts) -> Settlement {
        let verdict = match facts.verdict {
            Verdict::Pending | Verdict::Lost => 0,
            Verdict::Fail => 1,
            Verdict::Pass | Verdict::Unchecked => 2,
        };
        let inputs = [
            verdict,
            facts.escrowed.into(),
            facts.auto_approve.into(),
            facts.within_ceiling.into(),
            facts.reposts_left.into(),
        ];
        let (row, action) =
            first_match(&self.settlement, inputs).unwrap_or((0, Action::ManualReview));
        Settlement {
            action: action.into(),
            row,
        }
    }

    /// Both tables, as a JSON array of objects with `table`, `hit_policy` and `rows`.
    pub fn to_json(&self) -> String {
        json!([
            SETTLEMENT.to_json(&self.settlement, |action| action.name().into()),
            CEILING.to_json(&self.ceiling, |ceiling| ceiling.dollars().into()),
        ])
        .to_string()
    }
}

impl Default for Tables {
    fn default() -> Self {
        let mut tables = Self {
            settlement: Vec::new(),
            ceiling: Vec::new(),
        };
        let read = tables
            .set_settlement(&STANDARD_SETTLEMENT)
            .and(tables.set_ceiling(&STANDARD_CEILING));
        debug_assert_eq!(read, Ok(()));
        tables
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Row<const N: usize, Output> {
    cells: Vec<Cell>,
    output: Output,
}

/// The number of the first row that matches, from 1, and its output.
fn first_match<const N: usize, Output: Copy>(
    rows: &[Row<N, Output>],
    inputs: [u64; N],
) -> Option<(u32, Output)> {
    (1..).zip(rows).find_map(|(number, row)| {
        let mut tests = row.cells.iter().zip(inputs);
        tests
            .all(|(cell, input)| cell.admits(input))
            .then_some((number, row.output))
    })
}

/// The columns of a table.
struct Layout<const N: usize> {
    name: &'static str,
    inputs: [(&'static str, Input); N],
    output: &'static str,
}

impl<const N: usize> Layout<N> {
    fn parse<S: AsRef<str>, Output>(
        &self,
        rows: &[impl AsRef<[S]>],
        output_forms: &str,
        parse_output: impl Fn(&str) -> Option<Output>,
    ) -> Result<Vec<Row<N, Output>>, TableError> {
        let parse_row = |texts: &[S]| {
            let Some((output, inputs)) = texts.split_last().filter(|(_, rest)| rest.len() == N)
            else {
                let columns = self.inputs.map(|(name, _)| name).join(", ");
                return Err(format!(
                    "has {} cells; write one each for {columns}, {}",
                    texts.len(),
                    self.output
                ));
            };
            let cells = inputs.iter().zip(self.inputs).map(|(text, (name, input))| {
                Cell::parse(text.as_ref(), input)
                    .ok_or_else(|| bad_cell(name, text.as_ref(), &input.forms()))
            });
            Ok(Row {
                cells: cells.collect::<Result<_, _>>()?,
                output: parse_output(output.as_ref().trim())
                    .ok_or_else(|| bad_cell(self.output, output.as_ref(), output_forms))?,
            })
        };
        let error = |row, problem| TableError {
            table: self.name,
            row,
            problem,
        };
        if rows.len() > MAX_ROWS {
            let problem = format!("is past the limit of {MAX_ROWS} rows");
            return Err(error(MAX_ROWS + 1, problem));
        }
        (1..)
            .zip(rows)
            .map(|(number, row)| parse_row(row.as_ref()).map_err(|problem| error(number, problem)))
            .collect()
    }

    fn to_json<Output: Copy>(
        &self,
        rows: &[Row<N, Output>],
        show_output: impl Fn(Output) -> Value,
    ) -> Value {
        let rows = (1..).zip(rows).map(|(number, row): (u32, _)| {
            let mut object = Map::from_iter([("row".to_owned(), number.into())]);
            for ((name, _), cell) in self.inputs.iter().zip(&row.cells) {
                object.insert((*name).to_owned(), cell.to_json());
            }
            object.insert(self.output.to_owned(), show_output(row.output));
            object
        });
        json!({"table": self.name, "hit_policy": "FIRST", "rows": rows.collect::<Vec<_>>()})
    }
}

fn bad_cell(column: &str, text: &str, forms: &str) -> String {
    format!("has {column} = {text:?}; write {forms}")
}
