//! Why a result does not pass.

use tenderbus_proto::limits::{MAX_NOTE, clip};
use tenderbus_proto::{Conclusion, Finding};

/// The next agent reads these notes, so none holds an expected value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Objection {
    /// The result is wrong.
    Fail(String),
    /// The check could not be run, which says nothing about the result.
    Broken(String),
}

pub(crate) type Judgement = Result<(), Objection>;

pub(crate) fn finding(judgement: Judgement) -> Finding {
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
