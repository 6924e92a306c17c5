//! The ways in which the benchmark gives a market work. Each fails unless all of it is verified.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::json;
use tenderbus_client::{Client, News, Submission};
use tenderbus_proto::{Check, Task, TaskSpec};
use tenderbus_service::{Connection, Failure};
use tokio::time::{Instant, sleep, sleep_until};

use crate::market::failure;

const CALLS_AT_ONCE: usize = 8_192;
const CONNECTIONS: usize = 256;
const POLL: Duration = Duration::from_millis(5);

pub struct Load {
    client: Client,
    connection: Connection,
    tasks_made: AtomicU64,
}

#[derive(Serialize)]
pub struct Latencies {
    pub p50_ms: f64,
    pub p99_ms: f64,
}

impl Load {
    pub fn new(client: Client, connection: Connection) -> Self {
        Self {
            client,
            connection,
            tasks_made: AtomicU64::new(0),
        }
    }

    /// Tasks a second, when all are submitted together.
    pub async fn as_batch(&self, tasks: usize) -> Result<f64, Failure> {
        let submission = Submission {
            batch: "bench".into(),
            tasks: (0..tasks).map(|_| self.task()).collect(),
            wait: true,
            ..Submission::default()
        };
        let (started, mut verified) = (Instant::now(), 0);
        let mut updates = self.client.submit_all(submission);
        while let Some(arrived) = updates.next().await {
            let arrived = arrived.map_err(failure)?.into_iter();
            verified += arrived
                .filter(|it| matches!(&it.news, News::Settled(task) if task.verified))
                .count();
        }
        match verified == tasks {
            true => Ok(rate(tasks, started)),
            false => Err(unverified()),
        }
    }

    /// Tasks a second, when each is a call of its own.
    pub async fn by_calls(&self, tasks: usize) -> Result<f64, Failure> {
        let started = Instant::now();
        let call = async |_| self.call(started).await.map(drop);
        let calls = stream::iter(0..tasks).map(Ok);
        calls.try_for_each_concurrent(CALLS_AT_ONCE, call).await?;
        Ok(rate(tasks, started))
    }

    /// Tasks a second, from the first `POST` until the last task is done.
    pub async fn over_http(&self, tasks: usize) -> Result<f64, Failure> {
        let http = tenderbus_service::http::client().no_proxy().build()?;
        let base = self.connection.http_url.as_deref().unwrap_or_default();
        let url = reqwest::Url::parse(&format!("{base}/v1/tasks"))?;
        let post = async |_| {
            let TaskSpec { id, prompt, .. } = self.task();
            let task =
                json!({ "id": id, "prompt": prompt.text, "check": { "equals": prompt.text } });
            let request = http.post(url.clone()).bearer_auth(&self.connection.api_key);
            let response = request.json(&task).send().await?.error_for_status()?;
            response.bytes().await.map(drop)
        };
        let started = Instant::now();
        let posts = stream::iter(0..tasks).map(Ok);
        posts.try_for_each_concurrent(CONNECTIONS, post).await?;
        loop {
            let totals = self.client.overview().await.map_err(failure)?.totals;
            match totals.failed + totals.held + totals.cancelled {
                0 if totals.done < self.tasks_made.load(Ordering::Relaxed) => sleep(POLL).await,
                0 => return Ok(rate(tasks, started)),
                _ => return Err(unverified()),
            }
        }
    }

    /// The time to a result, in a market that has nothing else to do.
    pub async fn one_at_a_time(&self, tasks: usize) -> Result<Latencies, Failure> {
        let calls = stream::iter(0..tasks).then(|_| self.call(Instant::now()));
        Ok(Latencies::of(calls.try_collect().await?))
    }

    /// The time to a result, when a task is due after each `pause`. It counts from when the task
    /// was due, so that a stall shows in every task that it delays.
    pub async fn steadily(&self, tasks: usize, pause: Duration) -> Result<Latencies, Failure> {
        let started = Instant::now();
        let mut dues = (0..tasks).map(|it| started + pause * it as u32).peekable();
        let (mut calls, mut times) = (FuturesUnordered::new(), Vec::with_capacity(tasks));
        while times.len() < tasks {
            let now = Instant::now();
            while let Some(due) = dues.next_if(|due| *due <= now) {
                calls.push(self.call(due));
            }
            tokio::select! {
                biased;
                Some(time) = calls.next() => times.push(time?),
                () = sleep_until(*dues.peek().unwrap_or(&now)), if dues.len() > 0 => {}
            }
        }
        Ok(Latencies::of(times))
    }

    async fn call(&self, since: Instant) -> Result<Duration, Failure> {
        match self.client.run(self.task()).await.map_err(failure)? {
            Task { verified: true, .. } => Ok(since.elapsed()),
            _ => Err(unverified()),
        }
    }

    fn task(&self) -> TaskSpec {
        let number = self.tasks_made.fetch_add(1, Ordering::Relaxed);
        let prompt = format!("task {number}");
        TaskSpec {
            id: format!("t{number}"),
            check: Some(Check {
                equals: Some(prompt.as_str().into()),
                ..Check::default()
            }),
            ..TaskSpec::new(prompt)
        }
    }
}

impl Latencies {
    fn of(mut times: Vec<Duration>) -> Self {
        times.sort_unstable();
        let percentile = |percent: usize| {
            let time = times.get(times.len() * percent / 100);
            time.map_or(0.0, |time| time.as_secs_f64() * 1e3)
        };
        Self {
            p50_ms: percentile(50),
            p99_ms: percentile(99),
        }
    }
}

fn rate(tasks: usize, started: Instant) -> f64 {
    tasks as f64 / started.elapsed().as_secs_f64()
}

fn unverified() -> Failure {
    Failure::other("an echo task was not verified, so there is no figure to give")
}
