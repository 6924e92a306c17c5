//! The backlog: queues of tasks that an auction cannot tell apart, and what each waits for.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use tenderbus_proto::{Message, Span, Task, TaskNumber, Timestamp};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed, xxh3_128};

use super::auction::Bids;
use super::field::Field;
use super::pricing::Size;
use super::roster::AgentId;
use super::{Market, pop_due};
use crate::numbered::Numbered;

/// An empty lane keeps its bids this long, so that a trickle of like tasks needs one auction.
const LINGER: Span = Span::from_secs(1);
/// A parked lane is looked at again this often, since reputation and durations change.
const RECHECK: Span = Span::from_millis(250);
/// With many lanes each is looked at less often, to 5,000 a second in all.
const RECHECK_PER_LANE: Span = Span::from_micros(200);

/// A hash of all that makes tasks alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LaneId([u64; 2]);

/// A lane's place in the order of service: higher priority first, then first come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn {
    priority: Reverse<i32>,
    head: TaskNumber,
    pub lane: LaneId,
}

/// A hash of whose money a task spends. Lanes wait for money only behind those of the same purse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Purse(u64);

impl Purse {
    pub fn of(task: &Task) -> Self {
        let account = xxh3_64(task.account.as_bytes());
        Self(xxh3_64_with_seed(task.payer.as_bytes(), account))
    }
}

/// What a lane's first task waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Wait {
    /// A free slot at one of these, best first.
    Agents(Vec<AgentId>),
    /// Other tasks' holds to come back.
    Money(Purse),
    /// A place in the next batch that models are asked to bid on.
    Viewing,
    /// Bids, or an agent to come up.
    News,
}

#[derive(Debug, Default)]
pub(super) struct Lane {
    tasks: BTreeSet<TaskNumber>,
    priority: i32,
    /// That of all its tasks, which may be packed.
    pub domain: Box<str>,
    pub bids: Bids,
    /// The ranking that served its last task, while that can serve the next.
    pub field: Option<Box<Field>>,
    /// Where it is filed: ready if it waits for nothing, and nowhere if it has no turn.
    turn: Option<Turn>,
    wait: Option<Wait>,
    wake_at: Option<Timestamp>,
}

impl Lane {
    pub fn head(&self) -> Option<TaskNumber> {
        self.tasks.first().copied()
    }

    pub fn tail(&self) -> Option<TaskNumber> {
        self.tasks.last().copied()
    }

    pub fn len(&self) -> u64 {
        self.tasks.len() as u64
    }

    /// The agent that it would most like, if it waits for one.
    pub fn first_choice(&self) -> Option<AgentId> {
        match &self.wait {
            Some(Wait::Agents(agents)) => agents.first().copied(),
            _ => None,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Lanes {
    lanes: BTreeMap<LaneId, Lane>,
    lane_of: Numbered<LaneId>,
    ready: BTreeSet<Turn>,
    for_agent: BTreeMap<AgentId, BTreeSet<Turn>>,
    /// None is empty.
    for_money: BTreeMap<Purse, BTreeSet<Turn>>,
    for_viewing: BTreeSet<Turn>,
    timers: BTreeSet<(Timestamp, LaneId)>,
    /// Agents that may have room for the lanes that wait for them.
    offered: BTreeSet<AgentId>,
    /// Purses in which no lane has found too little since money came free.
    refilled: BTreeSet<Purse>,
    /// Whether money has come free that `refilled` does not show yet.
    money_is_offered: bool,
}

impl Lanes {
    pub fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }

    /// An emptied lane stays for a while, with its standing bids.
    pub fn has_tasks(&self) -> bool {
        self.lane_of.len() > 0
    }

    pub fn get(&self, id: LaneId) -> Option<&Lane> {
        self.lanes.get(&id)
    }

    pub fn get_mut(&mut self, id: LaneId) -> Option<&mut Lane> {
        self.lanes.get_mut(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Lane> {
        self.lanes.values()
    }

    pub fn of_task(&self, number: TaskNumber) -> Option<LaneId> {
        self.lane_of.get(number).copied()
    }

    pub fn push(&mut self, id: LaneId, number: TaskNumber, priority: i32, domain: &str) {
        self.lane_of.insert(number, id);
        let lane = self.lanes.entry(id).or_insert_with(|| Lane {
            domain: domain.into(),
            ..Lane::default()
        });
        lane.priority = priority;
        lane.tasks.insert(number);
        if lane.wait.is_some() || lane.head() == Some(number) {
            self.wake(id);
        }
    }

    /// Takes a task out of its lane, if it is in one.
    pub fn remove(&mut self, number: TaskNumber, now: Timestamp) {
        let Some(id) = self.lane_of.remove(number) else {
            return;
        };
        let Some(lane) = self.lanes.get_mut(&id) else {
            return;
        };
        lane.tasks.remove(&number);
        let is_empty = lane.tasks.is_empty();
        self.wake(id);
        if is_empty {
            self.set_timer(id, Some(now + LINGER));
        }
    }

    /// Makes a lane ready to be served.
    pub fn wake(&mut self, id: LaneId) {
        self.refile(id, None);
    }

    pub fn wake_all(&mut self) {
        for id in self.lanes.keys().copied().collect::<Vec<_>>() {
            self.wake(id);
        }
    }

    /// Wakes the lanes whose time has come, and drops those that have stayed empty.
    pub fn wake_due(&mut self, now: Timestamp) {
        while let Some(id) = pop_due(&mut self.timers, now) {
            if self.get(id).is_some_and(|lane| lane.tasks.is_empty()) {
                self.lanes.remove(&id);
            } else {
                self.wake(id);
            }
        }
    }

    /// Sets a lane aside until what it waits for comes, or `until`, or its next routine look.
    pub fn park(&mut self, id: LaneId, wait: Wait, until: Timestamp, now: Timestamp) {
        match &wait {
            // These have just been found wanting, so nothing more is tried on them in this step.
            Wait::Agents(agents) => self.offered.retain(|agent| !agents.contains(agent)),
            Wait::Money(purse) => {
                self.spread_money();
                self.refilled.remove(purse);
            }
            Wait::Viewing | Wait::News => {}
        }
        let spread = Span::from_micros(RECHECK_PER_LANE.micros() * self.lanes.len() as u64);
        self.refile(id, Some(wait));
        self.set_timer(id, Some(until.min(now + RECHECK.max(spread))));
    }

    /// Notes that an agent may have room.
    pub fn offer(&mut self, agent: AgentId) {
        self.offered.insert(agent);
    }

    /// Notes that money has come free.
    pub fn offer_money(&mut self) {
        self.money_is_offered = true;
    }

    fn spread_money(&mut self) {
        if std::mem::take(&mut self.money_is_offered) {
            self.refilled.extend(self.for_money.keys());
        }
    }

    pub fn awaits_money(&self) -> bool {
        !self.for_money.is_empty()
    }

    /// The first lane that is ready, or waits for something that is on offer.
    pub fn next(&mut self, has_room: impl Fn(AgentId) -> bool) -> Option<LaneId> {
        self.spread_money();
        let first_for = |agent: &AgentId| self.for_agent.get(agent)?.first();
        self.offered
            .retain(|agent| first_for(agent).is_some() && has_room(*agent));
        let for_money = self
            .refilled
            .iter()
            .filter_map(|purse| self.for_money.get(purse)?.first());
        let firsts = self.offered.iter().filter_map(first_for).chain(for_money);
        firsts.chain(self.ready.first()).min().map(|turn| turn.lane)
    }

    /// The first lanes that wait for a viewing.
    pub fn to_view(&self, most: usize) -> Vec<LaneId> {
        self.for_viewing
            .iter()
            .take(most)
            .map(|turn| turn.lane)
            .collect()
    }

    /// How many tasks `agent` must do before the last one of a lane is done: those of the lane,
    /// and those of lanes before it that want that agent most.
    pub fn backlog(&self, id: LaneId, agent: AgentId) -> u64 {
        /// Beyond this many lanes, the rest are taken to be of the same length.
        const SAMPLE: usize = 64;
        let Some(lane) = self.get(id) else { return 0 };
        let (Some(parked), Some(tail)) = (self.for_agent.get(&agent), lane.tail()) else {
            return lane.len();
        };
        let last = Turn {
            priority: Reverse(lane.priority),
            head: tail,
            lane: id,
        };
        let ahead = parked
            .range(..last)
            .filter(|turn| turn.lane != id)
            .take(SAMPLE);
        let (lanes, tasks) =
            ahead
                .filter_map(|turn| self.get(turn.lane))
                .fold((0, 0), |sum, it| {
                    (
                        sum.0 + 1,
                        sum.1
                            + if it.first_choice() == Some(agent) {
                                it.len()
                            } else {
                                0
                            },
                    )
                });
        let scale = if lanes == SAMPLE {
            parked.len() as u64 / SAMPLE as u64
        } else {
            1
        };
        lane.len() + tasks * scale
    }

    fn refile(&mut self, id: LaneId, wait: Option<Wait>) {
        let Some(lane) = self.lanes.get_mut(&id) else {
            return;
        };
        let turn = lane.head().map(|head| Turn {
            priority: Reverse(lane.priority),
            head,
            lane: id,
        });
        if wait.is_some() {
            lane.field = None;
        }
        let old_turn = std::mem::replace(&mut lane.turn, turn);
        let old_wait = std::mem::replace(&mut lane.wait, wait.clone());
        if let Some(old_turn) = old_turn {
            self.each_queue(old_wait.as_ref(), |queue| queue.remove(&old_turn));
        }
        if let Some(turn) = turn {
            self.each_queue(wait.as_ref(), |queue| queue.insert(turn));
            self.set_timer(id, None);
        }
    }

    fn each_queue(&mut self, wait: Option<&Wait>, change: impl Fn(&mut BTreeSet<Turn>) -> bool) {
        match wait {
            None => _ = change(&mut self.ready),
            Some(Wait::Money(purse)) => {
                let queue = self.for_money.entry(*purse).or_default();
                change(queue);
                if queue.is_empty() {
                    self.for_money.remove(purse);
                    self.refilled.remove(purse);
                }
            }
            Some(Wait::Viewing) => _ = change(&mut self.for_viewing),
            Some(Wait::News) => {}
            Some(Wait::Agents(agents)) => {
                for &agent in agents {
                    change(self.for_agent.entry(agent).or_default());
                }
            }
        }
    }

    fn set_timer(&mut self, id: LaneId, wake_at: Option<Timestamp>) {
        let Some(lane) = self.lanes.get_mut(&id) else {
            return;
        };
        if let Some(old) = std::mem::replace(&mut lane.wake_at, wake_at) {
            self.timers.remove(&(old, id));
        }
        self.timers.extend(wake_at.map(|wake_at| (wake_at, id)));
    }
}

impl Market {
    /// Puts a queued task into its lane.
    pub(super) fn enqueue(&mut self, number: TaskNumber) {
        let task = self
            .book
            .task(number)
            .filter(|task| task.state() == tenderbus_proto::State::Queued);
        if let Some(task) = task {
            let (id, priority) = (self.lane_for(task), self.policy(task).priority());
            self.lanes.push(id, number, priority, &task.spec.domain);
        }
    }

    fn lane_for(&self, task: &Task) -> LaneId {
        let spec = &task.spec;
        let tokens = Size::of_next_attempt(task).tokens;
        let is_too_small = |window: u32| tokens > window.into();
        let profiles = self.roster.iter().map(|(_, agent)| &agent.profile);
        let outgrown = profiles
            .filter(|it| it.context_tokens.is_some_and(is_too_small))
            .count();
        let is_alone = (task.has_parent() && !task.is_step())
            || task.revision_request().is_some()
            || self.policy(task).is_open_auction()
            || self.may_be_appraised(task);
        let facts = [
            if is_alone { task.number.0 } else { 0 },
            // Within a factor of two, size seldom changes who wins.
            tokens.max(256).ilog2().into(),
            outgrown as u64,
            spec.is_checked().into(),
            spec.review
                .as_ref()
                .map_or(0, |it| 1 + u64::from(it.tiers) + u64::from(it.panel) * 4),
            spec.files.iter().any(|file| file.is_image()).into(),
            spec.files.iter().any(|file| file.is_pdf()).into(),
            spec.files.iter().any(|file| file.is_folder()).into(),
        ];
        let mut key = Vec::with_capacity(256);
        key.extend(facts.into_iter().flat_map(u64::to_le_bytes));
        let failed = task.spent_attempts().map(|attempt| &attempt.agent);
        for text in [&task.account, &task.batch, &spec.domain, &spec.workspace]
            .into_iter()
            .chain(&spec.connectors)
            .chain(failed)
        {
            key.extend((text.len() as u64).to_le_bytes());
            key.extend(text.as_bytes());
        }
        if let Some(relay) = &spec.relay {
            let needs = [true, relay.images > 0, relay.pdfs > 0, relay.offers_tools];
            key.extend(needs.map(u8::from));
            key.extend(relay.output_tokens.unwrap_or(0).to_le_bytes());
            key.extend(xxh3_128(relay.emitter.as_bytes()).to_le_bytes());
        }
        key.extend(spec.terms.iter().flat_map(|terms| terms.encode_to_vec()));
        let hash = xxh3_128(&key);
        LaneId([(hash >> 64) as u64, hash as u64])
    }
}
