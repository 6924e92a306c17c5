//! What callers may read of the market.

use std::collections::BTreeMap;

use tenderbus_proto::{
    AgentStatus, Catalog, List, Mark, Overview, Refusal, RefusalKind, State, Target, Task,
    TaskNumber, Topic, Totals,
};

use super::roster::AgentId;
use super::{Caller, Market};
use crate::book::{Glimpse, Position, Slot};

/// The most batches in an overview.
const BATCHES_SHOWN: usize = 1_000;
/// The most live tasks that one page of a listing looks at.
const PAGE_SCAN: usize = 50_000;

/// A task that was looked up.
#[derive(Clone, Debug)]
pub enum Found {
    /// It is unfinished, and this is its record.
    Live(Box<Task>),
    /// Its record is in the journal.
    Stored(Position),
}

/// What an autoscaler needs.
#[derive(Clone, Debug, Default)]
pub struct Load {
    /// Tasks that wait for an agent, by domain.
    pub backlog: BTreeMap<String, u64>,
    /// Attempts under way, by agent.
    pub busy: BTreeMap<String, u32>,
    /// Every known agent.
    pub agents: Vec<AgentStatus>,
    /// The tasks of all accounts.
    pub totals: Totals,
}

impl Caller<'_> {
    /// Whether the caller may see an event of its account.
    pub fn sees(&self, event: &Mark) -> bool {
        match self {
            // A charge says who was paid how much, and nothing of how they voted.
            Self::Account(_) => !event.sealed || event.topic == Some(Topic::Money),
            Self::Service(_) => true,
            Self::Agent(_, ticket) => {
                event.parent == ticket.task && !event.sealed && !event.is_errand
            }
        }
    }
}

impl Market {
    /// The account that a caller acts for. An agent has one only while its attempt lasts.
    pub fn account_of<'a>(&'a self, caller: Caller<'a>) -> Result<&'a str, Refusal> {
        match caller {
            Caller::Account(account) | Caller::Service(account) => Ok(account),
            Caller::Agent(agent, ticket) => {
                let is_its_own = |task: &&Task| {
                    task.state() == State::Working
                        && task.ticket() == ticket
                        && task.agent() == Some(agent)
                };
                let task = self.book.task(ticket.task).filter(is_its_own);
                task.map(|task| task.account.as_str())
                    .ok_or_else(|| Refusal::new(RefusalKind::Conflict, "the attempt is over"))
            }
        }
    }

    /// Whether a caller may see a record of its account.
    pub fn may_see(&self, caller: Caller, task: &Task) -> bool {
        match caller {
            Caller::Service(_) => true,
            Caller::Account(_) => {
                !task.is_sealed() || self.book.parent(task).is_none_or(|it| it.tally.is_some())
            }
            Caller::Agent(_, ticket) => task.parent == ticket.task && !task.is_errand(),
        }
    }

    /// Finds one of an account's tasks.
    pub fn find(&self, caller: Caller, account: &str, target: &Target) -> Result<Found, Refusal> {
        let slot = match (caller, &target.batch) {
            // Its children are in no batch, and the names of the account's are not for it to know.
            (Caller::Agent(..), None) => {
                let child = self.book.index().get(account, "", &target.id);
                child.ok_or_else(|| target.not_found())
            }
            _ => self.resolve(account, target),
        };
        match slot? {
            Slot::Closed(closed) => Ok(Found::Stored(closed.position())),
            live => self
                .live(live)
                .map(|task| Found::Live(self.shown(task).into()))
                .ok_or_else(|| target.not_found()),
        }
    }

    /// Whether a record that was read from `position` is still the one that its name stands for.
    pub fn is_current(&self, record: &Task, position: Position) -> bool {
        let slot = self
            .book
            .index()
            .get(&record.account, &record.batch, &record.spec.id);
        matches!(slot, Some(Slot::Closed(closed)) if closed.position() == position)
    }

    /// The unfinished tasks that a listing asks for, newest first, and the number to go on below
    /// if they run out before the oldest has been looked at.
    pub fn list_live<'a>(
        &'a self,
        account: &'a str,
        list: &'a List,
        below: TaskNumber,
    ) -> (impl Iterator<Item = Task>, Option<TaskNumber>) {
        let scanned = || self.book.glimpses(below).rev();
        // A search has to unpack every task that it looks at.
        let is_search = !list.text.is_empty() || list.kind.is_some();
        let most = if is_search { PAGE_SCAN / 10 } else { PAGE_SCAN };
        let stop = scanned().nth(most - 1).map(|task| task.number);
        let may_be_wanted = move |it: &Glimpse| {
            it.batch.account == account
                && list.admits_batch(&it.batch.name)
                && (it.state != State::Queued || list.admits_state(self.queued_state(it.number)))
        };
        let likely = scanned().take(most).filter(may_be_wanted);
        let tasks = likely.filter_map(|it| self.book.glance(it.number));
        let wanted = tasks.filter(|task| list.admits(task, self.state_shown(task)));
        (wanted.map(|task| self.shown(&task)), stop)
    }

    /// The market as an account sees it.
    pub fn overview(&self, account: &str) -> Overview {
        let batches = self.book.index().batches();
        Overview {
            position: self.draft.closed(),
            catalog: self.catalog(account),
            agents: self.agents(),
            totals: batches.totals_of(account),
            batches: batches.of(account).take(BATCHES_SHOWN).cloned().collect(),
            wallets: self.book.ledger().wallets(account).cloned().collect(),
            earnings: self.book.ledger().earnings(account).collect(),
            tables: self.settings.tables.to_json(),
            activity: self.book.activity(account),
        }
    }

    /// The load on the whole shard.
    pub fn load(&self) -> Load {
        let mut backlog = BTreeMap::new();
        for lane in self.lanes.iter().filter(|lane| lane.len() > 0) {
            *backlog.entry(&*lane.domain).or_default() += lane.len();
        }
        Load {
            backlog: backlog
                .into_iter()
                .map(|(domain, tasks)| (domain.to_owned(), tasks))
                .collect(),
            busy: self
                .roster
                .iter()
                .map(|(_, it)| (it.profile.name.clone(), it.busy()))
                .collect(),
            agents: self.agents(),
            totals: self.book.index().batches().totals(),
        }
    }

    /// Every known agent.
    pub fn profiles(&self) -> impl Iterator<Item = &tenderbus_proto::Profile> {
        self.roster.iter().map(|(_, agent)| &agent.profile)
    }

    fn agents(&self) -> Vec<AgentStatus> {
        let mut waiting = BTreeMap::<Option<AgentId>, u64>::new();
        for lane in self.lanes.iter() {
            *waiting.entry(lane.first_choice()).or_default() += lane.len();
        }
        let statuses = self.roster.iter().map(|(id, agent)| {
            let (instances, slots, free_slots) = agent.capacity();
            let fault = agent.circuit.fault();
            let resumes_at = agent
                .throttled_until
                .max(fault.map(|it| it.until).unwrap_or_default());
            AgentStatus {
                profile: agent.profile.clone(),
                instances,
                slots,
                free_slots,
                waiting: waiting.get(&Some(id)).copied().unwrap_or(0),
                fault: fault.map(|it| it.cause.clone()).unwrap_or_default(),
                resumes_at: Some(resumes_at).filter(|&at| at > self.now),
                typical_time: self.typical_time(agent),
            }
        });
        // An agent that was removed leaves saying that it serves nothing.
        statuses
            .filter(|it| it.instances > 0 || !it.profile.domains.is_empty())
            .collect()
    }

    pub(super) fn catalog(&self, account: &str) -> Catalog {
        Catalog {
            checks: self.settings.checks.clone(),
            workspaces: self.settings.workspaces.clone(),
            wallets: self
                .book
                .ledger()
                .wallets(account)
                .map(|it| it.name.clone())
                .collect(),
            agents: self
                .roster
                .iter()
                .map(|(_, it)| it.profile.name.clone())
                .collect(),
        }
    }

    pub(super) fn resolve(&self, account: &str, target: &Target) -> Result<Slot, Refusal> {
        let index = self.book.index();
        if let Some(batch) = &target.batch {
            return index
                .get(account, batch, &target.id)
                .ok_or_else(|| target.not_found());
        }
        match index
            .search(account, &target.id)
            .take(6)
            .collect::<Vec<_>>()
            .as_slice()
        {
            [] => Err(target.not_found()),
            [(_, slot)] => Ok(*slot),
            several => {
                let batches: Vec<_> = several
                    .iter()
                    .map(|(batch, _)| format!("{batch:?}"))
                    .collect();
                let message = format!(
                    "{:?} is in several batches ({}); name one with --batch",
                    target.id,
                    batches.join(", ")
                );
                Err(Refusal::new(RefusalKind::Ambiguous, message))
            }
        }
    }

    pub(super) fn live(&self, slot: Slot) -> Option<&Task> {
        match slot {
            Slot::Live(number) => self.book.task(number),
            Slot::Closed(_) => None,
        }
    }

    pub(super) fn shown(&self, task: &Task) -> Task {
        Task {
            state: self.state_shown(task).into(),
            ..task.clone()
        }
    }

    fn state_shown(&self, task: &Task) -> State {
        match task.state() {
            State::Queued => self.queued_state(task.number),
            State::Reviewing if task.spec.plan.is_some() => State::Working,
            state => state,
        }
    }

    /// Bidding is not journaled: it is how a queued task looks while its lane's round is open.
    fn queued_state(&self, number: TaskNumber) -> State {
        let lane = self.lanes.of_task(number).and_then(|id| self.lanes.get(id));
        match lane.is_some_and(|lane| lane.bids.is_open()) {
            true => State::Bidding,
            false => State::Queued,
        }
    }
}
