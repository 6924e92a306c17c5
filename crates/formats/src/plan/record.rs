//! What users read of a plan: its own record, and its steps'.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Map, Value, json};
use tenderbus_core::plan::{Graph, step_id};
use tenderbus_proto::{Folder, Money, PlanStep, State, StepKind, Task, TaskSpec};

use crate::Record;

/// A plan and its steps, with their stored texts fetched.
#[derive(Clone, Debug)]
pub struct PlanReport {
    /// The plan's own task.
    pub plan: Task,
    /// In the plan's order, each subcontract after its planner and parts.
    pub steps: Vec<Task>,
    /// The input folder, if there is one.
    pub folder: Option<Folder>,
}

/// What a reviewer asked for, of work that it never approved.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Objection<'a> {
    step: &'a str,
    reviewer: &'a str,
    note: &'a str,
}

impl PlanReport {
    /// Takes the records of the steps that have started, and stands in for the others.
    pub fn new(mut plan: Task, mut started: Vec<Task>, folder: Option<Folder>) -> Self {
        let written = plan.spec.plan.clone().unwrap_or_default();
        let graph = Graph::of(&written);
        let names: BTreeSet<_> = started.iter().map(|it| Self::name(it).to_owned()).collect();
        for (place, step) in written
            .steps
            .iter()
            .enumerate()
            .filter(|(_, it)| !names.contains(&it.name))
        {
            let has_ended = plan.state().is_final();
            started.push(Task {
                batch: plan.batch.clone(),
                spec: TaskSpec {
                    id: step_id(&plan.spec.id, &step.name),
                    domain: graph.domain(place).to_owned(),
                    step: Some(Box::new(PlanStep {
                        name: step.name.clone(),
                        ..PlanStep::default()
                    })),
                    ..TaskSpec::default()
                },
                state: if has_ended {
                    State::Cancelled
                } else {
                    State::Queued
                }
                .into(),
                reason: plan.reason.clone().filter(|_| has_ended),
                ..Task::default()
            });
        }
        started.sort_by_cached_key(|task| {
            let top = task.spec.step.as_ref().map_or("", |step| step.top_level());
            (graph.place(top), top == Self::name(task), task.number)
        });
        // A retried plan has been charged only for what it did again.
        plan.cost = started
            .iter()
            .map(|step| step.cost)
            .sum::<Money>()
            .max(plan.cost);
        Self {
            plan,
            steps: started,
            folder,
        }
    }

    /// A step's name within its plan.
    pub fn name(step: &Task) -> &str {
        step.spec.step.as_ref().map_or("", |step| &step.name)
    }

    /// The agent that last worked on a step, or for a review step, that last ruled.
    pub fn agent<'a>(&'a self, step: &'a Task) -> Option<&'a str> {
        let as_reviewer = |subject: &'a Task| {
            let seats = &subject.spec.step.as_ref()?.reviews;
            let tier = seats.iter().position(|seat| seat == Self::name(step))? + 1;
            let mut notes = subject.attempts.last()?.reviews.iter();
            Some(
                notes
                    .rfind(|note| note.tier as usize == tier)?
                    .reviewer
                    .as_str(),
            )
        };
        match step.is_conducted() {
            true => self.steps.iter().find_map(as_reviewer),
            false => step.agent(),
        }
    }

    /// The plan's output. Until it has one: the same from the work that is done or held.
    pub fn result(&self) -> Option<String> {
        let so_far = || {
            let plan = self.plan.spec.plan.as_ref()?;
            let output_of = |place: usize| {
                let name = &plan.steps.get(place)?.name;
                let task = self.steps.iter().find(|task| Self::name(task) == name)?;
                let output = task.output.as_ref().map(|body| body.text.as_str());
                output.filter(|_| matches!(task.state(), State::Done | State::Held))
            };
            Graph::of(plan).output(output_of).or_else(|| {
                let mut unassembled = plan.clone();
                unassembled
                    .steps
                    .retain(|step| step.kind() != StepKind::Assemble);
                let place_of = |it: usize| Graph::of(plan).place(&unassembled.steps.get(it)?.name);
                Graph::of(&unassembled).output(|it| output_of(place_of(it)?))
            })
        };
        self.plan
            .output
            .as_ref()
            .map(|it| it.text.clone())
            .or_else(so_far)
    }

    /// Each reviewer's last word, where that is not an approval.
    pub fn objections(&self) -> Vec<Objection<'_>> {
        let mut objections = Vec::new();
        for step in &self.steps {
            let notes = step.attempts.last().map_or(&[][..], |it| &it.reviews);
            let mut tiers = BTreeSet::new();
            let rulings = notes.iter().rev().filter(|note| note.approved.is_some());
            let last_words = rulings.filter(|note| tiers.insert(note.tier));
            objections.extend(
                last_words
                    .filter(|note| !note.approved())
                    .map(|note| Objection {
                        step: Self::name(step),
                        reviewer: &note.reviewer,
                        note: &note.note,
                    }),
            );
        }
        objections
    }

    /// The input folder's files that some step has read, and those that none has.
    pub fn files(&self) -> Option<[Vec<&str>; 2]> {
        let read: BTreeSet<_> = self
            .steps
            .iter()
            .flat_map(|step| &step.files_read)
            .collect();
        let documents = &self.folder.as_ref()?.documents;
        Some([true, false].map(|is_read| {
            let chosen = (0..)
                .zip(documents)
                .filter(|(place, _)| read.contains(place) == is_read);
            chosen.map(|(_, document)| document.path.as_str()).collect()
        }))
    }

    /// The public record.
    pub fn to_json(&self) -> Value {
        let record = |task: &Task| {
            json!(Record::new(
                task,
                task.output.as_ref().map(|it| it.text.as_str())
            ))
        };
        let step = |task: &Task| {
            let mut record = record(task);
            if let Some(agent) = record.get_mut("agent") {
                *agent = json!(self.agent(task));
            }
            (Self::name(task).to_owned(), record)
        };
        let mut whole = record(&self.plan).as_object().cloned().unwrap_or_default();
        whole.retain(|name, _| {
            !["verified", "agent", "attempts", "domain"].contains(&name.as_str())
        });
        whole.insert(
            "steps".into(),
            self.steps.iter().map(step).collect::<Map<_, _>>().into(),
        );
        whole.insert("objections".into(), json!(self.objections()));
        if let Some([read, unread]) = self.files() {
            whole.insert("files".into(), json!({"read": read, "unread": unread}));
        }
        whole.into()
    }

    /// The result as a document, with all that its reader should know is open.
    pub fn to_markdown(&self) -> String {
        let mut parts = Vec::from_iter(self.result().map(|text| text.trim_end().to_owned()));
        let mut section = |title: &str, items: Vec<String>| {
            parts
                .extend((!items.is_empty()).then(|| format!("## {title}\n\n{}", items.join("\n"))));
        };
        let (state, reason) = (self.plan.state().name(), self.plan.reason.iter());
        section(
            "Not final",
            reason
                .map(|it| format!("The plan is {state}: {}", it.message))
                .collect(),
        );
        let objection = |it: Objection| format!("- {} on {}: {}", it.reviewer, it.step, it.note);
        section(
            "Unresolved objections",
            self.objections().into_iter().map(objection).collect(),
        );
        let unread = self.files().into_iter().flat_map(|[_, unread]| unread);
        section(
            "Files that no step read",
            unread.map(|path| format!("- {path}")).collect(),
        );
        parts.join("\n\n") + "\n"
    }
}
