//! Replays recorded outcomes through the market's own award rules and reputation, beside simpler
//! policies, so that users can test the market on their logs before they trust it.

mod chart;
mod estimate;
pub mod file;
mod outcomes;
mod policy;
mod replay;
mod scenario;
mod study;
mod sweep;
#[cfg(test)]
mod tests;

pub use chart::chart;
pub use estimate::{Estimate, Summary};
pub use outcomes::{Builder, Outcomes, Repeated, Row};
pub use policy::Policy;
pub use replay::{Review, Terms};
pub use scenario::Scenario;
pub use study::Study;
pub use sweep::{Point, Sweep};
