//! The tenderbus SDK: submit tasks and wait for them with a [`Client`], or write a [`bidder`].
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use tenderbus_client::proto::TaskSpec;
//! use tenderbus_client::{Client, find_market};
//!
//! let client = Client::connect(find_market().await?, "default").await?;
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
mod consignment;
mod courier;
pub mod errands;
mod error;
mod find;
mod line;
mod pages;
mod request;
mod submission;

pub use client::Client;
pub use error::Error;
pub use find::find_market;
pub use pages::Pages;
pub use submission::{News, Submission, Update, Updates};
pub use {tenderbus_bus as bus, tenderbus_proto as proto};
