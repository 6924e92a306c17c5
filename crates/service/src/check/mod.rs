//! The mechanical checks of a result, which the reviewer and the gateway both run.

mod cache;
mod commands;
mod matching;
mod objection;

pub use self::commands::Commands;
pub use self::matching::Matcher;
pub use self::objection::{Judgement, Objection, finding};
