//! A batch's totals, and what they would have been with the dearest agent alone.

use std::collections::BTreeMap;
use std::fmt;

use indicatif::HumanCount;
use tenderbus_core::domain;
use tenderbus_llm::estimate_tokens;
use tenderbus_proto::{AgentStatus, Money, Profile, Span, State, Task, Verdict};

use crate::terminal::{counted, roughly};

/// Totals over the rows that have settled.
#[derive(Default)]
pub struct Summary {
    pub rows: u64,
    pub settled: u64,
    pub done: u64,
    /// Rows whose results stand from an earlier run.
    pub kept: u64,
    /// What the other rows cost.
    pub spent: Money,
    verified: u64,
    reposted: u64,
    cost_of_kept: Money,
    /// The rows that are not done, by state and reason.
    otherwise: BTreeMap<(&'static str, &'static str), u64>,
    done_by: BTreeMap<String, u64>,
    /// The paid agents that could have done every verified row so far.
    alternatives: Vec<Alternative>,
}

/// One agent doing all the work, and passing each time.
struct Alternative {
    profile: Profile,
    price: Money,
}

impl Summary {
    pub fn new(rows: usize, agents: &[AgentStatus]) -> Self {
        // A reported price is only a ceiling, which would flatter the saving.
        let is_priced = |profile: &&Profile| !profile.tariff.is_free() && !profile.tariff.reported;
        let priced = agents.iter().map(|agent| &agent.profile).filter(is_priced);
        Self {
            rows: rows as u64,
            alternatives: priced
                .map(|profile| Alternative {
                    profile: profile.clone(),
                    price: Money::ZERO,
                })
                .collect(),
            ..Self::default()
        }
    }

    pub fn add(&mut self, task: &Task, prompt_bytes: usize, is_kept: bool) {
        self.settled += 1;
        self.kept += u64::from(is_kept);
        *if is_kept {
            &mut self.cost_of_kept
        } else {
            &mut self.spent
        } += task.cost;
        let failed_before_the_last = task
            .attempts
            .iter()
            .rev()
            .skip(1)
            .any(|attempt| attempt.verdict() == Verdict::Fail);
        self.reposted += u64::from(failed_before_the_last);
        if task.state() != State::Done {
            let reason = task
                .reason
                .as_ref()
                .map_or("", |reason| reason.code().name());
            *self
                .otherwise
                .entry((task.state().name(), reason))
                .or_default() += 1;
            return;
        }
        self.done += 1;
        if let Some(agent) = task.agent() {
            match self.done_by.get_mut(agent) {
                Some(count) => *count += 1,
                None => self.done_by.extend([(agent.to_owned(), 1)]),
            }
        }
        if task.verified {
            self.verified += 1;
            self.alternatives
                .retain_mut(|alternative| alternative.take_on(task, prompt_bytes));
        }
    }

    /// The summary for people, of a run that took that long.
    pub fn lines(&self, took: Span) -> Vec<String> {
        let mut counts = vec![format!(
            "{} done ({} verified)",
            HumanCount(self.done),
            HumanCount(self.verified)
        )];
        counts.extend(self.otherwise.iter().map(|(&(state, reason), &count)| {
            let why = if reason.is_empty() || reason == state {
                String::new()
            } else {
                format!(" ({reason})")
            };
            format!("{} {state}{why}", HumanCount(count))
        }));
        if self.settled < self.rows {
            counts.push(format!(
                "{} unfinished",
                HumanCount(self.rows - self.settled)
            ));
        }
        let mut lines = vec![format!(
            "{} in {took}: {}.",
            counted(self.rows, "task"),
            counts.join(", ")
        )];
        if !self.done_by.is_empty() {
            let shares = self
                .done_by
                .iter()
                .map(|(agent, &count)| format!("{agent} {}", HumanCount(count)));
            lines.push(format!("Done by: {}.", Vec::from_iter(shares).join(", ")));
        }
        if self.reposted > 0 {
            lines.push(format!(
                "Reposted after a failed attempt: {}.",
                counted(self.reposted, "task")
            ));
        }
        if self.kept > 0 {
            let (kept, cost) = (counted(self.kept, "result"), self.cost_of_kept);
            lines.push(format!("{kept} kept from an earlier run, which cost {cost}; --retry redoes failed rows, and --fresh all."));
        }
        lines.push(format!("Spent {}.", self.spent));
        lines.extend(self.saving().map(|saving| saving.to_string()));
        lines
    }

    /// All that was paid, failures included, against the verified results alone at one try each.
    /// Unchecked work earns no claim: nobody knows that it is as good.
    fn saving(&self) -> Option<Saving<'_>> {
        let dearest = self
            .alternatives
            .iter()
            .max_by_key(|alternative| alternative.price)?;
        let paid = self.spent + self.cost_of_kept;
        let is_like_for_like = self.verified == self.done && self.done > 0;
        (is_like_for_like && paid < dearest.price).then_some(Saving {
            dearest,
            paid,
            results: self.verified,
        })
    }
}

impl Alternative {
    /// Adds the price of `task`, or says that this agent could not have had it.
    fn take_on(&mut self, task: &Task, prompt_bytes: usize) -> bool {
        let output_bytes = task.output.as_ref().map_or(0, |body| body.size() as usize);
        let input_bytes = prompt_bytes + self.profile.preamble_bytes as usize;
        self.price += self
            .profile
            .tariff
            .price(estimate_tokens(input_bytes), estimate_tokens(output_bytes));
        let named = task
            .spec
            .terms
            .as_ref()
            .map_or(&[][..], |terms| &terms.agents);
        domain::specificity(&self.profile.domains, &task.spec.domain).is_some()
            && (named.is_empty() || named.contains(&self.profile.name))
    }
}

struct Saving<'a> {
    dearest: &'a Alternative,
    paid: Money,
    results: u64,
}

impl fmt::Display for Saving<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Alternative { profile, price } = self.dearest;
        let percent = (100.0 * (*price - self.paid).dollars() / price.dollars()).floor();
        let price = if profile.tariff.is_metered() {
            format!("about {}", roughly(*price))
        } else {
            price.to_string()
        };
        let results = counted(self.results, "verified result");
        write!(
            f,
            "Saved {percent}%: the dearest agent, {}, would have charged {price} for the {results}.",
            profile.name
        )
    }
}

#[cfg(test)]
mod tests {
    use tenderbus_proto::{Tariff, TaskSpec};

    use super::*;

    fn saving(tasks: &[(&str, bool, i64)]) -> Option<String> {
        let agent = |name: &str, domain: &str, dollars| AgentStatus {
            profile: Profile {
                name: name.into(),
                domains: vec![domain.into()],
                tariff: Tariff::flat(Money::from_whole_dollars(dollars)),
                ..Profile::default()
            },
            ..AgentStatus::default()
        };
        let mut summary = Summary::new(
            tasks.len(),
            &[agent("all", "*", 10), agent("lawyer", "law", 100)],
        );
        for &(domain, verified, dollars) in tasks {
            let task = Task {
                spec: TaskSpec {
                    domain: domain.into(),
                    ..TaskSpec::default()
                },
                state: State::Done.into(),
                cost: Money::from_whole_dollars(dollars),
                verified,
                ..Task::default()
            };
            summary.add(&task, 1, false);
        }
        summary.saving().map(|saving| saving.to_string())
    }

    #[test]
    fn the_saving_is_against_an_agent_that_could_have_done_it_all() {
        let expected = "Saved 75%: the dearest agent, all, would have charged $20.00 for the 2 verified results.";
        assert_eq!(
            saving(&[("law", true, 4), ("math", true, 1)]).unwrap(),
            expected
        );
    }

    #[test]
    fn no_saving_is_claimed_for_unchecked_or_dearer_work() {
        assert_eq!(saving(&[("math", true, 1), ("math", false, 1)]), None);
        assert_eq!(saving(&[("math", true, 11)]), None);
    }
}
