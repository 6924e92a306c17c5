//! A model's bids on a numbered list of tasks.

use std::slice;

use serde_json::Value;
use tenderbus_proto::limits::clip;
use tenderbus_proto::{Appraisal, Money, Span};

use super::scan::Strings;
use super::{Unreadable, read};

const MAX_RATIONALE: usize = 400;

/// What a model says of one task that it can handle.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelBid {
    /// From 0 to 1.
    pub confidence: f64,
    /// Its guess at the cost.
    pub cost: Option<Money>,
    /// Its guess at the time.
    pub eta: Option<Span>,
    /// How hard it finds the task, and why.
    pub appraisal: Appraisal,
}

/// Why a task has no bid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoBid {
    /// Nothing could be read.
    #[error("its model's bid is unreadable: {0}")]
    Unreadable(#[from] Unreadable),
    /// The reply leaves the task out.
    #[error("its model did not bid on the task")]
    Omitted,
    /// The model turns it down, with this rationale.
    #[error("its model cannot handle the task: {0}")]
    Declined(String),
    /// This field is missing or out of range.
    #[error("its model's bid is void: `{0}` is unusable")]
    Void(&'static str),
}

/// Reads the bids on tasks that were numbered from 1 to `tasks`, and returns one answer for each.
/// A bid on another number is dropped, and of two on one task the first counts.
pub fn bids(reply: &str, tasks: usize) -> Vec<Result<ModelBid, NoBid>> {
    let parse = |json: &str| serde_json::from_str(&quote_non_numbers(json)).ok();
    let value = match read(reply, &parse) {
        Ok(value) => value,
        Err(why) => return vec![Err(why.into()); tasks],
    };
    let mut firsts = vec![None; tasks];
    for entry in entries(&value) {
        if let Some(first) = place(entry, tasks).and_then(|place| firsts.get_mut(place)) {
            first.get_or_insert(entry);
        }
    }
    let answer = |entry: Option<&Value>| bid(entry.ok_or(NoBid::Omitted)?);
    firsts.into_iter().map(answer).collect()
}

/// Makes strings of bare `NaN` and `Infinity`, so that they void one bid and not the whole reply.
fn quote_non_numbers(json: &str) -> String {
    let mut quoted = String::with_capacity(json.len());
    let mut strings = Strings::default();
    let mut rest = json;
    while let Some(sign) = rest.chars().next() {
        let in_string = strings.covers(sign);
        let words = ["NaN", "Infinity", "-Infinity"];
        let (text, length) = match words.into_iter().find(|word| rest.starts_with(word)) {
            Some(word) if !in_string => (Some("\"NaN\""), word.len()),
            _ => (rest.get(..sign.len_utf8()), sign.len_utf8()),
        };
        quoted.extend(text);
        rest = rest.get(length..).unwrap_or_default();
    }
    quoted
}

fn entries(reply: &Value) -> &[Value] {
    match reply.get("bids").unwrap_or(reply) {
        Value::Array(entries) => entries,
        single => slice::from_ref(single),
    }
}

/// The index of the task that `entry` is about. It need not say so if there is only one.
fn place(entry: &Value, tasks: usize) -> Option<usize> {
    let Some(task) = entry.get("task").or_else(|| entry.get("task_id")) else {
        return (tasks == 1).then_some(0);
    };
    let task = number(task).filter(|task| task.fract() == 0.0)?;
    (task as usize).checked_sub(1)
}

fn bid(entry: &Value) -> Result<ModelBid, NoBid> {
    let text = |field: &str| entry[field].as_str().unwrap_or_default().trim();
    let rationale = clip(text("rationale").to_owned(), MAX_RATIONALE);
    match (&entry["can_handle"], &*text("can_handle").to_lowercase()) {
        (Value::Null | Value::Bool(true), _) | (_, "true" | "yes") => {}
        (Value::Bool(false), _) | (_, "false" | "no") => return Err(NoBid::Declined(rationale)),
        _ => return Err(NoBid::Void("can_handle")),
    }
    let complexity = ["XS", "S", "M", "L"]
        .into_iter()
        .find(|size| size.eq_ignore_ascii_case(text("complexity")));
    let minutes = |minutes: f64| (minutes >= 0.0).then(|| Span::from_secs_f64(minutes * 60.0));
    Ok(ModelBid {
        confidence: confidence(&entry["confidence"]).ok_or(NoBid::Void("confidence"))?,
        cost: optional(entry, "cost_dollars", |it| Money::from_dollars(it).ok())?,
        eta: optional(entry, "eta_minutes", minutes)?,
        appraisal: Appraisal {
            complexity: complexity.unwrap_or_default().to_owned(),
            rationale,
        },
    })
}

fn optional<T>(
    entry: &Value,
    field: &'static str,
    convert: impl Fn(f64) -> Option<T>,
) -> Result<Option<T>, NoBid> {
    let value = Some(&entry[field]).filter(|value| !value.is_null());
    let converted = |value| number(value).and_then(&convert).ok_or(NoBid::Void(field));
    value.map(converted).transpose()
}

/// A share from 0 to 1, or a percentage: marked as one, or above 1.
pub(crate) fn confidence(value: &Value) -> Option<f64> {
    let share = match value.as_str().and_then(|it| it.trim().strip_suffix('%')) {
        Some(percent) => percent.trim().parse::<f64>().ok()? / 100.0,
        None => number(value).map(|it| if it > 1.0 { it / 100.0 } else { it })?,
    };
    (0.0..=1.0).contains(&share).then_some(share)
}

fn number(value: &Value) -> Option<f64> {
    let written = || value.as_str()?.trim().trim_start_matches('$').parse().ok();
    value.as_f64().or_else(written).filter(|it| it.is_finite())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn confidences(reply: &str, tasks: usize) -> Vec<Result<f64, NoBid>> {
        let bids = bids(reply, tasks).into_iter();
        bids.map(|bid| bid.map(|bid| bid.confidence)).collect()
    }

    #[test]
    fn confidence_is_read_on_either_scale() {
        for written in ["0.85", r#""0.85""#, "85", r#""85%""#] {
            let reply = format!(r#"{{"confidence": {written}}}"#);
            assert_eq!(confidences(&reply, 1), [Ok(0.85)], "{written}");
        }
    }

    #[test]
    fn an_unusable_figure_voids_only_its_own_bid() {
        let cases = [
            ("confidence", "250"),
            ("confidence", "-0.2"),
            ("confidence", r#""high""#),
            ("confidence", "NaN"),
            ("cost_dollars", r#"-1, "confidence": 1"#),
            ("eta_minutes", r#"-1, "confidence": 1"#),
        ];
        for (field, rest) in cases {
            let reply =
                format!(r#"[{{"task": 1, "{field}": {rest}}}, {{"task": 2, "confidence": 0.9}}]"#);
            assert_eq!(confidences(&reply, 2), [Err(NoBid::Void(field)), Ok(0.9)]);
        }
    }

    #[test]
    fn thinking_and_prose_are_not_bids() {
        let thought = r#"<think>maybe {"confidence": 0.1}"#;
        let reply = format!("{thought}</think>\n```json\n{{\"confidence\": 0.8}}\n```");
        assert_eq!(confidences(&reply, 1), [Ok(0.8)]);
        for reply in [thought, "I can do it, 0.9 sure."] {
            assert_eq!(confidences(reply, 1), [Err(Unreadable::NoJson.into())]);
        }
    }

    #[test]
    fn the_first_bid_on_an_announced_task_counts() {
        let reply = r#"{"bids": [{"task": 9, "confidence": 1}, {"task": "2", "confidence": 0.3},
            {"task": 2, "confidence": 0.9}, {"task": 3, "can_handle": false, "rationale": "NaN"}]}"#;
        let declined = Err(NoBid::Declined("NaN".into()));
        assert_eq!(
            confidences(reply, 3),
            [Err(NoBid::Omitted), Ok(0.3), declined]
        );
    }

    #[test]
    fn every_field_is_read() {
        let reply = r#"{"can_handle": true, "confidence": 0.5, "cost_dollars": 0.01,
            "eta_minutes": 1.5, "complexity": "xs", "rationale": "short"}"#;
        let bid = bids(reply, 1).remove(0).unwrap();
        assert_eq!(bid.cost, Some(Money::from_nanos(10_000_000)));
        assert_eq!(bid.eta, Some(Span::from_secs(90)));
        assert_eq!(
            (&*bid.appraisal.complexity, &*bid.appraisal.rationale),
            ("XS", "short")
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_bid_is_in_range_or_void(task in -1..4, written in r#""?-?[0-9]{1,3}(\.[0-9])?%?"?"#) {
            let answers = confidences(&format!(r#"{{"task": {task}, "confidence": {written}}}"#), 2);
            prop_assert_eq!(answers.len(), 2);
            prop_assert!(answers.iter().flatten().all(|it| (0.0..=1.0).contains(it)));
        }
    }
}
