//! Errands: the reviews, ballots and tie-breaks that the market's own services ask of agents.
//!
//! An errand is a child task whose id is derived from its parent's. Whoever takes over the parent
//! gives the same orders, finds the same errands, and so pays for none twice.

use std::collections::HashMap;
use std::time::Duration;

use tenderbus_bus::Bus;
use tenderbus_proto::{Body, Errand, Reason, ReasonCode, State, Target, Task, TaskSpec, Terms};
use tokio::sync::Mutex;

use crate::{Client, Error};

/// The pause before a call is made again, beyond the retries that each call makes itself.
const PAUSE: Duration = Duration::from_millis(200);

/// Keeps one client for each account, so that the errands of all its tasks are submitted in
/// batches and awaited by one reader of the journal.
pub struct Dispatcher {
    bus: Bus,
    clients: Mutex<HashMap<String, Client>>,
}

impl Dispatcher {
    /// A dispatcher for a service that may submit errands.
    pub fn new(bus: Bus) -> Self {
        Self {
            bus,
            clients: Mutex::default(),
        }
    }

    /// Acts for the account of `parent`.
    pub async fn errands_of<'a>(&self, parent: &'a Task) -> Result<Errands<'a>, Error> {
        let mut clients = self.clients.lock().await;
        let client = match clients.get(&parent.account) {
            Some(client) => client.clone(),
            None => {
                let client =
                    persist(|| Client::for_errands(self.bus.clone(), &parent.account)).await?;
                clients.insert(parent.account.clone(), client.clone());
                client
            }
        };
        Ok(Errands { client, parent })
    }
}

/// Runs the errands of one task. Every call waits for as long as the market is unreachable; to
/// give up, drop its future.
pub struct Errands<'a> {
    client: Client,
    parent: &'a Task,
}

/// What is asked of an agent. An order with the same name must have the same content.
#[derive(Clone, Debug, Default)]
pub struct Order<'a> {
    /// Unique among the errands for the parent's current ticket.
    pub name: String,
    /// What the agent reads. The parent's attachments go with it.
    pub prompt: String,
    /// A JSON Schema for a model to answer in.
    pub reply_schema: String,
    /// The one agent to ask. Without one, the errand is auctioned.
    pub agent: Option<&'a str>,
    /// Whether it goes to a reviewer of the parent's domain. If not, it is sealed.
    pub is_review: bool,
    /// For a review: its tier or its place on the panel, from 1.
    pub seat: u32,
    /// Agents that may not take it.
    pub barred: Vec<String>,
    /// Whether the agent has been paid for an earlier round of the same work.
    pub repeat: bool,
}

/// What came of an order.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The id of the errand's task.
    pub id: String,
    /// The agent that took it, if any did.
    pub agent: Option<String>,
    /// The agent's whole reply, or why there is none.
    pub reply: Result<String, Reason>,
}

impl<'a> Errands<'a> {
    /// Gives an order, or finds the errand that it made before, and waits for its end.
    pub async fn run(&self, order: Order<'_>) -> Outcome {
        let spec = self.spec(order);
        let (agent, reply) = match persist(|| self.client.run(spec.clone())).await {
            Ok(task) => (task.agent().map(String::from), self.reply(task).await),
            Err(error) => (None, Err(refusal(&error))),
        };
        Outcome {
            id: spec.id,
            agent,
            reply,
        }
    }

    /// The record of one of the account's tasks.
    pub async fn task(&self, target: &Target) -> Result<Task, Error> {
        persist(|| self.client.task(target.clone())).await
    }

    /// The text of `body`, wherever it is kept.
    pub async fn text(&self, body: &Body) -> Result<String, Error> {
        persist(|| self.client.text(body)).await
    }

    /// `text` as a body, stored if it is long.
    pub async fn body(&self, text: &str) -> Result<Body, Error> {
        persist(|| self.client.body(text.to_owned())).await
    }

    fn spec(&self, order: Order<'_>) -> TaskSpec {
        let Task { number, serial, .. } = self.parent;
        // One order is one call, whatever the market's default for reposts is.
        let terms = Terms {
            agents: order.agent.map(String::from).into_iter().collect(),
            reposts: Some(0),
            ..Terms::default()
        };
        let errand = Errand {
            parent: *number,
            is_review: order.is_review,
            seat: order.seat,
            barred: order.barred,
            repeat: order.repeat,
            reply_schema: order.reply_schema,
        };
        TaskSpec {
            id: format!("errand/{}.{serial}/{}", number.0, order.name),
            domain: self.parent.spec.domain.clone(),
            files: self.parent.spec.files.clone(),
            terms: Some(terms.into()),
            errand: Some(errand.into()),
            ..TaskSpec::new(order.prompt)
        }
    }

    async fn reply(&self, errand: Task) -> Result<String, Reason> {
        match (errand.state(), &errand.output) {
            (State::Done, Some(output)) => self.text(output).await.map_err(|it| refusal(&it)),
            _ => Err(errand.reason.unwrap_or_default()),
        }
    }
}

fn refusal(error: &Error) -> Reason {
    Reason::new(ReasonCode::Invalid, error.to_string())
}

/// An outage must not pass for an agent's silence, or a vote would close without its ballots.
async fn persist<T, F>(call: impl Fn() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    loop {
        match call().await {
            Err(Error::Unreachable(_)) => tokio::time::sleep(PAUSE).await,
            outcome => return outcome,
        }
    }
}
