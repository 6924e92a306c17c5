//! An agent that hands its tasks to a remote one, over A2A 1.0.
//!
//! A task is sent to return at once and is then polled, which every A2A agent supports and which,
//! unlike a stream, outlasts a cut connection.

mod card;
mod content;
mod endpoint;
mod fault;
mod http;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use a2a::{Message, SendMessageResponse, Task, TaskState};
use reqwest::{Client, Url};
use tenderbus_client::bidder::{Delivery, Job, Meter, Outcome, Setback};
use tenderbus_llm::{SetupError, estimate_tokens, http_client};
use tenderbus_proto::Ending;
use tenderbus_proto::limits::{MAX_NOTE, clip};
use tenderbus_service::config::{A2aConfig, AgentConfig};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::endpoint::Endpoint;
use crate::agent::read_key;
use crate::tools::Shelf;

/// The pause between polls starts short, for quick agents, and then grows.
const FIRST_POLL: Duration = Duration::from_millis(20);
const LAST_POLL: Duration = Duration::from_secs(2);
/// How long polls may keep failing before a task that may still be running is given up.
const OUTAGE: Duration = Duration::from_secs(30);
/// How long each step of calling a task off may take.
const CALLING_OFF: Duration = Duration::from_secs(3);

pub(crate) struct Remote {
    url: Url,
    key: Option<String>,
    http: Client,
    /// What its card said, until a fault casts doubt on that.
    endpoint: Mutex<Option<Arc<Endpoint>>>,
    in_flight: TaskTracker,
}

/// Fetches and validates an A2A agent's card, and gives it no work. Returns a line on what was
/// found, or why the agent cannot be used.
pub async fn probe(config: &A2aConfig) -> Result<String, String> {
    let key = config.api_key_env.as_deref().map(read_key).transpose()?;
    let remote = Remote::new(config, key, TaskTracker::new())?;
    let found = remote.endpoint().await.map(|it| it.to_string());
    found.map_err(|setback| remote.fit_to_show(setback).note)
}

impl Remote {
    pub fn new(
        config: &A2aConfig,
        key: Option<String>,
        in_flight: TaskTracker,
    ) -> Result<Self, String> {
        let http = http_client(&config.url).build();
        Ok(Self {
            url: config.url.clone(),
            key,
            http: http.map_err(|error| SetupError::from(error).to_string())?,
            endpoint: Mutex::default(),
            in_flight,
        })
    }

    pub async fn work(
        self: &Arc<Self>,
        agent: &AgentConfig,
        mut job: Job,
        meter: &mut Meter,
    ) -> Outcome {
        let files_read = Shelf::unpack(&mut job.files)?;
        let message = content::message(agent.system.as_deref(), job);
        // A2A reports no usage, so a price by the token rests on an estimate.
        let unused = *meter;
        meter.add_tokens(estimate_tokens(content::text_bytes(&message)), 0, true);
        let answer = self.ask(message, agent.timeout.into()).await;
        let output = answer.map_err(|setback| {
            if setback.ending != Ending::Failed {
                *meter = unused;
            }
            self.fit_to_show(setback)
        })?;
        meter.add_tokens(0, estimate_tokens(output.len()), true);
        Ok(Delivery {
            files_read,
            ..output.into()
        })
    }

    /// The exchange has a task of its own, so that it can still call the work off once this future
    /// has been dropped.
    async fn ask(self: &Arc<Self>, message: Message, limit: Duration) -> Result<String, Setback> {
        let (remote, abandoned) = (Arc::clone(self), CancellationToken::new());
        let _abandon = abandoned.clone().drop_guard();
        let exchange = self.in_flight.spawn(async move {
            let answer = remote.exchange(message, &abandoned).await?;
            let is_doubtful =
                |it: &Setback| matches!(it.ending, Ending::Broken | Ending::Unreachable);
            if answer.as_ref().is_err_and(is_doubtful) {
                abandoned
                    .run_until_cancelled(remote.endpoint.lock())
                    .await?
                    .take();
            }
            Some(answer)
        });
        match timeout(limit, exchange).await {
            Ok(Ok(Some(answer))) => answer,
            Ok(_) => Err(Setback::new(Ending::TryAgain, "the exchange broke off")),
            Err(_) => Err(Setback::failed(format!("timed out after {limit:?}"))),
        }
    }

    /// Gives no answer if it is abandoned. Either way, it leaves no remote task open.
    async fn exchange(
        &self,
        message: Message,
        abandoned: &CancellationToken,
    ) -> Option<Result<String, Setback>> {
        let endpoint = match abandoned.run_until_cancelled(self.endpoint()).await? {
            Ok(endpoint) => endpoint,
            Err(setback) => return Some(Err(setback)),
        };
        let mut sending = pin!(endpoint.send(message));
        let sent = match abandoned.run_until_cancelled(&mut sending).await {
            Some(sent) => sent,
            // A task cannot be called off until its id is known.
            None => timeout(CALLING_OFF, sending).await.ok()?,
        };
        let mut task = match sent {
            Ok(SendMessageResponse::Task(task)) => task,
            Ok(SendMessageResponse::Message(reply)) => return Some(content::text(&reply.parts)),
            Err(fault) => return Some(Err(fault.setback)),
        };
        let followed = abandoned.run_until_cancelled(follow(&endpoint, &mut task));
        let followed = followed.await;
        if !task.status.state.is_terminal() {
            let _ = timeout(CALLING_OFF, endpoint.cancel(&task.id)).await;
        }
        Some(followed?.and_then(|()| content::outcome(task)))
    }

    async fn endpoint(&self) -> Result<Arc<Endpoint>, Setback> {
        if let Some(known) = self.endpoint.lock().await.clone() {
            return Ok(known);
        }
        let found = card::discover(&self.http, &self.url, self.key.as_deref()).await?;
        Ok(Arc::clone(self.endpoint.lock().await.insert(found.into())))
    }

    /// The agent's words may quote the key, and may be a whole error page.
    fn fit_to_show(&self, mut setback: Setback) -> Setback {
        if let Some(key) = &self.key {
            setback.note = setback.note.replace(key, "[key]");
        }
        setback.note = clip(setback.note, MAX_NOTE);
        setback
    }
}

/// Polls until the task has ended, or waits for something that a market cannot give it.
async fn follow(endpoint: &Endpoint, task: &mut Task) -> Result<(), Setback> {
    use TaskState::{Submitted, Unspecified, Working};
    let (mut pause, mut heard_at) = (FIRST_POLL, Instant::now());
    while matches!(task.status.state, Unspecified | Submitted | Working) {
        sleep(pause).await;
        pause = LAST_POLL.min(pause * 3 / 2);
        match endpoint.get(&task.id).await {
            Ok(polled) => (*task, heard_at) = (polled, Instant::now()),
            // The work goes on, and handing it back would have it bought twice.
            Err(fault) if fault.setback.ending == Ending::Throttled => {
                pause = LAST_POLL.max(fault.setback.retry_after.unwrap_or_default().into());
            }
            Err(fault) if fault.may_pass && heard_at.elapsed() < OUTAGE => {}
            Err(fault) => return Err(fault.setback),
        }
    }
    Ok(())
}
