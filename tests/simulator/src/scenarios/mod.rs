//! The market's rules, each shown in a world made for it.

mod auctions;
mod faults;
mod money;
mod waiting;

use tenderbus_proto::{Check, Message, Money, Scoreboard, Span, Submit, Task, TaskSpec, Terms};

use crate::checker::Checker;
use crate::network::START;
use crate::scenario::{Agent, Deed, Scenario};
use crate::world::World;

fn secs(seconds: u64) -> Span {
    Span::from_secs(seconds)
}

fn dollars(amount: f64) -> Money {
    Money::from_dollars(amount).unwrap()
}

/// A checked task.
fn task(id: &str, terms: Terms) -> TaskSpec {
    TaskSpec {
        id: id.into(),
        check: Some(Check::default()),
        terms: Some(terms.into()),
        ..TaskSpec::new("do it")
    }
}

fn tasks(count: usize, terms: &Terms) -> Vec<TaskSpec> {
    (0..count)
        .map(|number| task(&format!("t{number}"), terms.clone()))
        .collect()
}

fn only(agent: &str) -> Terms {
    Terms {
        agents: vec![agent.into()],
        ..Terms::default()
    }
}

/// Runs `tasks` on `agents`, submitting them once the agents are up.
fn run(agents: Vec<Agent>, tasks: Vec<TaskSpec>) -> Checker {
    Scenario::with(agents).submitting(1, tasks).run()
}

impl Scenario {
    fn submitting(mut self, at_second: u64, tasks: Vec<TaskSpec>) -> Self {
        self.deeds.push((
            secs(at_second),
            Deed::Submit(Submit {
                tasks,
                ..Submit::default()
            }),
        ));
        self
    }

    fn run(self) -> Checker {
        World::run(self).unwrap()
    }
}

impl Checker {
    fn record(&self, id: &str) -> &Task {
        self.records
            .values()
            .rfind(|task| task.spec.id == id)
            .unwrap()
    }

    /// How a task ended: `done`, or its reason's code.
    fn end(&self, id: &str) -> &'static str {
        end_of(self.record(id))
    }

    fn count_ends(&self, end: &str) -> usize {
        self.records
            .values()
            .filter(|task| end_of(task) == end)
            .count()
    }

    /// The whole seconds from the start to a task's end.
    fn ended_at(&self, id: &str) -> u64 {
        (self.record(id).ended_at.unwrap() - START).secs_f64() as u64
    }

    fn agents_of(&self, id: &str) -> Vec<&str> {
        self.record(id)
            .attempts
            .iter()
            .map(|attempt| attempt.agent.as_str())
            .collect()
    }

    fn attempts_by(&self, agent: &str) -> usize {
        self.records
            .values()
            .flat_map(|task| &task.attempts)
            .filter(|it| it.agent == agent)
            .count()
    }

    fn board(&self, id: &str) -> Scoreboard {
        let task = self.record(id);
        let bytes = task
            .attempts
            .last()
            .map_or(&task.unfilled, |attempt| &attempt.scoreboard);
        Scoreboard::decode(bytes.clone()).unwrap()
    }
}

fn end_of(task: &Task) -> &'static str {
    task.reason
        .as_ref()
        .map_or("done", |reason| reason.code().name())
}
