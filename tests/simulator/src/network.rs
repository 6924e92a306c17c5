//! Virtual time, and a bus that loses, repeats, delays and so reorders messages.

use std::collections::BTreeMap;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tenderbus_proto::{
    Findings, Heartbeat, Orders, Receipts, Report, Ruling, Span, Standings, Submit, Task, Ticket,
    Timestamp, WorkResult,
};

use crate::scenario::Faults;

/// When every run begins: 2030-01-01.
pub const START: Timestamp = Timestamp::from_unix_micros(1_893_456_000_000_000);

/// What reaches every running solicitor.
#[derive(Clone, Debug)]
pub enum Input {
    Heartbeat(Heartbeat),
    Report(String, Report),
    Findings(Findings),
    Standings(Standings),
    /// The owner's deed of that number.
    Submit(usize, Submit),
    Child(String, Ticket, Submit),
    Errand(Submit),
    Cancel(String),
    Ruling(Ruling),
}

#[derive(Clone, Debug)]
pub enum Happening {
    Input(Input),
    /// An input that waited for a paused solicitor.
    Backlogged(usize, Input),
    /// The solicitor of that term has an append to finish, or a timer due.
    Appended(usize),
    Tick(usize),
    Rollcall,
    Orders(String, Orders),
    Beat(String),
    WorkDone(String, WorkResult),
    Jobs(Vec<Task>),
    Deed(usize),
    Receipts(usize, Receipts),
    /// Once a second: restarts, takeovers and new faults.
    Supervise,
}

pub struct Network {
    pub now: Timestamp,
    pub rng: ChaCha8Rng,
    faults: Faults,
    queue: BTreeMap<(Timestamp, u64), Happening>,
    scheduled: u64,
}

impl Network {
    pub fn new(seed: u64, faults: Faults) -> Self {
        Self {
            now: START,
            rng: ChaCha8Rng::seed_from_u64(seed),
            faults,
            queue: BTreeMap::new(),
            scheduled: 0,
        }
    }

    /// The faults that are still to be feared.
    pub fn faults(&self) -> Faults {
        if self.now < START + self.faults.last_for {
            self.faults
        } else {
            Faults::default()
        }
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        probability > 0.0 && self.rng.random_bool(probability.min(1.0))
    }

    pub fn span(&mut self, least: Span, most: Span) -> Span {
        Span::from_micros(self.rng.random_range(least.micros()..=most.micros()))
    }

    /// Makes something happen for certain, as a timer does.
    pub fn after(&mut self, delay: Span, happening: Happening) {
        self.scheduled += 1;
        self.queue
            .insert((self.now + delay, self.scheduled), happening);
    }

    /// Sends a message, which may not arrive, or arrive late, or twice.
    pub fn send(&mut self, message: Happening) {
        let faults = self.faults();
        if self.chance(faults.drops) {
            return;
        }
        let copies = if self.chance(faults.repeats) { 2 } else { 1 };
        for message in std::iter::repeat_n(message, copies) {
            let most = if self.chance(faults.delays) {
                Span::from_secs(15)
            } else {
                Span::from_millis(1)
            };
            let delay = self.span(Span::from_micros(100), most);
            self.after(delay, message);
        }
    }

    pub fn input(&mut self, input: Input) {
        self.send(Happening::Input(input));
    }

    pub fn advance(&mut self) -> Option<Happening> {
        let ((at, _), happening) = self.queue.pop_first()?;
        self.now = at;
        Some(happening)
    }
}
