//! Plans: what makes one sound, the graph of its steps, and the task that each step becomes.

mod graph;
mod step;
mod validate;

pub use self::graph::Graph;
pub use self::step::{criteria, step_id, task_for};
pub use self::validate::{Flaw, MAX_STEPS, PlanError, errors};

/// The domain of a subcontract, and of a step whose own nobody serves.
pub const TEXT: &str = "text";
