//! The errors that a plan can have.

use std::collections::BTreeSet;

use tenderbus_proto::{Catalog, Message, Money, Plan, Step, StepKind, TaskSpec};

use super::{Graph, task_for};
use crate::admission::{self, Invalid, nearest};
use crate::domain;
use crate::review::MAX_TIERS;

/// The most steps in a plan.
pub const MAX_STEPS: usize = 1_000;
// With these, a step's id is within the limit on ids, and a plan's record fits a journal entry.
const MAX_PLAN_ID: usize = 100;
const MAX_STEP_NAME: usize = 48;
const MAX_TITLE: usize = 200;
const MAX_SUBCONTRACTS: usize = 100;
const MAX_BYTES: usize = 256 << 10;

/// An error in a plan, and where it is.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}{flaw}", .step.as_ref().map(|(_, name)| format!("step {name:?}: ")).unwrap_or_default())]
pub struct PlanError {
    /// The place and the name of the step, unless it is in the header.
    pub step: Option<(usize, String)>,
    /// What is wrong there.
    pub flaw: Flaw,
}

/// What can be wrong with a plan. Each message says it all.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Flaw {
    #[error("the plan has no steps")]
    NoSteps,
    #[error("a plan has at most 1,000 steps")]
    TooManySteps,
    #[error("a plan has at most {MAX_SUBCONTRACTS} subcontracts")]
    TooManySubcontracts,
    #[error(
        "the plan's text is {0} bytes, and the limit is {MAX_BYTES}; give long sources with --input"
    )]
    TooLarge(usize),
    #[error("a plan's id has at most {MAX_PLAN_ID} bytes")]
    LongId,
    #[error("a plan takes no check, review, vote or workspace of its own; put those on its steps")]
    NotOnlyAPlan,
    #[error("a title is one line of 1 to {MAX_TITLE} bytes")]
    BadTitle,
    #[error("a name is 1 to {MAX_STEP_NAME} bytes of letters, digits, `_` and `-`")]
    BadName,
    #[error("duplicate step; an earlier one has this name")]
    Duplicate,
    #[error("unknown step {name:?}{}", admission::suggestion(.nearest.as_deref()))]
    UnknownStep {
        name: String,
        nearest: Option<String>,
    },
    #[error("it names the input {0:?} twice")]
    RepeatedInput(String),
    #[error("a cycle, in which each step needs the next: {0}")]
    Cycle(String),
    #[error("a review of a review; to add a tier, review {0:?} again")]
    ReviewOfReview(String),
    #[error("a review is of exactly one step, which is not a vote")]
    BadReview,
    #[error("a step has at most {MAX_TIERS} reviews")]
    TooManyReviews,
    #[error("an assembly needs inputs, as in `of risks, sizing`")]
    EmptyAssembly,
    #[error("a vote needs `of STEP`, naming work whose output lists the options")]
    BadVote,
    #[error("a vote needs a line such as `voters A, B`")]
    NoVoters,
    #[error("`{0}` does not apply to this kind of step")]
    Misplaced(&'static str),
    #[error("{0:?} is a kind of step, so cannot be a domain")]
    ReservedDomain(String),
    #[error("an amount is from $0 to {}", Money::MAX)]
    BadAmount,
    #[error("the amounts come to {total}, which is above the budget of {budget}")]
    OverBudget { total: Money, budget: Money },
    #[error(transparent)]
    Task(#[from] Invalid),
}

/// Every error of `task`'s plan, if it has one. With a catalog, that includes names of wallets,
/// checks and voters that the market lacks.
pub fn errors(task: &TaskSpec, catalog: Option<&Catalog>) -> Vec<PlanError> {
    let Some(plan) = task.plan.as_deref() else {
        return Vec::new();
    };
    let at = |place: usize, flaw| {
        let name = |step: &Step| tenderbus_proto::limits::clip(step.name.clone(), MAX_STEP_NAME);
        let step = plan.steps.get(place).map(|step| (place, name(step)));
        PlanError { step, flaw }
    };
    if plan.steps.len() > MAX_STEPS {
        return vec![at(MAX_STEPS, Flaw::TooManySteps)];
    }
    if let Err(flaw) = check_header(task, plan) {
        return vec![PlanError { step: None, flaw }];
    }
    let graph = Graph::of(plan);
    let check = |(place, step): (usize, &Step)| {
        let checked = check_step(plan, step).and_then(|()| check_edges(plan, &graph, place, step));
        let in_market =
            |catalog| admission::validate(&mut task_for(task, step, graph.domain(place)), catalog);
        let checked = checked.and_then(|()| Ok(catalog.map_or(Ok(()), in_market)?));
        checked.err().map(|flaw| at(place, flaw))
    };
    let mut errors: Vec<_> = plan.steps.iter().enumerate().filter_map(check).collect();
    let of_whole = [cycle(plan, &graph), overspending(plan)];
    errors.extend(
        of_whole
            .into_iter()
            .flatten()
            .map(|(place, flaw)| at(place, flaw)),
    );
    errors
}

fn ensure(holds: bool, flaw: Flaw) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Err(flaw) }
}

fn check_title(title: &str) -> Result<(), Flaw> {
    let is_line = !title.trim().is_empty() && !title.contains(char::is_control);
    ensure(is_line && title.len() <= MAX_TITLE, Flaw::BadTitle)
}

fn check_header(task: &TaskSpec, plan: &Plan) -> Result<(), Flaw> {
    let subcontracts = plan
        .steps
        .iter()
        .filter(|it| it.kind() == StepKind::Subcontract);
    let is_more = task.check.is_some() || task.review.is_some() || task.vote.is_some();
    check_title(&task.prompt.text)?;
    ensure(task.id.len() <= MAX_PLAN_ID, Flaw::LongId)?;
    ensure(!is_more && task.workspace.is_empty(), Flaw::NotOnlyAPlan)?;
    ensure(plan.budget.is_valid(), Flaw::BadAmount)?;
    ensure(!plan.steps.is_empty(), Flaw::NoSteps)?;
    ensure(
        subcontracts.count() <= MAX_SUBCONTRACTS,
        Flaw::TooManySubcontracts,
    )?;
    ensure(
        plan.encoded_len() <= MAX_BYTES,
        Flaw::TooLarge(plan.encoded_len()),
    )
}

fn check_step(plan: &Plan, step: &Step) -> Result<(), Flaw> {
    let (kind, details) = (step.kind(), &step.details);
    let is_word = step
        .name
        .chars()
        .all(|c| c.is_alphanumeric() || c == '_' || c == '-');
    ensure(
        is_word && (1..=MAX_STEP_NAME).contains(&step.name.len()),
        Flaw::BadName,
    )?;
    check_title(&step.title)?;
    ensure(step.amount.is_valid(), Flaw::BadAmount)?;
    if kind == StepKind::Work {
        let domain = domain::normalize(&step.domain).map_err(Invalid::from)?;
        ensure(
            StepKind::of_word(&domain) == kind,
            Flaw::ReservedDomain(domain),
        )?;
    }
    let is_vote = kind == StepKind::Vote;
    let has_voters = !details.voters.is_empty() || !plan.details.voters.is_empty();
    let has_own_result = !is_vote && kind != StepKind::Review;
    ensure(
        kind == StepKind::Work || step.domain.is_empty(),
        Flaw::Misplaced("domain"),
    )?;
    ensure(
        is_vote || details.voters.is_empty(),
        Flaw::Misplaced("voters"),
    )?;
    ensure(
        has_own_result || details.check.is_empty(),
        Flaw::Misplaced("check"),
    )?;
    ensure(!is_vote || has_voters, Flaw::NoVoters)
}

fn check_edges(plan: &Plan, graph: &Graph, place: usize, step: &Step) -> Result<(), Flaw> {
    ensure(graph.place(&step.name) == Some(place), Flaw::Duplicate)?;
    let mut seen = BTreeSet::new();
    for name in &step.needs {
        if graph.place(name).is_none() {
            let name = tenderbus_proto::limits::clip(name.clone(), MAX_STEP_NAME);
            // Looking further would make a plan of a thousand slips slow to refuse.
            let near = plan.steps.iter().skip(place.saturating_sub(25)).take(50);
            let near = near
                .map(|it| it.name.as_str())
                .filter(|it| it.len() <= MAX_STEP_NAME);
            let nearest = nearest(&name, near).map(str::to_owned);
            return Err(Flaw::UnknownStep { name, nearest });
        }
        ensure(seen.insert(name), Flaw::RepeatedInput(name.clone()))?;
    }
    let first = graph.inputs(place).first().copied();
    let source = first.and_then(|first| plan.steps.get(first));
    match (step.kind(), source.map(Step::kind)) {
        (StepKind::Review, Some(StepKind::Review)) => {
            let work = source.and_then(|review| review.needs.first().cloned());
            Err(Flaw::ReviewOfReview(work.unwrap_or_default()))
        }
        (StepKind::Review, None | Some(StepKind::Vote)) => Err(Flaw::BadReview),
        (StepKind::Review, _) => {
            ensure(step.needs.len() == 1, Flaw::BadReview)?;
            let mut tiers = graph
                .reviews(first.unwrap_or_default())
                .take(MAX_TIERS as usize);
            ensure(tiers.any(|it| it == place), Flaw::TooManyReviews)
        }
        (StepKind::Assemble, None) => Err(Flaw::EmptyAssembly),
        (StepKind::Vote, None | Some(StepKind::Vote | StepKind::Review)) => Err(Flaw::BadVote),
        _ => Ok(()),
    }
}

fn cycle(plan: &Plan, graph: &Graph) -> Option<(usize, Flaw)> {
    let cycle = graph.cycle()?;
    let steps = cycle
        .iter()
        .chain(cycle.first())
        .filter_map(|&it| plan.steps.get(it));
    let names: Vec<_> = steps.map(|step| step.name.as_str()).collect();
    Some((*cycle.first()?, Flaw::Cycle(names.join(" -> "))))
}

/// The step that takes the amounts past the budget.
fn overspending(plan: &Plan) -> Option<(usize, Flaw)> {
    let amounts = || plan.steps.iter().map(|step| step.amount);
    let mut so_far = Money::ZERO;
    let place = amounts().position(|amount| {
        so_far += amount;
        so_far > plan.budget
    })?;
    let (total, budget) = (amounts().sum(), plan.budget);
    Some((place, Flaw::OverBudget { total, budget }))
}
