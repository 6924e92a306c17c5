//! The subjects of the market. `docs/architecture.md` says who sends what on each.
//!
//! A name becomes one token, whatever it holds: `llama3.2:3b` travels as `llama3%2E2:3b`.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

/// Tasks of the default account, from any NATS client.
pub const SUBMIT: &str = "tenderbus.submit";
/// Tasks of every named account.
pub const ALL_SUBMITS: &str = "tenderbus.submit.*";
/// Asks any solicitor for the market's `Layout`.
pub const LOCATE: &str = "tenderbus.locate";
/// Asks every bidder for a heartbeat.
pub const ROLLCALL: &str = "tenderbus.rollcall";
/// Every agent's heartbeats.
pub const ALL_HEARTBEATS: &str = "tenderbus.heartbeat.*";
/// Every bidder's chunk calls.
pub const ALL_CHUNKS: &str = "tenderbus.chunk.*.*";
/// Interrupts the desks' jobs.
pub const RECALL: &str = "tenderbus.recall";
/// The outcomes that every shard has stored.
pub const ALL_OUTCOMES: &str = "tenderbus.outcomes.*";
/// Every shard's changed reputation records.
pub const ALL_REPUTATION: &str = "tenderbus.reputation.*";

/// The root of every reply subject.
pub(crate) const INBOXES: &str = "_INBOX";

const RESERVED: &AsciiSet = &CONTROLS.add(b' ').add(b'.').add(b'*').add(b'>').add(b'%');

/// A token cannot be empty. No other name encodes to a bare percent sign.
const EMPTY: &str = "%";

/// A name as one token of a subject.
pub fn token(name: &str) -> String {
    match name {
        "" => EMPTY.to_owned(),
        _ => utf8_percent_encode(name, RESERVED).to_string(),
    }
}

/// The inverse of [`token`]. Each name has one spelling, so that permissions cover all of them.
pub fn name(encoded: &str) -> Option<String> {
    let name = match encoded {
        EMPTY => String::new(),
        _ => percent_decode_str(encoded).decode_utf8().ok()?.into_owned(),
    };
    (token(&name) == encoded).then_some(name)
}

/// The prefix of the reply subjects that only this broker user may read.
pub fn inbox_prefix(user: &str) -> String {
    format!("{INBOXES}.{}", token(user))
}

/// An account's tasks, from any NATS client.
pub fn submit(account: &str) -> String {
    format!("{SUBMIT}.{}", token(account))
}

/// An account's calls to its shard.
pub fn call(shard: u32, account: &str) -> String {
    format!("tenderbus.call.{shard}.{}", token(account))
}

/// Every account's calls to a shard.
pub fn all_calls(shard: u32) -> String {
    format!("tenderbus.call.{shard}.*")
}

/// A bidder's calls for an account's chunks.
pub fn chunk(agent: &str, account: &str) -> String {
    format!("tenderbus.chunk.{}.{}", token(agent), token(account))
}

/// An agent's heartbeats.
pub fn heartbeat(agent: &str) -> String {
    format!("tenderbus.heartbeat.{}", token(agent))
}

/// The orders for one instance of an agent.
pub fn orders(agent: &str, instance: &str) -> String {
    format!("tenderbus.orders.{}.{}", token(agent), token(instance))
}

/// An agent's reports to a shard.
pub fn report(agent: &str, shard: u32) -> String {
    format!("tenderbus.report.{}.{shard}", token(agent))
}

/// Every agent's reports to a shard.
pub fn all_reports(shard: u32) -> String {
    format!("tenderbus.report.*.{shard}")
}

/// Calls that a desk makes on an account's behalf.
pub fn errand(shard: u32, account: &str) -> String {
    format!("tenderbus.errand.{shard}.{}", token(account))
}

/// Every errand for a shard.
pub fn all_errands(shard: u32) -> String {
    format!("tenderbus.errand.{shard}.*")
}

/// Calls from an agent at work, about the children of its task.
pub fn child(shard: u32, agent: &str) -> String {
    format!("tenderbus.child.{shard}.{}", token(agent))
}

/// Every agent's calls about children to a shard.
pub fn all_children(shard: u32) -> String {
    format!("tenderbus.child.{shard}.*")
}

/// Work for a desk: `reviewer` or `tally`.
pub fn jobs(desk: &str) -> String {
    format!("tenderbus.jobs.{}", token(desk))
}

/// The winners of one gateway's requests, and its answers that are due to be checked.
pub fn gateway_jobs(gateway: &str) -> String {
    format!("tenderbus.jobs.gateway.{}", token(gateway))
}

/// An agent's side of its exchanges with one gateway.
pub fn relay(agent: &str, gateway: &str) -> String {
    format!("tenderbus.relay.{}.{}", token(agent), token(gateway))
}

/// Every agent's side of its exchanges with one gateway.
pub fn all_relays(gateway: &str) -> String {
    format!("tenderbus.relay.*.{}", token(gateway))
}

/// A desk's findings for a shard.
pub fn findings(desk: &str, shard: u32) -> String {
    format!("tenderbus.findings.{}.{shard}", token(desk))
}

/// Every desk's findings for a shard.
pub fn all_findings(shard: u32) -> String {
    format!("tenderbus.findings.*.{shard}")
}

/// The outcomes that a shard has stored.
pub fn outcomes(shard: u32) -> String {
    format!("tenderbus.outcomes.{shard}")
}

/// A shard's changed reputation records.
pub fn reputation(shard: u32) -> String {
    format!("tenderbus.reputation.{shard}")
}

/// An account's queries for its shard's reputation records.
pub fn standings(shard: u32, account: &str) -> String {
    format!("tenderbus.standings.{shard}.{}", token(account))
}

/// Every account's queries for a shard's reputation records.
pub fn all_standings(shard: u32) -> String {
    format!("tenderbus.standings.{shard}.*")
}

/// A shard's journal.
pub fn journal(shard: u32) -> String {
    format!("tenderbus.journal.{shard}")
}

/// The agent that a heartbeat, report, orders, chunk, relay or child subject names.
pub fn agent_of(subject: &str) -> Option<String> {
    match tokens(subject).as_slice() {
        [
            _,
            "heartbeat" | "report" | "orders" | "chunk" | "relay",
            agent,
            ..,
        ]
        | [_, "child", _, agent] => name(agent),
        _ => None,
    }
}

/// The account that a submit, call, errand, chunk or standings subject names.
pub fn account_of(subject: &str) -> Option<String> {
    match tokens(subject).as_slice() {
        [_, "submit"] => Some(crate::DEFAULT_ACCOUNT.to_owned()),
        [_, "submit", account] | [_, "call" | "errand" | "chunk" | "standings", _, account] => {
            name(account)
        }
        _ => None,
    }
}

/// The desk that a jobs or findings subject names.
pub fn desk_of(subject: &str) -> Option<String> {
    match tokens(subject).as_slice() {
        [_, "jobs" | "findings", desk, ..] => name(desk),
        _ => None,
    }
}

fn tokens(subject: &str) -> Vec<&str> {
    subject.split('.').collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_name_has_one_spelling() {
        assert_eq!(token("llama3.2:3b"), "llama3%2E2:3b");
        for alias in ["%61", "a%2e", "*", ">", "%FF"] {
            assert_eq!(name(alias), None, "{alias}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_name_survives_a_subject(agent in "(?s).{0,8}", account in "[a.*>% \r\n]{0,4}") {
            let subject = chunk(&agent, &account);
            prop_assert!(subject.bytes().all(|b| b.is_ascii_graphic() && !b"*>".contains(&b)));
            prop_assert_eq!(agent_of(&subject), Some(agent));
            prop_assert_eq!(account_of(&subject), Some(account));
        }
    }
}
