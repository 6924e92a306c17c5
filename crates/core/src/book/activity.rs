//! Each account's running counts, its saving, and its latest plans and votes.

use std::collections::BTreeMap;

use tenderbus_proto::limits::clip;
use tenderbus_proto::{Activity, Headline, Money, Task};

use super::Book;
use crate::market::Size;

/// How many plans, and how many votes, an account's activity names.
const HEADLINES: usize = 30;
const TITLE_BYTES: usize = 160;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Activities(pub BTreeMap<String, Activity>);

impl Book {
    /// What an account has had done.
    pub fn activity(&self, account: &str) -> Activity {
        let mut activity = self.activities.0.get(account).cloned().unwrap_or_default();
        for line in activity.plans.iter_mut().chain(&mut activity.votes) {
            if let Some(task) = self.task(line.number) {
                *line = headline(task);
            }
        }
        activity
    }
}

impl Activities {
    pub fn admit(&mut self, task: &Task) {
        if task.spec.plan.is_some() || task.spec.vote.is_some() {
            self.change(task, |activity| {
                let lines = headlines(activity, task);
                lines.retain(|it| (&it.batch, &it.id) != (&task.batch, &task.spec.id));
                lines.insert(0, headline(task));
                lines.truncate(HEADLINES);
            });
        }
    }

    pub fn end(&mut self, record: &Task) {
        self.change(record, |activity| {
            activity.ended += 1;
            if record.attempts.is_empty() {
                let mut lines = headlines(activity, record).iter_mut();
                if let Some(line) = lines.find(|it| it.number == record.number) {
                    *line = headline(record);
                }
            } else if record.reason.is_none() {
                activity.results += 1;
                count_pass(activity, record);
            }
        });
    }

    /// The owner's feedback has changed the verdict on a finished task.
    pub fn amend(&mut self, record: &Task) {
        self.change(record, |activity| {
            count_pass(activity, record);
            if record.retracted && activity.verified > 0 {
                let (paid, at_dearest) = comparison(record);
                activity.verified -= 1;
                activity.paid -= paid;
                activity.at_dearest -= at_dearest;
            }
        });
    }

    fn change(&mut self, task: &Task, change: impl FnOnce(&mut Activity)) {
        match self.0.get_mut(&task.account) {
            _ if task.is_errand() => {}
            Some(activity) => change(activity),
            None => change(self.0.entry(task.account.clone()).or_default()),
        }
    }
}

fn count_pass(activity: &mut Activity, record: &Task) {
    if record.verified {
        let (paid, at_dearest) = comparison(record);
        activity.verified += 1;
        activity.paid += paid;
        activity.at_dearest += at_dearest;
    }
}

/// What a result cost, and what its dearest bidder would have charged. That bidder is given the
/// benefit of every doubt: it passes at once, needs no review, and is paid for no hidden reasoning.
fn comparison(record: &Task) -> (Money, Money) {
    // A child's cost is in its parent's, and the length of a gateway's answer is not on record.
    let is_comparable = (!record.has_parent() || record.is_step()) && !record.is_relayed();
    let Some(first) = record.attempts.first().filter(|_| is_comparable) else {
        return (Money::ZERO, Money::ZERO);
    };
    let at_dearest = first.dearest.as_ref().map_or(first.cost, |tariff| {
        let written = Size::of_text(record.output.as_ref().map_or(0, |it| it.size()));
        tariff.price(Size::of(&record.spec).tokens, written.tokens)
    });
    (record.cost, at_dearest)
}

fn headlines<'a>(activity: &'a mut Activity, task: &Task) -> &'a mut Vec<Headline> {
    match task.spec.plan {
        Some(_) => &mut activity.plans,
        None => &mut activity.votes,
    }
}

fn headline(task: &Task) -> Headline {
    let winner = task.tally.as_ref().and_then(|it| it.winner.clone());
    Headline {
        number: task.number,
        batch: task.batch.clone(),
        id: task.spec.id.clone(),
        title: clip(task.spec.prompt.text.clone(), TITLE_BYTES),
        submitted_at: task.submitted_at,
        state: task.state,
        cost: task.cost,
        winner: clip(winner.unwrap_or_default(), TITLE_BYTES),
    }
}

#[cfg(test)]
mod tests {
    use tenderbus_proto::{Attempt, Tariff, TaskNumber, TaskSpec};

    use super::*;

    fn cents(cents: i64) -> Money {
        Money::from_nanos(cents * 10_000_000)
    }

    /// A verified result of 100 tokens in and 10 out, whose attempts cost these cents.
    fn result(costs: &[i64], dearest: Option<Tariff>) -> Task {
        let attempt = |&cost: &i64| Attempt {
            cost: cents(cost),
            dearest,
            ..Attempt::default()
        };
        Task {
            spec: TaskSpec::new("p".repeat(400)),
            output: Some("o".repeat(40).into()),
            attempts: costs.iter().map(attempt).collect(),
            cost: cents(costs.iter().sum()),
            verified: true,
            ..Task::default()
        }
    }

    #[test]
    fn failed_attempts_count_against_the_saving() {
        let dearest = Some(Tariff::flat(cents(10)));
        assert_eq!(comparison(&result(&[1], dearest)), (cents(1), cents(10)));
        assert_eq!(
            comparison(&result(&[1, 10], dearest)),
            (cents(11), cents(10))
        );
    }

    #[test]
    fn the_dearest_agent_saves_nothing_against_itself() {
        assert_eq!(comparison(&result(&[7], None)), (cents(7), cents(7)));
    }

    #[test]
    fn a_metered_agent_is_priced_on_the_real_lengths() {
        let dearest = Tariff {
            per_million_input: cents(1_000_000),
            per_million_output: cents(2_000_000),
            ..Tariff::default()
        };
        assert_eq!(comparison(&result(&[1], Some(dearest))).1, cents(120));
    }

    #[test]
    fn a_child_is_paid_for_once() {
        let mut child = result(&[1], Some(Tariff::flat(cents(10))));
        child.parent = TaskNumber(1);
        assert_eq!(comparison(&child), (Money::ZERO, Money::ZERO));
    }

    #[test]
    fn feedback_moves_a_result_into_the_saving_and_out_of_it() {
        let (mut all, mut record) = (
            Activities::default(),
            result(&[1], Some(Tariff::flat(cents(10)))),
        );
        let figures = |all: &Activities| (all.0[""].verified, all.0[""].at_dearest);
        record.verified = false;
        all.end(&record);
        all.amend(&record);
        assert_eq!(figures(&all), (0, Money::ZERO));
        record.verified = true;
        all.amend(&record);
        assert_eq!(figures(&all), (1, cents(10)));
        (record.verified, record.retracted) = (false, true);
        all.amend(&record);
        assert_eq!((figures(&all), all.0[""].results), ((0, Money::ZERO), 1));
    }
}
