//! The details of a step or a plan, which JSON and the plan language set alike.

use serde_json::{Value, json};
use tenderbus_proto::StepDetails;

use crate::{Fault, Field};

/// What follows a detail's keyword.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Prose,
    Word,
    List,
    Nothing,
}

/// Each detail's name in JSON, its keyword in the plan language, and its shape there.
pub(super) const DETAILS: [(&str, &str, Shape); 11] = [
    ("brief", "do", Shape::Prose),
    ("criteria", "ok", Shape::Prose),
    ("payer", "pay", Shape::Word),
    ("role", "by", Shape::Word),
    ("assign", "assign", Shape::Word),
    ("connectors", "use", Shape::List),
    ("check", "check", Shape::Word),
    ("voters", "voters", Shape::List),
    ("agents", "agents", Shape::List),
    ("max_turns", "max_turns", Shape::Word),
    ("zdr", "zdr", Shape::Nothing),
];

/// Sets the detail that `field` names, and returns whether there is one. Prose and lists add to
/// what is there.
pub(super) fn set(details: &mut StepDetails, field: &Field<'_>) -> Result<bool, Fault> {
    let add_line = |text: &mut String| {
        let line_end = if text.is_empty() { "" } else { "\n" };
        field.text().map(|line| text.extend([line_end, &line]))
    };
    let once = |word: &mut String| match std::mem::replace(word, field.word()?) {
        earlier if earlier.is_empty() => Ok(()),
        earlier => Err(field.fault(format_args!("comes on top of {earlier:?}; give one"))),
    };
    match field.name() {
        "brief" => add_line(&mut details.brief)?,
        "criteria" => add_line(&mut details.criteria)?,
        "payer" => once(&mut details.payer)?,
        "role" => once(&mut details.role)?,
        "check" => once(&mut details.check)?,
        "connectors" => details.connectors.extend(field.names()?),
        "voters" => details.voters.extend(field.names()?),
        "agents" => details.agents.extend(field.names()?),
        "assign" => details.by_role = Some(field.choice(&[("bid", false), ("role", true)])?),
        "max_turns" => details.max_turns = Some(field.whole(1, u32::MAX)?),
        "zdr" => details.zdr = field.flag()?,
        _ => return Ok(false),
    }
    Ok(true)
}

/// The details that are set, each with its row of [`DETAILS`].
pub(super) fn given(
    details: &StepDetails,
) -> impl Iterator<Item = ((&'static str, &'static str, Shape), Value)> {
    let values = [
        json!(details.brief),
        json!(details.criteria),
        json!(details.payer),
        json!(details.role),
        json!(
            details
                .by_role
                .map(|by_role| if by_role { "role" } else { "bid" })
        ),
        json!(details.connectors),
        json!(details.check),
        json!(details.voters),
        json!(details.agents),
        json!(details.max_turns),
        json!(details.zdr),
    ];
    let unset = [json!(null), json!(""), json!([]), json!(false)];
    DETAILS
        .into_iter()
        .zip(values)
        .filter(move |(_, value)| !unset.contains(value))
}
