//! One award, from fetching its prompt to storing its result.

use std::mem;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;
use tenderbus_bus::Bus;
use tenderbus_proto::limits::{MAX_BODY, MAX_NOTE, clip};
use tenderbus_proto::{Award, Body, Ending, Revision, Ticket, WorkResult};
use tokio::sync::oneshot;

use super::{Bidder, Children, Delivery, File, Job, Line, Meter, Rework, Setback};
use crate::{Error, bodies};

const TRANSFER_PAUSE: Duration = Duration::from_millis(250);

/// Why work is broken off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    /// The market said so.
    Ordered,
    /// The instance is shutting down.
    HandedBack,
}

impl Stop {
    pub fn setback(self) -> Setback {
        let note = match self {
            Self::Ordered => "it was told to stop",
            Self::HandedBack => "the agent was shut down, and handed the task back",
        };
        Setback::new(Ending::Stopped, note)
    }
}

/// One attempt's ways into the market: to stored bodies, and to submit children.
pub(super) struct Store {
    pub bus: Bus,
    pub subject: String,
    pub children: Children,
}

pub(super) async fn run(
    bidder: &impl Bidder,
    store: Store,
    award: Award,
    stop: oneshot::Receiver<Stop>,
) -> WorkResult {
    let (ticket, tariff) = (award.ticket, award.tariff);
    let mut meter = Meter::default();
    let line = award.relay.as_deref().cloned();
    let mut line =
        line.map(|it| Line::new(store.bus.clone(), &store.children.agent, it, ticket.serial));
    let work = async {
        match &mut line {
            Some(line) => relay(bidder, line, award, &mut meter).await,
            None => work(bidder, &store, award, &mut meter).await,
        }
    };
    let work = AssertUnwindSafe(work).catch_unwind();
    let (outcome, stop) = tokio::select! {
        outcome = work => {
            let panicked = |_| Err(Setback::new(Ending::TryAgain, "the bidder panicked"));
            (outcome.unwrap_or_else(panicked), None)
        }
        stop = stop => {
            let stop = stop.unwrap_or(Stop::HandedBack);
            (Err(stop.setback()), Some(stop))
        }
    };
    meter.earned |= line.as_ref().is_some_and(|line| line.has_fetched);
    // An owner who cancels pays for the go that the agent had. One whose task is lost does not.
    let is_lost = outcome
        .as_ref()
        .is_err_and(|it| it.ending != Ending::Failed);
    meter.earned &= !is_lost || stop == Some(Stop::Ordered);
    WorkResult {
        ticket,
        bill: meter.bill(tariff),
        has_spoken: line.is_some_and(|line| line.has_spoken),
        ..outcome.unwrap_or_else(|setback| undelivered(ticket, setback))
    }
}

/// The result of work that took no time.
pub(super) fn delivered_at_once(award: &Award, output: String) -> WorkResult {
    let mut meter = Meter::default();
    meter.earned = true;
    WorkResult {
        ticket: award.ticket,
        output: output.into(),
        bill: meter.bill(award.tariff),
        ..WorkResult::default()
    }
}

/// A result with no output and no bill.
pub(super) fn undelivered(ticket: Ticket, setback: Setback) -> WorkResult {
    WorkResult {
        ticket,
        ending: setback.ending.into(),
        note: clip(setback.note, MAX_NOTE),
        retry_after: setback.retry_after,
        ..WorkResult::default()
    }
}

async fn work(
    bidder: &impl Bidder,
    store: &Store,
    award: Award,
    meter: &mut Meter,
) -> Result<WorkResult, Setback> {
    let job = store.job(award).await?;
    meter.earned = true;
    let Delivery {
        output,
        diff,
        files_read,
    } = bidder.work(job, meter).await?;
    let mut result = WorkResult {
        output: store.put(output).await?,
        files_read,
        ..WorkResult::default()
    };
    if let Some(diff) = diff {
        result.diff = Some(store.put(diff).await?);
    }
    Ok(result)
}

async fn relay(
    bidder: &impl Bidder,
    line: &mut Line,
    award: Award,
    meter: &mut Meter,
) -> Result<WorkResult, Setback> {
    match bidder.relay(award, line, meter).await {
        Ok(()) => Ok(WorkResult::default()),
        Err(mishap) => Err(line.report(mishap).await),
    }
}

impl Store {
    async fn job(&self, mut award: Award) -> Result<Job, Setback> {
        let mut files = Vec::new();
        for file in mem::take(&mut award.files) {
            let load = || bodies::load_blob(&self.bus, &self.subject, &file.blob);
            files.push(File {
                bytes: patiently(load).await?,
                name: file.name,
                media_type: file.media_type,
            });
        }
        let rework = match award.revision.take() {
            Some(revision) => Some(self.rework(revision).await?),
            None => None,
        };
        Ok(Job {
            prompt: self.get(mem::take(&mut award.prompt)).await?,
            award,
            files,
            rework,
            children: Some(self.children.clone()),
        })
    }

    async fn rework(&self, revision: Revision) -> Result<Rework, Setback> {
        let diff = match revision.diff {
            Some(diff) => Some(self.get(diff).await?),
            None => None,
        };
        Ok(Rework {
            submission: self.get(revision.submission).await?,
            request: self.get(revision.request).await?,
            diff,
        })
    }

    async fn get(&self, body: Body) -> Result<String, Setback> {
        patiently(|| bodies::load(&self.bus, &self.subject, &body)).await
    }

    async fn put(&self, text: String) -> Result<Body, Setback> {
        if text.len() > MAX_BODY {
            let size = text.len();
            let note = format!("its result has {size} bytes, and the limit is {MAX_BODY}");
            return Err(Setback::failed(note));
        }
        patiently(|| bodies::store(&self.bus, &self.subject, text.clone())).await
    }
}

/// Outwaits a market that is away, so that finished work is never thrown out.
async fn patiently<T, F>(transfer: impl Fn() -> F) -> Result<T, Setback>
where
    F: Future<Output = Result<T, Error>>,
{
    loop {
        match transfer().await {
            Ok(value) => return Ok(value),
            Err(Error::Unreachable { .. }) => tokio::time::sleep(TRANSFER_PAUSE).await,
            Err(error) => return Err(Setback::new(Ending::TryAgain, error)),
        }
    }
}
