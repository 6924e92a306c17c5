use std::sync::Arc;

use tenderbus_bus::{Bus, shard_of, subject};
use tenderbus_proto::answer::Reply;
use tenderbus_proto::call::Request;
use tenderbus_proto::{
    Blob, Body, Bytes, Cancel, Deposit, Feed, Feedback, Folder, Follow, Layout, List, Lookup,
    Money, Overview, Receipt, Ruling, Standings, StandingsQuery, Submit, Target, Task, TaskSpec,
    Ticket, cancel,
};
use tokio::sync::mpsc;

use crate::consignment::{Consignment, Wish};
use crate::courier::Courier;
use crate::line::Line;
use crate::request::{ANSWER_WAIT, persist};
use crate::{Error, News, Pages, Submission, Updates, bodies};

/// One account's way into a market. Clones share their connection and their batching.
///
/// Every call keeps trying for 10 s while the market starts or fails over.
#[derive(Clone)]
pub struct Client {
    line: Line,
    shard: u32,
    account: Arc<str>,
    /// Takes the tasks that are in no batch, from however many callers.
    courier: mpsc::UnboundedSender<Consignment>,
}

impl Client {
    /// Finds the shard that has `account`.
    pub async fn connect(bus: Bus, account: &str) -> Result<Self, Error> {
        Self::locate(bus, account, subject::call).await
    }

    /// For the market's own services: a client that may submit errands for `account`.
    pub async fn for_errands(bus: Bus, account: &str) -> Result<Self, Error> {
        Self::locate(bus, account, subject::errand).await
    }

    /// For an agent at work: a client whose tasks are children of the one that it was awarded. It
    /// can submit and read those, and only while the attempt lasts.
    pub fn for_attempt(bus: Bus, shard: u32, agent: &str, account: &str, ticket: Ticket) -> Self {
        let (calls, chunks) = (
            subject::child(shard, agent).into(),
            subject::chunk(agent, account).into(),
        );
        Self::new(
            Line {
                bus,
                calls,
                chunks,
                attempt: Some(ticket),
            },
            shard,
            account,
        )
    }

    async fn locate(
        bus: Bus,
        account: &str,
        subject: fn(u32, &str) -> String,
    ) -> Result<Self, Error> {
        let ask = || async {
            Ok(bus
                .request::<Layout>(subject::LOCATE, &(), ANSWER_WAIT)
                .await?)
        };
        let shard = shard_of(account, persist(ask).await?.shards);
        let calls: Arc<str> = subject(shard, account).into();
        Ok(Self::new(
            Line {
                bus,
                chunks: calls.clone(),
                calls,
                attempt: None,
            },
            shard,
            account,
        ))
    }

    fn new(line: Line, shard: u32, account: &str) -> Self {
        let (courier, arrivals) = mpsc::unbounded_channel();
        tokio::spawn(Courier::new(line.clone(), Submit::default()).run(arrivals));
        Self {
            line,
            shard,
            account: account.into(),
            courier,
        }
    }

    /// The shard that has the account.
    pub fn shard(&self) -> u32 {
        self.shard
    }

    /// Submits a task, and returns once it is durable.
    pub async fn submit(&self, spec: TaskSpec) -> Result<Receipt, Error> {
        match self.news_of(spec, Wish::Receipt).await? {
            News::Accepted(receipt) => Ok(receipt),
            News::Settled(_) => Err(Error::Unexpected),
        }
    }

    /// The same, but returns the task's record, unless the task is a repeat of an earlier one.
    pub async fn submit_for_record(&self, spec: TaskSpec) -> Result<Option<Task>, Error> {
        match self.news_of(spec, Wish::ReceiptWithRecord).await? {
            News::Accepted(receipt) => Ok(receipt.record.map(|record| *record)),
            News::Settled(_) => Err(Error::Unexpected),
        }
    }

    /// Submits a task, and returns its record once it has ended or is held.
    pub async fn run(&self, spec: TaskSpec) -> Result<Task, Error> {
        match self.news_of(spec, Wish::Ending).await? {
            News::Settled(record) => Ok(*record),
            News::Accepted(_) => Err(Error::Unexpected),
        }
    }

    async fn news_of(&self, spec: TaskSpec, wish: Wish) -> Result<News, Error> {
        let (consignment, news) = Consignment::of_one(spec, wish);
        let _ = self.courier.send(consignment);
        match news.await.map_err(|_| Error::Unexpected)?? {
            News::Accepted(Receipt {
                refusal: Some(refusal),
                ..
            }) => Err(Error::Refused(refusal)),
            news => Ok(news),
        }
    }

    /// Submits tasks in order, as fast as the backlog has room for them.
    pub fn submit_all(&self, submission: Submission) -> Updates {
        let Submission {
            batch,
            tasks,
            redo,
            budget,
            wait,
            trace,
        } = submission;
        let wish = if wait {
            Wish::ReceiptAndEnding
        } else {
            Wish::Receipt
        };
        let (mut consignment, updates) = Consignment::of_many(tasks, wish);
        // A courier stops only when its sender has gone, so no send to one can fail.
        if batch.is_empty() && budget.is_none() && trace.is_empty() {
            let _ = self.courier.send(consignment);
            return updates;
        }
        let line = self.line.clone();
        tokio::spawn(async move {
            let as_of = match line.overview().await {
                Ok(overview) => overview.position,
                Err(error) => return consignment.sender.tell(Err(error)),
            };
            let envelope = Submit {
                batch,
                redo: redo.into(),
                as_of,
                budget,
                trace,
                ..Submit::default()
            };
            let (courier, arrivals) = mpsc::unbounded_channel();
            let _ = courier.send(consignment);
            drop(courier);
            Courier::new(line, envelope).run(arrivals).await;
        });
        updates
    }

    /// The agents, and the account's batches and wallets.
    pub async fn overview(&self) -> Result<Overview, Error> {
        self.line.overview().await
    }

    /// The reputation service's records of the shard's agents, by name.
    pub async fn reputation(&self) -> Result<Standings, Error> {
        let subject = subject::standings(self.shard, &self.account);
        let mut records = Vec::new();
        let mut query = StandingsQuery::default();
        loop {
            let ask = || async { Ok(self.line.bus.request(&subject, &query, ANSWER_WAIT).await?) };
            let page: Standings = persist(ask).await?;
            let Some(last) = page.agents.last() else {
                return Ok(Standings {
                    agents: records,
                    ..page
                });
            };
            query.after.clone_from(&last.agent);
            records.extend(page.agents);
        }
    }

    /// One whole record.
    pub async fn task(&self, target: Target) -> Result<Task, Error> {
        self.line
            .record(Request::Lookup(Lookup {
                targets: vec![target],
            }))
            .await
    }

    /// Whole records, in order.
    pub async fn tasks(&self, targets: &[Target]) -> Result<Vec<Task>, Error> {
        self.line.look_up(targets).await
    }

    /// One page of a listing, and where the next begins.
    pub async fn page(&self, list: List) -> Result<tenderbus_proto::Records, Error> {
        self.line.records(Request::List(list)).await
    }

    /// The records of those steps of a plan that have started, with their outputs fetched.
    pub async fn steps(&self, plan: &Task) -> Result<Vec<Task>, Error> {
        let names = plan.run.iter().flat_map(|run| run.started.keys());
        let target = |name| Target::in_batch(format!("{}/{name}", plan.spec.id), &plan.batch);
        let mut steps = self
            .line
            .look_up(&names.map(target).collect::<Vec<_>>())
            .await?;
        for step in &mut steps {
            self.fetch_texts(step).await?;
        }
        Ok(steps)
    }

    /// A task's input folder, if it has one.
    pub async fn folder(&self, task: &TaskSpec) -> Result<Option<Folder>, Error> {
        let Some(file) = task.files.iter().find(|file| file.is_folder()) else {
            return Ok(None);
        };
        let bytes = bodies::load_blob(&self.line.bus, &self.line.chunks, &file.blob).await?;
        Ok(tenderbus_proto::Message::decode(bytes.as_slice()).ok())
    }

    /// Unfinished tasks and then finished ones, each newest first.
    pub fn list(&self, list: List) -> Pages {
        Pages::new(self.line.clone(), list)
    }

    /// The account's next events. Waits up to a second for any.
    pub async fn follow(&self, follow: Follow) -> Result<Feed, Error> {
        self.line.follow(follow).await
    }

    /// Cancels tasks, and returns how many were unfinished.
    pub async fn cancel(&self, scope: cancel::Scope) -> Result<u64, Error> {
        match self
            .line
            .ask(Request::Cancel(Cancel { scope: Some(scope) }))
            .await?
        {
            Reply::Cancelled(cancelled) => Ok(cancelled.count),
            _ => Err(Error::Unexpected),
        }
    }

    /// Says whether a finished task's result was good, which reputation learns from.
    pub async fn feedback(&self, target: Target, passed: bool) -> Result<Task, Error> {
        self.line
            .record(Request::Feedback(Feedback { target, passed }))
            .await
    }

    /// Approves, rejects or decides a held task.
    pub async fn rule(&self, ruling: Ruling) -> Result<Task, Error> {
        self.line.record(Request::Ruling(ruling)).await
    }

    /// Puts money into a wallet, which is created if need be.
    pub async fn deposit(
        &self,
        wallet: impl Into<String>,
        amount: Money,
    ) -> Result<Overview, Error> {
        let key = uuid::Uuid::new_v4().to_string();
        self.deposit_once(wallet.into(), amount, key).await
    }

    /// The same, unless a recent deposit had this `key`.
    pub async fn deposit_once(
        &self,
        wallet: String,
        amount: Money,
        key: String,
    ) -> Result<Overview, Error> {
        self.line
            .overview_after(Request::Deposit(Deposit {
                wallet,
                amount,
                key,
            }))
            .await
    }

    /// The text of a prompt or a result, wherever it is kept.
    pub async fn text(&self, body: &Body) -> Result<String, Error> {
        bodies::load(&self.line.bus, &self.line.chunks, body).await
    }

    /// Puts the text of a record's stored result and diff into the record.
    pub async fn fetch_texts(&self, task: &mut Task) -> Result<(), Error> {
        let bodies = [task.output.as_mut(), task.diff.as_deref_mut()];
        for body in bodies.into_iter().flatten() {
            if body.blob.is_some() {
                *body = self.text(body).await?.into();
            }
        }
        Ok(())
    }

    /// `text` as a body: inline if it is short, and otherwise stored.
    pub async fn body(&self, text: String) -> Result<Body, Error> {
        bodies::store(&self.line.bus, &self.line.chunks, text).await
    }

    /// Stores the bytes of an attachment.
    pub async fn store(&self, bytes: Bytes) -> Result<Blob, Error> {
        bodies::store_blob(&self.line.bus, &self.line.chunks, bytes).await
    }
}
