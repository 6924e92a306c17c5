//! How one outcome changes one agent's record.

use tenderbus_proto::{AgentRecord, Evidence, Outcome, Pace, Span, WorkRecord};

use crate::domain;

/// How many domains, prefixes included, an agent's record keeps. The least recently used goes.
pub const MAX_DOMAINS: usize = 128;

/// How many verdicts an agent's history keeps.
const HISTORY: usize = 40;

/// What is left of earlier evidence after each new outcome.
const DECAY: f64 = 0.99;

/// The same, for recent form.
const RECENT_DECAY: f64 = 0.9;

/// What a failure on a repost counts for. A task that has beaten another agent is a hard one, so
/// failing it says less.
const REPOST_FAILURE: f64 = 0.2;

/// The failures that an agent's best form is charged, so that a lucky start does not set it.
const FORM_HANDICAP: f64 = 8.0;

/// The number of recent attempts that an agent's pace averages over.
const PACE_WINDOW: u64 = 20;

/// Verified passes and attempts, first tries and reposts together.
pub fn counts(work: &WorkRecord) -> (u64, u64) {
    (
        work.first_tries.passes + work.reposts.passes,
        work.first_tries.attempts + work.reposts.attempts,
    )
}

pub(super) fn learn(record: &mut AgentRecord, outcome: &Outcome, clock: u64) {
    record.revision += 1;
    record.last_at = record.last_at.max(outcome.at);
    if let Some(billed) = outcome.billed {
        record.bills += 1;
        record.quoted += outcome.quote;
        record.billed += billed;
    }
    if let Some(took) = outcome.took {
        time(record.pace.get_or_insert_default(), took);
    }
    if let Some(passed) = outcome.passed {
        learn_verdict(record, outcome, passed);
        record.best_form = record.best_form.max(form(record));
        if !passed {
            record.failed_at = clock;
        }
        if !passed && !outcome.repost {
            record.failed_first_try_at = clock;
        }
    }
}

/// An agent's recent pass rate, taken cautiously.
pub(super) fn form(record: &AgentRecord) -> f64 {
    let evidence = record.overall.evidence;
    evidence.passes / (evidence.tries + FORM_HANDICAP)
}

fn learn_verdict(record: &mut AgentRecord, outcome: &Outcome, passed: bool) {
    let revision = record.revision;
    let apply = |work: &mut WorkRecord| {
        work.revision = revision;
        if outcome.correction {
            overturn(work, outcome, passed);
        } else {
            count(work, outcome, passed);
        }
    };
    apply(&mut record.overall);
    weigh(&mut record.recent, outcome, passed, RECENT_DECAY);
    for prefix in domain::prefixes(&outcome.domain) {
        match record.domains.get_mut(prefix) {
            Some(work) => apply(work),
            None => apply(record.domains.entry(prefix.to_owned()).or_default()),
        }
    }
    while record.domains.len() > MAX_DOMAINS {
        forget_stalest_domain(record);
    }
    if record.history.len() >= HISTORY {
        record.history.remove(0);
    }
    record.history.push(passed);
}

fn weigh(evidence: &mut Evidence, outcome: &Outcome, passed: bool, decay: f64) {
    let weight = if outcome.repost && !passed {
        REPOST_FAILURE
    } else {
        1.0
    };
    evidence.passes = decay * evidence.passes + f64::from(passed);
    evidence.tries = decay * evidence.tries + weight;
}

fn count(work: &mut WorkRecord, outcome: &Outcome, passed: bool) {
    weigh(&mut work.evidence, outcome, passed, DECAY);
    super::trail::extend(work, outcome.at);
    work.claimed += outcome.confidence;
    let tally = if outcome.repost {
        &mut work.reposts
    } else {
        &mut work.first_tries
    };
    tally.attempts += 1;
    tally.passes += u64::from(passed);
}

/// Turns an attempt that is already counted into its opposite.
fn overturn(work: &mut WorkRecord, outcome: &Outcome, passed: bool) {
    let change = if passed { 1 } else { -1 };
    let evidence = &mut work.evidence;
    evidence.passes = (evidence.passes + f64::from(change))
        .min(evidence.tries)
        .max(0.0);
    let tally = if outcome.repost {
        &mut work.reposts
    } else {
        &mut work.first_tries
    };
    let passes = tally.passes.saturating_add_signed(change.into());
    tally.passes = passes.min(tally.attempts);
}

fn forget_stalest_domain(record: &mut AgentRecord) {
    // In reverse, so that a domain goes before a prefix that was last used with it.
    let domains = record.domains.iter().rev();
    if let Some((stalest, _)) = domains.min_by_key(|(_, work)| work.revision) {
        record.domains.remove(&stalest.clone());
    }
}

fn time(pace: &mut Pace, took: Span) {
    pace.samples += 1;
    let share = 1.0 / pace.samples.min(PACE_WINDOW) as f64;
    let surprise = took.secs_f64() - pace.mean_seconds;
    pace.mean_seconds += share * surprise;
    pace.variance = (1.0 - share) * (pace.variance + share * surprise * surprise);
}
