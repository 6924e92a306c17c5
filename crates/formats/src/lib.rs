//! The files that users of tenderbus write, and the JSON that they read.

pub mod event;
pub mod explanation;
mod number;
pub mod overview;
pub mod plan;
mod problem;
mod record;
mod review;
pub mod sheet;
pub mod standing;
pub mod statement;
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
pub use task::{request_options, task_from_json};
pub use template::Template;
pub use text::decode;
pub use value::{Fault, Field, nearest, unknown_name};
pub use vote::VoteRecord;
