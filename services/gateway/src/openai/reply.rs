//! From a request to its answer, through as many attempts as that takes.

use std::sync::Arc;

use serde_json::Value;
use tenderbus_proto::{RelayForm, RelayPiece, State, Task, TaskSpec};

use super::answer::{Answer, as_chunks};
use super::ask::Ask;
use super::checker::Verdict;
use crate::door::Caller;
use crate::error::{Error, Origin, Result};
use crate::relay::{Exchange, Happening};

/// How often one `Idempotency-Key` may fail at no cost.
const MAX_ROUNDS: u32 = 32;

/// An answer that has begun, so that its agent is known and can no longer change.
pub struct Reply {
    pub caller: Arc<Caller>,
    pub ask: Arc<Ask>,
    pub origin: Origin,
    first: Option<Progress>,
    rest: Option<Box<Answering>>,
}

pub struct Progress {
    /// For a caller that streams.
    pub chunks: Vec<Value>,
    /// The whole answer, at the end.
    pub completion: Option<Value>,
}

struct Answering {
    ask: Arc<Ask>,
    spec: TaskSpec,
    exchange: Exchange,
    /// The current attempt's answer while it arrives, once it is whole, and once it is judged.
    arriving: Option<Answer>,
    whole: Option<Value>,
    verdict: Option<Verdict>,
}

impl Reply {
    /// Puts `ask` to the market, and waits for the first of its answer.
    pub async fn begin(caller: Caller, ask: Ask) -> Result<Self> {
        let (caller, ask) = (Arc::new(caller), Arc::new(ask));
        let Some(repeat) = ask.order.repeat else {
            return Self::submit(caller, ask, uuid::Uuid::new_v4().to_string()).await;
        };
        for round in 1..=MAX_ROUNDS {
            if let Some(replay) = caller.gateway.replays.find(&repeat)? {
                let first = Some(Progress::whole(&ask, replay.answer()));
                return Ok(Self {
                    caller,
                    ask,
                    origin: replay.origin.clone(),
                    first,
                    rest: None,
                });
            }
            let id = repeat.task_id(round);
            match Self::submit(Arc::clone(&caller), Arc::clone(&ask), id.clone()).await {
                Err(error) if error.code == "conflict" => repeat.outwait(&caller, &id).await?,
                outcome => return outcome,
            }
        }
        Err(Error::invalid(format!(
            "this Idempotency-Key has failed {MAX_ROUNDS} times; use another"
        )))
    }

    pub async fn next(&mut self) -> Result<Progress> {
        let progress = match (self.first.take(), &mut self.rest) {
            (Some(first), _) => Ok(first),
            (None, Some(rest)) => rest.next().await,
            (None, None) => Err(Error::bad_answer("the answer has ended")),
        };
        if !progress.as_ref().is_ok_and(|it| it.completion.is_none()) {
            self.hang_up();
        }
        progress
    }

    /// The whole answer, for a caller that does not stream.
    pub async fn completion(&mut self) -> Result<Value> {
        loop {
            if let Some(completion) = self.next().await?.completion {
                return Ok(completion);
            }
        }
    }

    /// Cancels the task, unless it has ended.
    pub fn hang_up(&mut self) {
        self.rest = None;
    }

    pub fn orchestration(&self) -> Option<Value> {
        self.ask
            .orchestration(&self.origin.task, self.origin.agent.as_deref()?)
    }

    async fn submit(caller: Arc<Caller>, ask: Arc<Ask>, id: String) -> Result<Self> {
        let spec = TaskSpec {
            id,
            ..ask.order.spec.clone()
        };
        let mut rest = Box::new(Answering {
            exchange: Exchange::begin(Arc::clone(&caller), spec.clone()),
            ask: Arc::clone(&ask),
            spec,
            arriving: None,
            whole: None,
            verdict: None,
        });
        let first = rest.next().await;
        let origin = rest.exchange.origin();
        match first {
            Ok(first) => Ok(Self {
                caller,
                ask,
                origin,
                first: Some(first),
                rest: Some(rest),
            }),
            Err(error) => Err(Error {
                origin: Some(origin.into()),
                ..error
            }),
        }
    }
}

impl Progress {
    fn whole(ask: &Ask, completion: Value) -> Self {
        Self {
            chunks: if ask.streams {
                as_chunks(completion.clone())
            } else {
                Vec::new()
            },
            completion: Some(completion),
        }
    }
}

impl Answering {
    async fn next(&mut self) -> Result<Progress> {
        let progress = loop {
            let progress = match self.exchange.next(&*self.ask).await? {
                Happening::Awarded => {
                    (self.arriving, self.whole, self.verdict) = (None, None, None);
                    None
                }
                Happening::Piece(form, piece, to) => {
                    let progress = self.take_piece(form, &piece)?;
                    self.exchange.acknowledge(to, progress.is_some()).await;
                    progress
                }
                Happening::CheckDue => {
                    self.check().await;
                    None
                }
                Happening::Settled(record) => Some(self.take_record(&record)?),
            };
            if let Some(progress) = progress {
                break progress;
            }
        };
        if let Some(completion) = &progress.completion {
            self.exchange.conclude();
            self.remember(completion).await;
        }
        Ok(progress)
    }

    fn take_piece(&mut self, form: RelayForm, piece: &RelayPiece) -> Result<Option<Progress>> {
        let mut answer = self.arriving.take().unwrap_or_else(|| {
            let origin = self.exchange.origin();
            Answer::new(&origin.task, &origin.agent.unwrap_or_default())
        });
        let mut events = answer.read(form, &piece.bytes, piece.is_last)?;
        let (mut chunks, mut completion) = (Vec::new(), None);
        if self.ask.is(|it| it.embeddings) {
            completion = events.pop().filter(Value::is_object);
        }
        events
            .into_iter()
            .for_each(|event| answer.absorb(event, &mut chunks));
        if !piece.is_last {
            self.arriving = Some(answer);
        } else if completion.is_none() {
            let (last, whole) =
                answer.finish(self.spec.relay.as_ref().map_or(0, |it| it.text_bytes));
            chunks.extend(last);
            completion = Some(whole);
        }
        if self.ask.is(|it| it.checked) {
            self.whole = completion;
            return Ok(None);
        }
        let has_news = completion.is_some() || self.ask.streams && !chunks.is_empty();
        Ok(has_news.then_some(Progress { chunks, completion }))
    }

    /// The market asks again if it has not heard, and gets the same verdict.
    async fn check(&mut self) {
        let verdict = match self.verdict.take() {
            Some(verdict) => verdict,
            None => {
                let checker = &self.exchange.caller.gateway.checker;
                checker
                    .judge(
                        &self.spec,
                        &self.ask.order.checks,
                        self.whole.get_or_insert_default(),
                    )
                    .await
            }
        };
        let Verdict { finding, objection } = self.verdict.insert(verdict).clone();
        self.exchange.judge(finding, objection).await;
    }

    /// A task that is held after a pass waits only for its pay to be approved.
    fn take_record(&mut self, record: &Task) -> Result<Progress> {
        let is_accepted = matches!(record.state(), State::Done | State::Held);
        match (
            self.verdict.take().filter(|_| is_accepted),
            self.whole.take(),
        ) {
            (
                Some(Verdict {
                    objection: Some(objection),
                    ..
                }),
                _,
            ) => Err(objection),
            (Some(_), Some(completion)) => Ok(Progress::whole(&self.ask, completion)),
            _ => Err(self.exchange.failure(record)),
        }
    }

    /// This is done before the caller has the end of the answer, since it may follow up at once.
    async fn remember(&self, completion: &Value) {
        let (caller, ask, origin) = (&self.exchange.caller, &self.ask, self.exchange.origin());
        let answer = (origin.agent.as_deref().unwrap_or_default(), completion);
        let tool_loops = &caller.gateway.tool_loops;
        tool_loops
            .remember(&caller.key.account, ask.messages(), &ask.lineage, answer)
            .await;
        if let Some(repeat) = ask.order.repeat.filter(|_| !ask.order.is_zdr) {
            caller.gateway.replays.keep(repeat, origin, completion);
        }
    }
}
