//! Runs a scenario to its end.

use std::collections::BTreeMap;

use rand::seq::IteratorRandom;
use tenderbus_core::book::Book;
use tenderbus_core::market::Market;
use tenderbus_core::reputation::Reputation;
use tenderbus_proto::{Bytes, Entry, PackedEntry, Span, StoredOutcomes, Timestamp};

use crate::bidder::Bidder;
use crate::checker::{Checker, Violation, require};
use crate::network::{Happening, Input, Network, START};
use crate::owner::Owner;
use crate::reviewer;
use crate::scenario::{Agent, Scenario};
use crate::solicitor::Solicitor;

const SECOND: Span = Span::from_secs(1);
/// How long a shard's lease may go unrenewed.
const LAPSE: Span = Span::from_secs(3);
/// Longer than any deadline and hold together.
const FOR_EVER: Span = Span::from_secs(3 * 24 * 60 * 60);

pub struct World {
    scenario: Scenario,
    net: Network,
    /// By term. An earlier one lives on until an append tells it that it has been deposed.
    solicitors: BTreeMap<usize, Solicitor>,
    term: usize,
    lease_renewed_at: Timestamp,
    journal: Vec<Bytes>,
    snapshot: Vec<u8>,
    bidders: BTreeMap<String, Bidder>,
    instances_started: usize,
    reputation: Reputation,
    owner: Owner,
    checker: Checker,
}

impl World {
    /// Returns the checker, which has seen all that happened.
    pub fn run(mut scenario: Scenario) -> Result<Checker, Violation> {
        let mut net = Network::new(scenario.seed, scenario.faults);
        net.after(Span::ZERO, Happening::Supervise);
        let mut world = Self {
            owner: Owner::new(&mut net, std::mem::take(&mut scenario.deeds)),
            checker: Checker::new(&scenario),
            scenario,
            net,
            solicitors: BTreeMap::new(),
            term: 0,
            lease_renewed_at: Timestamp::EPOCH,
            journal: Vec::new(),
            snapshot: Vec::new(),
            bidders: BTreeMap::new(),
            instances_started: 0,
            reputation: Reputation::default(),
        };
        for agent in world.scenario.agents.clone() {
            (0..agent.instances).for_each(|_| world.start_bidder(agent.clone(), agent.joins_after));
        }
        while let Some(happening) = world.net.advance().filter(|_| !world.is_at_rest()) {
            require!(
                world.net.now < START + FOR_EVER,
                "never ends: {:?}",
                world.checker.book.tasks().next()
            );
            world.handle(happening)?;
        }
        world.checker.check_at_rest(&world.owner.acknowledged)?;
        world.checker.reputation = world.reputation;
        Ok(world.checker)
    }

    fn is_at_rest(&self) -> bool {
        let is_idle = |it: &Solicitor| it.in_flight.is_none() && it.book().backlog().0 == 0;
        self.owner.is_done()
            && self.checker.book.backlog().0 == 0
            && self.solicitors.get(&self.term).is_some_and(is_idle)
    }

    fn handle(&mut self, happening: Happening) -> Result<(), Violation> {
        if let Some(wakes_at) = self
            .paused_until(&happening)
            .filter(|&at| at > self.net.now)
        {
            self.net.after(wakes_at - self.net.now, happening);
            return Ok(());
        }
        let net = &mut self.net;
        match happening {
            Happening::Input(input) => {
                for term in self.solicitors.keys().copied().collect::<Vec<_>>() {
                    self.handle(Happening::Backlogged(term, input.clone()))?;
                }
            }
            Happening::Backlogged(term, input) => {
                if let Some(solicitor) = self.solicitors.get_mut(&term) {
                    solicitor.take(input, net.now);
                    solicitor.step(net, self.scenario.tick);
                }
            }
            Happening::Tick(term) => {
                if let Some(solicitor) = self
                    .solicitors
                    .get_mut(&term)
                    .filter(|it| it.tick_at <= net.now)
                {
                    solicitor.step(net, self.scenario.tick);
                }
            }
            Happening::Appended(term) => self.append(term)?,
            Happening::Rollcall => {
                let awake = self
                    .bidders
                    .values()
                    .filter(|bidder| bidder.paused_until <= net.now);
                awake
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|bidder| bidder.beat(net));
            }
            Happening::Beat(id) => {
                if let Some(bidder) = self.bidders.get(&id) {
                    bidder.beat(net);
                    net.after(SECOND.max(self.scenario.tick), Happening::Beat(id));
                }
            }
            Happening::Orders(id, orders) => self
                .bidders
                .get_mut(&id)
                .into_iter()
                .for_each(|it| it.take_orders(net, orders.clone())),
            Happening::WorkDone(id, result) => self
                .bidders
                .get_mut(&id)
                .into_iter()
                .for_each(|it| it.finish(net, result.clone())),
            Happening::Jobs(jobs) => reviewer::take_jobs(net, &self.checker.book, &jobs),
            Happening::Deed(number) => self.owner.act(net, number),
            Happening::Receipts(number, receipts) => self.owner.take_receipts(number, &receipts),
            Happening::Supervise => self.supervise()?,
        }
        Ok(())
    }

    /// A paused process gets its messages and timers when it wakes.
    fn paused_until(&self, happening: &Happening) -> Option<Timestamp> {
        match happening {
            Happening::Backlogged(term, _) | Happening::Tick(term) | Happening::Appended(term) => {
                Some(self.solicitors.get(term)?.paused_until)
            }
            Happening::Beat(id) | Happening::Orders(id, _) | Happening::WorkDone(id, _) => {
                Some(self.bidders.get(id)?.paused_until)
            }
            _ => None,
        }
    }

    /// Appends a solicitor's step, unless the fence stops it or it crashes on the way.
    fn append(&mut self, term: usize) -> Result<(), Violation> {
        let Some(mut solicitor) = self.solicitors.remove(&term) else {
            return Ok(());
        };
        let Some(mut step) = solicitor.in_flight.take() else {
            return Ok(());
        };
        let mut passed_on = std::mem::take(&mut step.outbox.outcomes).into_iter();
        for (sequence, entry) in std::mem::take(&mut step.outbox.entries) {
            if sequence != self.journal.len() as u64 + 1 {
                return Ok(());
            }
            self.store(sequence, &entry, passed_on.next())?;
            if self.net.chance(self.net.faults().upsets / 50.0) {
                return Ok(());
            }
        }
        if let Some(live) = step.book.take() {
            require!(
                live == self.checker.book,
                "the live book is not what its journal replays to"
            );
            self.snapshot = live.snapshot(self.journal.len() as u64);
        }
        step.carry_out(&mut self.net);
        solicitor.step(&mut self.net, self.scenario.tick);
        self.solicitors.insert(term, solicitor);
        Ok(())
    }

    fn store(
        &mut self,
        sequence: u64,
        entry: &PackedEntry,
        passed_on: Option<StoredOutcomes>,
    ) -> Result<(), Violation> {
        self.journal.push(entry.bytes().clone());
        let entry = &entry.unpack()?;
        require!(
            passed_on.is_some_and(|it| it.entry == sequence && it.outcomes == entry.outcomes),
            "the outcomes that are passed on are not those of entry {sequence}"
        );
        if !entry.outcomes.is_empty() {
            entry
                .outcomes
                .iter()
                .for_each(|outcome| self.reputation.record(outcome));
            self.reputation.advance(sequence);
            self.net
                .input(Input::Standings(self.reputation.standings()));
        }
        self.checker.check(sequence, entry)
    }

    fn supervise(&mut self) -> Result<(), Violation> {
        let now = self.net.now;
        self.net.after(SECOND, Happening::Supervise);
        if self
            .solicitors
            .get(&self.term)
            .is_some_and(|owner| owner.paused_until <= now)
        {
            self.lease_renewed_at = now;
        } else if now >= self.lease_renewed_at + LAPSE {
            self.take_over()?;
        }
        if self.scenario.owner_rules {
            Owner::rule(&mut self.net, &self.checker.book);
        }
        if self.net.chance(self.net.faults().upsets) {
            self.upset();
        }
        Ok(())
    }

    fn take_over(&mut self) -> Result<(), Violation> {
        let (mut book, through) = Book::restore(&self.snapshot)?;
        for (sequence, bytes) in (1..).zip(&self.journal).skip(through as usize) {
            book.replay(sequence, Entry::unpack(bytes.clone())?);
        }
        require!(
            book == self.checker.book,
            "a snapshot and the journal after it are not the whole journal"
        );
        let (head, now) = (self.journal.len() as u64, self.net.now);
        let mut market = Market::open(book, head, self.scenario.settings.clone(), "simulator", now);
        market.on_standings(self.reputation.standings());
        self.term += 1;
        self.lease_renewed_at = now;
        let mut solicitor = Solicitor::new(self.term, market);
        solicitor.step(&mut self.net, self.scenario.tick);
        self.solicitors.insert(self.term, solicitor);
        self.net.send(Happening::Rollcall);
        Ok(())
    }

    /// Crashes or pauses the solicitor or a bidder.
    fn upset(&mut self) {
        let (crashes, pause) = (
            self.net.chance(0.5),
            self.net.span(SECOND, Span::from_secs(20)),
        );
        let until = self.net.now + pause;
        let bidder = self.bidders.keys().choose(&mut self.net.rng).cloned();
        match (bidder.filter(|_| self.net.chance(0.6)), crashes) {
            (None, true) => drop(self.solicitors.remove(&self.term)),
            (None, false) => self
                .solicitors
                .get_mut(&self.term)
                .into_iter()
                .for_each(|it| it.paused_until = until),
            (Some(id), true) => self
                .bidders
                .remove(&id)
                .into_iter()
                .for_each(|it| self.start_bidder(it.agent, pause)),
            (Some(id), false) => self
                .bidders
                .get_mut(&id)
                .into_iter()
                .for_each(|it| it.paused_until = until),
        }
    }

    fn start_bidder(&mut self, agent: Agent, after: Span) {
        self.instances_started += 1;
        let id = format!("{}-{}", agent.profile.name, self.instances_started);
        let mut bidder = Bidder::new(id.clone(), agent);
        bidder.paused_until = self.net.now + after;
        self.bidders.insert(id.clone(), bidder);
        self.net.after(after, Happening::Beat(id));
    }
}
