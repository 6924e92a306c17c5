//! The gateway's side of a relayed request: the task, its winners, and their bytes.

mod exchange;
mod failure;
mod switchboard;

pub use self::exchange::{Exchange, Happening, Source};
pub use self::switchboard::Switchboard;
