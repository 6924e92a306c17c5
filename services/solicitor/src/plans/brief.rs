//! What a step's agent reads.

use tenderbus_core::plan::{Graph, criteria};
use tenderbus_core::review::fence;
use tenderbus_proto::{Plan, Step, StepDetails, StepKind};

/// A plan with more steps than this is outlined by each step's neighbours alone.
const WHOLE_OUTLINE: usize = 20;
/// How many of its inputs, and how many of its readers, a step is then told of.
const NEIGHBOURS: usize = 5;

/// Where the step at `place` stands in its plan.
pub(super) fn outline(title: &str, plan: &Plan, graph: &Graph, place: usize) -> String {
    let count = plan.steps.len();
    let (heading, shown): (_, Vec<_>) = if count <= WHOLE_OUTLINE {
        (format!("The plan {title:?}:"), (0..count).collect())
    } else {
        let (inputs, readers) = (graph.inputs(place).iter(), graph.readers(place).iter());
        let near = inputs
            .take(NEIGHBOURS)
            .chain([&place])
            .chain(readers.take(NEIGHBOURS));
        (
            format!("Some of the {count} steps of the plan {title:?}:"),
            near.copied().collect(),
        )
    };
    let line = |it: usize| {
        let (step, mark) = (
            plan.steps.get(it)?,
            if it == place { " (your step)" } else { "" },
        );
        Some(format!("\n- {}: {}{mark}", step.name, step.title))
    };
    [heading]
        .into_iter()
        .chain(shown.into_iter().filter_map(line))
        .collect()
}

/// What the step is to do: its brief, or else its title.
pub(super) fn instruction(step: &Step) -> &str {
    if step.details.brief.trim().is_empty() {
        &step.title
    } else {
        &step.details.brief
    }
}

/// The whole brief. `inputs` are the names and the outputs of the steps that it needs.
pub(super) fn compose<'a>(
    shared: &StepDetails,
    step: &Step,
    outline: &str,
    inputs: impl Iterator<Item = (&'a str, &'a str)>,
) -> String {
    let mut parts = vec![instruction(step).to_owned(), shared.brief.clone()];
    if step.kind() == StepKind::Assemble {
        parts.push("Combine the inputs below into one whole deliverable.".into());
    }
    let criteria = Some(criteria(shared, step)).filter(|it| !it.is_empty());
    parts.extend(criteria.map(|criteria| format!("Acceptance criteria: {criteria}")));
    parts.push(outline.to_owned());
    parts.extend(inputs.map(|(name, output)| fence(&format!("INPUT {name}"), output)));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}
