//! One shard of the market as a state machine.
//!
//! Each input is a method that takes the time. It decides, records events in the [`Book`], and
//! leaves them in the [`Outbox`] with the messages to send. The caller makes the events durable,
//! and only then sends the messages and shows the answers.

mod auction;
mod award;
mod circuit;
mod dearest;
mod desks;
mod eligibility;
mod family;
mod field;
mod funds;
mod lanes;
mod leases;
mod matching;
mod outbox;
pub mod outlook;
mod owner;
pub(crate) mod pace;
mod plans;
mod policy;
mod pricing;
mod relays;
mod results;
mod review;
mod roster;
mod settle;
mod submit;
mod view;
mod waiting;
mod wallets;

use std::collections::BTreeSet;

use tenderbus_proto::event::Change;
use tenderbus_proto::{
    Event, Heartbeat, ReasonCode, Report, SnapshotPart, Span, Standings, State, TaskName,
    TaskNumber, Timestamp, Verdict,
};

use self::auction::Auctions;
pub use self::desks::Desk;
use self::desks::Desks;
use self::lanes::Lanes;
use self::leases::Leases;
use self::outbox::Draft;
pub use self::outbox::{Address, Counts, Outbox};
pub use self::plans::Started;
pub use self::pricing::{Size, quote};
use self::relays::Relays;
use self::roster::Roster;
pub use self::submit::{Caller, Published};
pub use self::view::{Found, Load};
pub(crate) use self::waiting::PLANNED_SHARE;
use crate::book::{Book, Snapshotting};
use crate::reputation::Reputation;
use crate::settings::{Mode, Settings};

/// How often time is looked at while there is work, which is the precision of every timeout.
const BUSY_SWEEP: Span = Span::from_millis(50);
const IDLE_SWEEP: Span = Span::from_secs(1);
/// A longer gap between sweeps means that this owner was stalled or cut off from the broker.
const DEAF: Span = Span::from_secs(2);

/// One shard, as its current owner runs it.
#[derive(Debug)]
pub struct Market {
    settings: Settings,
    book: Book,
    draft: Draft,
    now: Timestamp,
    swept_at: Timestamp,

    // The floor: what a new owner rebuilds from the book and from heartbeats.
    reputation: Reputation,
    roster: Roster,
    lanes: Lanes,
    auctions: Auctions,
    leases: Leases,
    desks: Desks,
    relays: Relays,
    deadlines: BTreeSet<(Timestamp, TaskNumber)>,
    /// Tasks that lost an attempt, by when they may be auctioned again.
    backoffs: BTreeSet<(Timestamp, TaskNumber)>,
    /// Under [`Mode::OneShot`]: earlier unfinished tasks that nobody has asked for again.
    dormant: BTreeSet<TaskNumber>,
    /// Whether this owner has been asked to do anything yet.
    has_taken_work: bool,
    /// The last moment at which anything was under way that could free money.
    money_moved_at: Timestamp,
    /// Lends its buffers to the name of each event in turn.
    spare_name: TaskName,
}

impl Market {
    /// Takes over a shard whose journal ends at the entry `head`, and resumes its tasks.
    pub fn open(book: Book, head: u64, settings: Settings, owner: &str, now: Timestamp) -> Self {
        let mut market = Self {
            roster: Roster::new(&settings, &book),
            auctions: Auctions::after(head),
            draft: Draft::after(head),
            settings,
            book,
            now,
            swept_at: now,
            reputation: Reputation::default(),
            lanes: Lanes::default(),
            leases: Leases::default(),
            desks: Desks::default(),
            relays: Relays::default(),
            deadlines: BTreeSet::new(),
            backoffs: BTreeSet::new(),
            dormant: BTreeSet::new(),
            has_taken_work: false,
            money_moved_at: now,
            spare_name: TaskName::default(),
        };
        market.record_for(TaskName::default(), Change::EpochBegan(owner.to_owned()));
        market.tend_wallets();
        let unfinished: Vec<_> = market
            .book
            .glimpses(TaskNumber::MAX)
            .map(|task| task.number)
            .collect();
        match market.settings.mode {
            Mode::Service => {
                for &number in &unfinished {
                    market.draft.checkpoint();
                    market.resume(number);
                }
            }
            Mode::OneShot => market.dormant.extend(&unfinished),
        }
        // Only now, or a child's lease would be adopted both to stop it and to resume it.
        for number in unfinished {
            market.finish_stopping(number);
        }
        market
    }

    /// The durable state, including events that are still in the outbox.
    pub fn book(&self) -> &Book {
        &self.book
    }

    /// Begins a snapshot of the book. Call it right after a step, when every event is in an entry.
    pub fn begin_snapshot(&mut self) -> Snapshotting {
        self.book.begin_snapshot(self.draft.closed())
    }

    /// The next part of that snapshot.
    pub fn snapshot_part(&mut self, rest: &mut Snapshotting) -> Option<SnapshotPart> {
        self.book.snapshot_part(rest)
    }

    /// An instance says that it is alive, and what it is working on.
    pub fn on_heartbeat(&mut self, shard: u32, heartbeat: Heartbeat, now: Timestamp) {
        self.advance(now);
        let Some((agent, is_new)) = self.roster.hear(&heartbeat, self.now) else {
            return;
        };
        if is_new {
            self.lanes.wake_all();
            self.register(agent);
        }
        self.lanes.offer(agent);
        let renewed = heartbeat
            .leases
            .iter()
            .filter(|leases| leases.shard == shard);
        for &ticket in renewed.flat_map(|leases| &leases.tickets) {
            self.renew_lease(agent, &heartbeat.instance, ticket);
        }
    }

    /// An instance of `agent` sends its bids, acceptances and results.
    pub fn on_report(&mut self, agent: &str, report: Report, now: Timestamp) {
        self.advance(now);
        let Some(agent) = self.roster.id(agent) else {
            return;
        };
        for bid in report.bids {
            self.draft.checkpoint();
            self.take_bid(agent, bid);
        }
        for ticket in report.accepted {
            self.renew_lease(agent, &report.instance, ticket);
        }
        // With no receipt, these are sent again until a market that wants them is up.
        let mut results = report.results;
        results.retain(|result| !self.dormant.contains(&result.ticket.task));
        self.take_results(agent, &report.instance, results);
    }

    /// The reputation service has published these records.
    pub fn on_standings(&mut self, standings: Standings) {
        self.reputation.update(standings);
    }

    /// Retention is about to remove the journal's entries before `entry`.
    pub fn on_trim(&mut self, entry: u64, now: Timestamp) {
        self.advance(now);
        self.record_for(TaskName::default(), Change::Trimmed(entry));
    }

    /// Acts on timeouts, makes every award that can be made, and hands over all that has built up
    /// since the last step.
    pub fn step(&mut self, now: Timestamp) -> Outbox {
        self.advance(now);
        if self.now >= self.swept_at + BUSY_SWEEP {
            self.sweep();
        }
        self.match_up();
        self.send_jobs();
        self.draft.take()
    }

    /// When to [`Self::step`] if no input comes first.
    pub fn next_step(&self) -> Timestamp {
        let is_busy = !(self.lanes.is_empty()
            && self.leases.is_empty()
            && self.desks.is_empty()
            && self.backoffs.is_empty());
        self.swept_at + if is_busy { BUSY_SWEEP } else { IDLE_SWEEP }
    }

    /// Time here never runs backwards, whatever the system clock does.
    fn advance(&mut self, now: Timestamp) {
        self.now = self.now.max(now);
        self.draft.checkpoint();
    }

    fn sweep(&mut self) {
        let unswept = self.now - std::mem::replace(&mut self.swept_at, self.now);
        if unswept > DEAF {
            self.extend_leases(unswept);
            self.extend_relays(unswept);
        }
        for agent in self.roster.sweep(self.now) {
            self.lanes.offer(agent);
        }
        self.sweep_leases();
        self.sweep_jobs();
        self.sweep_relays();
        self.tend_wallets();
        self.watch_money();
        self.lanes.wake_due(self.now);
        while let Some(number) = pop_due(&mut self.backoffs, self.now) {
            self.enqueue(number);
        }
        while let Some(number) = pop_due(&mut self.deadlines, self.now) {
            self.draft.checkpoint();
            self.expire(number);
        }
    }

    /// Puts a task from the book onto the floor, wherever its state says that it belongs.
    fn resume(&mut self, number: TaskNumber) {
        self.dormant.remove(&number);
        self.keep_relay(number);
        let Some(task) = self.book.task(number) else {
            return;
        };
        self.deadlines.insert((task.deadline, number));
        let is_unjudged = task
            .attempts
            .last()
            .is_some_and(|it| it.verdict() == Verdict::Pending);
        let is_open_vote = task.spec.vote.is_some() && task.tally.is_none();
        match task.state() {
            State::Working => self.adopt_lease(number),
            State::Held => {}
            _ if task.is_stopping() => self.wind_up(number),
            _ if task.is_conducted() && task.output.is_none() => self.conduct(number),
            State::Queued => {
                self.end_model_bids(number);
                self.enqueue(number);
                self.book.pack(number);
            }
            _ if is_unjudged || is_open_vote => self.queue_job(number),
            _ => self.wind_up(number),
        }
    }

    /// Journals an agent that the config does not list, so that it stays known while it is down.
    fn register(&mut self, agent: roster::AgentId) {
        let Some(agent) = self.roster.get(agent).filter(|agent| !agent.is_listed) else {
            return;
        };
        if self.book.registered().get(&agent.profile.name) != Some(&agent.profile) {
            self.record_for(
                TaskName::default(),
                Change::Registered(agent.profile.clone().into()),
            );
        }
    }

    /// Records what happens to a live task.
    fn record(&mut self, number: TaskNumber, change: Change) {
        if let Some(task) = self.book.task(number) {
            let name = std::mem::take(&mut self.spare_name);
            self.commit(Event::reusing(name, task, self.now).with(change));
        }
    }

    /// Records what happens to an account, a batch or the market.
    fn record_for(&mut self, name: TaskName, change: Change) {
        self.commit(
            Event {
                at: self.now,
                name,
                ..Event::default()
            }
            .with(change),
        );
    }

    fn commit(&mut self, mut event: Event) {
        let position = self.draft.push_event(&mut event);
        self.book.apply(&mut event, position);
        self.spare_name = event.name;
    }

    /// Fails a task, once its agent and its children have stopped.
    fn fail(&mut self, number: TaskNumber, code: ReasonCode, message: impl Into<String>) {
        self.stop(number, tenderbus_proto::Reason::new(code, message));
    }
}

fn pop_due<T: Ord>(timers: &mut BTreeSet<(Timestamp, T)>, now: Timestamp) -> Option<T> {
    timers.first().filter(|(due, _)| *due <= now)?;
    timers.pop_first().map(|(_, item)| item)
}
