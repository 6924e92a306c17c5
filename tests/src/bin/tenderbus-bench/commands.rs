//! A command agent beside `xargs -P`, with as many slots as that has processes.

use std::fs::File;
use std::time::Instant;

use tenderbus_tests::{Process, Sandbox};

use crate::figure::{Figures, RUNS, rate_since};
use crate::{Outcome, echo};

const SLOTS: &str = "16";

/// A command that prints its input: given on stdin by tenderbus, and as an argument by `xargs`.
struct Case {
    name: &'static str,
    reading: &'static [&'static str],
    given: &'static [&'static str],
    tasks: usize,
}

const CASES: [Case; 2] = [
    Case {
        name: "a shell that runs cat",
        reading: &["sh", "-c", "cat"],
        given: &["sh", "-c", "cat", "sh"],
        tasks: 5_000,
    },
    Case {
        name: "Python",
        reading: &["python3", "-c", "print(input())"],
        given: &["python3", "-c", "import sys; print(sys.argv[1])"],
        tasks: 100,
    },
];

pub async fn compare() -> Outcome<()> {
    for case in CASES {
        let mut figures = Figures::default();
        for _ in 0..RUNS {
            figures.add("xargs", xargs_rate(&case).await?);
            figures.add("run", market_rate(&case).await?);
        }
        println!("Runs a second of {}, {SLOTS} at once.", case.name);
        figures.show("xargs");
        figures.show_against("run", "xargs");
    }
    Ok(())
}

async fn xargs_rate(case: &Case) -> Outcome<f64> {
    let sandbox = Sandbox::empty();
    let lines = String::from_iter((0..case.tasks).map(|number| format!("task-{number}\n")));
    let mut xargs = sandbox.program("xargs", &[&["-P", SLOTS, "-n", "1"], case.given].concat());
    xargs.stdin(File::open(sandbox.write("lines", lines))?);
    let started = Instant::now();
    Process::start(&mut xargs).finish().await.exited(0);
    Ok(rate_since(started, case.tasks))
}

async fn market_rate(case: &Case) -> Outcome<f64> {
    let command = serde_json::to_string(case.reading)?;
    let config =
        format!("[[agent]]\nname = 'c'\ndomains = ['*']\ncommand = {command}\nslots = {SLOTS}");
    let sandbox = echo::market(&config, case.tasks, echo::task);
    echo::rate(&sandbox, &["run"], case.tasks).await
}
