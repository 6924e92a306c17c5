//! The baseline: submit, work and review, with a stream after each, and no auction.

use std::time::{Duration, Instant};

use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::stream::{Config, RetentionPolicy};
use async_nats::jetstream::{self, Context};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tenderbus_tests::{Sandbox, plain_client};

use crate::Outcome;
use crate::echo::task;

/// How many writes each stage keeps in flight.
const IN_FLIGHT: usize = 1024;

/// Tasks a second, from the first submission to the last durable verdict.
pub async fn rate(tasks: usize, retention: RetentionPolicy) -> Outcome<f64> {
    let sandbox = Sandbox::empty();
    let broker = sandbox.broker().await;
    let url = broker.connection().nats_url;
    let (submitter, worker, reviewer) = (
        connect(&url).await,
        connect(&url).await,
        connect(&url).await,
    );
    for (name, retention) in [
        ("tasks", retention),
        ("results", retention),
        ("verdicts", RetentionPolicy::Limits),
    ] {
        submitter
            .create_stream(Config {
                name: name.into(),
                retention,
                ..Config::default()
            })
            .await?;
    }

    let started = Instant::now();
    let stages = [
        tokio::spawn(submit(submitter.clone(), "tasks", tasks)),
        tokio::spawn(relay(worker, ["tasks", "results"], tasks, work)),
        tokio::spawn(relay(reviewer, ["results", "verdicts"], tasks, review)),
    ];
    for stage in stages {
        stage.await??;
    }
    let took = started.elapsed();

    let stored = submitter
        .get_stream("verdicts")
        .await?
        .cached_info()
        .state
        .messages;
    broker.stop().await;
    if stored != tasks as u64 {
        return Err(format!("{stored} verdicts were stored for {tasks} tasks").into());
    }
    Ok(tasks as f64 / took.as_secs_f64())
}

pub async fn connect(url: &str) -> Context {
    let mut context = jetstream::new(plain_client(url).await.0);
    context.set_timeout(Duration::from_secs(60));
    context
}

async fn store(context: &Context, stream: &'static str, payload: String) -> Outcome<()> {
    context.publish(stream, payload.into()).await?.await?;
    Ok(())
}

pub async fn submit(context: Context, subject: &'static str, tasks: usize) -> Outcome<()> {
    let numbers = stream::iter(0..tasks).map(Ok);
    numbers
        .try_for_each_concurrent(IN_FLIGHT, |number| store(&context, subject, task(number)))
        .await
}

/// Takes each message from one stream, stores what `step` makes of it in another, and then acks it.
async fn relay(
    context: Context,
    [from, to]: [&'static str; 2],
    tasks: usize,
    step: fn(Value) -> Value,
) -> Outcome<()> {
    let config = pull::Config {
        durable_name: Some(to.into()),
        max_ack_pending: -1,
        ..pull::Config::default()
    };
    let consumer = context.create_consumer_on_stream(config, from).await?;
    let messages = consumer
        .stream()
        .max_messages_per_batch(IN_FLIGHT)
        .messages()
        .await?;
    let context = &context;
    messages
        .take(tasks)
        .err_into()
        .try_for_each_concurrent(IN_FLIGHT, |message| async move {
            store(
                context,
                to,
                step(serde_json::from_slice(&message.payload)?).to_string(),
            )
            .await?;
            message.ack().await
        })
        .await
}

fn work(task: Value) -> Value {
    json!({ "output": task.get("prompt"), "task": task })
}

fn review(result: Value) -> Value {
    json!({ "verified": result.get("output") == result.pointer("/task/check/equals"), "result": result })
}
