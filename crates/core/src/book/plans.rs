//! A plan's money. Each step's amount is held from the moment that the plan is accepted: first as
//! the plan's earmark, and once the step starts, as the step's allowance.

use tenderbus_proto::{Money, PlanStep, Task, TaskNumber};

use super::Book;
use super::ledger::{Ledger, Pot};

const HOLD: [Pot; 2] = [Pot::Available, Pot::Held];

impl Book {
    /// Holds the earmarks of a new plan, or the allowance of a new step.
    pub(super) fn reserve_for_plan(&mut self, task: &Task) {
        for earmark in task.run.iter().flat_map(|run| run.earmarks.values()) {
            self.hold_from(task.number, &earmark.payer, earmark.amount);
        }
        if let Some(step) = &task.spec.step {
            self.start_step(task.parent, step, Some(task));
            self.roll_up(task.number, Money::ZERO, Money::ZERO, 0);
        }
    }

    /// Notes that a step has started, or has no need to, and lets go of its part of the earmark.
    pub(super) fn start_step(&mut self, plan: TaskNumber, step: &PlanStep, task: Option<&Task>) {
        let Some(run) = self.task_mut(plan).and_then(|plan| plan.run.as_mut()) else {
            return;
        };
        let number = task.map(|task| task.number).unwrap_or_default();
        run.started.insert(step.name.clone(), number);
        let Some(earmark) = run.earmarks.get_mut(step.top_level()) else {
            return;
        };
        let payer = earmark.payer.clone();
        let mut drawn = earmark.amount;
        // A subcontract starts after its parts, so nothing is left to wait for the rest.
        if step.name == step.top_level() {
            run.earmarks.remove(&step.name);
        } else {
            drawn = drawn.min(task.map_or(Money::ZERO, Task::amount));
            earmark.amount -= drawn;
        }
        self.hold_from(plan, &payer, -drawn);
    }

    /// Frees the earmarks of a plan that ends, or the allowance of a step that does.
    pub(super) fn release_for_plan(&mut self, number: TaskNumber) {
        let Some(task) = self.task_mut(number) else {
            return;
        };
        let earmarks = task
            .run
            .as_mut()
            .map(|run| std::mem::take(&mut run.earmarks));
        let (plan, payer, change) = (task.parent, task.payer.clone(), task.allowance);
        let step = task.spec.step.as_ref().filter(|step| step.returns_change);
        let returns_to = step.map(|step| step.top_level().to_owned());
        for earmark in earmarks.into_iter().flat_map(|it| it.into_values()) {
            self.hold_from(number, &earmark.payer, -earmark.amount);
        }
        let run = self.task_mut(plan).and_then(|plan| plan.run.as_mut());
        match run
            .zip(returns_to)
            .and_then(|(run, name)| run.earmarks.get_mut(&name))
        {
            Some(earmark) => earmark.amount += change,
            None => self.hold_from(plan, &payer, -change),
        }
    }

    /// Holds money of any wallet in a plan's name, or frees it if `amount` is negative.
    fn hold_from(&mut self, plan: TaskNumber, payer: &str, amount: Money) {
        if let Some(live) = self.live.get(plan).filter(|_| !amount.is_zero()) {
            self.ledger
                .transfer(&live.task().account, payer, HOLD, amount);
            self.roll_up(plan, amount, Money::ZERO, 0);
        }
    }
}

/// Makes a step's allowance all of its amount that is neither spent nor otherwise held, and returns
/// the change. So an award moves money within the step, and no other task can get at it.
pub(super) fn top_up(step: &mut Task, ledger: &mut Ledger) -> Money {
    let in_use = step.cost + step.held - step.allowance;
    let change = (step.amount() - in_use).max(Money::ZERO) - step.allowance;
    step.allowance += change;
    step.held += change;
    ledger.transfer(&step.account, &step.payer, HOLD, change);
    change
}
