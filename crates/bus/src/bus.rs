//! Messages that are sent once and may be lost.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use async_nats::connection::State;
use async_nats::{Request, RequestErrorKind};
use bytes::Bytes;
use futures::FutureExt;
use tenderbus_proto::Message;
use tokio::sync::watch;

use crate::{Error, Inbox, ReplyTo};

/// The queue group of every shared subscription.
const SHARED: &str = "tenderbus";

/// A connection to the broker. Clones share it.
#[derive(Clone)]
pub struct Bus {
    pub(crate) client: async_nats::Client,
    pub(crate) reconnects: watch::Receiver<()>,
    pub(crate) is_closing: Arc<AtomicBool>,
    pub(crate) user: Option<Arc<str>>,
}

impl Bus {
    /// Who it has logged in as, if its URL says.
    pub fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }

    /// Queues a message. It waits only if the connection's queue is full.
    pub async fn publish(
        &self,
        subject: impl AsRef<str>,
        message: &impl Message,
    ) -> Result<(), Error> {
        self.publish_bytes(subject, tenderbus_proto::encode(message).into())
            .await
    }

    /// Like [`Self::publish`], for a message that its sender repeats anyway. While the broker is
    /// away it is dropped, so that stale copies neither pile up nor hold up the sender.
    pub async fn publish_if_connected(
        &self,
        subject: impl AsRef<str>,
        message: &impl Message,
    ) -> Result<(), Error> {
        match self.is_connected() {
            true => self.publish(subject, message).await,
            false => Ok(()),
        }
    }

    /// Like [`Self::publish`], for a payload that is already encoded.
    pub async fn publish_bytes(
        &self,
        subject: impl AsRef<str>,
        payload: Bytes,
    ) -> Result<(), Error> {
        self.check_size(&payload)?;
        let sent = self.client.publish(subject.as_ref().to_owned(), payload);
        sent.await.map_err(Error::unusable)
    }

    /// Sends a message once, and waits for its answer.
    pub async fn request<A: Message + Default>(
        &self,
        subject: impl AsRef<str>,
        message: &impl Message,
        timeout: Duration,
    ) -> Result<A, Error> {
        let answer = self.request_bytes(subject, tenderbus_proto::encode(message).into(), timeout);
        Ok(A::decode(answer.await?)?)
    }

    /// Like [`Self::request`], with no encoding either way.
    pub async fn request_bytes(
        &self,
        subject: impl AsRef<str>,
        payload: Bytes,
        timeout: Duration,
    ) -> Result<Bytes, Error> {
        self.exchange(subject.as_ref(), Request::new(), payload, timeout)
            .await
    }

    /// Answers a request.
    pub async fn reply(&self, to: ReplyTo, message: &impl Message) -> Result<(), Error> {
        self.publish(to.0.as_str(), message).await
    }

    /// Like [`Self::reply`], for a payload that is already encoded.
    pub async fn reply_bytes(&self, to: ReplyTo, payload: Bytes) -> Result<(), Error> {
        self.publish_bytes(to.0.as_str(), payload).await
    }

    /// Receives every message on a subject.
    pub async fn subscribe<M: Message + Default>(
        &self,
        subject: impl AsRef<str>,
    ) -> Result<Inbox<M>, Error> {
        let subscribed = self.client.subscribe(subject.as_ref().to_owned());
        subscribed.await.map(Inbox::new).map_err(Error::unusable)
    }

    /// Shares a subject with all who subscribe in this way: each message goes to one of them.
    pub async fn subscribe_shared<M: Message + Default>(
        &self,
        subject: impl AsRef<str>,
    ) -> Result<Inbox<M>, Error> {
        let subscribed = self
            .client
            .queue_subscribe(subject.as_ref().to_owned(), SHARED.to_owned());
        subscribed.await.map(Inbox::new).map_err(Error::unusable)
    }

    /// Waits until what was published has left this process, but for at most a second, since the
    /// broker may be away. Call it before exiting.
    pub async fn flush(&self) {
        let _ = tokio::time::timeout(Duration::from_secs(1), self.client.flush()).await;
    }

    /// Flushes the connection and closes it, for every clone.
    pub async fn close(&self) {
        self.flush().await;
        self.is_closing.store(true, Ordering::Relaxed);
        let _ = self.client.drain().now_or_never();
    }

    /// Whether the broker is there at this moment.
    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    /// Resolves once the broker has been away for this long without a break.
    pub async fn away_for(&self, patience: Duration) {
        let mut last_seen = Instant::now();
        while last_seen.elapsed() < patience {
            tokio::time::sleep(patience / 20).await;
            if self.is_connected() {
                last_seen = Instant::now();
            }
        }
    }

    /// Resolves when the connection is next made anew, after which no earlier request is answered.
    pub fn reconnected(&self) -> impl Future<Output = ()> + use<> {
        let mut reconnects = self.reconnects.clone();
        reconnects.mark_unchanged();
        let was_connected = self.is_connected();
        let statistics = self.client.statistics();
        let connects = move || statistics.connects.load(Ordering::Relaxed);
        // What is sent while the broker is away is queued, and goes out on the next connection.
        let carrier = connects() + u64::from(!was_connected);
        async move {
            while connects() <= carrier {
                if reconnects.changed().await.is_err() {
                    std::future::pending::<()>().await;
                }
            }
        }
    }

    pub(crate) async fn exchange(
        &self,
        subject: &str,
        request: Request,
        payload: Bytes,
        timeout: Duration,
    ) -> Result<Bytes, Error> {
        self.check_size(&payload)?;
        let request = request.payload(payload).timeout(None);
        // The library's own timeout does not cover the wait for room in its queue.
        let answer = tokio::time::timeout(
            timeout,
            self.client.send_request(subject.to_owned(), request),
        );
        let answer = tokio::select! {
            biased;
            answer = answer => answer.map_err(|_| Error::TimedOut)?,
            () = self.reconnected() => return Err(Error::TimedOut),
        };
        answer
            .map(|answer| answer.payload)
            .map_err(|error| match error.kind() {
                RequestErrorKind::NoResponders => Error::NoResponders,
                RequestErrorKind::TimedOut | RequestErrorKind::Other => Error::TimedOut,
                _ => Error::unusable(error),
            })
    }

    fn check_size(&self, payload: &Bytes) -> Result<(), Error> {
        let (size, limit) = (payload.len(), self.client.max_payload());
        if size > limit {
            return Err(Error::TooLarge { size, limit });
        }
        Ok(())
    }
}
