//! One request as a task: who has won it, and what that agent has sent.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use tenderbus_bus::ReplyTo;
use tenderbus_client::{News, Submission, Updates};
use tenderbus_proto::limits::{FULL_MESSAGE, MAX_BODY};
use tenderbus_proto::relay_message::Step;
use tenderbus_proto::{
    Bytes, Finding, Findings, RelayFault, RelayFetch, RelayForm, RelayMessage, RelayPiece,
    RelayReply, State, Target, Task, TaskSpec, Ticket, cancel,
};
use tokio::sync::mpsc;

use super::failure;
use super::switchboard::Signal;
use crate::door::Caller;
use crate::error::{Error, Origin, Result};

/// The most that one attempt may send: room for the longest answer, with its escapes and framing.
const MAX_ANSWER: u64 = 3 * MAX_BODY as u64;
/// A rate limit costs no attempt, so without this a request would meet it until its deadline.
const MAX_THROTTLES: u32 = 4;

/// A request, which can be written out for whoever wins it.
pub trait Source {
    /// The request for `agent`, or why it cannot be put in that form.
    fn write(&self, agent: &str, form: RelayForm) -> Result<Bytes, &'static str>;
}

/// Dropping this before [`Self::conclude`] cancels the task.
pub struct Exchange {
    pub caller: Arc<Caller>,
    id: String,
    call: u64,
    signals: mpsc::Receiver<Signal>,
    updates: Option<Updates>,
    news: VecDeque<News>,
    is_accepted: bool,
    /// Whether the task is bound to end by itself.
    is_concluded: bool,
    attempt: Option<Attempt>,
    /// What last went wrong, in words that the market is not told.
    setback: Option<Error>,
    throttles: u32,
}

#[derive(Default)]
struct Attempt {
    ticket: Ticket,
    agent: String,
    form: RelayForm,
    request: Option<Bytes>,
    received: u64,
    is_whole: bool,
    has_spoken: bool,
    has_faulted: bool,
}

pub enum Happening {
    /// A new attempt begins, and what an earlier one sent is void.
    Awarded,
    /// More of the answer. The agent sends no more until [`Exchange::acknowledge`].
    Piece(RelayForm, RelayPiece, ReplyTo),
    /// The market waits for [`Exchange::judge`].
    CheckDue,
    /// The task has ended or is held.
    Settled(Box<Task>),
}

impl Exchange {
    /// Submits `spec`, whose `relay` says what the request needs.
    pub fn begin(caller: Arc<Caller>, mut spec: TaskSpec) -> Self {
        let switchboard = &caller.gateway.switchboard;
        let (call, signals) = switchboard.open();
        let relay = spec.relay.get_or_insert_default();
        (relay.gateway, relay.call) = (switchboard.id.clone(), call);
        let id = spec.id.clone();
        let updates = caller.account.relays.submit_all(Submission {
            tasks: vec![spec],
            wait: true,
            trace: caller.trace.clone(),
            ..Submission::default()
        });
        Self {
            caller,
            id,
            call,
            signals,
            updates: Some(updates),
            news: VecDeque::new(),
            is_accepted: false,
            is_concluded: false,
            attempt: None,
            setback: None,
            throttles: 0,
        }
    }

    pub fn origin(&self) -> Origin {
        Origin {
            task: self.id.clone(),
            agent: self.attempt.as_ref().map(|attempt| attempt.agent.clone()),
        }
    }

    pub async fn next(&mut self, source: &impl Source) -> Result<Happening> {
        loop {
            let happening = match self.news.pop_front() {
                Some(news) => self.take_news(news)?,
                None => self.listen(source).await?,
            };
            if let Some(happening) = happening {
                return Ok(happening);
            }
        }
    }

    /// Lets the agent go on. Once the caller has heard from it, no other can take its place.
    pub async fn acknowledge(&mut self, to: ReplyTo, speaks: bool) {
        let Some(attempt) = &mut self.attempt else {
            return;
        };
        attempt.has_spoken |= speaks;
        let reply = RelayReply {
            has_spoken: attempt.has_spoken,
            ..RelayReply::default()
        };
        self.caller.gateway.switchboard.reply(to, reply).await;
    }

    /// Gives the market a verdict. `objection` is for the caller, should no other attempt pass.
    pub async fn judge(&mut self, mut finding: Finding, objection: Option<Error>) {
        let Some(attempt) = &self.attempt else { return };
        finding.ticket = attempt.ticket;
        self.setback = objection;
        let findings = Findings {
            findings: vec![finding],
            ..Findings::default()
        };
        let shard = self.caller.account.relays.shard();
        self.caller
            .gateway
            .switchboard
            .report(shard, &findings)
            .await;
    }

    /// Leaves the task to end as it will.
    pub fn conclude(&mut self) {
        self.is_concluded = true;
    }

    /// Why a task that has settled gave no answer.
    pub fn failure(&mut self, record: &Task) -> Error {
        failure::of_record(record, self.setback.take())
    }

    async fn listen(&mut self, source: &impl Source) -> Result<Option<Happening>> {
        let lost = || Error::unavailable("the gateway has lost track of the task");
        let updates = self.updates.as_mut().ok_or_else(lost)?;
        tokio::select! {
            biased;
            Some(signal) = self.signals.recv() => match signal {
                Signal::Notice(task) => self.take_notice(&task),
                Signal::Message(agent, message, to) => {
                    self.take_message(source, &agent, message, to).await
                }
            },
            arrived = updates.next() => {
                self.news.extend(arrived.ok_or_else(lost)??.into_iter().map(|update| update.news));
                Ok(None)
            }
        }
    }

    fn take_news(&mut self, news: News) -> Result<Option<Happening>> {
        match news {
            News::Accepted(receipt) => {
                if let Some(refusal) = receipt.refusal {
                    // The id may be another request's, which must not be cancelled.
                    self.conclude();
                    return Err(tenderbus_client::Error::Refused(refusal).into());
                }
                self.is_accepted = true;
                let shard = self.caller.account.relays.shard();
                (self.caller.gateway.switchboard).keep_alive(self.call, shard, receipt.task);
                Ok(None)
            }
            News::Settled(record) => {
                self.is_concluded = record.state().is_final();
                Ok(Some(Happening::Settled(record)))
            }
        }
    }

    fn take_notice(&mut self, task: &Task) -> Result<Option<Happening>> {
        let known = self.attempt.as_ref();
        if task.serial > known.map_or(0, |attempt| attempt.ticket.serial) {
            if let Some(lost) = known.filter(|attempt| attempt.has_spoken) {
                let message = format!("{} was lost in the middle of its answer", lost.agent);
                return Err(Error::bad_answer(message));
            }
            self.attempt = Some(Attempt {
                ticket: task.ticket(),
                agent: task.agent().unwrap_or_default().to_owned(),
                ..Attempt::default()
            });
            return Ok(Some(Happening::Awarded));
        }
        let is_current = known.is_some_and(|attempt| attempt.ticket == task.ticket());
        Ok((is_current && task.state() == State::Reviewing).then_some(Happening::CheckDue))
    }

    async fn take_message(
        &mut self,
        source: &impl Source,
        agent: &str,
        message: RelayMessage,
        to: ReplyTo,
    ) -> Result<Option<Happening>> {
        let gateway = Arc::clone(&self.caller.gateway);
        let mut happening = None;
        if message.serial > self.attempt.as_ref().map_or(0, |it| it.ticket.serial) {
            // The notice was lost or overtaken, and an agent's own word is not enough.
            let task = self.caller.client().task(self.target()).await?;
            happening = self.take_notice(&task)?;
        }
        let is_winner = |it: &&mut Attempt| it.ticket.serial == message.serial && it.agent == agent;
        let (Some(attempt), Some(step)) = (self.attempt.as_mut().filter(is_winner), message.step)
        else {
            gateway.switchboard.turn_away(to).await;
            return Ok(happening);
        };
        match step {
            Step::Fetch(fetch) => {
                gateway
                    .switchboard
                    .reply(to, attempt.slice(source, fetch))
                    .await
            }
            Step::Piece(piece) if attempt.is_next(&piece)? => {
                return Ok(Some(Happening::Piece(attempt.form, piece, to)));
            }
            Step::Piece(_) => self.acknowledge(to, false).await,
            Step::Fault(fault) => {
                self.acknowledge(to, false).await;
                self.take_fault(fault)?;
            }
        }
        Ok(happening)
    }

    fn take_fault(&mut self, fault: RelayFault) -> Result<()> {
        let Some(attempt) = self.attempt.as_mut().filter(|it| !it.has_faulted) else {
            return Ok(());
        };
        attempt.has_faulted = true;
        let error = failure::of_fault(&attempt.agent, fault);
        self.throttles += u32::from(error.status == StatusCode::TOO_MANY_REQUESTS);
        if attempt.has_spoken {
            // The agent's own result ends the task, and says whose fault it was.
            self.conclude();
            return Err(error);
        }
        if self.throttles >= MAX_THROTTLES {
            return Err(error);
        }
        self.setback = Some(error);
        Ok(())
    }

    fn target(&self) -> Target {
        Target::in_batch(&self.id, "")
    }
}

impl Attempt {
    fn slice(&mut self, source: &impl Source, fetch: RelayFetch) -> RelayReply {
        let mut reply = RelayReply::default();
        self.form = fetch.form();
        let request = self
            .request
            .take()
            .map_or_else(|| source.write(&self.agent, self.form), Ok);
        match request {
            Err(objection) => reply.objection = objection.into(),
            Ok(request) => {
                let start =
                    usize::try_from(fetch.offset).map_or(request.len(), |it| it.min(request.len()));
                let end = request.len().min(start + FULL_MESSAGE);
                (reply.size, reply.bytes) = (request.len() as u64, request.slice(start..end));
                self.request = (end < request.len()).then_some(request);
            }
        }
        reply
    }

    /// Counts `piece` in, unless it is a repeat.
    fn is_next(&mut self, piece: &RelayPiece) -> Result<bool> {
        if self.is_whole || piece.offset != self.received {
            return Ok(false);
        }
        self.received += piece.bytes.len() as u64;
        self.is_whole = piece.is_last;
        if self.received > MAX_ANSWER {
            let message = format!("the answer is larger than the limit of {MAX_ANSWER} bytes");
            return Err(Error::bad_answer(message).for_good());
        }
        Ok(true)
    }
}

/// How long a request whose caller has gone keeps its place at the door while the backlog is full.
/// If its task gets in later, it lapses for want of renewal.
const RECEIPT_WAIT: Duration = Duration::from_secs(15);

impl Drop for Exchange {
    fn drop(&mut self) {
        let caller = Arc::clone(&self.caller);
        caller.gateway.switchboard.close(self.call);
        let updates = self.updates.take().filter(|_| !self.is_concluded);
        let Some(mut updates) = updates else { return };
        let (target, is_accepted) = (self.target(), self.is_accepted);
        let mut news = std::mem::take(&mut self.news);
        tokio::spawn(async move {
            if !is_accepted {
                // A cancellation must not overtake its task.
                if news.is_empty()
                    && let Ok(Some(Ok(arrived))) =
                        tokio::time::timeout(RECEIPT_WAIT, updates.next()).await
                {
                    news.extend(arrived.into_iter().map(|update| update.news));
                }
                if !matches!(news.front(), Some(News::Accepted(it)) if it.refusal.is_none()) {
                    return;
                }
            }
            // If this fails, the task lapses for want of renewal.
            let _ = caller.client().cancel(cancel::Scope::Task(target)).await;
        });
    }
}
