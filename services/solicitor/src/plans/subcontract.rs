//! A subcontract: a planner splits the step into parts, and the step becomes their assembly.

use tenderbus_core::plan::Graph;
use tenderbus_formats::plan::draft::Commission;
use tenderbus_proto::{Assign, Money, Step, StepDetails, StepKind, TaskSpec};

use super::brief;
use super::conductor::Conductor;

/// Below this amount, a step is not worth splitting.
const LEAST: Money = Money::from_whole_dollars(2);

/// What the assembly of a subcontract may spend.
fn fee(amount: Money) -> Money {
    amount.scaled(1, 5).max(Money::from_whole_dollars(1))
}

impl Conductor<'_> {
    /// Makes a subcontract wait for a planner, and returns whether the node is one that does.
    pub(super) fn call_planner(&mut self, place: usize) -> bool {
        let node = self.nodes.get(place);
        let Some(node) =
            node.filter(|it| it.step.kind() == StepKind::Subcontract && it.step.amount >= LEAST)
        else {
            return false;
        };
        let planner = Step {
            name: format!("{}.split", node.step.name),
            amount: node.step.amount - fee(node.step.amount),
            title: node.step.title.clone(),
            details: node.step.details.clone(),
            ..Step::default()
        };
        let (domain, planner_place) = (node.domain.clone(), self.nodes.len());
        self.add(planner, &domain, String::new(), Vec::new())
            .plans_for = Some(place);
        self.wait(planner_place, &[]);
        self.wait(place, &[planner_place]);
        true
    }

    /// Makes `task` that of a subcontract's planner. It keeps the step's payer, agents and `zdr`.
    pub(super) fn commission(&self, subcontract: usize, task: &mut TaskSpec) {
        let Some(node) = self.nodes.get(subcontract) else {
            return;
        };
        let (goal, room) = (self.brief(node), node.step.amount - fee(node.step.amount));
        // The planner's own pay comes out of the same money, and is not known yet.
        let asked = self.split_of(&goal, room.scaled(9, 10)).task();
        let terms = task.terms.get_or_insert_default();
        (terms.role, terms.assign, terms.auto_approve) =
            (None, Some(Assign::Bid.into()), Some(true));
        task.step.get_or_insert_default().returns_change = true;
        *task = TaskSpec {
            id: task.id.clone(),
            terms: task.terms.take(),
            step: task.step.take(),
            ..asked
        };
    }

    /// Adds the parts that a planner proposes. Without a valid split, the step stays one task.
    pub(super) fn split(&mut self, place: usize, reply: Option<&str>, planning: Money) {
        let Some(node) = self.nodes.get(place) else {
            return;
        };
        let (whole, outline, inherited) =
            (node.step.clone(), node.outline.clone(), node.inputs.clone());
        let left = (whole.amount - planning).max(Money::ZERO);
        let commission = self.split_of("", left - fee(whole.amount));
        let split = reply
            .and_then(|reply| commission.read(reply).ok()?.task.plan)
            .unwrap_or_default();
        let (graph, first) = (Graph::of(&split), self.nodes.len());
        let parts: Vec<_> = (first..first + split.steps.len()).collect();
        let siblings = |part| {
            graph
                .inputs(part)
                .iter()
                .map(|it| first + it)
                .collect::<Vec<_>>()
        };
        for (part, step) in split.steps.iter().enumerate() {
            let details = StepDetails {
                brief: step.details.brief.clone(),
                criteria: step.details.criteria.clone(),
                check: String::new(),
                ..whole.details.clone()
            };
            let step = Step {
                name: format!("{}/{}", whole.name, step.name),
                details,
                ..step.clone()
            };
            let outline = format!(
                "This is one part of: {}\n\n{outline}",
                brief::instruction(&whole)
            );
            self.add(
                step,
                graph.domain(part),
                outline,
                [inherited.clone(), siblings(part)].concat(),
            );
        }
        for part in 0..parts.len() {
            self.wait(first + part, &siblings(part));
        }
        let Some(node) = self.nodes.get_mut(place) else {
            return;
        };
        if parts.is_empty() {
            (node.step.kind, node.step.amount) = (StepKind::Work.into(), left);
            return;
        }
        (node.step.kind, node.step.amount) = (StepKind::Assemble.into(), fee(whole.amount));
        node.inputs.clone_from(&parts);
        self.wait(place, &parts);
    }

    fn split_of<'a>(&'a self, goal: &'a str, budget: Money) -> Commission<'a> {
        Commission {
            goal,
            budget,
            is_split: true,
            served: &self.served,
        }
    }
}
