//! A market at rest, and one that has been given 100,000 or 1,000,000 tasks at once.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::json;
use tenderbus_tests::{Process, Sandbox};

use crate::Outcome;
use crate::echo::{self, AGENTS, FILE};
use crate::figure::{median, milliseconds_since, rounded};

const SIZES: [usize; 2] = [100_000, 1_000_000];
const IDLE: Duration = Duration::from_secs(20);
const COMMANDS: [&[&str]; 9] = [
    &["status", "t1234"],
    &["explain", "t1234"],
    &["status"],
    &["agents"],
    &["reputation"],
    &["wallet"],
    &["submit", "--prompt", "one more", "--wait"],
    &["outcomes"],
    &["backup", "market.backup"],
];

pub async fn measure() -> Outcome<()> {
    let cold = median(async || {
        let sandbox = echo::market(&echo::agents(AGENTS, ""), 1, echo::task);
        Ok(1e3 / echo::rate(&sandbox, &["run"], 1).await?)
    });
    show("run of one task from cold, ms", cold.await?);
    idle().await?;
    for tasks in SIZES {
        println!("With {tasks} tasks whose prompts have 200 bytes:");
        let sandbox = echo::market(&echo::agents(AGENTS, ""), tasks, task);
        let up = work_off_backlog(&sandbox, tasks).await?;
        let up = restart(&sandbox, up).await?;
        for command in COMMANDS {
            let name = format!("{}, ms", command.join(" "));
            show(&name, median(async || time(&sandbox, command).await).await?);
        }
        up.terminate().await;
    }
    Ok(())
}

fn task(number: usize) -> String {
    let (word, id) = (format!("task {number}."), format!("t{number}"));
    // Unlike padding, this does not compress to nothing.
    let noise = blake3::hash(id.as_bytes()).to_hex().repeat(3);
    let prompt = format!("{:.200}", format!("{word} {noise}"));
    json!({ "id": id, "prompt": prompt, "check": { "contains": word } }).to_string()
}

async fn idle() -> Outcome<()> {
    let sandbox = Sandbox::new(&echo::agents(AGENTS, ""));
    let up = sandbox.up(&[]).await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    let before = cpu_time(&up)?;
    tokio::time::sleep(IDLE).await;
    let share = (cpu_time(&up)? - before).div_duration_f64(IDLE);
    show("an idle up, % of a core", share * 100.0);
    show("an idle up, MiB", memory(&up, "VmRSS")?);
    up.terminate().await;
    Ok(())
}

/// Submits every task while no agent is there, and then lets the agents in.
async fn work_off_backlog(sandbox: &Sandbox, tasks: usize) -> Outcome<Process> {
    let up = sandbox.up(&["--without", "bidder-agent"]).await;
    let api = sandbox.api().await;
    let client = tenderbus_client::Client::connect(sandbox.bus().await, "default").await?;
    let started = Instant::now();
    let (mut submit, mut peak) = (sandbox.spawn("tenderbus", &["submit", FILE]), 0.0);
    while submit.is_running() {
        peak = memory(&submit, "VmHWM").unwrap_or(peak);
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    submit.finish().await.exited(0);
    let _agents = sandbox.spawn("tenderbus-bidder-agent", &[]);
    loop {
        let totals = client.overview().await?.totals;
        match totals.failed + totals.held {
            0 if totals.done == tasks as u64 => break,
            0 => tokio::time::sleep(Duration::from_millis(10)).await,
            _ => {
                return Err(
                    format!("a task failed: {}", api.get("/v1/tasks?limit=1").await.text).into(),
                );
            }
        }
    }
    show("tasks a second", crate::figure::rate_since(started, tasks));
    show("the most memory of up, MiB", memory(&up, "VmHWM")?);
    show("the most memory of submit, MiB", peak);
    Ok(up)
}

/// Kills the market and its broker, so that neither has the chance to prepare.
async fn restart(sandbox: &Sandbox, mut up: Process) -> Outcome<Process> {
    let broker = up.broker_pid().ok_or("the broker has gone")?;
    tenderbus_tests::signal(broker, tenderbus_tests::Signal::KILL);
    up.kill();
    let started = Instant::now();
    let up = sandbox.up(&[]).await;
    sandbox.tenderbus(&["status", "t1"]).await.exited(0);
    show(
        "restart after kill -9, until status answers, ms",
        milliseconds_since(started),
    );
    Ok(up)
}

async fn time(sandbox: &Sandbox, arguments: &[&str]) -> Outcome<f64> {
    let mut command = tokio::process::Command::from(sandbox.command("tenderbus", arguments));
    let started = Instant::now();
    let output = command.output().await?;
    let took = milliseconds_since(started);
    let _ = fs::remove_file(sandbox.path("market.backup"));
    match output.status.success() {
        true => Ok(took),
        false => Err(String::from_utf8_lossy(&output.stderr).into()),
    }
}

/// A line of Linux's account of a process's memory, in MiB.
fn memory(process: &Process, name: &str) -> Outcome<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", process.pid()))?;
    let line = status.lines().find(|line| line.starts_with(name));
    let kib = line.and_then(|line| line.split_whitespace().nth(1));
    Ok(kib.ok_or("no such line")?.parse::<f64>()? / 1024.0)
}

fn cpu_time(process: &Process) -> Outcome<Duration> {
    let mut nanos = 0;
    for thread in fs::read_dir(format!("/proc/{}/task", process.pid()))? {
        let counts = fs::read_to_string(thread?.path().join("schedstat"))?;
        nanos += counts
            .split(' ')
            .next()
            .unwrap_or_default()
            .parse::<u64>()?;
    }
    Ok(Duration::from_nanos(nanos))
}

fn show(name: &str, figure: f64) {
    println!("{name:<56}{:>10}", rounded(figure));
}
