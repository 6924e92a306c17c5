//! Plans in the market: reserved whole, started step by step, held and concluded.
//!
//! The market does not walk the graph, since briefs are made of outputs that it cannot read. Its
//! caller conducts each plan in [`super::Outbox::plans`], through methods that are safe to repeat.

use std::collections::BTreeMap;

use tenderbus_proto::event::Change;
use tenderbus_proto::limits::{MAX_NOTE, clip};
use tenderbus_proto::{
    Body, Earmark, Event, Money, PlanRun, Reason, ReasonCode, Redo, Refusal, RefusalKind, State,
    Task, TaskNumber, TaskSpec, Timestamp,
};

use super::Market;
use super::submit::digest;
use crate::admission::validate;
use crate::book::{Closed, Position, Slot};
use crate::plan::step_id;

/// How a step stands, once it has been asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Started {
    /// Its end is, or will be, among the events that the caller has yet to see.
    Running,
    /// It had ended before, and its record is there.
    Ended(Position),
}

impl Market {
    /// Starts steps of a plan, but none twice, and none that an earlier run has finished. One that
    /// comes with a reason fails for it at once, which puts it on record and frees its money.
    pub fn start_steps(
        &mut self,
        plan: TaskNumber,
        steps: Vec<(TaskSpec, Option<Reason>)>,
        now: Timestamp,
    ) -> Result<Vec<Started>, Refusal> {
        self.advance(now);
        let catalog = self.catalog(&self.open_plan(plan)?.account);
        let start = |(mut spec, blocked): (TaskSpec, Option<Reason>)| {
            self.draft.checkpoint();
            let invalid = validate(&mut spec, &catalog).err().map(|invalid| {
                (spec.prompt, spec.review) = (Body::default(), None);
                Reason::new(ReasonCode::Invalid, clip(invalid.to_string(), MAX_NOTE))
            });
            self.start_step(plan, spec, blocked.or(invalid))
        };
        steps.into_iter().map(start).collect()
    }

    /// Ends a plan, or one of its review steps, with an output or for a reason.
    pub fn conclude(
        &mut self,
        plan: TaskNumber,
        review: Option<&str>,
        outcome: Result<Body, Reason>,
        now: Timestamp,
    ) {
        self.advance(now);
        let Ok(plan) = self.open_plan(plan) else {
            return;
        };
        let task = review.map_or(Some(plan), |name| self.started(plan, name));
        let Some(number) = task.filter(|it| is_open(it)).map(|it| it.number) else {
            return;
        };
        match outcome {
            Ok(output) => {
                self.record(number, Change::Concluded(output));
                self.wind_up(number);
            }
            Err(reason) => self.stop(number, reason),
        }
    }

    /// Holds a plan if only its owner can move it on. The caller has started all that follows from
    /// the `ended` steps that it knows of.
    pub fn hold_if_stalled(&mut self, number: TaskNumber, ended: usize, now: Timestamp) {
        self.advance(now);
        let Ok(plan) = self.open_plan(number) else {
            return;
        };
        let is_waiting = |step: &Task| step.state() == State::Held || is_open(step);
        let started = plan.run.as_ref().map_or(0, |run| run.started.len());
        if !self.steps(number).all(is_waiting) || self.steps(number).count() + ended != started {
            return;
        }
        let held = self.steps(number).find(|step| step.state() == State::Held);
        if let Some((step, why)) = held.and_then(|it| Some((&it.spec.id, it.reason.as_ref()?))) {
            let message = clip(format!("{step} is held: {}", why.message), MAX_NOTE);
            self.hold(number, Reason::new(why.code(), message), None);
        }
    }

    /// Gives a new plan an earmark for each step that is still to do, or refuses it whole. It may
    /// count on the money of the `namesake` that it is about to supersede.
    pub(super) fn earmark(
        &self,
        task: &mut Task,
        redo: Redo,
        namesake: Option<TaskNumber>,
    ) -> Result<(), Refusal> {
        let Some(plan) = &task.spec.plan else {
            return Ok(());
        };
        let mut run = PlanRun {
            fresh: redo == Redo::All,
            ..PlanRun::default()
        };
        let earlier = self.closed(task, &task.spec.id);
        let is_retry = !run.fresh && earlier.is_some_and(|it| it.digest == task.digest);
        for step in &plan.steps {
            let earlier = self.closed(task, &step_id(&task.spec.id, &step.name));
            if !(is_retry && earlier.is_some_and(|it| it.state() == State::Done)) {
                let payers = [&step.details.payer, &plan.details.payer, &task.payer];
                let payer = payers.into_iter().find(|it| !it.is_empty());
                let earmark = Earmark {
                    payer: payer.cloned().unwrap_or_default(),
                    amount: step.amount,
                };
                run.earmarks.insert(step.name.clone(), earmark);
            }
        }
        let freed = namesake
            .map(|old| self.freed_by_stopping(old))
            .unwrap_or_default();
        if let Some(shortfall) = self.shortfall(task, run.earmarks.values(), &freed) {
            let message = format!("{shortfall}; nothing was reserved");
            return Err(Refusal::new(RefusalKind::Invalid, message));
        }
        let terms = task.spec.terms.get_or_insert_default();
        terms.max_turns = plan.details.max_turns.or(terms.max_turns);
        task.run = Some(run.into());
        task.set_state(State::Reviewing);
        Ok(())
    }

    /// Moves a review of a step under the review step that pays for it and sets its terms.
    pub(super) fn seat_review(&self, review: &mut Task) {
        let seat = || {
            let errand = review.spec.errand.as_ref().filter(|it| it.is_review)?;
            let subject = self.book.task(errand.parent)?;
            let tier = errand.seat.checked_sub(1)? as usize;
            let name = subject.spec.step.as_ref()?.reviews.get(tier)?;
            self.started(self.book.parent(subject)?, name)
        };
        let Some(seat) = seat() else { return };
        review.parent = seat.number;
        review.payer.clone_from(&seat.payer);
        review.spec.connectors.clone_from(&seat.spec.connectors);
        let own = seat.spec.terms.as_deref().cloned().unwrap_or_default();
        let terms = review.spec.terms.get_or_insert_default();
        (terms.role, terms.max_cost) = (own.role, own.max_cost);
        terms.assign = terms.role.as_ref().and(own.assign).or(terms.assign);
        terms.zdr = terms.zdr.max(own.zdr);
        if terms.agents.is_empty() {
            terms.agents = own.agents;
        }
    }

    pub(super) fn conduct(&mut self, number: TaskNumber) {
        if self.open_plan(number).is_ok() && !self.dormant.contains(&number) {
            self.draft.outbox.plans.push(number);
        }
    }

    /// One of its steps has ended, so a held plan may have more to do.
    pub(super) fn reopen_plan(&mut self, number: TaskNumber) {
        let is_held_plan = |task: &&Task| task.run.is_some() && task.state() == State::Held;
        let Some(plan) = self.book.task(number).filter(is_held_plan) else {
            return;
        };
        let deadline = self.now + self.policy(plan).deadline();
        self.deadlines.remove(&(plan.deadline, number));
        self.deadlines.insert((deadline, number));
        self.record(number, Change::Reopened(deadline));
        self.conduct(number);
    }

    /// The steps that a ruling on a held plan is about.
    pub(super) fn held_work(
        &self,
        plan: TaskNumber,
        approved: bool,
    ) -> Result<Vec<TaskNumber>, Refusal> {
        let held = self.steps(plan).filter(|step| step.state() == State::Held);
        let work =
            held.filter(|step| step.spec.vote.is_none() && (step.output.is_some() || !approved));
        let numbers: Vec<_> = work.map(|step| step.number).collect();
        let none = || {
            Refusal::new(
                RefusalKind::Conflict,
                "none of its held steps has a result to approve; rule on them one by one",
            )
        };
        Some(numbers).filter(|it| !it.is_empty()).ok_or_else(none)
    }

    pub(super) fn is_wave_of_one(&self, task: &Task) -> bool {
        let has_company =
            |other: &Task| other.number != task.number && other.submitted_at == task.submitted_at;
        task.is_step()
            && !self
                .steps(task.parent)
                .any(|it| has_company(it) && !it.is_conducted())
    }

    fn start_step(
        &mut self,
        plan: TaskNumber,
        mut spec: TaskSpec,
        blocked: Option<Reason>,
    ) -> Result<Started, Refusal> {
        let (digest, step) = (digest(&mut spec), spec.step.clone().unwrap_or_default());
        let parent = self.open_plan(plan)?;
        let run = parent.run.as_deref().ok_or_else(not_open)?;
        let slot = self
            .book
            .index()
            .get(&parent.account, &parent.batch, &spec.id);
        let stands = |it: Closed| it.state() == State::Done && it.digest == digest && !run.fresh;
        let namesake = match (run.started.contains_key(&step.name), slot) {
            (true, Some(Slot::Live(number))) => return Ok(self.pick_up(number)),
            (true, Some(Slot::Closed(closed))) => return Ok(Started::Ended(closed.position())),
            (true, None) => return Err(conflict(format!("retention has removed {}", spec.id))),
            (_, Some(_)) if parent.batch.is_empty() => {
                return Err(conflict(format!(
                    "the id {:?} is taken by another task",
                    spec.id
                )));
            }
            (_, Some(Slot::Closed(closed))) if blocked.is_none() && stands(closed) => {
                self.record(plan, Change::StepKept(step));
                return Ok(Started::Ended(closed.position()));
            }
            (_, slot) => slot.and_then(|slot| self.live(slot)).map(|it| it.number),
        };
        let task = self.draft_step(parent, spec, digest);
        // Only a step that was taken for finished when the plan was reserved can lack its earmark.
        let earmarked = run.earmarks.get(step.top_level()).map(|it| it.amount);
        let lacking = Earmark {
            payer: task.payer.clone(),
            amount: task.amount() - earmarked.unwrap_or_default(),
        };
        let short = self.shortfall(parent, [&lacking], &[]);
        let blocked = blocked.or(short.map(|why| Reason::new(ReasonCode::OverBudget, why)));
        let number = task.number;
        self.commit(Event::about(&task, self.now).with(Change::Submitted(task.into())));
        match blocked {
            Some(reason) => self.stop(number, reason),
            None => self.resume(number),
        }
        if let Some(old) = namesake {
            self.fail(old, ReasonCode::Superseded, "a newer plan has its id");
        }
        Ok(Started::Running)
    }

    fn draft_step(&self, plan: &Task, spec: TaskSpec, digest: u64) -> Task {
        let payer = spec.terms.as_ref().and_then(|terms| terms.payer.clone());
        let mut step = Task {
            number: self.book.last_task().next(),
            account: plan.account.clone(),
            batch: plan.batch.clone(),
            parent: plan.number,
            payer: payer.unwrap_or_else(|| plan.payer.clone()),
            trace: plan.trace.clone(),
            submitted_at: self.now,
            deadline: plan.deadline,
            spec,
            digest,
            ..Task::default()
        };
        if step.is_conducted() {
            // It ends with the step that it gates, however long that is held.
            step.deadline = Timestamp::NEVER;
        }
        if step.is_conducted() || step.spec.vote.is_some() {
            step.set_state(State::Reviewing);
        }
        step
    }

    /// Resumes a step that an earlier one-shot market left unfinished, with its plan's deadline.
    fn pick_up(&mut self, number: TaskNumber) -> Started {
        let Some(step) = self
            .book
            .task(number)
            .filter(|_| self.dormant.contains(&number))
        else {
            return Started::Running;
        };
        let is_movable = step.state() != State::Held && !step.is_conducted();
        if let Some(plan) = self.book.parent(step).filter(|_| is_movable) {
            self.record(number, Change::Rescheduled(plan.deadline));
        }
        self.resume(number);
        Started::Running
    }

    /// What comes back, and to which payers, in the very moment that a root task is stopped.
    fn freed_by_stopping(&self, number: TaskNumber) -> Vec<(&str, Money)> {
        let is_free = |task: &&Task| !task.has_parent() && self.stops_at_once(task);
        let Some(task) = self.book.task(number).filter(is_free) else {
            return Vec::new();
        };
        let Some(run) = &task.run else {
            return vec![(&task.payer, task.held)];
        };
        let earmarks = run
            .earmarks
            .values()
            .map(|it| (it.payer.as_str(), it.amount));
        let allowances = self.steps(number).map(|it| (it.payer.as_str(), it.held));
        earmarks.chain(allowances).collect()
    }

    /// Whether no agent is working or bidding on a task or its descendants, so none has a bill to send.
    fn stops_at_once(&self, task: &Task) -> bool {
        task.state() != State::Working
            && (task.bid_reserve.is_zero() || self.dormant.contains(&task.number))
            && self
                .steps(task.number)
                .all(|child| self.stops_at_once(child))
    }

    /// Why these amounts cannot all be held once `freed` has come back, if they cannot.
    fn shortfall<'a>(
        &self,
        plan: &Task,
        wanted: impl IntoIterator<Item = &'a Earmark>,
        freed: &[(&str, Money)],
    ) -> Option<String> {
        let mut by_payer = BTreeMap::<&str, Money>::new();
        for earmark in wanted.into_iter().filter(|it| it.amount > Money::ZERO) {
            *by_payer.entry(&earmark.payer).or_default() += earmark.amount;
        }
        let short = |what: String, needed: Money, left: Money| {
            (needed > left.max(Money::ZERO))
                .then(|| format!("the plan needs {needed} of {what}, which has {left} available"))
        };
        let of_wallet = |(&payer, &needed): (&&str, &Money)| {
            let wallet = self.book.ledger().wallet(&plan.account, payer)?;
            let back = freed
                .iter()
                .filter(|it| it.0 == payer)
                .map(|it| it.1)
                .sum::<Money>();
            short(
                format!("the wallet {payer:?}"),
                needed,
                wallet.available + back,
            )
        };
        let total = by_payer.values().copied().sum();
        let of_batch = || {
            let batch = self
                .book
                .index()
                .batches()
                .get(&plan.account, &plan.batch)?;
            let back = freed.iter().map(|it| it.1).sum::<Money>();
            let left = batch.budget? - batch.totals.spent - batch.totals.reserved + back;
            short("its batch's budget".to_owned(), total, left)
        };
        let of_cap = || {
            let left = plan.spec.terms.as_ref()?.max_cost? - plan.cost - plan.held;
            short("its max_cost".to_owned(), total, left)
        };
        by_payer
            .iter()
            .find_map(of_wallet)
            .or_else(of_batch)
            .or_else(of_cap)
    }

    fn open_plan(&self, number: TaskNumber) -> Result<&Task, Refusal> {
        let plan = self
            .book
            .task(number)
            .filter(|it| it.run.is_some() && is_open(it));
        plan.ok_or_else(not_open)
    }

    fn steps(&self, plan: TaskNumber) -> impl Iterator<Item = &Task> {
        self.book
            .children(plan)
            .filter_map(|step| self.book.task(step))
    }

    fn started(&self, plan: &Task, name: &str) -> Option<&Task> {
        self.book.task(*plan.run.as_ref()?.started.get(name)?)
    }

    fn closed(&self, plan: &Task, id: &str) -> Option<Closed> {
        match self.book.index().get(&plan.account, &plan.batch, id)? {
            Slot::Closed(closed) => Some(closed),
            Slot::Live(_) => None,
        }
    }
}

/// Whether it is a plan or a review step that has yet to be concluded, stopped or held.
fn is_open(task: &Task) -> bool {
    task.is_conducted() && task.reason.is_none() && task.output.is_none()
}

fn not_open() -> Refusal {
    conflict("the plan is not running".to_owned())
}

fn conflict(message: String) -> Refusal {
    Refusal::new(RefusalKind::Conflict, message)
}
