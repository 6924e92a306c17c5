//! Checked echo tasks through each door, beside a plain JetStream work queue and Celery.

use async_nats::jetstream::stream::RetentionPolicy;
use serde_json::Value;
use tenderbus_tests::{Sandbox, until};

use crate::echo::{self, AGENTS, WALLET};
use crate::figure::{Figures, RUNS};
use crate::{Outcome, celery, grpc, queue};

const TASKS: usize = 200_000;
/// Fewer, since the queue is at its steady rate within a second.
const QUEUE_TASKS: usize = 20_000;

const QUEUE: &str = "JetStream queue";
const REMOVING_QUEUE: &str = "JetStream queue that removes done messages";
const CELERY: &str = "Celery";
const RUN: &str = "run";
const PAID: &str = "run, priced and paid from a wallet";
const FEW_SLOTS: &str = "run, 16 slots an agent";
const MANY_AGENTS: &str = "run, 32 agents";
const SDK: &str = "SDK, one task a call";
const GRPC: &str = "gRPC stream";
const HTTP: &str = "POST /v1/tasks";
const FEW_INSTANCES: &str = "3 instances";
const MANY_INSTANCES: &str = "100 instances";
const CELERY_P50: &str = "Celery's p50";
const P50: &str = "p50, one in flight";
const P99: &str = "p99, one in flight";
const BUSY_P99: &str = "p99 at half of saturation";

pub async fn compare() -> Outcome<()> {
    let mut figures = Figures::default();
    for run in 1..=RUNS {
        eprintln!("Run {run} of {RUNS}");
        measure_peers(&mut figures).await?;
        measure_runs(&mut figures).await?;
        measure_calls(&mut figures).await?;
        figures.add(FEW_INSTANCES, pool_rate(3).await?);
        figures.add(MANY_INSTANCES, pool_rate(100).await?);
    }
    println!("Tasks a second: the median of {RUNS} runs, and their range.");
    figures.show(QUEUE);
    figures.show(REMOVING_QUEUE);
    figures.show(CELERY);
    for door in [
        RUN,
        SDK,
        GRPC,
        HTTP,
        MANY_AGENTS,
        FEW_SLOTS,
        FEW_INSTANCES,
        MANY_INSTANCES,
    ] {
        figures.show_against(door, QUEUE);
    }
    figures.show_against(RUN, CELERY);
    figures.show_against(PAID, RUN);
    figures.show_against(MANY_INSTANCES, FEW_INSTANCES);
    println!("Milliseconds from submission to result.");
    figures.show(CELERY_P50);
    figures.show_against(P50, CELERY_P50);
    figures.show(P99);
    figures.show(BUSY_P99);
    Ok(())
}

async fn measure_peers(figures: &mut Figures) -> Outcome<()> {
    // A work queue removes each message once it is done. Keeping them saves the broker that write.
    for (name, retention) in [
        (QUEUE, RetentionPolicy::Limits),
        (REMOVING_QUEUE, RetentionPolicy::WorkQueue),
    ] {
        figures.add(name, queue::rate(QUEUE_TASKS, retention).await?);
    }
    let celery = celery::measure().await?;
    figures.add(CELERY, number(&celery, "/per_second")?);
    figures.add(CELERY_P50, number(&celery, "/p50_ms")?);
    Ok(())
}

async fn measure_runs(figures: &mut Figures) -> Outcome<()> {
    let plain = echo::agents(AGENTS, "");
    let priced = echo::agents(AGENTS, "price = { task = 0.001 }");
    for (name, config, tasks) in [
        (RUN, plain.clone(), TASKS),
        (PAID, WALLET.to_owned() + &priced, TASKS),
        (MANY_AGENTS, echo::agents(32, ""), TASKS),
        (FEW_SLOTS, plain.replace("1024", "16"), TASKS / 4),
    ] {
        let sandbox = echo::market(&config, tasks, echo::task);
        figures.add(name, echo::rate(&sandbox, &["run"], tasks).await?);
    }
    Ok(())
}

async fn measure_calls(figures: &mut Figures) -> Outcome<()> {
    let (sandbox, tasks) = (Sandbox::empty(), TASKS.to_string());
    let own = sandbox
        .tenderbus(&["bench", "--json", "--tasks", &tasks])
        .await;
    let own = own.exited(0).json().remove(0);
    for (name, pointer) in [
        (SDK, "/calls_per_second"),
        (HTTP, "/http_per_second"),
        (P50, "/alone/p50_ms"),
        (P99, "/alone/p99_ms"),
        (BUSY_P99, "/half_load/p99_ms"),
    ] {
        figures.add(name, number(&own, pointer)?);
    }
    figures.add(GRPC, grpc::rate(TASKS).await?);
    Ok(())
}

/// The rate of `submit --wait` on one agent, whose instances are each a process.
async fn pool_rate(instances: usize) -> Outcome<f64> {
    let sandbox = echo::market(&echo::agents(1, ""), TASKS, echo::task);
    let up = sandbox.up(&["--without", "bidder-agent"]).await;
    let start = |_| sandbox.spawn("tenderbus-bidder-agent", &[]);
    let pool = Vec::from_iter((0..instances).map(start));
    until("every instance", async || {
        let agents = sandbox.tenderbus(&["agents", "--json"]).await.json();
        agents.iter().any(|agent| agent["instances"] == instances)
    })
    .await;
    let rate = echo::rate(&sandbox, &["submit", "--wait"], TASKS).await;
    drop(pool);
    up.terminate().await;
    rate
}

fn number(figures: &Value, pointer: &str) -> Outcome<f64> {
    let number = figures.pointer(pointer).and_then(Value::as_f64);
    Ok(number.ok_or_else(|| format!("{figures} has no {pointer}"))?)
}
