//! Measures `tenderbus run` beside a plain JetStream work queue, on brokers with the same settings.
//!
//! `make bench` runs it. The market's time is that of the whole command: starting the broker,
//! reading the file and printing every record. The queue's is only that of its tasks.

mod gateway;
mod plan;
mod queue;
mod vote;

use std::error::Error;
use std::time::Instant;

use async_nats::jetstream::stream::RetentionPolicy;
use serde_json::json;
use tenderbus_tests::Sandbox;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const MARKET_TASKS: usize = 200_000;
/// Fewer, since the queue is at its steady rate within a second.
const QUEUE_TASKS: usize = 20_000;
const RUNS: usize = 3;
const AGENTS: usize = 3;
const PRICE: &str = "price = { task = 0.001 }";
const WALLET: &str = "[market]\npayer = \"w\"\n[[wallet]]\nname = \"w\"\nbalance = 1000\n";

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

#[tokio::main]
async fn main() -> Outcome<()> {
    match Vec::from_iter(std::env::args().skip(1)).as_slice() {
        [] => measure_market().await,
        [part] if part == "plans" => plans().await,
        [part, litellm] if part == "gateway" => {
            gateway::compare(&std::path::absolute(litellm)?).await
        }
        _ => Err("usage: tenderbus-bench [plans | gateway PATH_OF_LITELLM]".into()),
    }
}

async fn measure_market() -> Outcome<()> {
    println!(
        "Tasks a second, with a sync before every acknowledgement; the median of {RUNS} runs."
    );
    // A work queue removes each message once it is done. Keeping them saves the broker that write.
    let removing = median("JetStream queue, removing done messages", async || {
        queue::rate(QUEUE_TASKS, RetentionPolicy::WorkQueue).await
    })
    .await?;
    let keeping = median("JetStream queue, keeping done messages", async || {
        queue::rate(QUEUE_TASKS, RetentionPolicy::Limits).await
    })
    .await?;
    let market = median("tenderbus run, 3 agents", async || {
        market_rate("", "").await
    })
    .await?;
    println!(
        "tenderbus is {:.1} times as fast as the faster queue.",
        market / removing.max(keeping)
    );
    let paying = median("the same, priced and paid from a wallet", async || {
        market_rate(WALLET, PRICE).await
    })
    .await?;
    println!(
        "That is {:.0}% of the rate without money.",
        paying / market * 100.0
    );
    median(
        &format!("Milliseconds for a vote of {} echo agents", vote::VOTERS),
        vote::milliseconds,
    )
    .await?;
    plans().await
}

async fn plans() -> Outcome<()> {
    median("Milliseconds for a 1,000-step fan-out", async || {
        plan::milliseconds(1_000, |_| 0).await
    })
    .await?;
    median("Milliseconds for a 100-step chain", async || {
        plan::milliseconds(100, |step| step - 1).await
    })
    .await?;
    Ok(())
}

async fn median(name: &str, measure: impl AsyncFn() -> Outcome<f64>) -> Outcome<f64> {
    let mut rates = [0.0; RUNS];
    for rate in &mut rates {
        *rate = measure().await?;
    }
    rates.sort_by(f64::total_cmp);
    let [lowest, median, highest] = rates;
    println!("{name:<42}{median:>9.0}  ({lowest:.0} to {highest:.0})");
    Ok(median)
}

/// The task that both systems are given.
fn task(number: usize) -> String {
    let prompt = format!("task {number}");
    json!({ "id": format!("t{number}"), "prompt": prompt, "check": { "equals": prompt } })
        .to_string()
}

fn echo_agent(number: usize, more: &str) -> String {
    format!(
        "[[agent]]\nname = \"echo-{number}\"\ndomains = [\"*\"]\necho = true\nslots = 1024\n{more}\n"
    )
}

/// The rate of a market with this start to its config, whose agents have these further lines.
async fn market_rate(config: &str, agent_lines: &str) -> Outcome<f64> {
    let agents = (1..=AGENTS).map(|number| echo_agent(number, agent_lines));
    let sandbox = Sandbox::new(&(config.to_owned() + &agents.collect::<String>()));
    sandbox.write(
        "tasks.jsonl",
        (0..MARKET_TASKS)
            .map(|number| task(number) + "\n")
            .collect::<String>(),
    );

    let started = Instant::now();
    let finished = sandbox.tenderbus(&["run", "tasks.jsonl", "--json"]).await;
    let took = started.elapsed();

    let verified = finished
        .exited(0)
        .json()
        .iter()
        .filter(|record| record["verified"] == true)
        .count();
    if verified != MARKET_TASKS {
        return Err(format!("only {verified} of {MARKET_TASKS} tasks were verified").into());
    }
    Ok(MARKET_TASKS as f64 / took.as_secs_f64())
}
