//! Blind votes: what may be asked, what a reply means, and who has won.

mod count;
mod options;
mod paper;
#[cfg(test)]
mod tests;
mod validate;

pub use self::count::{break_tie, count, decide};
pub use self::options::options_in;
pub use self::paper::Poll;
pub use self::validate::{MAX_OPTION, MAX_OPTIONS, MAX_VOTERS, VoteError, validate};

/// Whether two texts name the same option.
fn same_option(one: &str, other: &str) -> bool {
    one.trim().to_lowercase() == other.trim().to_lowercase()
}
