//! A plan's steps with their tasks, the parts that subcontracts were split into included.

use std::collections::BTreeMap;

use maud::{Markup, html};
use tenderbus_core::domain;
use tenderbus_core::plan::{Graph, step_id};
use tenderbus_formats::plan::PlanReport;
use tenderbus_formats::plan::draft::Commission;
use tenderbus_proto::{Earmark, Money, Plan, State, Step, StepKind, Target, Task};

use crate::error::Result;
use crate::link;
use crate::view::figures::money;
use crate::view::{graph, parts, text};
use crate::viewer::Viewer;

/// A plan with more steps than this is listed a page at a time, and not drawn.
pub const MOST_DRAWN: usize = 40;

#[derive(Default)]
pub struct Steps {
    /// A subcontract comes after its planner and its parts, and needs those.
    plan: Plan,
    tasks: BTreeMap<String, Task>,
    /// The money that waits for each written step that has not started, and for its parts.
    earmarks: BTreeMap<String, Earmark>,
    /// How the plan stands, once it has been confirmed.
    state: Option<State>,
}

impl Steps {
    pub fn written(steps: &[Step]) -> Self {
        let mut written = Self::default();
        written.plan.steps = steps.to_vec();
        written
    }

    /// These steps of a confirmed plan.
    pub async fn running(
        viewer: &Viewer,
        plan: &Task,
        steps: impl Iterator<Item = &Step>,
    ) -> Result<Self> {
        let steps: Vec<_> = steps.collect();
        let is_wanted = |name: &&String| {
            let top = name.split(['/', '.']).next();
            steps.iter().any(|step| top == Some(&step.name))
        };
        let started = plan.run.iter().flat_map(|run| run.started.keys());
        let target = |name: &String| Target::in_batch(step_id(&plan.spec.id, name), &plan.batch);
        let targets: Vec<_> = started.filter(is_wanted).map(target).collect();
        let tasks = viewer.client().tasks(&targets).await?.into_iter();
        let mut all = Self {
            tasks: tasks
                .map(|it| (PlanReport::name(&it).to_owned(), it))
                .collect(),
            earmarks: plan.run.clone().unwrap_or_default().earmarks,
            state: Some(plan.state()),
            ..Self::default()
        };
        for step in steps {
            all.push(viewer, step.clone()).await?;
        }
        Ok(all)
    }

    async fn push(&mut self, viewer: &Viewer, mut step: Step) -> Result<()> {
        let planner = format!("{}.split", step.name);
        if let Some(task) = self.tasks.get(&planner) {
            let reply = text::start(viewer, &task.output.clone().unwrap_or_default()).await?;
            self.plan.steps.push(Step {
                name: planner.clone(),
                title: format!("Split {}", step.name),
                domain: task.spec.domain.clone(),
                needs: std::mem::replace(&mut step.needs, vec![planner.clone()]),
                ..Step::default()
            });
            let parts = self.parts(&step, &planner, &reply);
            if !parts.is_empty() {
                step.needs = parts.iter().map(|part| part.name.clone()).collect();
                step.set_kind(StepKind::Assemble);
            }
            self.plan.steps.extend(parts);
        }
        self.plan.steps.push(step);
        Ok(())
    }

    /// The parts in a planner's reply, if the market took them up.
    fn parts(&self, whole: &Step, planner: &str, reply: &str) -> Vec<Step> {
        let commission = Commission {
            goal: "",
            budget: whole.amount,
            is_split: true,
            served: &[domain::ANY.to_owned()],
        };
        let split = commission.read(reply).ok().and_then(|file| file.task.plan);
        let mut parts = split.unwrap_or_default().steps;
        for part in &mut parts {
            for name in part.needs.iter_mut().chain([&mut part.name]) {
                *name = format!("{}/{name}", whole.name);
            }
            if part.needs.is_empty() {
                part.needs.push(planner.to_owned());
            }
        }
        let has_started = parts.iter().any(|it| self.tasks.contains_key(&it.name));
        if has_started { parts } else { Vec::new() }
    }

    pub fn picture(&self) -> Markup {
        let node = |step: &Step| {
            let task = self.tasks.get(&step.name);
            let (tone, standing) = self.standing(step);
            let last = match (task.and_then(Task::agent), self.state) {
                (_, None) => format!("up to {}", money(step.amount)),
                (Some(agent), _) => format!("{standing} · {agent}"),
                (None, _) => standing.to_owned(),
            };
            graph::Node {
                lines: [
                    step.title.clone(),
                    format!("{} · {}", step.name, sort(step)),
                    last,
                ],
                tone,
                href: task.map(link::task),
            }
        };
        if self.state.is_none() && self.plan.steps.len() > MOST_DRAWN {
            return html! { p.muted { "A plan of over " (MOST_DRAWN) " steps is not drawn." } };
        }
        let nodes: Vec<_> = self.plan.steps.iter().map(node).collect();
        graph::draw(&Graph::of(&self.plan), &nodes)
    }

    pub fn list(&self) -> Markup {
        html! { ol.steps { @for step in &self.plan.steps {
            @let (task, (tone, standing)) = (self.tasks.get(&step.name), self.standing(step));
            li data-step=(step.name) {
                div.between {
                    strong { @match task { Some(task) => a href=(link::task(task)) { (step.title) }, None => (step.title) } }
                    (parts::pill(tone, standing))
                }
                small { code { (step.name) } " " (relation(step)) }
                small { (self.escrow(step)) }
                @if let Some(reason) = task.and_then(|it| it.reason.as_ref()) { small.reason { (reason.message) } }
            }
        } } }
    }

    fn standing(&self, step: &Step) -> (&'static str, &'static str) {
        let subject = step.needs.first().and_then(|name| self.tasks.get(name));
        let has_nothing_to_read = subject.is_some_and(|it| it.output.is_none());
        match self.tasks.get(&step.name).map(Task::state) {
            // A review starts with its subject, so as to have its money at hand.
            Some(State::Reviewing) if step.kind() == StepKind::Review && has_nothing_to_read => {
                ("idle", "waiting")
            }
            Some(state) => (parts::tone(state), state.name()),
            None if self.state.is_some_and(State::is_final) => ("idle", "not started"),
            None => ("idle", "waiting"),
        }
    }

    fn escrow(&self, step: &Step) -> String {
        let Some(task) = self.tasks.get(&step.name) else {
            return match self.state.is_some_and(State::is_final) {
                true => "Escrow released".into(),
                false => format!("Escrow held: {}", money(self.reserve(step))),
            };
        };
        let to = task.agent().map(|agent| format!(" to {agent}"));
        let paid = format!("{} paid{}", money(task.cost), to.unwrap_or_default());
        match task.state().is_final() {
            true => format!("Escrow released · {paid}"),
            false => format!("Escrow held: {} · {paid}", money(task.held)),
        }
    }

    /// What waits for a step that has not started. A subcontract's parts have theirs first.
    fn reserve(&self, step: &Step) -> Money {
        let Some(earmark) = self.earmarks.get(&step.name) else {
            return step.amount;
        };
        let is_waiting_part = |it: &&Step| {
            let whole = it.name.split_once('/').map(|(whole, _)| whole);
            whole == Some(&step.name) && !self.tasks.contains_key(&it.name)
        };
        let parts = self.plan.steps.iter().filter(is_waiting_part);
        earmark.amount - parts.map(|it| it.amount).sum()
    }
}

fn sort(step: &Step) -> &str {
    match step.kind() {
        StepKind::Work => &step.domain,
        kind => kind.name(),
    }
}

/// What a step builds on, reviews or assembles, and what it was split from.
fn relation(step: &Step) -> String {
    let needs = step.needs.iter().filter(|name| !name.ends_with(".split"));
    let needs = Vec::from_iter(needs.map(String::as_str)).join(", ");
    let verb = match step.kind() {
        StepKind::Work | StepKind::Subcontract => "builds on",
        StepKind::Review => "reviews",
        StepKind::Assemble => "assembles",
        StepKind::Vote => "votes on the options of",
    };
    let origin = step
        .name
        .split_once('/')
        .map(|(whole, _)| format!("was split from {whole}"));
    let inputs = (!needs.is_empty()).then(|| format!("{verb} {needs}"));
    match Vec::from_iter(origin.into_iter().chain(inputs)).join(", and ") {
        clauses if clauses.is_empty() && step.needs.is_empty() => "needs no other step".into(),
        clauses if clauses.is_empty() => "waits for its planner's split".into(),
        clauses => clauses,
    }
}
