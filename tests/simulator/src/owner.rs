//! The account that submits the work, repeating each request until it is acknowledged.

use std::collections::{BTreeMap, BTreeSet};

use tenderbus_core::book::Book;
use tenderbus_proto::{Admission, Receipts, Ruling, Span, State, Target, ruling};

use crate::network::{Happening, Input, Network};
use crate::scenario::Deed;

pub const ACCOUNT: &str = "default";

#[derive(Default)]
pub struct Owner {
    /// Deeds that are yet to be done, or acknowledged in full.
    pending: BTreeMap<usize, Deed>,
    /// The batch and id of every task that the market has said is durable.
    pub acknowledged: BTreeSet<(String, String)>,
}

impl Owner {
    pub fn new(net: &mut Network, deeds: Vec<(Span, Deed)>) -> Self {
        let mut owner = Self::default();
        for (number, (after, deed)) in deeds.into_iter().enumerate() {
            net.after(after, Happening::Deed(number));
            owner.pending.insert(number, deed);
        }
        owner
    }

    pub fn is_done(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn act(&mut self, net: &mut Network, number: usize) {
        match self.pending.get(&number) {
            Some(Deed::Submit(submit)) => {
                net.input(Input::Submit(number, submit.clone()));
                net.after(Span::from_secs(2), Happening::Deed(number));
            }
            Some(Deed::Cancel(id)) => {
                net.input(Input::Cancel(id.clone()));
                self.pending.remove(&number);
            }
            None => {}
        }
    }

    pub fn take_receipts(&mut self, number: usize, receipts: &Receipts) {
        let Some(Deed::Submit(submit)) = self.pending.get(&number) else {
            return;
        };
        let answered = submit.tasks.iter().zip(&receipts.receipts);
        let accepted = answered.filter(|(_, receipt)| receipt.admission() != Admission::Refused);
        self.acknowledged
            .extend(accepted.map(|(spec, _)| (submit.batch.clone(), spec.id.clone())));
        if receipts.receipts.len() == submit.tasks.len() {
            self.pending.remove(&number);
        }
    }

    /// Approves or rejects some of the held tasks.
    pub fn rule(net: &mut Network, book: &Book) {
        for task in book.tasks().filter(|task| task.state() == State::Held) {
            if net.chance(0.2) {
                let ruling = Some(ruling::Ruling::Approved(net.chance(0.5)));
                net.input(Input::Ruling(Ruling {
                    target: Target::in_batch(&task.spec.id, &task.batch),
                    ruling,
                }));
            }
        }
    }
}
