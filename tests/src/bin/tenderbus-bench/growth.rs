//! Each other kind of job at its usual size and at ten times that.

use std::time::Instant;

use serde_json::json;
use tenderbus_tests::{Sandbox, shell_agent};

use crate::echo::{self, AGENTS};
use crate::figure::{median, milliseconds_since, rounded};
use crate::{Outcome, plan, vote};

pub async fn measure() -> Outcome<()> {
    println!("Milliseconds at the usual size, and at ten times it.");
    grow("steps side by side", 100, async |it| {
        plan::milliseconds(&echo::agents(AGENTS, ""), it, |_| 0).await
    })
    .await?;
    // An echo agent would repeat all the steps before, and so make the job itself quadratic.
    let terse = shell_agent("terse", "echo Done.", "");
    grow("steps in a chain", 100, async |it| {
        plan::milliseconds(&terse, it, |step| step - 1).await
    })
    .await?;
    grow("voters", 10, vote::milliseconds).await?;
    grow("reviewed tasks", 200, reviews).await?;
    grow("MiB in a prompt and its result", 3, payload).await?;
    grow("rows of CSV to --out", 20_000, spreadsheet).await?;
    grow("tasks, each in a domain of its own", 2_000, domains).await?;
    grow("tasks in a backtest of 7 agents", 6_000, backtest).await
}

async fn grow(name: &str, usual: usize, job: impl AsyncFn(usize) -> Outcome<f64>) -> Outcome<()> {
    let small = median(async || job(usual).await).await?;
    let large = median(async || job(10 * usual).await).await?;
    let (name, ratio) = (format!("{usual} {name}"), large / small);
    let [small, large] = [small, large].map(rounded);
    println!("{name:<46}{small:>10}{large:>10}{ratio:>8.1} x");
    Ok(())
}

/// The time of a command on a market that is up.
async fn submitting(sandbox: Sandbox, arguments: &[&str]) -> Outcome<f64> {
    let up = sandbox.up(&[]).await;
    let started = Instant::now();
    let submit = sandbox
        .tenderbus(&[&["submit", "--wait"], arguments].concat())
        .await;
    let took = milliseconds_since(started);
    submit.exited(0);
    up.terminate().await;
    Ok(took)
}

async fn reviews(tasks: usize) -> Outcome<f64> {
    let editor = shell_agent("editor", "echo APPROVE: fine.", "slots = 16");
    let config = echo::agents(1, "") + &editor;
    let task =
        |number| json!({"prompt": format!("task {number}"), "agent": "echo-0", "review": true});
    let sandbox = echo::market(&config, tasks, |number| task(number).to_string());
    submitting(sandbox, &[echo::FILE]).await
}

async fn payload(mebibytes: usize) -> Outcome<f64> {
    let words = (0..mebibytes << 14).map(|it| blake3::hash(&it.to_le_bytes()).to_string());
    let task = json!({"prompt": String::from_iter(words), "check": {"regex": "^[0-9a-f]+$"}});
    let sandbox = echo::market(&echo::agents(AGENTS, ""), 1, |_| task.to_string());
    submitting(sandbox, &[echo::FILE, "--json"]).await
}

async fn spreadsheet(rows: usize) -> Outcome<f64> {
    let sandbox = Sandbox::new(&echo::agents(AGENTS, ""));
    let lines = String::from_iter((0..rows).map(|row| format!("{row},Invoice {row}\n")));
    sandbox.write("rows.csv", format!("no,text\n{lines}"));
    let flags = [
        "--template",
        "Total: {{text}}",
        "--id",
        "no",
        "--out",
        "out.csv",
    ];
    submitting(sandbox, &[&["rows.csv"][..], &flags].concat()).await
}

async fn domains(tasks: usize) -> Outcome<f64> {
    let task = |it| json!({"prompt": "p", "domain": format!("d{it}"), "check": {"equals": "p"}});
    let sandbox = echo::market(&echo::agents(AGENTS, ""), tasks, |it| task(it).to_string());
    submitting(sandbox, &[echo::FILE]).await
}

async fn backtest(tasks: usize) -> Outcome<f64> {
    let row = |(task, agent): (usize, usize)| {
        let [luck, ..] = *blake3::hash(format!("{task} {agent}").as_bytes()).as_bytes();
        let success = u8::from(usize::from(luck) < 100 + 20 * agent);
        format!(
            "t{task},d{},a{agent},{success},0.00{}\n",
            task % 14,
            agent + 1
        )
    };
    let rows = (0..tasks).flat_map(|task| (0..7).map(move |agent| (task, agent)));
    let sandbox = Sandbox::empty();
    let header = "task,domain,agent,success,cost_usd\n".to_owned();
    sandbox.write("outcomes.csv", header + &String::from_iter(rows.map(row)));
    let started = Instant::now();
    let backtest = sandbox
        .tenderbus(&["backtest", "outcomes.csv", "--json"])
        .await;
    backtest.exited(0);
    Ok(milliseconds_since(started))
}
