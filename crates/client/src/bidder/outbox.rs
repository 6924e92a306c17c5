//! What an instance has to tell each shard, and which of its results the shard still lacks.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::mem;

use foldhash::fast::RandomState;
use tenderbus_bus::take_batch;
use tenderbus_proto::limits::FULL_MESSAGE;
use tenderbus_proto::{Bid, Message, Report, Ticket, WorkResult};

use super::Key;

/// Receipted tickets are remembered in two generations, each of at most this many and this age.
const GENERATION_SIZE: usize = 1 << 15;
const GENERATION_TICKS: u32 = 30;

#[derive(Default)]
pub(super) struct Outbox {
    queues: BTreeMap<u32, Queue>,
    unreceipted: HashMap<Key, Unreceipted, RandomState>,
    receipted: [HashSet<Key, RandomState>; 2],
    ticks: u32,
}

#[derive(Default)]
struct Queue {
    bids: VecDeque<Bid>,
    accepted: VecDeque<Ticket>,
    results: VecDeque<WorkResult>,
}

struct Unreceipted {
    result: WorkResult,
    since_tick: u32,
}

impl Outbox {
    pub fn bid(&mut self, shard: u32, bid: Bid) {
        self.queue(shard).bids.push_back(bid);
    }

    pub fn accept(&mut self, (shard, ticket): Key) {
        self.queue(shard).accepted.push_back(ticket);
    }

    pub fn result(&mut self, shard: u32, result: WorkResult) {
        self.queue(shard).results.push_back(result.clone());
        let (key, since_tick) = ((shard, result.ticket), self.ticks);
        self.unreceipted
            .insert(key, Unreceipted { result, since_tick });
    }

    pub fn receipt(&mut self, key: Key) {
        if self.unreceipted.remove(&key).is_some() {
            self.receipted[0].insert(key);
        }
        if self.receipted[0].len() >= GENERATION_SIZE {
            self.forget_oldest();
        }
    }

    /// Whether the award has been answered. If the answer may not have arrived, it goes again.
    pub fn repeat(&mut self, key: Key) -> bool {
        match self.unreceipted.remove(&key) {
            Some(kept) => self.result(key.0, kept.result),
            None => return self.receipted.iter().any(|keys| keys.contains(&key)),
        }
        true
    }

    /// Queues again each result that has gone a whole tick without a receipt.
    pub fn tick(&mut self) {
        self.resend_before(self.ticks);
        self.ticks += 1;
        if self.ticks.is_multiple_of(GENERATION_TICKS) {
            self.forget_oldest();
        }
    }

    /// Queues again every result without a receipt, for a solicitor that has just started.
    pub fn resend_all(&mut self) {
        self.resend_before(u32::MAX);
    }

    pub fn awaits_receipts(&self) -> bool {
        !self.unreceipted.is_empty()
    }

    /// The next report, and its shard.
    pub fn next_report(&mut self, instance: &str) -> Option<(u32, Report)> {
        let (&shard, queue) = self.queues.iter_mut().find(|(_, it)| !it.is_empty())?;
        let mut report = Report {
            instance: instance.to_owned(),
            bids: take_batch(&mut queue.bids),
            accepted: take_batch(&mut queue.accepted),
            ..Report::default()
        };
        // Two full lists fit in one message, but three do not.
        if report.encoded_len() < FULL_MESSAGE {
            report.results = take_batch(&mut queue.results);
        }
        Some((shard, report))
    }

    fn resend_before(&mut self, tick: u32) {
        for (&(shard, _), kept) in &self.unreceipted {
            if kept.since_tick < tick {
                let queue = self.queues.entry(shard).or_default();
                queue.results.push_back(kept.result.clone());
            }
        }
    }

    fn forget_oldest(&mut self) {
        let [young, old] = &mut self.receipted;
        mem::swap(young, old);
        young.clear();
    }

    fn queue(&mut self, shard: u32) -> &mut Queue {
        self.queues.entry(shard).or_default()
    }
}

impl Queue {
    fn is_empty(&self) -> bool {
        self.bids.is_empty() && self.accepted.is_empty() && self.results.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn results_sent(outbox: &mut Outbox) -> usize {
        let reports = std::iter::from_fn(|| outbox.next_report("i"));
        reports.map(|(_, report)| report.results.len()).sum()
    }

    #[test]
    fn a_result_is_repeated_until_its_receipt_and_its_award_is_known_after_that() {
        let (mut outbox, key) = (Outbox::default(), (3, Ticket::default()));
        assert!(!outbox.repeat(key));
        outbox.result(3, WorkResult::default());
        assert_eq!(results_sent(&mut outbox), 1);
        for expected in [0, 1, 1] {
            outbox.tick();
            assert_eq!(results_sent(&mut outbox), expected);
        }
        assert!(outbox.repeat(key) && !outbox.repeat((4, key.1)));
        assert_eq!(results_sent(&mut outbox), 1);

        outbox.receipt(key);
        outbox.resend_all();
        assert!(outbox.repeat(key));
        assert_eq!(results_sent(&mut outbox), 0);
    }
}
