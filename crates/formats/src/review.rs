//! A task's `review` field, and the reviewers' notes in its record.

use serde::Serialize;
use tenderbus_core::review::{MAX_PANEL, MAX_TIERS};
use tenderbus_proto::{PeerReview, ReviewNote};

use crate::{Fault, Field, unknown_name};

const NAMES: [&str; 3] = ["criteria", "tiers", "panel"];

/// Reads an object, or the criteria alone, or whether there is a review at all.
pub(crate) fn read(field: &Field<'_>) -> Result<Option<PeerReview>, Fault> {
    let mut review = PeerReview::default();
    if !field.is_object() {
        if let Ok(wanted) = field.flag() {
            return Ok(wanted.then_some(review));
        }
        review.criteria = field.word()?;
        return Ok(Some(review));
    }
    for member in field.members(r#"{"criteria": "Every figure has a source."}"#)? {
        match member.name() {
            other if !NAMES.contains(&other) => {
                return Err(unknown_name("review setting", other, &NAMES));
            }
            _ if member.is_absent() => {}
            "tiers" => review.tiers = member.whole(1, MAX_TIERS)?,
            "panel" => review.panel = member.whole(1, MAX_PANEL)?,
            _ => review.criteria = member.text()?.into(),
        }
    }
    if review.tiers > 1 && review.panel > 0 {
        return Err(field.fault("has both tiers and a panel; choose one"));
    }
    Ok(Some(review))
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct NoteRecord<'a> {
    reviewer: &'a str,
    round: u32,
    tier: u32,
    verdict: &'static str,
    note: &'a str,
    task: &'a str,
}

impl<'a> NoteRecord<'a> {
    pub(crate) fn new(note: &'a ReviewNote) -> Self {
        Self {
            reviewer: &note.reviewer,
            round: note.round,
            tier: note.tier,
            verdict: note.verdict_name(),
            note: &note.note,
            task: &note.errand,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cell(text: &str) -> Result<Option<PeerReview>, String> {
        read(&Field::plain("review", text)).map_err(|fault| fault.to_string())
    }

    #[test]
    fn a_review_is_an_object_its_criteria_or_a_flag() {
        let review = cell(r#"{"criteria": "short", "tiers": 2}"#)
            .unwrap()
            .unwrap();
        assert_eq!((review.criteria.as_str(), review.tiers), ("short", 2));
        assert_eq!(cell("No jargon").unwrap().unwrap().criteria, "No jargon");
        assert_eq!(cell("TRUE"), Ok(Some(PeerReview::default())));
        assert_eq!(cell("false"), Ok(None));
    }

    #[test]
    fn a_review_keeps_to_its_limits() {
        for (text, expected) in [
            (r#"{"tiers": 4}"#, "from 1 to 3"),
            (r#"{"tiers": 2, "panel": 3}"#, "choose one"),
            (r#"{"critera": "x"}"#, r#""criteria"?"#),
        ] {
            assert!(cell(text).unwrap_err().contains(expected), "{text}");
        }
    }
}
