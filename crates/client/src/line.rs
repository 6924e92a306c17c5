//! The way to one shard, for one caller.

use std::sync::Arc;

use tenderbus_bus::Bus;
use tenderbus_proto::answer::Reply;
use tenderbus_proto::call::Request;
use tenderbus_proto::{
    Call, Describe, Feed, Follow, Lookup, Overview, Records, Target, Task, Ticket,
};

use crate::{Error, request};

#[derive(Clone)]
pub(crate) struct Line {
    pub bus: Bus,
    pub calls: Arc<str>,
    /// Where chunks go, which for an agent is not where its calls go.
    pub chunks: Arc<str>,
    pub attempt: Option<Ticket>,
}

impl Line {
    pub fn call(&self, request: Request) -> Call {
        Call {
            request: Some(request),
            attempt: self.attempt,
        }
    }

    pub async fn send(&self, call: &Call) -> Result<Reply, Error> {
        request::send(&self.bus, &self.calls, call).await
    }

    pub async fn ask(&self, request: Request) -> Result<Reply, Error> {
        self.send(&self.call(request)).await
    }

    pub async fn overview(&self) -> Result<Overview, Error> {
        self.overview_after(Request::Describe(Describe {})).await
    }

    pub async fn overview_after(&self, request: Request) -> Result<Overview, Error> {
        match self.ask(request).await? {
            Reply::Overview(overview) => Ok(overview),
            _ => Err(Error::Unexpected),
        }
    }

    pub async fn records(&self, request: Request) -> Result<Records, Error> {
        match self.ask(request).await? {
            Reply::Records(records) => Ok(records),
            _ => Err(Error::Unexpected),
        }
    }

    pub async fn record(&self, request: Request) -> Result<Task, Error> {
        self.records(request)
            .await?
            .tasks
            .pop()
            .ok_or(Error::Unexpected)
    }

    /// The records of `targets`, in order, however many answers they take.
    pub async fn look_up(&self, targets: &[Target]) -> Result<Vec<Task>, Error> {
        /// So many fit one request, even with the longest ids and batch names.
        const AT_ONCE: usize = 768;
        let mut tasks = Vec::with_capacity(targets.len());
        while tasks.len() < targets.len() {
            let targets = targets
                .iter()
                .skip(tasks.len())
                .take(AT_ONCE)
                .cloned()
                .collect();
            let found = self
                .records(Request::Lookup(Lookup { targets }))
                .await?
                .tasks;
            if found.is_empty() {
                return Err(Error::Unexpected);
            }
            tasks.extend(found);
        }
        Ok(tasks)
    }

    pub async fn follow(&self, follow: Follow) -> Result<Feed, Error> {
        match self.ask(Request::Follow(follow)).await? {
            Reply::Feed(feed) => Ok(feed),
            _ => Err(Error::Unexpected),
        }
    }
}
