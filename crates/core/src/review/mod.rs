//! Peer review: what a reviewer is asked, and what its reply means.

mod fence;

pub use self::fence::fence;

/// How many times work goes back to its author before the task is held.
pub const MAX_REVISIONS: u32 = 2;
