//! The stream that keeps what plain NATS clients publish on `tenderbus.submit`.
//!
//! Nothing is acknowledged. A solicitor records how far it has read in its journal, in the same
//! entry as the tasks that it read, so each message is admitted exactly once.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::cursor::Cursor;
use crate::stream::Stream;
use crate::{StorageError, shard_of, subject};

/// The published tasks of every account.
#[derive(Clone)]
pub struct Intake {
    stream: Stream,
    shards: u32,
}

/// One published message.
#[derive(Clone, Debug)]
pub struct Posted {
    /// Its place in the stream.
    pub sequence: u64,
    /// The account that its subject names.
    pub account: String,
    /// A task as JSON or protobuf, if the sender is right.
    pub payload: Bytes,
    headers: Option<async_nats::HeaderMap>,
}

/// Reads the messages of one shard's accounts.
pub struct IntakeReader {
    intake: Intake,
    shard: u32,
    cursor: Cursor,
    /// For each subject with messages that were read and not yet purged: the last of them.
    unpurged: BTreeMap<async_nats::Subject, u64>,
}

impl Intake {
    pub(crate) fn new(stream: Stream, shards: u32) -> Self {
        Self { stream, shards }
    }

    /// Starts reading after the sequence that the shard's journal has recorded.
    pub fn read(&self, shard: u32, after: u64) -> IntakeReader {
        IntakeReader {
            intake: self.clone(),
            shard,
            cursor: Cursor::new(self.stream.clone(), after),
            unpurged: BTreeMap::new(),
        }
    }

    /// How many messages the stream holds.
    pub async fn waiting(&self) -> Result<u64, StorageError> {
        Ok(self.stream.state().await?.messages)
    }
}

impl Posted {
    /// The value of a header such as `traceparent`, whatever the case of its name.
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.as_ref()?.iter();
        let (_, values) = headers.find(|(key, _)| name.eq_ignore_ascii_case(key.as_ref()))?;
        Some(values.first()?.as_str())
    }
}

impl IntakeReader {
    /// Waits for messages, and returns all that have arrived: at most 4,096 or 16 MiB. Cancel-safe.
    pub async fn next(&mut self) -> Result<Vec<Posted>, StorageError> {
        loop {
            let run = self.cursor.next().await?.into_iter();
            let posted: Vec<_> = run
                .filter_map(|(sequence, message)| self.admit(sequence, message))
                .collect();
            if !posted.is_empty() {
                return Ok(posted);
            }
        }
    }

    /// Removes this shard's messages up to a sequence that its journal has made durable. The
    /// future borrows nothing, so it can be spawned. If it is dropped, a later purge of the same
    /// accounts makes up for it.
    pub fn purge(
        &mut self,
        through: u64,
    ) -> impl Future<Output = Result<(), StorageError>> + use<> {
        let subjects: Vec<_> = self.unpurged.keys().cloned().collect();
        self.unpurged.retain(|_, last| *last > through);
        let stream = self.intake.stream.clone();
        async move {
            for subject in subjects {
                stream.purge_before(&subject, through + 1).await?;
            }
            Ok(())
        }
    }

    fn admit(&mut self, sequence: u64, message: async_nats::Message) -> Option<Posted> {
        let account = account_of(&message.subject);
        if shard_of(&account, self.intake.shards) != self.shard {
            return None;
        }
        // As a filter, a wildcard would purge what other shards have yet to read.
        if !matches!(message.subject.rsplit_once('.'), Some((_, "*" | ">"))) {
            self.unpurged.insert(message.subject, sequence);
        }
        Some(Posted {
            sequence,
            account,
            payload: message.payload,
            headers: message.headers,
        })
    }
}

/// A sender who has not escaped an account's name, such as `zoë`, still means that account.
pub(crate) fn account_of(subject: &str) -> String {
    let as_written = || subject.rsplit('.').next().unwrap_or_default().to_owned();
    subject::account_of(subject).unwrap_or_else(as_written)
}
