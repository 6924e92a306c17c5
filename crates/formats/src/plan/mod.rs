//! Plans as users write and read them. JSON is canonical; the plan language, BPMN and the picture
//! are views of it.

mod bpmn;
mod details;
pub mod draft;
mod json;
mod language;
mod layout;
mod record;
mod svg;
#[cfg(test)]
mod tests;
mod text;

use tenderbus_core::domain;
use tenderbus_core::plan::{self, PlanError};
use tenderbus_proto::{Catalog, Plan, Step, StepKind, TaskSpec};

pub use self::record::{Objection, PlanReport};
use crate::{Fault, Field, Problem};

/// The built-in plans, by name.
pub const TEMPLATES: [(&str, &str); 3] = [
    (
        "due-diligence",
        include_str!("templates/due-diligence.plan"),
    ),
    ("market-entry", include_str!("templates/market-entry.plan")),
    ("decision", include_str!("templates/decision.plan")),
];

/// A form that a plan can be shown in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// The plan language.
    Text,
    /// Canonical JSON.
    Json,
    /// BPMN 2.0 XML, with a diagram.
    Bpmn,
    /// A picture.
    Svg,
}

/// A sound plan, and where in its file each part stands.
#[derive(Clone, Debug, Default)]
pub struct PlanFile {
    /// The plan as a task. Its id is empty unless the file gives one.
    pub task: TaskSpec,
    header_line: usize,
    step_lines: Vec<usize>,
}

/// Whether `text` is meant as a plan: it begins with a header, or is an object with steps.
pub fn is_plan(text: &str) -> bool {
    let is_json_plan = || Field::all_in(text).is_ok_and(|fields| has_steps(&fields));
    language::has_header(text) || is_json_plan()
}

pub(crate) fn has_steps(fields: &[Field<'_>]) -> bool {
    let has = |name| fields.iter().any(|field| field.name() == name);
    has("plan") && has("steps")
}

impl PlanFile {
    /// Reads JSON or the plan language.
    pub fn read(text: &str) -> Result<Self, Vec<Problem>> {
        let is_json = matches!(crate::syntax::opening(text), Some('{' | '['));
        let file = if is_json {
            json::read(text)
        } else {
            language::read(text)
        }?;
        file.check(None).map(|()| file)
    }

    /// Finds the plan's errors. With a catalog, those include names that the market lacks.
    pub fn check(&self, catalog: Option<&Catalog>) -> Result<(), Vec<Problem>> {
        let locate = |error: PlanError| {
            let line = (error.step.as_ref()).and_then(|(place, _)| self.step_lines.get(*place));
            Fault::new(error.to_string()).at(*line.unwrap_or(&self.header_line))
        };
        let errors = plan::errors(&self.task, catalog);
        unless_any(errors.into_iter().map(locate).collect(), ())
    }

    /// The plan's title.
    pub fn title(&self) -> &str {
        &self.task.prompt.text
    }

    /// The plan in that form.
    pub fn show(&self, view: View) -> String {
        let empty = Plan::default();
        let (title, plan) = (self.title(), self.task.plan.as_deref().unwrap_or(&empty));
        match view {
            View::Text => text::write(title, plan),
            View::Json => format!("{:#}\n", json::write(title, plan)),
            View::Bpmn => bpmn::write(title, plan),
            View::Svg => svg::write(title, plan),
        }
    }

    /// The plan itself.
    pub fn plan_mut(&mut self) -> &mut Plan {
        self.task.plan.get_or_insert_default()
    }

    fn push(&mut self, mut step: Step, line: usize) {
        if step.kind() == StepKind::Work {
            // One that is malformed is reported with the plan's other errors.
            step.domain = domain::normalize(&step.domain).unwrap_or(step.domain);
        }
        self.plan_mut().steps.push(step);
        self.step_lines.push(line);
    }
}

fn unless_any<T>(problems: Vec<Problem>, value: T) -> Result<T, Vec<Problem>> {
    if problems.is_empty() {
        Ok(value)
    } else {
        Err(problems)
    }
}
