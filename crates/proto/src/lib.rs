//! The messages of tenderbus, generated from the schemas under `proto/`, and the small
//! conveniences that belong with them.

mod agent;
mod body;
mod journal;
pub mod limits;
mod money;
mod names;
mod packed;
mod plan;
mod request;
mod tariff;
mod task;
mod time;
mod vote;
mod wire;

#[allow(missing_docs, clippy::all, clippy::too_many_lines)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/tenderbus.v1.rs"));
}

pub use generated::*;
pub use money::{Money, MoneyError};
pub use packed::{Mark, PackedEntry, Packer, Topic};
pub use prost::bytes::Bytes;
pub use prost::{DecodeError, Message};
pub use task::TaskNumber;
pub use time::{Span, Timestamp};
pub use wire::encode;

/// The schemas as an encoded `FileDescriptorSet`, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
