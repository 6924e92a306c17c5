//! How long a vote of echo agents takes, from its submission to its durable record.
//!
//! An echo casts no valid ballot, but each is awarded, delivered, read and counted like any other.

use std::time::Instant;

use tenderbus_bus::DEFAULT_ACCOUNT;
use tenderbus_client::Client;
use tenderbus_proto::{TaskSpec, Vote};
use tenderbus_tests::Sandbox;

use crate::{Outcome, echo};

/// The milliseconds that the first vote in a new market takes.
pub async fn milliseconds(voters: usize) -> Outcome<f64> {
    let sandbox = Sandbox::new(&echo::agents(voters, ""));
    let _up = sandbox.up(&[]).await;
    let client = Client::connect(sandbox.bus().await, DEFAULT_ACCOUNT).await?;
    let vote = Vote {
        options: vec!["Postgres".into(), "SQLite".into()],
        voters: (0..voters).map(|number| format!("echo-{number}")).collect(),
        ..Vote::default()
    };
    let spec = TaskSpec {
        vote: Some(vote.into()),
        ..TaskSpec::new("Which database?")
    };

    let started = Instant::now();
    let record = client.run(spec).await?;
    let took = started.elapsed();

    let ballots = record.tally.unwrap_or_default().ballots;
    match ballots.iter().filter(|it| !it.raw.is_empty()).count() {
        answered if answered == voters => Ok(took.as_secs_f64() * 1000.0),
        answered => Err(format!("only {answered} of {voters} voters answered").into()),
    }
}
