//! The files that users of tenderbus write, and the JSON that they read.

pub mod event;
pub mod explanation;
mod number;
pub mod overview;
pub mod plan;
mod problem;
mod record;
mod review;
mod schema;
pub mod sheet;
pub mod standing;
pub mod statement;
mod syntax;
pub mod table;
mod task;
pub mod task_file;
mod template;
pub mod terms;
mod text;
mod value;
mod vote;

pub use problem::{Problem, Refused};
pub use record::Record;
pub use syntax::toml_cause;
pub use task::{request_options, task_from_json};
pub use template::Template;
pub use tenderbus_core::admission::nearest;
pub use text::{composed, decode, document};
pub use value::{Fault, Field, unknown_name};
pub use vote::VoteRecord;
