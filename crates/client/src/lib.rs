//! The tenderbus SDK.

pub mod bidder;
pub mod bodies;
mod error;
mod request;

pub use error::Error;
