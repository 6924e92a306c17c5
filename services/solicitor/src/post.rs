//! Turns what the market has to say into messages, each within the broker's limit.

use std::collections::BTreeMap;

use tenderbus_bus::{Bus, batches, subject};
use tenderbus_core::market::{Address, Desk, Outbox};
use tenderbus_proto::{Bytes, Jobs, Message, Orders, Recall, Task, encode};

/// Encoded messages and their subjects, in the order in which they are to be sent.
pub struct Post {
    shard: u32,
    letters: Vec<(String, Bytes)>,
}

impl Post {
    /// The messages of a step.
    pub fn of(shard: u32, mut outbox: Outbox) -> Self {
        let mut post = Self::new(shard);
        // A gateway hears of a winner first, so that it is ready when the winner calls.
        post.add_for_gateways(outbox.jobs.remove(&Desk::Gateway).unwrap_or_default());
        for (address, orders) in outbox.orders {
            post.add_orders(&address, orders);
        }
        for (desk, tasks) in outbox.jobs {
            post.add_jobs(&subject::jobs(desk.name()), tasks);
        }
        for tickets in batches(outbox.recalls) {
            post.add(subject::RECALL, &Recall { shard, tickets });
        }
        for stored in outbox.outcomes {
            post.add(&subject::outcomes(shard), &stored);
        }
        post
    }

    /// The messages that take these jobs to the reviewer.
    pub fn of_checks(shard: u32, tasks: Vec<Task>) -> Self {
        let mut post = Self::new(shard);
        post.add_jobs(&subject::jobs(Desk::Reviewer.name()), tasks);
        post
    }

    /// A message that cannot be sent is one more lost message, which the market sends again.
    pub async fn send(self, bus: &Bus) {
        for (subject, letter) in self.letters {
            if let Err(error) = bus.publish_bytes(&subject, letter).await {
                tracing::warn!("cannot publish on {subject}: {error}");
            }
        }
    }

    fn new(shard: u32) -> Self {
        let letters = Vec::new();
        Self { shard, letters }
    }

    fn add_for_gateways(&mut self, tasks: Vec<Task>) {
        let mut by_gateway = BTreeMap::<_, Vec<_>>::new();
        for task in tasks {
            if let Some(relay) = &task.spec.relay {
                let subject = subject::gateway_jobs(&relay.gateway);
                by_gateway.entry(subject).or_default().push(task);
            }
        }
        for (subject, tasks) in by_gateway {
            self.add_jobs(&subject, tasks);
        }
    }

    fn add_jobs(&mut self, subject: &str, tasks: Vec<Task>) {
        let shard = self.shard;
        for tasks in batches(tasks) {
            self.add(subject, &Jobs { shard, tasks });
        }
    }

    /// Lots travel apart from awards, since one message may have no room for both.
    fn add_orders(&mut self, address: &Address, mut orders: Orders) {
        let subject = subject::orders(&address.agent, &address.instance);
        let lots = batches(std::mem::take(&mut orders.lots)).map(|lots| Orders {
            lots,
            ..Orders::default()
        });
        let mut awards = batches(std::mem::take(&mut orders.awards));
        orders.awards = awards.next().unwrap_or_default();
        let first = Some(orders).filter(|orders| *orders != Orders::default());
        let more = awards.map(|awards| Orders {
            awards,
            ..Orders::default()
        });
        for mut orders in first.into_iter().chain(more).chain(lots) {
            orders.shard = self.shard;
            self.add(&subject, &orders);
        }
    }

    fn add(&mut self, subject: &str, message: &impl Message) {
        let letter = encode(message).into();
        self.letters.push((subject.to_owned(), letter));
    }
}
