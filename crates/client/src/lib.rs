//! The tenderbus SDK: submit tasks and wait for them with a [`Client`], or write a [`bidder`].
//!
//! ```no_run
//! # async fn example(bus: tenderbus_bus::Bus) -> Result<(), tenderbus_client::Error> {
//! use tenderbus_client::Client;
//! use tenderbus_proto::TaskSpec;
//!
//! let client = Client::connect(bus, "default").await?;
//! let task = client.run(TaskSpec::new("What is 17 * 3?")).await?;
//! if let Some(output) = &task.output {
//!     println!("{}", client.text(output).await?);
//! }
//! # Ok(())
//! # }
//! ```

pub mod bidder;
pub mod bodies;
mod client;
mod courier;
pub mod errands;
mod error;
mod line;
mod pages;
mod request;
mod submission;

pub use client::Client;
pub use error::Error;
pub use pages::Pages;
pub use submission::{News, Submission, Update, Updates};
