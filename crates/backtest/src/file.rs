//! Outcome files: a table with one row for each task and agent.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use tenderbus_core::domain;
use tenderbus_formats::sheet::as_text;
use tenderbus_formats::table::{self, Table, is_slip};
use tenderbus_formats::{Fault, Field, Problem, Refused, composed, document, unknown_name};
use tenderbus_proto::{Task, Verdict};

use crate::{Builder, Outcomes, Row};

const COLUMNS: [&str; 6] = [
    "task",
    "domain",
    "agent",
    "success",
    "cost_usd",
    "confidence",
];

/// Reads the file called `name`. One with a bad row is refused whole.
pub fn read(name: &str, bytes: &[u8]) -> Result<Outcomes, Refused> {
    let refuse = |problem| Refused::new(name, vec![problem]);
    let text = document(bytes).map_err(refuse)?;
    let table = Table::new(&text, &COLUMNS).map_err(refuse)?;
    let mut reader = Reader::new(&table).map_err(refuse)?;
    let mut builder = Builder::default();
    let add = |row: Result<table::Row, Problem>| {
        let row = row?;
        let added = match reader.row(&row) {
            Ok(Some(read)) => builder
                .add(read)
                .map_err(|error| Fault::new(error.to_string())),
            other => other.map(drop),
        };
        added.map_err(|fault| fault.at(row.line))
    };
    let problems: Vec<_> = table.rows().map(add).filter_map(Result::err).collect();
    if !problems.is_empty() {
        return Err(Refused::new(name, problems));
    }
    let outcomes = builder.finish();
    if outcomes.task_count() == 0 {
        return Err(refuse(
            table.problem(Fault::new("no outcome follows the header")),
        ));
    }
    Ok(outcomes)
}

/// Where each column is.
struct Reader<'a> {
    table: &'a Table<'a>,
    task: usize,
    domain: Option<usize>,
    agent: usize,
    success: usize,
    cost: usize,
    confidence: Option<usize>,
    /// Each agent's name as it was first written, by its lower case.
    spellings: HashMap<String, String>,
}

impl<'a> Reader<'a> {
    fn new(table: &'a Table) -> Result<Self, Problem> {
        // To pass over a misspelt column would give every row the default.
        let absent = || COLUMNS.iter().filter(|it| table.column(it).is_none());
        let is_misspelt =
            |name: &&str| absent().any(|it| is_slip(name, it) || name.starts_with(it));
        if let Some(name) = table.others(&COLUMNS).find(is_misspelt) {
            return Err(table.problem(unknown_name("column", name, &COLUMNS)));
        }
        Ok(Self {
            table,
            spellings: HashMap::new(),
            task: table.require("task")?,
            domain: table.column("domain"),
            agent: table.require("agent")?,
            success: table.require("success")?,
            cost: table.require("cost_usd")?,
            confidence: table.column("confidence"),
        })
    }

    /// Nothing if `success` is blank: the agent then does not bid, as if the row were missing.
    fn row(&mut self, row: &table::Row) -> Result<Option<Row>, Fault> {
        let field = |column| self.table.field(row, column);
        let given = |column: Option<usize>| column.map(field).filter(|field| !field.is_absent());
        let Some(success) = given(Some(self.success)) else {
            return Ok(None);
        };
        let agent = name(&field(self.agent))?;
        let first = self.spellings.entry(agent.to_lowercase());
        let first = first.or_insert_with(|| agent.clone());
        if *first != agent {
            let complaint = format_args!("is {first:?} above; spell each agent one way");
            return Err(field(self.agent).fault(complaint));
        }
        Ok(Some(Row {
            task: name(&field(self.task))?,
            domain: given(self.domain)
                .map_or(Ok(domain::GENERAL.into()), |field| read_domain(&field))?,
            agent,
            success: read_success(&success)?,
            cost: field(self.cost).money()?,
            confidence: given(self.confidence).map_or(Ok(1.0), |field| field.share())?,
        }))
    }
}

fn name(field: &Field) -> Result<String, Fault> {
    match field.source().trim() {
        "" => Err(field.fault("is empty; every row names its task and its agent")),
        name => Ok(composed(name).into()),
    }
}

fn read_domain(field: &Field) -> Result<String, Fault> {
    domain::normalize(&composed(field.source())).map_err(|error| Fault::new(error.to_string()))
}

fn read_success(field: &Field) -> Result<bool, Fault> {
    let verdict = || field.choice(&[("pass", true), ("fail", false)]);
    let number = || field.whole(0, 1).map(|number: u8| number == 1);
    let success = field.flag().or_else(|_| verdict()).or_else(|_| number());
    success.map_err(|_| field.fault("is neither 1 nor 0"))
}

/// The passed and failed attempts of a market's tasks, as rows.
#[derive(Debug, Default)]
pub struct Export {
    seen: HashSet<(String, String)>,
}

impl Export {
    /// A task's rows, but for any cell that an earlier task of the same name has filled.
    pub fn rows(&mut self, task: &Task) -> Vec<Row> {
        let name = match task.batch.as_str() {
            "" => task.spec.id.clone(),
            batch => format!("{batch}/{}", task.spec.id),
        };
        let attempts = task.attempts.iter();
        attempts
            .filter(|attempt| matches!(attempt.verdict(), Verdict::Pass | Verdict::Fail))
            .filter(|attempt| self.seen.insert((name.clone(), attempt.agent.clone())))
            .map(|attempt| Row {
                task: name.clone(),
                domain: task.spec.domain.clone(),
                agent: attempt.agent.clone(),
                success: attempt.verdict() == Verdict::Pass,
                cost: attempt.cost,
                confidence: attempt.confidence,
            })
            .collect()
    }
}

/// Writes rows as a file that [`read`] takes.
pub fn write(to: impl Write, rows: &[Row]) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(to);
    writer.write_record(COLUMNS)?;
    for row in rows {
        let names =
            [&row.task, &row.domain, &row.agent].map(|name| as_text(name.into()).into_owned());
        let figures = [f64::from(row.success), row.cost.dollars(), row.confidence];
        writer.write_record(
            names
                .into_iter()
                .chain(figures.map(|figure| figure.to_string())),
        )?;
    }
    writer.flush()
}

#[cfg(test)]
mod tests {
    use tenderbus_proto::{Attempt, Money, TaskSpec};

    use super::*;

    fn cells(text: &str) -> Vec<(String, bool, f64, f64)> {
        let cases = read("t.csv", text.as_bytes()).unwrap().cases;
        let cells = cases
            .iter()
            .flat_map(|case| case.cells.iter().map(move |cell| (case, cell)));
        cells
            .map(|(case, cell)| {
                (
                    case.domain.clone(),
                    cell.success,
                    cell.cost.dollars(),
                    cell.confidence,
                )
            })
            .collect()
    }

    #[test]
    fn a_spreadsheet_reads_like_the_plain_file() {
        let plain =
            "task,domain,agent,success,cost_usd,confidence\nt,code,a,1,0.5,0.9\nt,code,b,0,2,\n";
        let saved = "\u{feff}Results\r\n\r\nAgent;Task;Cost USD;Success;Domain;Confidence\r\n\
                     a;t;$0,50;TRUE;Code;90%\r\nb;t;2;fail;code;\r\nc;t;;;code;\r\n";
        let expected = [
            ("code".into(), true, 0.5, 0.9),
            ("code".into(), false, 2.0, 1.0),
        ];
        assert_eq!(cells(plain), expected);
        assert_eq!(cells(saved), expected);
    }

    #[test]
    fn every_bad_line_is_named() {
        let text =
            "task,agent,success,cost_usd\nt,a,1,1\nt,a,0,1\nt,b,0.5,1\nt,c,1,-1\nt,,1,1\nt,d,1,\n";
        let refused = read("t.csv", text.as_bytes()).unwrap_err();
        let lines: Vec<_> = refused
            .problems()
            .iter()
            .map(|problem| problem.line)
            .collect();
        assert_eq!(lines, [3, 4, 5, 6, 7]);
    }

    #[test]
    fn a_slip_makes_no_second_agent_and_loses_no_column() {
        let read = |text: &str| {
            read(
                "t.csv",
                format!("task,agent,success,cost_usd{text}").as_bytes(),
            )
        };
        assert_eq!(read("\nt,é,1,1\nu,e\u{301},1,1").unwrap().agent_count(), 1);
        for (text, expected) in [
            ("\nt,a,1,1\nu,A,1,1", r#":3: agent = "A" is "a" above"#),
            (",Domian\nt,a,1,1,x", r#"did you mean "domain"?"#),
            (
                ",Confidence (%)\nt,a,1,1,90",
                r#"did you mean "confidence"?"#,
            ),
        ] {
            let refusal = read(text).unwrap_err().to_string();
            assert!(refusal.contains(expected), "{refusal}");
        }
    }

    #[test]
    fn a_file_with_nothing_to_replay_is_refused() {
        for text in [
            "",
            "task,agent,success,cost_usd\n",
            "task,agent,success\nt,a,1\n",
        ] {
            assert!(read("t.csv", text.as_bytes()).is_err(), "{text:?}");
        }
    }

    #[test]
    fn an_export_holds_each_verdict_once_and_no_formula() {
        let attempt = |agent: &str, verdict: Verdict| Attempt {
            agent: agent.into(),
            verdict: verdict.into(),
            cost: Money::from_nanos(15),
            confidence: 0.5,
            ..Attempt::default()
        };
        let task = Task {
            spec: TaskSpec {
                id: "=1,2".into(),
                domain: "x".into(),
                ..TaskSpec::default()
            },
            attempts: vec![
                attempt("a", Verdict::Fail),
                attempt("b", Verdict::Lost),
                attempt("b", Verdict::Pass),
            ],
            ..Task::default()
        };
        let (mut export, mut bytes) = (Export::default(), Vec::new());
        write(
            &mut bytes,
            &[export.rows(&task), export.rows(&task)].concat(),
        )
        .unwrap();
        let text = String::from_utf8(bytes).unwrap();
        assert!(text.contains("\n\"'=1,2\",x,a,0,"), "{text}");
        assert_eq!(
            cells(&text),
            [
                ("x".into(), false, 15e-9, 0.5),
                ("x".into(), true, 15e-9, 0.5)
            ]
        );
    }
}
