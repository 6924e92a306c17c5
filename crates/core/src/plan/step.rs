//! The task that a step becomes.

use tenderbus_proto::{
    Assign, Check, PlanStep, Step, StepDetails, StepKind, TaskSpec, Terms, Vote,
};

/// The id of a step's task, in its plan's batch.
pub fn step_id(plan: &str, step: &str) -> String {
    format!("{plan}/{step}")
}

/// The task for a step of `plan`, with the step's title where its brief will stand. A detail comes
/// from the step, else from the plan's header, else from the terms of the plan's own task.
pub fn task_for(plan: &TaskSpec, step: &Step, domain: &str) -> TaskSpec {
    let unset = StepDetails::default();
    let shared = plan.plan.as_ref().map_or(&unset, |plan| &plan.details);
    let layers = [&step.details, shared];
    let text = |of: fn(&StepDetails) -> &String| {
        layers
            .map(of)
            .into_iter()
            .find(|it| !it.is_empty())
            .cloned()
    };
    let list = |of: fn(&StepDetails) -> &Vec<String>| {
        layers
            .map(of)
            .into_iter()
            .find(|it| !it.is_empty())
            .cloned()
    };

    let base = plan.terms.as_deref().cloned().unwrap_or_default();
    let role = text(|it| &it.role);
    let by_role = step.details.by_role.or(shared.by_role);
    let assign = by_role.map(|by_role| if by_role { Assign::Role } else { Assign::Bid });
    let terms = Terms {
        max_cost: Some(step.amount),
        max_turns: step.details.max_turns,
        deadline: None,
        payer: text(|it| &it.payer).or(base.payer),
        assign: (assign.map(i32::from).or(base.assign))
            .or(role.as_ref().map(|_| Assign::Role.into())),
        role: role.or(base.role),
        agents: list(|it| &it.agents).unwrap_or(base.agents),
        zdr: (step.details.zdr || shared.zdr)
            .then_some(true)
            .or(base.zdr),
        ..base
    };
    let mut task = TaskSpec {
        id: step_id(&plan.id, &step.name),
        domain: domain.to_owned(),
        terms: Some(terms.into()),
        connectors: list(|it| &it.connectors).unwrap_or_default(),
        step: Some(Box::new(PlanStep {
            name: step.name.clone(),
            ..PlanStep::default()
        })),
        ..TaskSpec::new(&step.title)
    };
    match step.kind() {
        StepKind::Review => {}
        StepKind::Vote => {
            let source = step.needs.first().map_or("", String::as_str);
            task.vote = Some(Box::new(Vote {
                voters: list(|it| &it.voters).unwrap_or_default(),
                options_from: step_id(&plan.id, source),
                ..Vote::default()
            }));
        }
        _ => {
            task.files.clone_from(&plan.files);
            task.check = text(|it| &it.check).map(|run| Check {
                run: Some(run),
                ..Check::default()
            });
        }
    }
    task
}

/// What a step's work must meet: the criteria of the plan's header, then its own.
pub fn criteria(shared: &StepDetails, step: &Step) -> String {
    let both = [shared.criteria.as_str(), &step.details.criteria].join("\n");
    both.trim().to_owned()
}
