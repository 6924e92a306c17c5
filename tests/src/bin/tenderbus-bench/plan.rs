//! How long a plan takes, from its submission to its durable record.

use std::time::Instant;

use tenderbus_bus::DEFAULT_ACCOUNT;
use tenderbus_client::Client;
use tenderbus_proto::{Plan, State, Step, TaskSpec};
use tenderbus_tests::Sandbox;

use crate::Outcome;

/// The milliseconds that the first plan takes in a new market of these `agents`. Each of its steps
/// but the first needs the one that `input` names.
pub async fn milliseconds(agents: &str, steps: usize, input: fn(usize) -> usize) -> Outcome<f64> {
    let sandbox = Sandbox::new(agents);
    let _up = sandbox.up(&[]).await;
    let client = Client::connect(sandbox.bus().await, DEFAULT_ACCOUNT).await?;
    let step = |number: usize| Step {
        name: format!("s{number}"),
        title: format!("Step {number}"),
        needs: (number > 0)
            .then(|| format!("s{}", input(number)))
            .into_iter()
            .collect(),
        ..Step::default()
    };
    let plan = Plan {
        steps: (0..steps).map(step).collect(),
        ..Plan::default()
    };
    let spec = TaskSpec {
        plan: Some(plan.into()),
        ..TaskSpec::new("Benchmark")
    };

    let started = Instant::now();
    let record = client.run(spec).await?;
    let took = started.elapsed();

    match client
        .steps(&record)
        .await?
        .iter()
        .filter(|it| it.state() == State::Done)
        .count()
    {
        done if done == steps => Ok(took.as_secs_f64() * 1000.0),
        done => Err(format!("only {done} of {steps} steps were done").into()),
    }
}
