//! One solicitor's term: the real market, between a simulated bus and a simulated journal.

use tenderbus_core::book::Book;
use tenderbus_core::market::{Caller, Desk, Market, Outbox};
use tenderbus_proto::{Receipts, Span, Target, Timestamp, cancel};

use crate::network::{Happening, Input, Network};
use crate::owner::ACCOUNT;

pub struct Solicitor {
    term: usize,
    market: Market,
    pub paused_until: Timestamp,
    /// The step that is being appended, if one is.
    pub in_flight: Option<Step>,
    /// Answers that wait for the next step to be durable.
    receipts: Vec<(usize, Receipts)>,
    /// When the one tick that counts is due.
    pub tick_at: Timestamp,
}

pub struct Step {
    pub outbox: Outbox,
    receipts: Vec<(usize, Receipts)>,
    /// The live book after this step, for a sample of steps.
    pub book: Option<Book>,
}

impl Solicitor {
    pub fn new(term: usize, market: Market) -> Self {
        Self {
            term,
            market,
            paused_until: Timestamp::EPOCH,
            in_flight: None,
            receipts: Vec::new(),
            tick_at: Timestamp::EPOCH,
        }
    }

    pub fn book(&self) -> &Book {
        self.market.book()
    }

    /// Refusals are not looked at: a caller that is refused changes nothing, which the checker sees.
    pub fn take(&mut self, input: Input, now: Timestamp) {
        let market = &mut self.market;
        match input {
            Input::Heartbeat(heartbeat) => market.on_heartbeat(0, heartbeat, now),
            Input::Report(agent, report) => market.on_report(&agent, report, now),
            Input::Findings(findings) => market.on_findings(Desk::Reviewer, findings, now),
            Input::Standings(standings) => market.on_standings(standings),
            Input::Submit(deed, submit) => {
                let receipts = market.submit(Caller::Account(ACCOUNT), submit, now);
                self.receipts
                    .extend(receipts.map(|receipts| (deed, receipts)));
            }
            Input::Child(agent, ticket, submit) => {
                _ = market.submit(Caller::Agent(&agent, ticket), submit, now)
            }
            Input::Errand(submit) => _ = market.submit(Caller::Service(ACCOUNT), submit, now),
            Input::Cancel(id) => {
                _ = market.cancel(ACCOUNT, &cancel::Scope::Task(Target::id(id)), now)
            }
            Input::Ruling(ruling) => _ = market.rule(ACCOUNT, &ruling, now),
        }
    }

    /// Sends the quick checks and steps the market, unless the last step is still being appended.
    pub fn step(&mut self, net: &mut Network, least_tick: Span) {
        if self.in_flight.is_some() {
            return;
        }
        let checks = self.market.take_quick_checks(1);
        if !checks.is_empty() {
            net.send(Happening::Jobs(checks));
        }
        let outbox = self.market.step(net.now);
        let is_sampled =
            !outbox.entries.is_empty() && self.book().backlog().0 < 100 && net.chance(0.1);
        let book = is_sampled.then(|| self.book().clone());
        let step = Step {
            outbox,
            receipts: std::mem::take(&mut self.receipts),
            book,
        };
        if step.outbox.entries.is_empty() {
            step.carry_out(net);
        } else {
            let sync = net.span(Span::from_micros(200), Span::from_millis(3));
            net.after(sync, Happening::Appended(self.term));
            self.in_flight = Some(step);
        }
        let due = self.market.next_step().max(net.now + least_tick);
        if self.tick_at <= net.now || due < self.tick_at {
            self.tick_at = due;
            net.after(due - net.now, Happening::Tick(self.term));
        }
    }
}

impl Step {
    /// Sends the messages of a step whose entries are durable.
    pub fn carry_out(self, net: &mut Network) {
        for (address, orders) in self.outbox.orders {
            net.send(Happening::Orders(address.instance.to_string(), orders));
        }
        for jobs in self.outbox.jobs.into_values() {
            net.send(Happening::Jobs(jobs));
        }
        for (deed, receipts) in self.receipts {
            net.send(Happening::Receipts(deed, receipts));
        }
    }
}
