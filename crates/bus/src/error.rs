//! What can go wrong on the bus.

use crate::{HOW_TO_GET_A_SERVER, OLDEST_SERVER};

/// Why there is no connection. No message holds a password.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// The URL, credentials file or TLS files cannot be used.
    #[error("{0}")]
    Options(String),
    /// Nothing answered. Trying again may help.
    #[error("cannot reach the broker at {address}: {cause}")]
    Unreachable {
        /// The broker's hosts and ports.
        address: String,
        /// What the network said.
        cause: String,
    },
    /// The broker does not accept these credentials.
    #[error(
        "the broker at {0} refused the credentials; check them, and that they were not revoked"
    )]
    Denied(String),
    /// The broker cannot be trusted to keep what it acknowledges.
    #[error(
        "the broker is nats-server {0}, and {OLDEST_SERVER} or later is needed: {HOW_TO_GET_A_SERVER}"
    )]
    TooOld(String),
}

/// Why a message was not sent or not answered.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Nobody is subscribed to the subject.
    #[error("no service is listening")]
    NoResponders,
    /// No answer came. The request may still have been carried out.
    #[error("no answer came in time")]
    TimedOut,
    /// The message is over the broker's `max_payload`.
    #[error("a message of {size} bytes is over the broker's max_payload of {limit}")]
    TooLarge {
        /// The size of the message.
        size: usize,
        /// The broker's limit.
        limit: usize,
    },
    /// The answer is not the message that was expected.
    #[error("the answer cannot be decoded: {0}")]
    Undecodable(#[from] prost::DecodeError),
    /// The client library would not send it: the subject is invalid, or the connection is closed.
    #[error("cannot use the bus: {0}")]
    Unusable(String),
}

impl Error {
    pub(crate) fn unusable(cause: impl ToString) -> Self {
        Self::Unusable(cause.to_string())
    }
}

/// Why something was not stored or read. Waiting for the broker would not have helped.
#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    /// The broker said no, as it does when its storage is full.
    #[error("the broker refused: {0}")]
    Refused(String),
    /// A newer release wrote it.
    #[error("{what} is in format {version}, which this release cannot read; upgrade tenderbus")]
    UnknownFormat {
        /// What was being read.
        what: String,
        /// The version that it carries.
        version: u32,
    },
    /// It is not what was written.
    #[error("{0} is damaged; restore the market from a backup")]
    Damaged(String),
    /// A chunk was never stored, or retention has removed it.
    #[error("part of a large text is missing from storage")]
    Missing,
    /// Retention has removed entries that the reader needed.
    #[error("the journal has been trimmed, and now starts at entry {first}")]
    Trimmed {
        /// The oldest entry that is left.
        first: u64,
    },
    /// A restore is under way, or was interrupted.
    #[error("the market is only partly restored; run `tenderbus restore` again")]
    PartlyRestored,
    /// The request could not be sent.
    #[error(transparent)]
    Bus(#[from] Error),
}

/// Why an entry is not in the journal.
#[derive(Debug, thiserror::Error)]
pub enum AppendError {
    /// Another writer has appended. This one's state is stale, and it must send none of its effects.
    #[error("another solicitor has taken over the shard")]
    Deposed,
    /// The broker would not store it, as when its storage is full. The writer may try again.
    #[error("the broker cannot store the journal: {0}")]
    Refused(String),
    /// Anything else, such as an entry that is over the broker's payload limit.
    #[error(transparent)]
    Other(StorageError),
}

impl From<StorageError> for AppendError {
    fn from(error: StorageError) -> Self {
        match error {
            StorageError::Refused(cause) => Self::Refused(cause),
            other => Self::Other(other),
        }
    }
}
