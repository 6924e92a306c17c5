//! Model bids: when they are worth asking for, and what they may cost.

use tenderbus_proto::event::Change;
use tenderbus_proto::{BidsCalled, Money, Profile, Task, TaskNumber};

use crate::domain;
use crate::market::Market;
use crate::market::pricing::{self, Size};

/// The most tasks in one call to a model.
const VIEWING_BATCH: usize = 16;
pub(super) const EXCERPT_BYTES: usize = 4 << 10;
/// What a call for bids adds to an excerpt, and the reply that one bid may take.
const BID_INSTRUCTION_BYTES: u64 = 1_500;
pub(super) const BID_REPLY_TOKENS: u64 = 1_024;

impl Market {
    /// Whether a model might be asked to bid on this task, which then needs a lane to itself.
    pub(in crate::market) fn may_be_appraised(&self, task: &Task) -> bool {
        let mut profiles = self.roster.iter().map(|(_, agent)| &agent.profile);
        !task.is_relayed()
            && profiles.any(|it| {
                it.appraises && domain::specificity(&it.domains, &task.spec.domain).is_some()
            })
    }

    /// Asks models to bid on the next batch of tasks, unless they are busy with the last.
    pub(in crate::market) fn hold_viewing(&mut self) {
        if !self.auctions.viewings.is_empty() {
            return;
        }
        for id in self.lanes.to_view(VIEWING_BATCH) {
            self.draft.checkpoint();
            let suitable = self.head_of(id).map(|task| self.screen(task).suitable);
            if let Some(call) = self.first_call(id, &suitable.unwrap_or_default()) {
                self.announce(id, &call);
            }
            self.lanes.wake(id);
        }
    }

    pub(super) fn why_skip_model_bids(
        &self,
        task: &Task,
        alike: u64,
        able: usize,
        appraisers: &[&Profile],
    ) -> Option<&'static str> {
        let funds = self.funds(task);
        let calls: Money = appraisers
            .iter()
            .map(|profile| allowance(task, profile).1)
            .sum();
        let size = Size::of_next_attempt(task);
        let work = appraisers
            .iter()
            .map(|profile| pricing::quote(profile, size))
            .min();
        if able < 2 {
            Some("fewer than two agents are eligible")
        } else if task.is_relayed() {
            Some("a gateway's request is shown to its winner alone")
        } else if alike > 1 {
            Some("the task was queued before a model bidder joined")
        } else if task.is_errand() {
            Some("reviews and ballots take standing bids")
        } else if self.is_wave_of_one(task) {
            Some("it is the only step of its plan that is ready")
        } else if task.spec.prompt.blob.is_some() {
            Some("the prompt is over 32 KiB")
        } else if !funds.covers_now(calls + work.unwrap_or_default()) {
            Some("too little budget is left for a call to each bidder")
        } else if funds
            .turns
            .is_some_and(|turns| turns as usize <= appraisers.len())
        {
            Some("too few of max_turns are left for a call to each bidder")
        } else {
            None
        }
    }

    /// Frees what was set aside for a task's model bids.
    pub(in crate::market) fn end_model_bids(&mut self, number: TaskNumber) {
        if self
            .book
            .task(number)
            .is_some_and(|task| !task.bid_reserve.is_zero())
        {
            self.record(number, Change::BidsCalled(BidsCalled::default()));
            self.lanes.offer_money();
        }
    }
}

/// What asking an agent's model about a task costs: for the prompt as expected, and at most.
pub(super) fn allowance(task: &Task, profile: &Profile) -> (Money, Money) {
    let excerpt = task.spec.prompt.size().min(EXCERPT_BYTES as u64);
    let size = Size::of_text(excerpt + BID_INSTRUCTION_BYTES).for_agent(profile);
    (
        profile.tariff.price(size.tokens, 0),
        profile.tariff.price(size.bound, BID_REPLY_TOKENS),
    )
}
