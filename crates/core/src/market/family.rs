//! Children: tasks that spend another's budget, and the limits that keep a family finite.

use std::collections::BTreeSet;

use tenderbus_proto::{
    Assign, AuctionKind, Cause, Refusal, RefusalKind, State, Target, Task, Terms, Timestamp,
};

use super::Market;
use super::roster::AgentId;
use super::submit::{Caller, Context};

/// How many generations may stand below a root, errands aside.
const MAX_DEPTH: usize = 4;
/// How many unfinished children a task may have.
const MAX_CHILDREN: usize = 10_000;

impl Market {
    /// Ties a new task to its parent, if it has one.
    pub(super) fn adopt(&self, context: &Context, task: &mut Task) -> Result<(), Refusal> {
        let Some(parent) = self.parent_for(context, task)? else {
            return Ok(());
        };
        let conflict = |message: String| Err(Refusal::new(RefusalKind::Conflict, message));
        if parent.is_stopping() {
            return conflict(format!("its parent {:?} is ending", parent.spec.id));
        }
        if parent.is_conducted() || task.spec.plan.is_some() {
            return conflict("a plan has no parent, and no children but its steps".to_owned());
        }
        if task
            .spec
            .terms
            .as_ref()
            .and_then(|it| it.payer.as_ref())
            .is_some_and(|it| *it != parent.payer)
        {
            return conflict("a child is paid for by its parent's payer".to_owned());
        }
        task.parent = parent.number;
        task.payer.clone_from(&parent.payer);
        task.trace.clone_from(&parent.trace);
        let inherited = self.inherited_terms(parent);
        let terms = task.spec.terms.get_or_insert_default();
        terms.zdr = inherited.zdr.or(terms.zdr);
        terms.priority = terms.priority.or(inherited.priority);
        if task.spec.errand.is_some() {
            (terms.assign, terms.auction) = (inherited.assign, inherited.auction);
            task.deadline = self.errand_deadline(parent);
            return Ok(());
        }
        task.deadline = task.deadline.min(parent.deadline);
        self.check_lineage(task).or_else(conflict)
    }

    /// A ballot ends with the voting, which leaves the tally time to count.
    pub(super) fn errand_deadline(&self, subject: &Task) -> Timestamp {
        match subject.spec.vote {
            Some(_) => self.closes_at(subject),
            None => subject.deadline,
        }
    }

    /// The terms that pass from a task to its errands.
    pub(super) fn inherited_terms(&self, parent: &Task) -> Terms {
        let policy = self.policy(parent);
        Terms {
            zdr: policy.zdr().then_some(true),
            priority: Some(policy.priority()),
            assign: Some(Assign::Bid.into()),
            auction: Some(AuctionKind::Sealed.into()),
            ..Terms::default()
        }
    }

    fn parent_for(&self, context: &Context, task: &Task) -> Result<Option<&Task>, Refusal> {
        let parent = match (context.caller, &task.spec.errand) {
            (Caller::Agent(_, ticket), _) => self.book.task(ticket.task),
            (_, Some(errand)) => self
                .book
                .task(errand.parent)
                .filter(|it| it.account == task.account),
            _ if task.spec.parent.is_empty() => return Ok(None),
            _ => {
                let id = task.spec.parent.clone();
                let in_batch = self.book.index().get(context.account, context.batch, &id);
                let elsewhere = || self.resolve(context.account, &Target { id, batch: None });
                self.live(in_batch.map_or_else(elsewhere, Ok)?)
            }
        };
        let ended = || {
            Refusal::new(
                RefusalKind::Conflict,
                "its parent has ended, so has no budget to spend",
            )
        };
        parent.map(Some).ok_or_else(ended)
    }

    fn check_lineage(&self, child: &Task) -> Result<(), String> {
        let ancestors: Vec<_> = self.book.lineage(child).skip(1).collect();
        let chain = || {
            let link = |task: &&Task| match task.agent() {
                Some(agent) => format!("{} ({agent})", task.spec.id),
                None => task.spec.id.clone(),
            };
            let links = ancestors
                .iter()
                .rev()
                .map(link)
                .chain([child.spec.id.clone()]);
            links.collect::<Vec<_>>().join(" → ")
        };
        let screening = self.screen(child);
        let goes_back = screening
            .excluded
            .iter()
            .any(|it| it.cause() == Cause::Involved);
        let problem = if ancestors.iter().filter(|it| !it.is_errand()).count() > MAX_DEPTH {
            format!("children may be at most {MAX_DEPTH} deep")
        } else if self.book.index().children(child.parent) >= MAX_CHILDREN {
            format!("a task may have at most {MAX_CHILDREN} unfinished children")
        } else if screening.suitable.is_empty() && goes_back {
            "only an agent that is working on one of its ancestors could take it".to_owned()
        } else if self.would_deadlock(child) {
            "every agent that could take it is itself waiting, in a cycle, for this one".to_owned()
        } else {
            return Ok(());
        };
        Err(format!("{problem}: {}", chain()))
    }

    /// Whether every agent that could take `child` has all its slots held by tasks that wait,
    /// directly or not, for agents in the same plight.
    fn would_deadlock(&self, child: &Task) -> bool {
        let is_full = |agent: &super::roster::Agent| agent.is_online() && agent.capacity().2 == 0;
        let mut stuck: BTreeSet<_> = self
            .roster
            .iter()
            .filter(|(_, it)| is_full(it))
            .map(|(id, _)| id)
            .collect();
        while self.only_goes_to(child, &stuck) {
            let mut leases = self
                .leases
                .iter()
                .filter(|(_, lease)| stuck.contains(&lease.agent));
            let will_finish = leases.find(|&(&number, _)| {
                let is_ancestor = self.book.lineage(child).any(|task| task.number == number);
                !is_ancestor && !self.waits_for(number, &stuck)
            });
            match will_finish {
                Some((_, lease)) => stuck.remove(&lease.agent),
                None => return true,
            };
        }
        false
    }

    fn waits_for(&self, parent: tenderbus_proto::TaskNumber, stuck: &BTreeSet<AgentId>) -> bool {
        let mut children = self
            .book
            .children(parent)
            .filter_map(|number| self.book.task(number));
        children.any(|child| match child.state() {
            State::Queued => self.only_goes_to(child, stuck),
            _ => self.waits_for(child.number, stuck),
        })
    }

    fn only_goes_to(&self, task: &Task, agents: &BTreeSet<AgentId>) -> bool {
        let suitable = self.screen(task).suitable;
        !suitable.is_empty() && suitable.iter().all(|it| agents.contains(&it.id))
    }
}
