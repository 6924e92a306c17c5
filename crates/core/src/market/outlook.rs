//! How the market would treat rows that have not been submitted, for a forecast.

use std::collections::BTreeMap;

use tenderbus_proto::{Message, Money, Profile, Redo, Span, State, Task, TaskSpec, Terms};

use super::eligibility::fit;
use super::policy::Policy;
use super::pricing::{Size, quote};
use super::submit::{digest, is_redone_after};
use crate::award::{Candidate, Contest};
use crate::forecast::Load;

/// An agent that would bid, and what is known of its attempts.
#[derive(Clone, Debug)]
pub struct Prospect {
    /// What it is.
    pub profile: Profile,
    /// The confidence that it claims.
    pub confidence: f64,
    /// The operator's starting belief in its pass rate.
    pub quality: Option<f64>,
    /// How long an attempt takes, if that is known.
    pub eta: Option<Span>,
    /// What its attempts at such rows have cost on average, if it has made any.
    pub billed: Option<Money>,
}

/// The longest time that any of `tasks` has, in a market with those `defaults`.
pub fn longest_deadline(tasks: &[TaskSpec], defaults: &Terms) -> Span {
    let deadlines = tasks
        .iter()
        .map(|task| Policy::of(task, defaults).deadline());
    deadlines.max().unwrap_or_default()
}

/// Whether `record` would stand if its row were submitted as `spec`.
pub fn would_keep(record: &Task, spec: &mut TaskSpec, redo: Redo) -> bool {
    let code = record.reason.as_ref().map(|reason| reason.code());
    let stands = match record.state() {
        State::Held => true,
        state => state.is_final() && !is_redone_after(redo, code.filter(|_| state != State::Done)),
    };
    stands && digest(spec) == record.digest
}

/// Sorts `tasks` into loads, the most urgent first.
pub fn loads<'a>(
    tasks: &'a [TaskSpec],
    prospects: &'a [Prospect],
    defaults: &Terms,
) -> Vec<Load<'a>> {
    let mut groups = BTreeMap::new();
    for task in tasks {
        let size = Size::of(task);
        let kinds: Vec<_> = task.files.iter().map(|file| &file.media_type).collect();
        let needs = (
            &task.domain,
            kinds,
            &task.workspace,
            size.tokens.checked_ilog2(),
        );
        let terms = (
            task.is_checked_or_reviewed(),
            task.terms.as_deref().map(Terms::encode_to_vec),
        );
        let (_, rows, tokens) = groups.entry((needs, terms)).or_insert((task, 0, 0));
        (*rows, *tokens) = (*rows + 1, *tokens + size.tokens);
    }
    let load = |(task, rows, tokens): (&'a TaskSpec, u64, u64)| {
        let size = Size {
            tokens: tokens / rows,
            ..Size::of(task)
        };
        load(task, rows, size, prospects, Policy::of(task, defaults))
    };
    let mut loads: Vec<_> = groups.into_values().map(load).collect();
    loads.sort_by_key(|load| (load.contest.time_left, load.candidates.len()));
    loads
}

fn load<'a>(
    spec: &'a TaskSpec,
    rows: u64,
    size: Size,
    prospects: &'a [Prospect],
    policy: Policy,
) -> Load<'a> {
    let task = Task {
        spec: spec.clone(),
        ..Task::default()
    };
    let candidate = |(config_order, prospect): (usize, &'a Prospect)| {
        let profile = &prospect.profile;
        let candidate = Candidate {
            agent: &profile.name,
            quote: prospect.billed.unwrap_or_else(|| quote(profile, size)),
            confidence: prospect.confidence,
            eta: prospect.eta.unwrap_or_default(),
            quality: prospect.quality,
            specificity: fit(&task, policy, profile)?,
            config_order,
        };
        policy
            .max_cost()
            .is_none_or(|most| candidate.quote <= most)
            .then_some(candidate)
    };
    Load {
        rows,
        tokens: size.with_output(),
        contest: Contest {
            domain: &spec.domain,
            rule: policy.rule(),
            weights: policy.weights(),
            value: policy.value(),
            reposts_left: policy.reposts(),
            is_repost: false,
            checked: spec.is_checked_or_reviewed(),
            time_left: policy.deadline(),
        },
        candidates: prospects.iter().enumerate().filter_map(candidate).collect(),
    }
}
