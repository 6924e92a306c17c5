//! A task's terms, which tasks and the config's `[market]` name alike.

use tenderbus_core::admission::MAX_REPOSTS;
use tenderbus_core::award;
use tenderbus_proto::{Assign, AuctionKind, Rule, Terms, Weights};

use crate::{Fault, Field, unknown_name};

/// The names that [`set`] knows.
pub const NAMES: [&str; 17] = [
    "max_cost",
    "value",
    "deadline",
    "max_wait",
    "agent",
    "agents",
    "role",
    "assign",
    "rule",
    "weights",
    "auction",
    "reposts",
    "priority",
    "zdr",
    "payer",
    "auto_approve",
    "max_turns",
];

const ASSIGNS: [(&str, Assign); 2] = [("bid", Assign::Bid), ("role", Assign::Role)];
const AUCTIONS: [(&str, AuctionKind); 2] =
    [("sealed", AuctionKind::Sealed), ("open", AuctionKind::Open)];

/// Sets the term that `field` names.
pub fn set(terms: &mut Terms, field: &Field<'_>) -> Result<(), Fault> {
    match field.name() {
        "max_cost" => terms.max_cost = Some(field.money()?),
        "value" => terms.value = Some(field.money()?),
        "deadline" => terms.deadline = Some(field.positive_span()?),
        "max_wait" => terms.max_wait = Some(field.span()?),
        "agent" | "agents" if !terms.agents.is_empty() => {
            return Err(field.fault(r#"comes on top of another; give "agent" or "agents""#));
        }
        "agent" => terms.agents = vec![field.word()?],
        "agents" => terms.agents = field.names()?,
        "role" => terms.role = Some(field.word()?),
        "assign" => terms.set_assign(field.choice(&ASSIGNS)?),
        "rule" => terms.set_rule(rule(field)?),
        "weights" => terms.weights = Some(weights(field)?),
        "auction" => terms.set_auction(field.choice(&AUCTIONS)?),
        "reposts" => terms.reposts = Some(field.whole(0, MAX_REPOSTS)?),
        "priority" => terms.priority = Some(field.whole(i32::MIN, i32::MAX)?),
        "zdr" => terms.zdr = Some(field.flag()?),
        "payer" => terms.payer = Some(field.word()?),
        "auto_approve" => terms.auto_approve = Some(field.flag()?),
        "max_turns" => terms.max_turns = Some(field.whole(1, u32::MAX)?),
        other => return Err(unknown_name("term", other, &NAMES)),
    }
    Ok(())
}

fn rule(field: &Field<'_>) -> Result<Rule, Fault> {
    field.choice(&[Rule::Learned, Rule::Utility, Rule::Confidence].map(|rule| (rule.name(), rule)))
}

/// Reads a preset's name, or `alpha`, `beta` and `gamma`, each 1 unless given.
pub fn weights(field: &Field<'_>) -> Result<Weights, Fault> {
    const EXAMPLE: &str = r#"{"alpha": 1, "beta": 5, "gamma": 0.5}"#;
    if !field.is_object() {
        return award::preset(&field.word()?.to_lowercase()).ok_or_else(|| {
            field.fault(format_args!(
                "is not balanced, fast, cheap or an object such as {EXAMPLE}"
            ))
        });
    }
    let mut weights = award::BALANCED;
    for member in field.members(EXAMPLE)? {
        let weight = match member.name() {
            "alpha" => &mut weights.alpha,
            "beta" => &mut weights.beta,
            "gamma" => &mut weights.gamma,
            other => return Err(unknown_name("weight", other, &["alpha", "beta", "gamma"])),
        };
        *weight = member.number()?;
        if *weight < 0.0 {
            return Err(member.fault("is negative; a weight is 0 or more"));
        }
    }
    Ok(weights)
}
