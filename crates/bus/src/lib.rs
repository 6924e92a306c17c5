//! How the services of tenderbus meet on NATS. This is the only crate that knows `async-nats`.
//!
//! A [`Bus`] carries messages, which may be lost. [`Storage`] keeps what may not. Its operations
//! keep trying while the broker is away, so an error from one is final, and a caller that cannot
//! wait puts a timeout around it.

pub mod backup;
mod batching;
pub mod blob;
mod bus;
mod chunks;
mod connect;
mod cursor;
mod error;
mod inbox;
mod intake;
mod journal;
mod lease;
mod reload;
mod shelf;
mod snapshots;
mod storage;
mod stream;
pub mod subject;
mod version;

pub use batching::{batches, take_batch};
pub use bus::Bus;
pub use chunks::Chunks;
pub use connect::{ConnectOptions, Tls};
pub use error::{AppendError, ConnectError, Error, StorageError};
pub use inbox::{Inbox, Received, ReplyTo};
pub use intake::{Intake, IntakeReader, Posted};
pub use journal::{Entries, Journal, JournalWriter, Reading, Sealed, Sealer};
pub use lease::Lease;
pub use shelf::{Bounds, Shelf};
pub use snapshots::{Snapshot, Snapshots};
pub use storage::{Shape, Storage};
pub use version::{HOW_TO_GET_A_SERVER, OLDEST_SERVER, is_supported_server};

/// The account of a client that names none.
pub const DEFAULT_ACCOUNT: &str = "default";

/// The shard that owns an account's tasks.
pub fn shard_of(account: &str, shards: u32) -> u32 {
    (xxhash_rust::xxh3::xxh3_64(account.as_bytes()) % u64::from(shards.max(1))) as u32
}
