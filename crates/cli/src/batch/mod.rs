//! Tasks from the user's file to the market, and their records back: all that `run` and `submit`
//! share.

mod attachments;
mod dry_run;
mod input;
mod name;
mod out;
mod progress;
mod results;
mod summary;
mod wait;

pub use self::attachments::media_type;
pub use self::dry_run::dry_run;
pub use self::input::{Input, InputArgs, read};
pub use self::name::{default_name, resolve_name};
pub use self::wait::submit_and_wait;
