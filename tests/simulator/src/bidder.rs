//! One instance of an agent, speaking the bidder's side of the protocol.

use std::collections::{BTreeMap, BTreeSet};

use rand::RngExt;
use tenderbus_proto::{
    Appraisal, Award, Bid, Bill, Ending, Heartbeat, Leases, Lot, Money, Offer, Orders, Report,
    Span, Submit, Tariff, TaskSpec, Ticket, Timestamp, WorkResult, bid,
};

use crate::network::{Happening, Input, Network};
use crate::scenario::Agent;

pub struct Bidder {
    pub agent: Agent,
    pub paused_until: Timestamp,
    id: String,
    running: BTreeSet<Ticket>,
    unreceipted: BTreeMap<Ticket, WorkResult>,
    seen: BTreeSet<Ticket>,
}

/// What an output says, so that the reviewer can judge it and the checker can tell whose it is.
pub fn stamp(instance: &str, ticket: Ticket) -> String {
    format!("{instance} {}.{} ", ticket.task.0, ticket.serial)
}

impl Bidder {
    pub fn new(id: String, agent: Agent) -> Self {
        Self {
            agent,
            id,
            paused_until: Timestamp::EPOCH,
            running: BTreeSet::new(),
            unreceipted: BTreeMap::new(),
            seen: BTreeSet::new(),
        }
    }

    pub fn beat(&self, net: &mut Network) {
        let tickets = self
            .running
            .iter()
            .chain(self.unreceipted.keys())
            .copied()
            .collect();
        net.input(Input::Heartbeat(Heartbeat {
            instance: self.id.clone(),
            profile: self.agent.profile.clone(),
            slots: self.agent.slots,
            leases: vec![Leases { shard: 0, tickets }],
            ..Heartbeat::default()
        }));
        self.report(
            net,
            Report {
                results: self.unreceipted.values().cloned().collect(),
                ..Report::default()
            },
        );
    }

    pub fn take_orders(&mut self, net: &mut Network, orders: Orders) {
        let mut report = Report::default();
        for ticket in &orders.receipts {
            self.unreceipted.remove(ticket);
        }
        for &ticket in &orders.stops {
            if self.running.contains(&ticket) {
                self.finish(net, ended(ticket, Ending::Stopped));
            }
        }
        for lot in orders.lots.iter().filter(|_| self.agent.answers_lots) {
            report.bids.push(self.bid(net, lot));
        }
        let awards = if self.agent.answers_awards {
            orders.awards
        } else {
            Vec::new()
        };
        for award in awards {
            let ticket = award.ticket;
            if self.running.contains(&ticket) {
                report.accepted.push(ticket);
            } else if !self.seen.insert(ticket) {
                // Its result is on its way, or has been received.
            } else if self.running.len() as u32 >= self.agent.slots {
                self.running.insert(ticket);
                self.finish(net, ended(ticket, Ending::Declined));
            } else {
                report.accepted.push(ticket);
                self.start(net, &award);
            }
        }
        self.report(net, report);
    }

    pub fn finish(&mut self, net: &mut Network, result: WorkResult) {
        if self.running.remove(&result.ticket) {
            self.unreceipted.insert(result.ticket, result.clone());
            self.report(
                net,
                Report {
                    results: vec![result],
                    ..Report::default()
                },
            );
        }
    }

    fn bid(&self, net: &mut Network, lot: &Lot) -> Bid {
        let undercut = lot
            .price_to_beat
            .zip(self.agent.floor)
            .map(|(price, floor)| floor.max(price.scaled(9, 10)));
        let offer = Offer {
            tariff: undercut.map_or(self.agent.profile.tariff, Tariff::flat),
            confidence: 1.0,
            eta: None,
            appraisal: lot.viewing.as_ref().map(|_| Appraisal {
                complexity: "S".into(),
                rationale: "short".into(),
            }),
        };
        let allowance = lot
            .viewing
            .as_ref()
            .map_or(Money::ZERO, |viewing| viewing.allowance);
        Bid {
            round: lot.round,
            answer: Some(bid::Answer::Offer(offer)),
            cost: allowance.scaled(net.rng.random_range(1..=4), 4),
        }
    }

    fn start(&mut self, net: &mut Network, award: &Award) {
        self.running.insert(award.ticket);
        let mishap = self
            .agent
            .mishaps
            .iter()
            .find(|(_, chance)| net.chance(*chance));
        let ending = mishap.map_or(Ending::Delivered, |&(ending, _)| ending);
        let mut result = ended(award.ticket, ending);
        if matches!(ending, Ending::Delivered | Ending::Failed) {
            let quality = if net.chance(self.agent.skill) {
                "good"
            } else {
                "bad"
            };
            result.output = (stamp(&self.id, award.ticket) + quality).into();
            let output_tokens = net.rng.random_range(0..=award.max_output_tokens);
            let amount = award
                .tariff
                .price(award.prompt.size() / 4, output_tokens.into());
            result.bill = Bill {
                amount,
                ..Bill::default()
            };
        }
        result.retry_after = self
            .agent
            .retry_after
            .filter(|_| ending == Ending::Throttled);
        if net.chance(self.agent.delegates) {
            let id = format!("child of {}", stamp(&self.id, award.ticket));
            let submit = Submit {
                tasks: vec![TaskSpec {
                    id,
                    ..TaskSpec::new("help me")
                }],
                ..Submit::default()
            };
            net.input(Input::Child(
                self.agent.profile.name.clone(),
                award.ticket,
                submit,
            ));
        }
        let (least, most) = self.agent.takes;
        let took = if mishap.is_some() {
            Span::from_millis(10)
        } else {
            net.span(least, most)
        };
        net.after(took, Happening::WorkDone(self.id.clone(), result));
    }

    fn report(&self, net: &mut Network, report: Report) {
        if report != Report::default() {
            let report = Report {
                instance: self.id.clone(),
                ..report
            };
            net.input(Input::Report(self.agent.profile.name.clone(), report));
        }
    }
}

fn ended(ticket: Ticket, ending: Ending) -> WorkResult {
    WorkResult {
        ticket,
        ending: ending.into(),
        note: ending.as_str_name().into(),
        ..WorkResult::default()
    }
}
