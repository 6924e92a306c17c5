//! Jobs for the reviewer and the tally, which are sent again until they are answered.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use tenderbus_proto::{Findings, Span, Task, TaskNumber, TaskSpec, Ticket, Timestamp};

use super::Market;

/// A job is sent again after this long without word of it.
const SILENCE: Span = Span::from_secs(3);
/// Jobs of one kind that may be out at once: many if they take microseconds, fewer if they run
/// commands or wait for agents, since the desk lists those every second.
const QUICK_WINDOW: usize = 16_384;
const SLOW_WINDOW: usize = 1_024;

/// A service that the solicitor sends jobs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Desk {
    /// Runs checks and peer review.
    Reviewer,
    /// Holds votes.
    Tally,
    /// Checks the answers to its own requests, and is told who wins them.
    Gateway,
}

impl Desk {
    /// Its name in subjects.
    pub fn name(self) -> &'static str {
        match self {
            Self::Reviewer => "reviewer",
            Self::Tally => "tally",
            Self::Gateway => "gateway",
        }
    }

    /// The desk of that name.
    pub fn named(name: &str) -> Option<Self> {
        [Self::Reviewer, Self::Tally, Self::Gateway]
            .into_iter()
            .find(|desk| desk.name() == name)
    }
}

/// Each kind of job has a window of its own, so that a slow check never holds up another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Quick,
    Command(String),
    PeerReview,
    Vote,
    Relay,
}

impl Kind {
    fn of(task: &Task) -> Self {
        let command = task.spec.check.as_ref().and_then(|check| check.run.clone());
        match (&task.spec.vote, &task.spec.review) {
            _ if task.is_relayed() => Self::Relay,
            (Some(_), _) => Self::Vote,
            (_, Some(_)) => Self::PeerReview,
            _ => command.map_or(Self::Quick, Self::Command),
        }
    }

    fn desk(&self) -> Desk {
        match self {
            Self::Vote => Desk::Tally,
            Self::Relay => Desk::Gateway,
            _ => Desk::Reviewer,
        }
    }

    fn window(&self) -> usize {
        if matches!(self, Self::Quick | Self::Relay) {
            QUICK_WINDOW
        } else {
            SLOW_WINDOW
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Desks {
    queues: BTreeMap<Kind, Queue>,
    out: BTreeMap<TaskNumber, Job>,
}

#[derive(Debug, Default)]
struct Queue {
    waiting: BTreeSet<(Reverse<i32>, TaskNumber)>,
    out: usize,
}

#[derive(Debug)]
pub(super) struct Job {
    ticket: Ticket,
    kind: Kind,
    resend_at: Timestamp,
}

impl Desks {
    pub fn is_empty(&self) -> bool {
        self.out.is_empty()
    }

    /// Whether a check is running, whose verdict needs no more money to be spent.
    pub fn is_checking(&self) -> bool {
        let is_check = |kind: &Kind| matches!(kind, Kind::Quick | Kind::Command(_));
        self.queues
            .iter()
            .any(|(kind, queue)| is_check(kind) && queue.out > 0)
    }

    pub fn finish(&mut self, number: TaskNumber) -> Option<Ticket> {
        let job = self.out.remove(&number)?;
        self.queues.get_mut(&job.kind)?.out -= 1;
        Some(job.ticket)
    }

    fn job_mut(&mut self, desk: Desk, ticket: Ticket) -> Option<&mut Job> {
        self.out
            .get_mut(&ticket.task)
            .filter(|job| job.ticket == ticket && job.kind.desk() == desk)
    }
}

impl Market {
    /// A desk sends its findings, and lists the jobs that it is still working on.
    pub fn on_findings(&mut self, desk: Desk, findings: Findings, now: Timestamp) {
        self.advance(now);
        for ticket in findings.in_hand {
            match self.desks.job_mut(desk, ticket) {
                Some(job) => job.resend_at = self.now + SILENCE,
                None if self.book.task(ticket.task).is_none() => {
                    self.draft.outbox.recalls.push(ticket)
                }
                None => {}
            }
        }
        for number in findings.renewed {
            self.keep_relay(number);
        }
        for finding in findings.findings {
            if self.desks.job_mut(desk, finding.ticket).is_some() {
                self.draft.checkpoint();
                self.take_finding(finding);
            }
        }
    }

    pub(super) fn queue_job(&mut self, number: TaskNumber) {
        if let Some(task) = self.book.task(number) {
            let place = (Reverse(self.policy(task).priority()), number);
            self.desks
                .queues
                .entry(Kind::of(task))
                .or_default()
                .waiting
                .insert(place);
        }
    }

    /// Takes back a task's job, whether it is out or waiting.
    pub(super) fn recall_job(&mut self, number: TaskNumber) {
        self.draft.outbox.recalls.extend(self.desks.finish(number));
        if let Some(task) = self.book.task(number) {
            let place = (Reverse(self.policy(task).priority()), number);
            if let Some(queue) = self.desks.queues.get_mut(&Kind::of(task)) {
                queue.waiting.remove(&place);
            }
        }
    }

    /// Hands over the waiting checks that only look at an output, if there are at least `least`.
    ///
    /// These alone need not wait until their results are durable: they change nothing, and a
    /// ticket's result is the same for any owner.
    pub fn take_quick_checks(&mut self, least: usize) -> Vec<Task> {
        match self.desks.queues.get(&Kind::Quick) {
            Some(queue) if queue.waiting.len() >= least => self.hand_out(&Kind::Quick),
            _ => Vec::new(),
        }
    }

    /// Whether a job is out.
    pub fn awaits_finding(&self, ticket: Ticket) -> bool {
        let job = self.desks.out.get(&ticket.task);
        job.is_some_and(|job| job.ticket == ticket)
    }

    pub(super) fn send_jobs(&mut self) {
        let queues = self.desks.queues.iter();
        let due = queues.filter(|(kind, it)| !it.waiting.is_empty() && it.out < kind.window());
        for kind in Vec::from_iter(due.map(|(kind, _)| kind.clone())) {
            let jobs = self.hand_out(&kind);
            let of_desk = self.draft.outbox.jobs.entry(kind.desk());
            of_desk.or_default().extend(jobs);
        }
    }

    /// As many waiting jobs of a kind as its window has room for.
    fn hand_out(&mut self, kind: &Kind) -> Vec<Task> {
        let Some(queue) = self.desks.queues.get_mut(kind) else {
            return Vec::new();
        };
        let mut jobs = Vec::with_capacity(queue.waiting.len().min(kind.window() - queue.out));
        while queue.out < kind.window()
            && let Some((_, number)) = queue.waiting.pop_first()
        {
            let Some(task) = self.book.task(number) else {
                continue;
            };
            let job = Job {
                ticket: task.ticket(),
                kind: kind.clone(),
                resend_at: self.now + SILENCE,
            };
            self.desks.out.insert(number, job);
            queue.out += 1;
            jobs.push(brief(task, kind));
        }
        jobs
    }

    pub(super) fn sweep_jobs(&mut self) {
        for (&number, job) in self
            .desks
            .out
            .iter_mut()
            .filter(|(_, job)| job.resend_at <= self.now)
        {
            job.resend_at = self.now + SILENCE;
            let again = self.book.task(number).map(|task| brief(task, &job.kind));
            self.draft
                .outbox
                .jobs
                .entry(job.kind.desk())
                .or_default()
                .extend(again);
        }
    }
}

/// A record with only what its job needs.
fn brief(task: &Task, kind: &Kind) -> Task {
    if *kind == Kind::Quick && task.spec.workspace.is_empty() {
        return Task {
            number: task.number,
            serial: task.serial,
            account: task.account.clone(),
            batch: task.batch.clone(),
            trace: task.trace.clone(),
            output: task.output.clone(),
            spec: TaskSpec {
                id: task.spec.id.clone(),
                check: task.spec.check.clone(),
                ..TaskSpec::default()
            },
            ..Task::default()
        };
    }
    let mut task = task.clone();
    task.drop_scoreboards();
    if matches!(kind, Kind::Quick | Kind::Command(_)) {
        task.spec.prompt = tenderbus_proto::Body::default();
    }
    task
}
