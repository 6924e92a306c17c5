//! Walks one plan's graph: which steps are ready, and what follows from each end. It does no I/O.

use std::collections::{HashMap, VecDeque};

use tenderbus_core::plan::{Graph, criteria, task_for};
use tenderbus_proto::limits::{MAX_NOTE, clip};
use tenderbus_proto::{
    Message, PeerReview, Plan, Reason, ReasonCode, State, Step, StepKind, Task, TaskSpec,
};

use super::brief;

/// A step to start and, if it is only to be put on record as failed, why.
type Start = (TaskSpec, Option<Reason>);

/// The first step to fail on some path, and why it did.
#[derive(Clone, Debug)]
pub(super) struct Failure {
    step: String,
    reason: Reason,
}

/// A step of the written plan, or one that a subcontract has added.
#[derive(Debug, Default)]
pub(super) struct Node {
    pub step: Step,
    pub domain: String,
    /// Its part of the plan's outline.
    pub outline: String,
    /// The nodes whose outputs its brief holds.
    pub inputs: Vec<usize>,
    /// For a subcontract's planner: the subcontract.
    pub plans_for: Option<usize>,
    pub end: Option<Result<String, Failure>>,
    reviews: Vec<usize>,
    readers: Vec<usize>,
    unmet: usize,
    is_started: bool,
}

pub(super) struct Conductor<'a> {
    pub task: &'a TaskSpec,
    pub plan: Plan,
    /// The domains that agents list.
    pub served: Vec<String>,
    /// The written plan's steps come first, in its order.
    pub nodes: Vec<Node>,
    places: HashMap<String, usize>,
    ready: VecDeque<usize>,
    starts: VecDeque<Start>,
    ended: usize,
}

impl<'a> Conductor<'a> {
    pub fn new(task: &'a TaskSpec, served: Vec<String>) -> Self {
        let plan = task.plan.as_deref().cloned().unwrap_or_default();
        let graph = Graph::of(&plan);
        let mut conductor = Self {
            task,
            plan: plan.clone(),
            served,
            nodes: Vec::new(),
            places: HashMap::new(),
            ready: VecDeque::new(),
            starts: VecDeque::new(),
            ended: 0,
        };
        for (place, step) in plan.steps.iter().enumerate() {
            // A review is of no use without the work that it is about.
            let with_subject = |&input: &usize| {
                let subject = graph
                    .inputs(input)
                    .iter()
                    .filter(|_| graph.kind(input) == StepKind::Review);
                subject
                    .filter(|it| !graph.inputs(place).contains(it))
                    .copied()
                    .chain([input])
                    .collect::<Vec<_>>()
            };
            let outline = brief::outline(&task.prompt.text, &plan, &graph, place);
            let inputs = graph.inputs(place).iter().flat_map(with_subject).collect();
            conductor
                .add(step.clone(), graph.domain(place), outline, inputs)
                .reviews = graph.reviews(place).collect();
        }
        // A review starts together with the step that it gates.
        for place in (0..plan.steps.len()).filter(|&it| graph.kind(it) != StepKind::Review) {
            conductor.wait(place, graph.inputs(place));
        }
        conductor
    }

    /// The next step to start.
    pub fn next(&mut self) -> Option<Start> {
        while self.starts.is_empty() {
            let place = self.ready.pop_front()?;
            self.prepare(place);
        }
        self.starts.pop_front()
    }

    /// Whether this is the end of a step that is under way. An end can be heard of twice.
    pub fn awaits(&self, record: &Task) -> bool {
        let node = self
            .place_of(record)
            .and_then(|place| self.nodes.get(place));
        node.is_some_and(|node| node.is_started && node.end.is_none())
    }

    /// How many steps it has seen end.
    pub fn ended(&self) -> usize {
        self.ended
    }

    /// Takes a step's end, and returns how each of its review steps is to end.
    pub fn end(&mut self, record: &Task, output: String) -> Vec<(String, Result<String, Reason>)> {
        let Some((place, node)) = self
            .place_of(record)
            .and_then(|it| Some((it, self.nodes.get(it)?)))
        else {
            return Vec::new();
        };
        let own = || Failure {
            step: node.step.name.clone(),
            reason: record.reason.clone().unwrap_or_default(),
        };
        let end = match &record.tally {
            _ if record.state() != State::Done => Err(self
                .failure_among(&node.inputs)
                .cloned()
                .unwrap_or_else(own)),
            Some(tally) => Ok(tally
                .winner
                .clone()
                .unwrap_or_else(|| "The vote reached no decision.".into())),
            None => Ok(output),
        };
        let seats = (1..).zip(node.reviews.iter().filter_map(|&it| self.nodes.get(it)));
        let verdict = |tier| {
            end.as_ref()
                .map(|_| verdict(record, tier))
                .map_err(Failure::downstream)
        };
        let verdicts = seats
            .map(|(tier, seat)| (seat.step.name.clone(), verdict(tier)))
            .collect();
        if let Some(subcontract) = node.plans_for {
            self.split(subcontract, end.as_deref().ok(), record.cost);
        }
        self.ended += 1;
        let Some(node) = self.nodes.get_mut(place) else {
            return verdicts;
        };
        node.end = Some(end);
        for reader in std::mem::take(&mut node.readers) {
            if let Some(node) = self.nodes.get_mut(reader) {
                node.unmet -= 1;
                self.ready.extend((node.unmet == 0).then_some(reader));
            }
        }
        verdicts
    }

    /// The plan's output or its failure, once every step has ended.
    pub fn outcome(&self) -> Option<Result<String, Reason>> {
        use ReasonCode::{Deadline, NoBids, OverBudget, Unavailable};
        if self.ended < self.nodes.len() {
            return None;
        }
        let written: Vec<_> = (0..self.plan.steps.len()).collect();
        Some(match self.failure_among(&written) {
            None => Ok(Graph::of(&self.plan)
                .output(|it| self.output(it))
                .unwrap_or_default()),
            // With such a code, the plan is taken up again when its batch is, like any other row.
            Some(it)
                if matches!(
                    it.reason.code(),
                    NoBids | Unavailable | OverBudget | Deadline
                ) =>
            {
                Err(Reason {
                    code: it.reason.code,
                    ..it.downstream()
                })
            }
            Some(failure) => Err(failure.downstream()),
        })
    }

    pub fn add(
        &mut self,
        step: Step,
        domain: &str,
        outline: String,
        inputs: Vec<usize>,
    ) -> &mut Node {
        self.places.insert(step.name.clone(), self.nodes.len());
        self.nodes.push_mut(Node {
            step,
            domain: domain.to_owned(),
            outline,
            inputs,
            ..Node::default()
        })
    }

    /// Makes a node ready once these others, which are all unfinished, have ended.
    pub fn wait(&mut self, place: usize, others: &[usize]) {
        for &other in others {
            self.nodes
                .get_mut(other)
                .into_iter()
                .for_each(|it| it.readers.push(place));
        }
        self.nodes
            .get_mut(place)
            .into_iter()
            .for_each(|it| it.unmet += others.len());
        self.ready.extend(others.is_empty().then_some(place));
    }

    /// What a node's agent is to read.
    pub fn brief(&self, node: &Node) -> String {
        let input = |&it: &usize| Some((self.nodes.get(it)?.step.name.as_str(), self.output(it)?));
        brief::compose(
            &self.plan.details,
            &node.step,
            &node.outline,
            node.inputs.iter().filter_map(input),
        )
    }

    fn prepare(&mut self, place: usize) {
        let Some(node) = self.nodes.get(place) else {
            return;
        };
        let blocked = self.failure_among(&node.inputs).map(Failure::downstream);
        if blocked.is_none() && self.call_planner(place) {
            return;
        }
        let Some(node) = self.nodes.get(place) else {
            return;
        };
        let mut task = task_for(self.task, &node.step, &node.domain);
        match node.plans_for {
            _ if blocked.is_some() => {}
            Some(subcontract) => self.commission(subcontract, &mut task),
            None => task.prompt = self.brief(node).into(),
        }
        let seats: Vec<_> = node
            .reviews
            .iter()
            .filter_map(|&it| self.nodes.get(it))
            .collect();
        if !seats.is_empty() {
            let asked = seats
                .iter()
                .flat_map(|it| [brief::instruction(&it.step), &it.step.details.criteria]);
            let own = criteria(&self.plan.details, &node.step);
            let lines: Vec<_> = asked
                .chain([own.as_str()])
                .filter(|it| !it.is_empty())
                .collect();
            task.review = Some(Box::new(PeerReview {
                criteria: lines.join("\n"),
                tiers: seats.len() as u32,
                panel: 0,
            }));
            task.step.get_or_insert_default().reviews =
                seats.iter().map(|it| it.step.name.clone()).collect();
        }
        for seat in seats {
            let mut review = task_for(self.task, &seat.step, &seat.domain);
            review.step.get_or_insert_default().gates =
                Some(xxhash_rust::xxh3::xxh3_64(&task.encode_to_vec()));
            self.starts.push_back((review, blocked.clone()));
        }
        self.starts.push_back((task, blocked));
        for started in node.reviews.clone().into_iter().chain([place]) {
            self.nodes
                .get_mut(started)
                .into_iter()
                .for_each(|it| it.is_started = true);
        }
    }

    fn place_of(&self, record: &Task) -> Option<usize> {
        self.places.get(&record.spec.step.as_ref()?.name).copied()
    }

    fn output(&self, place: usize) -> Option<&str> {
        self.nodes.get(place)?.end.as_ref()?.as_deref().ok()
    }

    fn failure_among(&self, places: &[usize]) -> Option<&Failure> {
        places
            .iter()
            .find_map(|&it| self.nodes.get(it)?.end.as_ref()?.as_ref().err())
    }
}

impl Failure {
    /// The reason for all that depends on the step.
    fn downstream(&self) -> Reason {
        let Self { step, reason } = self;
        let message = format!(
            "step {step:?} ended {}: {}",
            reason.code().name(),
            reason.message
        );
        Reason::new(ReasonCode::DependencyFailed, clip(message, MAX_NOTE))
    }
}

/// The output of a review step: the last word of its tier on work that is done.
fn verdict(work: &Task, tier: u32) -> String {
    let mut notes = work
        .attempts
        .last()
        .into_iter()
        .flat_map(|attempt| &attempt.reviews);
    match notes.rfind(|note| note.tier == tier) {
        Some(note) if note.approved() => format!("Approved. {}", note.note),
        Some(note) => format!(
            "Not approved, but accepted by the plan's owner. {}",
            note.note
        ),
        None => "Not reviewed, but accepted by the plan's owner.".to_owned(),
    }
    .trim_end()
    .to_owned()
}
