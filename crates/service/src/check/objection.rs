//! Why a result does not pass.

use tenderbus_proto::limits::{MAX_NOTE, clip};
use tenderbus_proto::{Conclusion, Finding};

/// The next agent reads these notes, so none holds an expected value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Objection {
    /// The result is wrong.
    Fail(String),
    /// The check could not be run, which says nothing about the result.
    Broken(String),
}

/// A pass, or why not.
pub type Judgement = Result<(), Objection>;

/// A judgement as the solicitor is told it.
pub fn finding(judgement: Judgement) -> Finding {
    let (conclusion, note) = match judgement {
        Ok(()) => (Conclusion::Pass, String::new()),
        Err(Objection::Fail(note)) => (Conclusion::Fail, note),
        Err(Objection::Broken(note)) => (Conclusion::Broken, note),
    };
    Finding {
        conclusion: conclusion.into(),
        note: clip(note, MAX_NOTE),
        ..Finding::default()
    }
}
