//! One JetStream stream, with every operation retried until the broker gives a final answer.
//!
//! This speaks JetStream's request API directly. The library's wrappers each report failure in a
//! type of their own, and some hide the error code that tells a passing fault from a refusal.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::response::Response;
use async_nats::jetstream::stream::{Config, Info, RawMessage, State};
use async_nats::jetstream::{self, ErrorCode};
use async_nats::{HeaderMap, HeaderName, Request, header};
use bytes::Bytes;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tenderbus_proto::Timestamp;

use crate::{Bus, Error, StorageError};

/// How long one try waits for its answer.
const PATIENCE: Duration = Duration::from_secs(2);

/// Answers that mean "not yet": a cluster is forming or electing, the market is being created, or
/// a stream's queue is full.
const PASSING: [ErrorCode; 8] = [
    ErrorCode::CLUSTER_INCOMPLETE,
    ErrorCode::CLUSTER_NO_PEERS,
    ErrorCode::CLUSTER_NOT_ACTIVE,
    ErrorCode::CLUSTER_NOT_AVAILABLE,
    ErrorCode::CLUSTER_NOT_LEADER,
    ErrorCode::STREAM_OFFLINE,
    ErrorCode::STREAM_NOT_FOUND,
    ErrorCode::STREAM_TOO_MANY_REQUESTS,
];

/// How one try went wrong.
pub(crate) enum Fault {
    /// The request may or may not have been carried out.
    Silence(Error),
    /// The broker said no.
    Answer(jetstream::Error),
    Final(StorageError),
}

impl Fault {
    fn is(&self, code: ErrorCode) -> bool {
        matches!(self, Self::Answer(error) if error.error_code() == code)
    }

    /// A cluster gives the second code while another write to the subject is being replicated.
    fn is_fence(&self) -> bool {
        self.is(ErrorCode::STREAM_WRONG_LAST_SEQUENCE)
            || self.is(ErrorCode::STREAM_WRONG_LAST_SEQUENCE_CONSTANT)
    }
}

/// Paces the tries of one operation.
#[derive(Default)]
pub(crate) struct Tries(u32);

impl Tries {
    /// Pauses if the fault may pass, and otherwise returns it.
    pub(crate) async fn after(&mut self, fault: Fault, stream: &str) -> Result<(), StorageError> {
        let cause = match fault {
            Fault::Silence(error) => error.to_string(),
            Fault::Answer(error) if PASSING.contains(&error.error_code()) => error.to_string(),
            Fault::Answer(error) => return Err(StorageError::Refused(error.to_string())),
            Fault::Final(error) => return Err(error),
        };
        self.pause().await;
        if self.0 >= 16 && self.0.is_power_of_two() {
            tracing::warn!(stream, "still waiting for the broker's storage: {cause}");
        }
        Ok(())
    }

    async fn pause(&mut self) {
        self.0 = self.0.saturating_add(1);
        tokio::time::sleep(Duration::from_millis(10) * self.0.min(25)).await;
    }
}

#[derive(Clone)]
pub(crate) struct Stream {
    pub(crate) bus: Bus,
    pub(crate) name: Arc<str>,
}

#[derive(Deserialize)]
struct Stored {
    seq: u64,
}

#[derive(Deserialize)]
struct Found {
    message: RawMessage,
}

impl Stream {
    pub(crate) fn new(bus: &Bus, name: &str) -> Self {
        Self {
            bus: bus.clone(),
            name: name.into(),
        }
    }

    /// Creates the stream unless it exists, in which case its settings stand.
    pub(crate) async fn create(bus: &Bus, config: Config) -> Result<(), StorageError> {
        let stream = Self::new(bus, &config.name);
        let mut tries = Tries::default();
        loop {
            let mut outcome = stream.try_api::<Info>("STREAM.INFO", &json!({})).await;
            if outcome
                .as_ref()
                .is_err_and(|fault| fault.is(ErrorCode::STREAM_NOT_FOUND))
            {
                outcome = stream.try_api("STREAM.CREATE", &json!(config)).await;
            }
            match outcome {
                Err(fault) if !fault.is(ErrorCode::STREAM_NAME_EXIST) => {
                    tries.after(fault, &stream.name).await?
                }
                _ => return Ok(()),
            }
        }
    }

    pub(crate) async fn reconfigure(&self, config: &Config) -> Result<(), StorageError> {
        let request = json!(config);
        let updated = self.retry(|| self.try_api::<Value>("STREAM.UPDATE", &request));
        updated.await.map(drop)
    }

    pub(crate) async fn exists(&self) -> Result<bool, StorageError> {
        self.call_if_present("STREAM.INFO").await
    }

    pub(crate) async fn delete(&self) -> Result<(), StorageError> {
        self.call_if_present("STREAM.DELETE").await.map(drop)
    }

    async fn call_if_present(&self, verb: &str) -> Result<bool, StorageError> {
        let subject = format!("$JS.API.{verb}.{}", self.name);
        self.retry(|| async {
            match self
                .try_once::<Value>(&subject, Request::new(), Bytes::new())
                .await
            {
                Err(fault) if fault.is(ErrorCode::STREAM_NOT_FOUND) => Ok(false),
                other => other.map(|_| true),
            }
        })
        .await
    }

    pub(crate) async fn state(&self) -> Result<State, StorageError> {
        let request = json!({});
        let info: Info = self.retry(|| self.try_api("STREAM.INFO", &request)).await?;
        Ok(info.state)
    }

    pub(crate) async fn at(&self, sequence: u64) -> Result<Option<StreamMessage>, StorageError> {
        self.find(json!({ "seq": sequence })).await
    }

    pub(crate) async fn last_on(
        &self,
        subject: &str,
    ) -> Result<Option<StreamMessage>, StorageError> {
        self.find(json!({ "last_by_subj": subject })).await
    }

    pub(crate) async fn next_on(
        &self,
        subject: &str,
        after: u64,
    ) -> Result<Option<StreamMessage>, StorageError> {
        self.find(json!({ "next_by_subj": subject, "seq": after + 1 }))
            .await
    }

    /// The sequence before which every message was stored earlier than `moment`.
    pub(crate) async fn first_since(&self, moment: Timestamp) -> Result<u64, StorageError> {
        let state = self.state().await?;
        let (mut low, mut high) = (state.first_sequence.max(1), state.last_sequence + 1);
        while low < high {
            let middle = low.midpoint(high);
            match self.next_on(">", middle - 1).await? {
                Some(stored) if stored.time < SystemTime::from(moment) => low = stored.sequence + 1,
                _ => high = middle,
            }
        }
        Ok(low)
    }

    /// Reads from the stream's leader: a replica's answer could be stale.
    async fn find(&self, query: Value) -> Result<Option<StreamMessage>, StorageError> {
        let found = self.retry(|| async {
            match self.try_api::<Found>("STREAM.MSG.GET", &query).await {
                Err(fault) if fault.is(ErrorCode::NO_MESSAGE_FOUND) => Ok(None),
                other => other.map(Some),
            }
        });
        let message = found.await?.map(|found| found.message.try_into());
        message
            .transpose()
            .map_err(|_| StorageError::Damaged(format!("a message of {}", self.name)))
    }

    /// Removes the messages on `filter` that stand before `sequence`.
    pub(crate) async fn purge_before(
        &self,
        filter: &str,
        sequence: u64,
    ) -> Result<(), StorageError> {
        // The broker takes 0, and in some releases 1, to mean all of them.
        if sequence > 1 {
            let request = json!({ "filter": filter, "seq": sequence });
            self.retry(|| self.try_api::<Value>("STREAM.PURGE", &request))
                .await?;
        }
        Ok(())
    }

    /// Stores a message at least once.
    pub(crate) async fn put(&self, subject: &str, payload: Bytes) -> Result<u64, StorageError> {
        let stored: Stored = self
            .retry(|| self.try_once(subject, Request::new(), payload.clone()))
            .await?;
        Ok(stored.seq)
    }

    /// Stores a message exactly once, if the subject's last message is still `last` (0 for none).
    /// Returns `None` if another got there first. The payload must be unlike any other writer's.
    pub(crate) async fn put_after(
        &self,
        subject: &str,
        last: u64,
        payload: Bytes,
    ) -> Result<Option<u64>, StorageError> {
        let fence = header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE;
        self.put_fenced(subject, fence, last, payload).await
    }

    /// Like [`Self::put_after`], for a stream that has no other subject. The broker then need not
    /// read the last message, which would keep it from reusing its write buffers.
    pub(crate) async fn append_after(
        &self,
        subject: &str,
        last: u64,
        payload: Bytes,
    ) -> Result<Option<u64>, StorageError> {
        let fence = header::NATS_EXPECTED_LAST_SEQUENCE;
        self.put_fenced(subject, fence, last, payload).await
    }

    async fn put_fenced(
        &self,
        subject: &str,
        fence: HeaderName,
        last: u64,
        payload: Bytes,
    ) -> Result<Option<u64>, StorageError> {
        let mut headers = HeaderMap::new();
        headers.insert(fence, last.to_string());
        let mut tries = Tries::default();
        loop {
            let request = Request::new().headers(headers.clone());
            let fault = match self
                .try_once::<Stored>(subject, request, payload.clone())
                .await
            {
                Ok(stored) => return Ok(Some(stored.seq)),
                Err(fault) => fault,
            };
            // A try that went unanswered may have landed, and then breaks the fence for the next.
            if let Some(next) = self.next_on(subject, last).await? {
                return Ok((next.payload == payload).then_some(next.sequence));
            }
            if !fault.is_fence() {
                tries.after(fault, &self.name).await?;
            } else if self.last_on(subject).await?.map_or(0, |tail| tail.sequence) < last {
                // The stream was emptied or replaced under this writer.
                return Ok(None);
            } else {
                tries.pause().await;
            }
        }
    }

    async fn retry<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, StorageError>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let mut tries = Tries::default();
        loop {
            match attempt().await {
                Ok(answer) => return Ok(answer),
                Err(fault) => tries.after(fault, &self.name).await?,
            }
        }
    }

    pub(crate) async fn try_api<T: DeserializeOwned>(
        &self,
        verb: &str,
        request: &Value,
    ) -> Result<T, Fault> {
        let subject = format!("$JS.API.{verb}.{}", self.name);
        self.try_once(&subject, Request::new(), request.to_string().into())
            .await
    }

    async fn try_once<T: DeserializeOwned>(
        &self,
        subject: &str,
        request: Request,
        payload: Bytes,
    ) -> Result<T, Fault> {
        let answer = match self.bus.exchange(subject, request, payload, PATIENCE).await {
            Ok(answer) => answer,
            Err(error @ (Error::NoResponders | Error::TimedOut)) => {
                return Err(Fault::Silence(error));
            }
            Err(error) => return Err(Fault::Final(error.into())),
        };
        match serde_json::from_slice(&answer) {
            Ok(Response::Ok(answer)) => Ok(answer),
            Ok(Response::Err { error }) => Err(Fault::Answer(error)),
            Err(error) => Err(Fault::Final(
                Error::unusable(format!("JetStream's answer is unreadable: {error}")).into(),
            )),
        }
    }
}
