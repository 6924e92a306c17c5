//! The dashboard on a market with a long past: how long each page takes, and what an open tab
//! costs in throughput.

use std::time::{Duration, Instant};

use reqwest::Method;
use serde_json::json;
use tenderbus_client::{Client, News, Submission};
use tenderbus_tests::{Api, Sandbox};

use crate::{Outcome, echo};

const FINISHED_TASKS: usize = 1_000_000;
/// Pairs of runs, with a tab and without. One pair says little, since runs vary by a tenth.
const PAIRS: usize = 60;
const LOADS_OF_A_PAGE: usize = 5;

/// Those that name a task name one from before all the rest.
const PAGES: [&str; 18] = [
    "/",
    "/tasks",
    "/tasks?q=old",
    "/tasks?q=absent",
    "/tasks?state=failed",
    "/tasks?kind=plan",
    "/task?id=old",
    "/task?id=old&alpha=9",
    "/task?id=plan",
    "/task?id=vote",
    "/auction",
    "/agents",
    "/agents/add",
    "/plans",
    "/plans/new?template=market-entry",
    "/votes",
    "/inbox",
    "/risk",
];

/// Prints the figures. The part `dashboard=N` has N finished tasks in place of a million.
pub async fn measure(part: &str) -> Outcome<()> {
    let size = part.split_once('=').map(|(_, size)| size.parse());
    let tasks = size.unwrap_or(Ok(FINISHED_TASKS))?;
    let agent = |number| {
        format!(
            "[[agent]]\nname = 'echo-{number}'\ndomains = ['*']\necho = true\nslots = 1024\n\
             price = {{ task = 0.00{number} }}\n"
        )
    };
    let sandbox = Sandbox::new(&(1..=3).map(agent).collect::<String>());
    let _up = sandbox.up(&[]).await;
    let api = sandbox.api().await;
    let client = Client::connect(sandbox.bus().await, "default").await?;
    begin_history(&api).await;
    work(&client, "past", tasks).await?;

    println!(
        "Milliseconds for each page with {tasks} finished tasks; the slowest of {LOADS_OF_A_PAGE} loads."
    );
    for path in PAGES {
        let mut slowest = Duration::ZERO;
        for _ in 0..LOADS_OF_A_PAGE {
            let started = Instant::now();
            api.get(path).await.is(200);
            slowest = slowest.max(started.elapsed());
        }
        println!("{path:<42}{:>9.1}", slowest.as_secs_f64() * 1e3);
    }
    compare(&api, &client, tasks.div_ceil(20)).await
}

async fn begin_history(api: &Api) {
    let step = |name: &str| json!({"name": name, "domain": "text", "amount": 1, "title": name});
    for task in [
        json!({"id": "old", "prompt": "p", "equals": "p"}),
        json!({"id": "held", "prompt": "p", "auto_approve": false}),
        json!({"id": "plan", "plan": "P", "budget": 2, "steps": [step("a"), step("b")]}),
        json!({"id": "vote", "vote": "V", "options": ["x", "y"], "voters": ["echo-1", "echo-2"]}),
    ] {
        api.post("/v1/tasks?wait=true", task).await.is(200);
    }
}

async fn compare(api: &Api, client: &Client, tasks: usize) -> Outcome<()> {
    let (mut costs, mut updates) = (Vec::new(), 0);
    for pair in 0..PAIRS {
        let (without, with) = (format!("without-{pair}"), format!("with-{pair}"));
        let (alone, watched) = (
            work(client, &without, tasks),
            watched(api, client, &with, tasks),
        );
        // The market slows as it grows, so each kind goes first as often as the other.
        let (alone, (watched, events)) = if pair % 2 == 0 {
            (alone.await?, watched.await?)
        } else {
            let watched = watched.await?;
            (alone.await?, watched)
        };
        updates += events;
        costs.push(100.0 * (alone / watched).ln());
    }
    let pairs = PAIRS as f64;
    let mean = costs.iter().sum::<f64>() / pairs;
    let variance = costs.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / (pairs - 1.0);
    let margin = 1.96 * (variance / pairs).sqrt();
    println!(
        "In {PAIRS} pairs of runs of {tasks} tasks, a tab on the front page got {updates} updates."
    );
    println!("It costs {mean:.1}% of the rate, give or take {margin:.1}% at 95% confidence.");
    Ok(())
}

/// The rate of [`work`] while a tab follows the front page, and how many updates the tab got.
async fn watched(api: &Api, client: &Client, batch: &str, tasks: usize) -> Outcome<(f64, usize)> {
    let tab = api
        .request(Method::GET, "/")
        .header("accept", "text/event-stream");
    let (mut stream, mut events) = (tab.send().await?.error_for_status()?, 0);
    let reading = async {
        while let Ok(Some(chunk)) = stream.chunk().await {
            events += String::from_utf8_lossy(&chunk).matches("\ndata:").count();
        }
    };
    let rate = tokio::select! {
        rate = work(client, batch, tasks) => rate?,
        () = reading => return Err("the tab's stream has ended".into()),
    };
    Ok((rate, events))
}

/// Has that many checked tasks done, and returns how many that was a second.
async fn work(client: &Client, batch: &str, count: usize) -> Outcome<f64> {
    let submission = Submission {
        batch: batch.into(),
        tasks: (0..count).map(echo::spec).collect(),
        wait: true,
        ..Submission::default()
    };
    let (started, mut verified) = (Instant::now(), 0);
    let mut updates = client.submit_all(submission);
    while let Some(arrived) = updates.next().await {
        let news = arrived?.into_iter().map(|update| update.news);
        verified += news
            .filter(|it| matches!(it, News::Settled(task) if task.verified))
            .count();
    }
    if verified != count {
        return Err(format!("only {verified} of {count} tasks were verified").into());
    }
    Ok(count as f64 / started.elapsed().as_secs_f64())
}
