//! Plain publishes to `tenderbus.submit`, beside the same to a stream that nobody reads.

use std::time::{Duration, Instant};

use async_nats::jetstream::stream::Config;
use tenderbus_bus::DEFAULT_ACCOUNT;
use tenderbus_client::Client;
use tenderbus_tests::{Sandbox, in_time};

use crate::echo::{self, AGENTS};
use crate::figure::{Figures, RUNS, rate_since};
use crate::{Outcome, queue};

const TASKS: usize = 30_000;
const BROKER: &str = "the broker alone";
const MARKET: &str = "tenderbus.submit, until every task is done";

pub async fn compare() -> Outcome<()> {
    let mut figures = Figures::default();
    for _ in 0..RUNS {
        figures.add(BROKER, broker_rate().await?);
        figures.add(MARKET, market_rate().await?);
    }
    println!("Acknowledged publishes a second.");
    figures.show(BROKER);
    figures.show_against(MARKET, BROKER);
    Ok(())
}

async fn broker_rate() -> Outcome<f64> {
    let sandbox = Sandbox::empty();
    let broker = sandbox.broker().await;
    let publisher = queue::connect(&broker.connection().nats_url).await;
    let stream = Config {
        name: "plain".into(),
        ..Config::default()
    };
    publisher.create_stream(stream).await?;
    let started = Instant::now();
    queue::submit(publisher, "plain", TASKS).await?;
    let rate = rate_since(started, TASKS);
    broker.stop().await;
    Ok(rate)
}

async fn market_rate() -> Outcome<f64> {
    let sandbox = Sandbox::new(&echo::agents(AGENTS, ""));
    let up = sandbox.up(&[]).await;
    let publisher = queue::connect(&sandbox.connection().await.nats_url).await;
    let client = Client::connect(sandbox.bus().await, DEFAULT_ACCOUNT).await?;
    let started = Instant::now();
    queue::submit(publisher, "tenderbus.submit", TASKS).await?;
    while in_time("the tasks", client.overview()).await?.totals.done < TASKS as u64 {
        if started.elapsed() > tenderbus_tests::PATIENCE {
            return Err("not every published task was done".into());
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    let rate = rate_since(started, TASKS);
    up.terminate().await;
    Ok(rate)
}
