//! Reads a stream in order from a given place, through restarts of the broker.
//!
//! The reader pulls a bounded amount at a time: a push consumer over large messages overruns the
//! broker's limit on pending bytes. It acknowledges nothing. Whenever a message may have been
//! lost, it starts a new consumer after the last one that it has.

use std::time::Duration;

use async_nats::{Message, StatusCode, Subscriber};
use futures::{FutureExt, StreamExt};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc;

use crate::stream::{Stream, Tries};
use crate::{Error, StorageError};

const PULL_MESSAGES: usize = 4096;
const PULL_BYTES: usize = 16 << 20;
/// The broker ends a pull after this long, which shows that the consumer is alive.
const PULL_EXPIRY: Duration = Duration::from_secs(1);
const SILENCE: Duration = Duration::from_secs(3);
/// The broker removes a consumer that has not been pulled for this long.
const ABANDONED: Duration = Duration::from_secs(10);

/// Messages with their stream sequences.
pub(crate) type Run = Vec<(u64, Message)>;

/// A place in a stream. It reads a little ahead, in a task that ends when it is dropped.
pub(crate) struct Cursor(mpsc::Receiver<Result<Run, StorageError>>);

impl Cursor {
    pub(crate) fn new(stream: Stream, after: u64) -> Self {
        let (runs, receiver) = mpsc::channel(1);
        tokio::spawn(async move {
            let mut reader = Reader {
                stream,
                after,
                runs: runs.clone(),
            };
            tokio::select! {
                () = runs.closed() => {}
                Err(error) = reader.read_for_ever() => drop(runs.send(Err(error)).await),
            }
        });
        Self(receiver)
    }

    /// Waits for at least one message. Cancel-safe.
    pub(crate) async fn next(&mut self) -> Result<Run, StorageError> {
        let run = self.0.recv().await;
        run.unwrap_or_else(|| Err(Error::unusable("the reader has stopped").into()))
    }
}

struct Reader {
    stream: Stream,
    after: u64,
    runs: mpsc::Sender<Result<Run, StorageError>>,
}

#[derive(Deserialize)]
struct Created {
    name: String,
}

/// One ephemeral consumer, and the subscription that it delivers to.
struct Consumer {
    pull_subject: String,
    inbox: String,
    messages: Subscriber,
    delivered: u64,
    /// How many messages the open pull may still bring.
    owed: usize,
    is_broken: bool,
}

impl Reader {
    async fn read_for_ever(&mut self) -> Result<(), StorageError> {
        loop {
            let mut consumer = self.create_consumer().await?;
            while !consumer.is_broken {
                let run = consumer.receive(&self.stream).await?;
                if let Some((last, _)) = run.last() {
                    self.after = *last;
                    let _ = self.runs.send(Ok(run)).await;
                }
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    async fn create_consumer(&self) -> Result<Consumer, StorageError> {
        let Stream { bus, name: stream } = &self.stream;
        let request = json!({
            "stream_name": &**stream,
            "config": {
                "deliver_policy": "by_start_sequence",
                "opt_start_seq": self.after + 1,
                "ack_policy": "none",
                "inactive_threshold": ABANDONED.as_nanos() as u64,
                "mem_storage": true,
                "num_replicas": 1,
            },
        });
        let mut tries = Tries::default();
        let name = loop {
            match self.stream.try_api("CONSUMER.CREATE", &request).await {
                Ok(Created { name }) => break name,
                Err(fault) => tries.after(fault, stream).await?,
            }
        };
        let inbox = bus.client.new_inbox();
        Ok(Consumer {
            pull_subject: format!("$JS.API.CONSUMER.MSG.NEXT.{stream}.{name}"),
            messages: bus
                .client
                .subscribe(inbox.clone())
                .await
                .map_err(Error::unusable)?,
            inbox,
            delivered: 0,
            owed: 0,
            is_broken: false,
        })
    }
}

impl Consumer {
    /// Waits for something to arrive, and returns the messages that have.
    async fn receive(&mut self, stream: &Stream) -> Result<Run, Error> {
        if self.owed == 0 {
            let pull = json!({
                "batch": PULL_MESSAGES,
                "max_bytes": PULL_BYTES,
                "expires": PULL_EXPIRY.as_nanos() as u64,
            });
            let (subject, inbox) = (self.pull_subject.clone(), self.inbox.clone());
            let sent =
                stream
                    .bus
                    .client
                    .publish_with_reply(subject, inbox, pull.to_string().into());
            sent.await.map_err(Error::unusable)?;
            self.owed = PULL_MESSAGES;
        }
        let mut arrived = tokio::select! {
            biased;
            message = self.messages.next() => message,
            () = stream.bus.reconnected() => None,
            () = tokio::time::sleep(SILENCE) => None,
        };
        self.is_broken = arrived.is_none();
        let mut run = Run::new();
        while !self.is_broken
            && let Some(message) = arrived
        {
            run.extend(self.accept(message));
            arrived = tokio::task::unconstrained(self.messages.next())
                .now_or_never()
                .flatten();
        }
        Ok(run)
    }

    fn accept(&mut self, message: Message) -> Option<(u64, Message)> {
        if let Some(status) = message.status {
            let says = |words| {
                message
                    .description
                    .as_ref()
                    .is_some_and(|it| it.contains(words))
            };
            // This one follows the last message of a pull, so the next may be open by now.
            if !says("Batch Completed") {
                self.is_broken = status != StatusCode::TIMEOUT && !says("MaxBytes");
                self.owed = 0;
            }
            return None;
        }
        self.owed = self.owed.saturating_sub(1);
        self.delivered += 1;
        let place = message.reply.as_deref().and_then(sequences);
        let place = place.filter(|&(_, delivered)| delivered == self.delivered);
        self.is_broken = place.is_none();
        place.map(|(sequence, _)| (sequence, message))
    }
}

/// A delivery's sequence in its stream and in its consumer, from its acknowledgement subject.
fn sequences(ack_subject: &str) -> Option<(u64, u64)> {
    // The longer form has a domain and an account hash after `$JS.ACK`.
    let is_long = ack_subject.split('.').count() > 9;
    let mut tokens = ack_subject.split('.').skip(if is_long { 7 } else { 5 });
    Some((tokens.next()?.parse().ok()?, tokens.next()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::sequences;

    #[test]
    fn both_forms_of_acknowledgement_subject_are_read() {
        assert_eq!(sequences("$JS.ACK.S.C.1.70.3.1700000000.0"), Some((70, 3)));
        assert_eq!(
            sequences("$JS.ACK._.HASH.S.C.1.70.3.1700000000.0"),
            Some((70, 3))
        );
        assert_eq!(sequences("_INBOX.x"), None);
    }
}
