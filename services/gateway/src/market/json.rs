//! The market as JSON over HTTP, which `openapi.json` describes.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, Uri, header};
use axum::routing::{any, get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tenderbus_client::{News, Submission};
use tenderbus_formats::event::EventRecord;
use tenderbus_formats::explanation::Explanation;
use tenderbus_formats::plan::PlanReport;
use tenderbus_formats::standing::Standing;
use tenderbus_formats::{Field, Record, overview, task_from_json};
use tenderbus_proto::{List, Money, Redo, Ruling, State, Target, Task, cancel, ruling};

use crate::Gateway;
use crate::door::{Caller, Visit};
use crate::error::{Error, Result};

const OPENAPI: &str = include_str!("../../openapi.json");
const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 10_000;
/// How much text one response holds, beyond the record that crosses this.
const MAX_TEXT: u64 = 64 << 20;

type Answer = Result<Json<Value>>;

pub fn routes() -> Router<Arc<Gateway>> {
    let document = async || ([(header::CONTENT_TYPE, "application/json")], OPENAPI);
    Router::new()
        .route("/openapi.json", get(document))
        .route("/v1/tasks", post(submit).get(list))
        .route("/v1/tasks/{id}", get(show))
        .route("/v1/tasks/{id}/explain", get(explain))
        .route("/v1/tasks/{id}/cancel", post(cancel_task))
        .route("/v1/tasks/{id}/feedback", post(feedback))
        .route("/v1/tasks/{id}/approve", post(approve))
        .route("/v1/tasks/{id}/reject", post(reject))
        .route("/v1/tasks/{id}/decide", post(decide))
        .route("/v1/batches", post(submit_batch))
        .route("/v1/batches/{name}/cancel", post(cancel_batch))
        .route("/v1/events", get(events))
        .route("/v1/agents", get(agents))
        .route("/v1/reputation", get(reputation))
        .route("/v1/wallets", get(wallets))
        .route("/v1/wallets/{name}/fund", post(fund))
        .route("/v1/tables", get(tables))
        .route("/v1/{*rest}", any(unknown))
}

/// The query string, refused in the same shape as all else.
struct Parameters<T>(T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Parameters<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = Query::try_from_uri(&parts.uri).map_err(|it| Error::invalid(it.body_text()))?;
        Ok(Self(query.0))
    }
}

/// The task that the path and `?batch=` name.
struct Named(Target);

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Place {
            batch: Option<String>,
        }
        let id = Path::from_request_parts(parts, state).await;
        let Path(id) = id.map_err(|it| Error::invalid(it.body_text()))?;
        let Parameters(Place { batch }) = Parameters::from_request_parts(parts, state).await?;
        Ok(Self(Target { id, batch }))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Waiting {
    #[serde(default)]
    wait: bool,
}

impl Waiting {
    fn status(&self) -> StatusCode {
        if self.wait {
            StatusCode::OK
        } else {
            StatusCode::ACCEPTED
        }
    }
}

fn record(task: &Task) -> Value {
    let output = task.output.as_ref();
    json!(Record::new(task, output.map(|body| body.text.as_str())))
}

/// A record and, if it is a plan's, those of its steps.
async fn whole(caller: &Caller, task: Task) -> Result<Value> {
    if task.spec.plan.is_none() {
        return Ok(record(&task));
    }
    let client = caller.client();
    let (steps, folder) = (client.steps(&task).await?, client.folder(&task.spec).await?);
    Ok(PlanReport::new(task, steps, folder).to_json())
}

fn listing(data: impl IntoIterator<Item = Value>) -> Json<Value> {
    Json(json!({"data": Value::from_iter(data)}))
}

fn money(name: &'static str, amount: &RawValue) -> Result<Money> {
    Ok(Field::json(name, amount).money()?)
}

async fn submit(
    Parameters(how): Parameters<Waiting>,
    mut visit: Visit,
) -> Result<(StatusCode, Json<Value>)> {
    visit.caller.reserve_parsed(&visit.body)?;
    let mut spec = task_from_json(&visit.body)?;
    if spec.id.is_empty() {
        spec.id = visit.idempotency_key().unwrap_or_default();
    }
    let task = visit.caller.submit(spec, how.wait).await?;
    Ok((how.status(), Json(whole(&visit.caller, task).await?)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Batch {
    #[serde(default)]
    name: String,
    tasks: Vec<Box<RawValue>>,
    budget: Option<Box<RawValue>>,
    redo: Option<String>,
}

async fn submit_batch(
    Parameters(how): Parameters<Waiting>,
    mut visit: Visit,
) -> Result<(StatusCode, Json<Value>)> {
    const REDOS: [(&str, Redo); 3] = [
        ("untried", Redo::Untried),
        ("failed", Redo::Failed),
        ("all", Redo::All),
    ];
    let batch: Batch = visit.json()?;
    let mut tasks = Vec::new();
    for (place, task) in batch.tasks.iter().enumerate() {
        let refuse = |fault| Error::invalid(format!("tasks[{place}]: {fault}"));
        let mut spec = task_from_json(task.get().as_bytes()).map_err(refuse)?;
        if spec.id.is_empty() {
            spec.id = uuid::Uuid::new_v4().to_string();
        }
        tasks.push(spec);
    }
    let mut rows: Vec<_> = tasks.iter().map(|spec| json!({"id": spec.id})).collect();
    let mut updates = visit.caller.submit_all(Submission {
        batch: batch.name,
        tasks,
        redo: Field::plain("redo", batch.redo.as_deref().unwrap_or("untried")).choice(&REDOS)?,
        budget: batch.budget.map(|it| money("budget", &it)).transpose()?,
        wait: how.wait,
        ..Submission::default()
    })?;
    while let Some(arrived) = visit.caller.news(&mut updates).await? {
        for update in arrived {
            let Some(row) = rows.get_mut(update.index) else {
                continue;
            };
            match update.news {
                News::Accepted(receipt) => {
                    row["refusal"] = receipt.refusal.map(|it| it.message).into()
                }
                News::Settled(task) => {
                    let texts = task.output.iter().chain(task.diff.as_deref());
                    let size = texts.map(|it| it.size() as usize).sum();
                    // Its rows are paid for by now, and those without ids would be paid for again.
                    visit.caller.reserve(size).map_err(Error::for_good)?;
                    *row = record(&visit.caller.with_texts(*task).await?);
                }
            }
        }
    }
    Ok((how.status(), listing(rows)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Filter {
    batch: Option<String>,
    state: Option<String>,
    limit: Option<usize>,
}

async fn list(Parameters(filter): Parameters<Filter>, caller: Caller) -> Answer {
    let states: Vec<_> = (0..)
        .map_while(|it| State::try_from(it).ok())
        .map(|it| (it.name(), it as i32))
        .collect();
    let wanted = filter.state.iter().flat_map(|names| names.split(','));
    let limit = filter.limit.unwrap_or(DEFAULT_LIMIT);
    if !(1..=MAX_LIMIT).contains(&limit) {
        return Err(Error::invalid(format!(
            "`limit` must be from 1 to {MAX_LIMIT}"
        )));
    }
    let mut pages = caller.client().list(List {
        batch: filter.batch,
        states: wanted
            .map(|name| Field::plain("state", name).choice(&states))
            .collect::<Result<_, _>>()?,
        limit: limit as u32 + 1,
        ..List::default()
    });
    let (mut records, mut text) = (Vec::new(), 0);
    while let Some(page) = pages.next().await? {
        for task in page {
            if records.len() == limit || text > MAX_TEXT {
                return Ok(Json(json!({"data": records, "has_more": true})));
            }
            text += task.output.as_ref().map_or(0, |body| body.size());
            records.push(record(&caller.with_texts(task).await?));
        }
    }
    Ok(Json(json!({"data": records, "has_more": false})))
}

async fn show(Named(target): Named, caller: Caller) -> Answer {
    Ok(Json(whole(&caller, caller.task(target).await?).await?))
}

async fn explain(Named(target): Named, caller: Caller) -> Answer {
    let task = caller.task(target).await?;
    Ok(Json(json!(
        Explanation::new(&task).map_err(Error::bad_answer)?
    )))
}

async fn cancel_task(Named(target): Named, caller: Caller) -> Answer {
    let count = caller.client().cancel(cancel::Scope::Task(target)).await?;
    Ok(Json(json!({"cancelled": count})))
}

async fn cancel_batch(Path(name): Path<String>, caller: Caller) -> Answer {
    let count = caller.client().cancel(cancel::Scope::Batch(name)).await?;
    Ok(Json(json!({"cancelled": count})))
}

async fn feedback(Named(target): Named, mut visit: Visit) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Feedback {
        verdict: String,
    }
    let Feedback { verdict } = visit.json()?;
    let passed = Field::plain("verdict", &verdict).choice(&[("pass", true), ("fail", false)])?;
    Ok(Json(record(&visit.caller.feedback(target, passed).await?)))
}

async fn approve(Named(target): Named, caller: Caller) -> Answer {
    rule(&caller, target, ruling::Ruling::Approved(true)).await
}

async fn reject(Named(target): Named, caller: Caller) -> Answer {
    rule(&caller, target, ruling::Ruling::Approved(false)).await
}

async fn decide(Named(target): Named, mut visit: Visit) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Decision {
        option: String,
    }
    let Decision { option } = visit.json()?;
    rule(&visit.caller, target, ruling::Ruling::Option(option)).await
}

async fn rule(caller: &Caller, target: Target, ruling: ruling::Ruling) -> Answer {
    let ruling = Some(ruling);
    let task = caller.client().rule(Ruling { target, ruling }).await?;
    Ok(Json(record(&caller.with_texts(task).await?)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cursor {
    after: Option<u64>,
}

async fn events(Parameters(cursor): Parameters<Cursor>, caller: Caller) -> Answer {
    let feed = caller
        .client()
        .follow(caller.follow_from(cursor.after).await?)
        .await?;
    let events: Vec<_> = feed.events.iter().filter_map(EventRecord::new).collect();
    Ok(Json(json!({"data": events, "through": feed.through})))
}

async fn agents(caller: Caller) -> Answer {
    Ok(listing(
        caller
            .client()
            .overview()
            .await?
            .agents
            .iter()
            .map(overview::agent),
    ))
}

async fn reputation(caller: Caller) -> Answer {
    let records = caller.client().reputation().await?.agents;
    Ok(listing(
        records.iter().map(|record| json!(Standing::new(record))),
    ))
}

async fn wallets(caller: Caller) -> Answer {
    Ok(listing(
        caller
            .client()
            .overview()
            .await?
            .wallets
            .iter()
            .map(overview::wallet),
    ))
}

async fn fund(Path(name): Path<String>, mut visit: Visit) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Deposit {
        amount: Box<RawValue>,
    }
    let amount = money("amount", &visit.json::<Deposit>()?.amount)?;
    let wallets = visit
        .caller
        .fund(name.clone(), amount, visit.idempotency_key())
        .await?
        .wallets;
    Ok(Json(
        wallets
            .iter()
            .find(|it| it.name == name)
            .map(overview::wallet)
            .into(),
    ))
}

async fn tables(caller: Caller) -> Answer {
    let tables: Vec<Value> = serde_json::from_str(&caller.client().overview().await?.tables)
        .map_err(Error::bad_answer)?;
    Ok(listing(tables))
}

async fn unknown(method: Method, uri: Uri, _: Caller) -> Error {
    let message = format!(
        "there is no {method} {}; /openapi.json lists what there is",
        uri.path()
    );
    Error::not_found("unknown_url", message)
}
