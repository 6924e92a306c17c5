//! The receiving end of a subscription.

use std::marker::PhantomData;

use futures::{FutureExt, StreamExt};
use tenderbus_proto::Message;

use crate::subject::INBOXES;

/// Decoded messages from one subscription. Dropping it unsubscribes.
pub struct Inbox<M> {
    subscriber: async_nats::Subscriber,
    undecodable: u64,
    message: PhantomData<fn() -> M>,
}

/// A message, with where it came from.
#[derive(Debug)]
pub struct Received<M> {
    /// What was sent.
    pub message: M,
    /// The subject, which the broker's permissions vouch for.
    pub subject: String,
    /// Where the sender waits for an answer.
    pub reply: Option<ReplyTo>,
}

/// A reply subject that is safe to publish on.
///
/// The broker does not check reply subjects, so a sender could otherwise have a service publish,
/// with the service's rights, on a subject such as the journal's.
#[derive(Clone, Debug)]
pub struct ReplyTo(pub(crate) async_nats::Subject);

impl ReplyTo {
    fn new(subject: async_nats::Subject) -> Option<Self> {
        let (root, _) = subject.split_once('.')?;
        // The broker itself writes `_R_` subjects, for requests that cross its accounts.
        matches!(root, INBOXES | "_R_").then(|| Self(subject.clone()))
    }
}

impl<M: Message + Default> Inbox<M> {
    pub(crate) fn new(subscriber: async_nats::Subscriber) -> Self {
        Self {
            subscriber,
            undecodable: 0,
            message: PhantomData,
        }
    }

    /// The next message, or `None` once the connection is closed for good. Cancel-safe.
    /// Messages that cannot be decoded are logged and dropped.
    pub async fn next(&mut self) -> Option<Received<M>> {
        loop {
            let raw = self.subscriber.next().await?;
            match M::decode(raw.payload) {
                Ok(message) => {
                    let reply = raw.reply.and_then(ReplyTo::new);
                    return Some(Received {
                        message,
                        subject: raw.subject.to_string(),
                        reply,
                    });
                }
                Err(error) => self.note_undecodable(&raw.subject, &error),
            }
        }
    }

    /// A message that has already arrived, if there is one.
    pub fn try_next(&mut self) -> Option<Received<M>> {
        tokio::task::unconstrained(self.next()).now_or_never()?
    }

    /// Logs ever more rarely, so that a flood of rubbish cannot fill the disk.
    fn note_undecodable(&mut self, subject: &str, error: &prost::DecodeError) {
        self.undecodable += 1;
        if self.undecodable.is_power_of_two() {
            tracing::warn!(
                ?subject,
                so_far = self.undecodable,
                "dropped an undecodable message: {error}"
            );
        }
    }
}
