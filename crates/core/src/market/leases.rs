//! An award is a lease: it lapses unless the instance accepts it and keeps renewing it.

use std::collections::BTreeMap;

use tenderbus_proto::{Bill, Span, TaskNumber, Ticket, Timestamp};

use super::award::order_for;
use super::roster::AgentId;
use super::{Address, Market};
use crate::settings::Mode;

/// An award is sent again this often until it is accepted.
const RESEND: Span = Span::from_secs(1);
/// An agent that is told to stop has this long to say what it spent.
const STOP_GRACE: Span = Span::from_millis(900);

pub(super) type Leases = BTreeMap<TaskNumber, Lease>;

#[derive(Debug)]
pub(super) struct Lease {
    pub ticket: Ticket,
    pub agent: AgentId,
    pub address: Address,
    /// What was counted against the agent's tokens a minute.
    pub tokens: u64,
    stage: Stage,
    expires_at: Timestamp,
    /// Set once it has been told to stop.
    stop_by: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Offered {
        resend_at: Timestamp,
    },
    /// An earlier owner made the award, and may or may not have seen it accepted.
    Inherited {
        resend_at: Timestamp,
    },
    Accepted,
}

impl Market {
    pub(super) fn grant_lease(
        &mut self,
        number: TaskNumber,
        agent: AgentId,
        address: Address,
        tokens: u64,
    ) {
        let Some(award) = self.book.task(number).and_then(order_for) else {
            return;
        };
        let lease = Lease {
            ticket: award.ticket,
            agent,
            address,
            tokens,
            stage: Stage::Offered {
                resend_at: self.now + RESEND,
            },
            expires_at: self.now + self.settings.timing.accept_window,
            stop_by: None,
        };
        self.draft.orders(&lease.address).awards.push(award);
        self.leases.insert(number, lease);
        self.name_winner(number);
    }

    /// Gives a whole new lease to an attempt that an earlier owner awarded.
    pub(super) fn adopt_lease(&mut self, number: TaskNumber) {
        let Some(task) = self.book.task(number) else {
            return;
        };
        let Some(attempt) = task.attempts.last() else {
            return;
        };
        let known = self
            .roster
            .id(&attempt.agent)
            .filter(|_| self.settings.mode == Mode::Service);
        let Some((id, agent)) = known.and_then(|id| Some((id, self.roster.get_mut(id)?))) else {
            return self.lose(
                number,
                "the market stopped during the attempt",
                Bill::default(),
            );
        };
        let address = agent.address(attempt.instance.as_str().into());
        agent.occupy(&address.instance);
        agent.last_awarded_at = agent.last_awarded_at.max(attempt.awarded_at);
        let lease = Lease {
            ticket: task.ticket(),
            agent: id,
            address,
            tokens: 0,
            stage: Stage::Inherited {
                resend_at: self.now,
            },
            expires_at: self.now + self.settings.timing.lease,
            stop_by: None,
        };
        self.leases.insert(number, lease);
        if task.is_stopping() {
            self.interrupt(number);
        }
    }

    /// An instance says that it is working on a ticket. If the ticket is not its own any more, it
    /// is told to stop.
    pub(super) fn renew_lease(&mut self, agent: AgentId, instance: &str, ticket: Ticket) {
        match self
            .leases
            .get_mut(&ticket.task)
            .filter(|lease| lease.is_held(agent, instance, ticket))
        {
            Some(lease) => {
                lease.stage = Stage::Accepted;
                lease.expires_at = self.now + self.settings.timing.lease;
            }
            None if self.dormant.contains(&ticket.task) => {}
            None => {
                if let Some(agent) = self.roster.get(agent) {
                    self.draft
                        .orders(&agent.address(instance.into()))
                        .stops
                        .push(ticket);
                }
            }
        }
    }

    /// Tells a task's agent to stop.
    pub(super) fn interrupt(&mut self, number: TaskNumber) {
        if let Some(lease) = self.leases.get_mut(&number) {
            lease.stop_by.get_or_insert(self.now + STOP_GRACE);
            self.draft.orders(&lease.address).stops.push(lease.ticket);
        }
    }

    /// Ends a lease, and frees its slot.
    pub(super) fn end_lease(&mut self, number: TaskNumber) -> Option<Lease> {
        let lease = self.leases.remove(&number)?;
        self.roster
            .get_mut(lease.agent)?
            .vacate(&lease.address.instance);
        self.lanes.offer(lease.agent);
        self.lanes.offer_money();
        Some(lease)
    }

    /// Agents are not to blame for renewals that the market could not hear.
    pub(super) fn extend_leases(&mut self, by: Span) {
        let latest = self.now + self.settings.timing.lease;
        for lease in self.leases.values_mut() {
            lease.expires_at = latest.min(lease.expires_at + by);
        }
    }

    pub(super) fn sweep_leases(&mut self) {
        let mut lapsed = Vec::new();
        for (&number, lease) in &mut self.leases {
            if self.now >= lease.stop_by.unwrap_or(lease.expires_at) {
                lapsed.push(number);
            } else if let Stage::Offered { resend_at } | Stage::Inherited { resend_at } =
                &mut lease.stage
                && self.now >= *resend_at
                && lease.stop_by.is_none()
            {
                *resend_at = self.now + RESEND;
                let award = self.book.task(number).and_then(order_for);
                self.draft.orders(&lease.address).awards.extend(award);
            }
        }
        for number in lapsed {
            self.draft.checkpoint();
            self.lapse(number);
        }
    }

    fn lapse(&mut self, number: TaskNumber) {
        let Some(lease) = self.end_lease(number) else {
            return;
        };
        let Some(agent) = self.roster.get_mut(lease.agent) else {
            return;
        };
        agent.circuit.on_nothing(number);
        self.draft.orders(&lease.address).stops.push(lease.ticket);
        let timing = self.settings.timing;
        match lease.stage {
            _ if lease.stop_by.is_some() => {
                // It has not said what it spent, so it is taken to have spent what it quoted.
                let attempt = self.book.task(number).and_then(|task| task.attempts.last());
                let quote = attempt
                    .filter(|_| lease.stage == Stage::Accepted)
                    .map(|it| it.quote);
                let bill = Bill {
                    amount: quote.unwrap_or_default(),
                    estimated: true,
                    tokens: 0,
                };
                self.lose(number, "stopped", bill);
            }
            Stage::Offered { .. } => {
                agent.bench(&lease.address.instance, self.now + timing.circuit_pause);
                self.withdraw(
                    number,
                    format!("not accepted within {}", timing.accept_window),
                );
            }
            Stage::Inherited { .. } | Stage::Accepted => {
                self.lose(
                    number,
                    format!("its lease of {} expired", timing.lease),
                    Bill::default(),
                );
            }
        }
    }
}

impl Lease {
    pub fn is_held(&self, agent: AgentId, instance: &str, ticket: Ticket) -> bool {
        (self.ticket, self.agent, &*self.address.instance) == (ticket, agent, instance)
    }
}
