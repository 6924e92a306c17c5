//! The files that users of tenderbus write, and the JSON that they read.

mod number;
mod record;
mod task;
pub mod terms;
mod value;

pub use record::Record;
pub use task::task_from_json;
pub use value::{Fault, Field, nearest, unknown_name};
