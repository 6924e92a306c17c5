//! A round of tasks each second, every one followed to the end that it must have.

use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tenderbus_bus::subject;
use tenderbus_client::{Error, News, Submission};
use tenderbus_formats::task_from_json;
use tenderbus_proto::{Money, State, Target, Task, TaskSpec};
use tenderbus_tests::{eventually, until};

use crate::Schedule;
use crate::market::{Market, WORK_WALLET};

const ROWS: u64 = 20;
/// Enough that the load goes on through any one fault.
const ROUNDS_AT_ONCE: usize = 64;
const DEPOSIT: Money = Money::from_whole_dollars(1);

/// What the market was given.
#[derive(Default)]
pub struct Work {
    pub tasks: u64,
    pub deposited: Money,
}

/// The numbers from 0, one a second until the run is over.
pub fn seconds(schedule: Schedule) -> impl futures::Stream<Item = u64> {
    stream::unfold(0, move |number| async move {
        tokio::time::sleep(Duration::from_secs(1)).await;
        (!schedule.is_over()).then_some((number, number + 1))
    })
}

pub async fn keep_up(market: &Market, schedule: Schedule) -> Work {
    let rounds = seconds(schedule).map(|number| round(market, number));
    let add = async |sum: Work, round: Work| Work {
        tasks: sum.tasks + round.tasks,
        deposited: sum.deposited + round.deposited,
    };
    let rounds = rounds.buffer_unordered(ROUNDS_AT_ONCE);
    rounds.fold(Work::default(), add).await
}

/// Each round has a batch and a domain of its own.
async fn round(market: &Market, number: u64) -> Work {
    let row = |row| echo(format!("row-{row}"), number, format!("{number}.{row}"));
    let rows: Vec<_> = (0..ROWS).map(row).collect();
    let (batch, single) = (format!("batch-{number}"), [special(number)]);
    let published = echo(format!("published-{number}"), number, "hello".into());
    let (.., deposited) = tokio::join!(
        settle(market, &batch, &rows),
        settle(market, "", &single),
        publish(market, &published),
        deposit(market, number),
    );
    Work {
        tasks: ROWS + 2,
        deposited,
    }
}

fn echo(id: String, round: u64, text: String) -> Value {
    json!({"id": id, "domain": format!("work.d{round}"), "prompt": text, "check": {"equals": text}})
}

/// The kinds of work that cost more, in turn.
fn special(round: u64) -> Value {
    let id = format!("single-{round}");
    let large = |bytes: usize| echo(id.clone(), round, format!("{round:>9}.").repeat(bytes / 10));
    let tricky = |id: &str, wanted| json!({"id": id, "domain": "tricky", "prompt": "right", "check": {"equals": wanted}});
    let step = |name, needs: &[&str]| json!({"name": name, "domain": "work", "amount": 1, "title": "Part", "needs": needs});
    match round % 12 {
        0 => tricky(&id, "right"),
        2 => tricky(&format!("hopeless-{round}"), "out of reach"),
        4 => json!({"id": id, "domain": "work", "prompt": "Draft.", "review": true}),
        6 => {
            json!({"id": id, "vote": "Which?", "options": ["Go", "Rust"], "voters": ["voter-1", "voter-2"]})
        }
        8 => {
            json!({"id": id, "plan": "Plan", "budget": 3, "steps": [step("a", &[]), step("b", &["a"]), step("c", &["a"])]})
        }
        10 => json!({"id": id, "domain": "work", "prompt": "Text.", "check": {"run": "has-text"}}),
        11 if round % 120 == 11 => large(3 << 20),
        11 => large(100 << 10),
        _ => echo(id.clone(), round, "single".into()),
    }
}

fn spec(task: &Value) -> TaskSpec {
    task_from_json(task.to_string().as_bytes()).unwrap()
}

/// Submits the tasks again whenever the market has been away for too long, as a user would.
async fn settle(market: &Market, batch: &str, tasks: &[Value]) {
    let what = format!("{batch}/{}", tasks[0]["id"]);
    let records = eventually(&what, async || submit(market, batch, tasks).await.ok()).await;
    assert_eq!(records.len(), tasks.len());
    for (index, record) in records {
        assert_right(&tasks[index], &record);
    }
}

async fn submit(
    market: &Market,
    batch: &str,
    tasks: &[Value],
) -> Result<Vec<(usize, Task)>, Error> {
    let mut updates = market.client.submit_all(Submission {
        batch: batch.to_owned(),
        tasks: tasks.iter().map(spec).collect(),
        wait: true,
        ..Submission::default()
    });
    let mut records = Vec::new();
    while let Some(update) = updates.next_one().await.transpose()? {
        match update.news {
            News::Accepted(receipt) => assert_eq!(receipt.refusal, None),
            News::Settled(mut record) => {
                market.client.fetch_texts(&mut record).await?;
                records.push((update.index, *record));
            }
        }
    }
    Ok(records)
}

async fn publish(market: &Market, task: &Value) {
    let id = task["id"].as_str().unwrap();
    until("the broker's acknowledgement", async || {
        let (payload, patience) = (task.to_string().into(), Duration::from_secs(2));
        let answer = market.bus.request_bytes(subject::SUBMIT, payload, patience);
        let answer = answer.await.unwrap_or_default();
        serde_json::from_slice(&answer).is_ok_and(|it: Value| it["error"].is_null())
    })
    .await;
    let record = eventually(id, async || {
        tokio::time::sleep(Duration::from_millis(500)).await;
        let record = market.client.task(Target::in_batch(id, "")).await;
        record.ok().filter(|it| it.state().is_final())
    });
    assert_right(task, &record.await);
}

async fn deposit(market: &Market, round: u64) -> Money {
    if !round.is_multiple_of(10) {
        return Money::ZERO;
    }
    until("a deposit", async || {
        let (wallet, key) = (WORK_WALLET.to_owned(), format!("deposit-{round}"));
        market
            .client
            .deposit_once(wallet, DEPOSIT, key)
            .await
            .is_ok()
    })
    .await;
    DEPOSIT
}

fn assert_right(task: &Value, record: &Task) {
    let is_hopeless = record.spec.id.starts_with("hopeless");
    let wanted = if is_hopeless {
        State::Failed
    } else {
        State::Done
    };
    assert_eq!(record.state(), wanted, "{record:?}");
    if let Some(text) = task["check"]["equals"].as_str().filter(|_| !is_hopeless) {
        let output = record.output.as_ref().map(|it| it.text.as_str());
        assert!(record.verified && output == Some(text), "{}", task["id"]);
    }
}
