//! What the doctor says of one part.

use std::io;

use serde::Serialize;

use crate::terminal::{Output, counted, one_line};

/// The most that is shown of a message, which may quote a whole web page.
const LONGEST: usize = 600;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// It may work, and could not be shown to.
    Warn,
    Fail,
}

/// How something stands and, unless it is well, the way out.
#[derive(Serialize)]
pub struct Verdict {
    status: Status,
    message: String,
    fix: Option<String>,
}

#[derive(Serialize)]
pub struct Finding {
    part: &'static str,
    name: Option<String>,
    #[serde(flatten)]
    verdict: Verdict,
}

impl Verdict {
    pub fn ok(message: impl ToString) -> Self {
        Self {
            status: Status::Ok,
            message: one_line(&message.to_string(), LONGEST),
            fix: None,
        }
    }

    pub fn warning(message: impl ToString, fix: impl ToString) -> Self {
        Self {
            status: Status::Warn,
            fix: Some(one_line(&fix.to_string(), LONGEST)),
            ..Self::ok(message)
        }
    }

    pub fn failure(message: impl ToString, fix: impl ToString) -> Self {
        Self {
            status: Status::Fail,
            ..Self::warning(message, fix)
        }
    }

    /// The finding on a `part` such as "agent". Its `name` is empty if there is only one.
    pub fn on(self, part: &'static str, name: &str) -> Finding {
        Finding {
            part,
            name: (!name.is_empty()).then(|| name.to_owned()),
            verdict: self,
        }
    }
}

impl Finding {
    pub fn is_failure(&self) -> bool {
        self.verdict.status == Status::Fail
    }
}

pub fn print(output: &mut Output, findings: &[Finding]) -> io::Result<()> {
    for Finding {
        part,
        name,
        verdict,
    } in findings
    {
        let status = match verdict.status {
            Status::Ok => "ok",
            Status::Warn => "WARN",
            Status::Fail => "FAIL",
        };
        let name = name
            .as_ref()
            .map_or_else(String::new, |name| format!(" {name}"));
        output.line(format_args!(
            "{status:4}  {part}{name}: {}",
            verdict.message
        ))?;
        if let Some(fix) = &verdict.fix {
            output.line(format_args!("      fix: {fix}"))?;
        }
    }
    let count = |status| {
        findings
            .iter()
            .filter(|it| it.verdict.status == status)
            .count()
    };
    output.line(format_args!(
        "\n{} and {}. No task was run.",
        counted(count(Status::Fail), "failure"),
        counted(count(Status::Warn), "warning")
    ))
}
