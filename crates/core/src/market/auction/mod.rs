//! Rounds of bidding: who is asked, what they are shown, and when a round closes.

mod undercutting;
mod viewing;

use std::collections::{BTreeMap, BTreeSet};

use tenderbus_proto::event::Change;
use tenderbus_proto::limits::clip;
use tenderbus_proto::{
    Bid, BidsCalled, Lot, Money, Offer, Span, Task, TaskNumber, Timestamp, Viewing, bid,
};

use self::viewing::{BID_REPLY_TOKENS, EXCERPT_BYTES, allowance};
use super::eligibility::Suitable;
use super::lanes::{LaneId, Wait};
use super::roster::{Agent, AgentId};
use super::{Address, Market};

/// A standing bid is asked for again after this long.
const BID_LIFE: Span = Span::from_secs(60);
/// An agent that has missed this many auctions in a row is no longer waited for.
const PATIENCE: u32 = 2;
const MAX_REMARK: usize = 400;

/// The rounds that are open.
#[derive(Debug)]
pub(super) struct Auctions {
    next_round: u64,
    open: BTreeMap<u64, LaneId>,
    /// Those in which models are at work. A new batch waits for them, so that each bidder has one
    /// call to make at a time.
    viewings: BTreeSet<u64>,
    /// By role: the agent whose turn it was last.
    pub rotation: BTreeMap<String, AgentId>,
}

impl Auctions {
    /// Every owner starts at a later entry, so rounds are never confused across a failover.
    pub fn after(head: u64) -> Self {
        Self {
            next_round: head << 24,
            open: BTreeMap::new(),
            viewings: BTreeSet::new(),
            rotation: BTreeMap::new(),
        }
    }
}

/// What the agents have said about one lane.
#[derive(Debug, Default)]
pub(super) struct Bids {
    answers: BTreeMap<AgentId, Answer>,
    round: Option<Round>,
    /// Rounds so far of an open auction, and whether the last one moved a price.
    open_rounds: u32,
    prices_moved: bool,
    /// Bidders who are told if they lose, each with its last round.
    pub interested: BTreeMap<Address, u64>,
    pub remark: Option<String>,
}

#[derive(Debug)]
struct Answer {
    said: Said,
    edition: u32,
    stands_until: Timestamp,
}

#[derive(Clone, Debug)]
pub(super) enum Said {
    Offer(Offer),
    Refusal(String),
    Nothing,
}

#[derive(Debug)]
struct Round {
    id: u64,
    task: TaskNumber,
    closes_at: Timestamp,
    /// Those who have yet to answer.
    invited: BTreeMap<AgentId, Invitation>,
    is_undercutting: bool,
}

#[derive(Debug)]
struct Invitation {
    address: Address,
    is_awaited: bool,
    /// For a model bid: what its prompt alone costs.
    viewing: Option<Money>,
}

impl Bids {
    pub fn is_open(&self) -> bool {
        self.round.is_some()
    }

    pub fn said(&self, agent: AgentId) -> Option<&Said> {
        self.answers.get(&agent).map(|answer| &answer.said)
    }

    fn is_current(&self, id: AgentId, agent: &Agent, now: Timestamp) -> bool {
        let answer = self.answers.get(&id);
        answer.is_some_and(|it| it.edition == agent.edition && now < it.stands_until)
    }

    fn offers(&self) -> impl Iterator<Item = (AgentId, &Offer)> {
        self.answers
            .iter()
            .filter_map(|(&id, answer)| match &answer.said {
                Said::Offer(offer) => Some((id, offer)),
                _ => None,
            })
    }
}

/// One round, before it is announced.
#[derive(Default)]
struct Call {
    agents: Vec<AgentId>,
    with_viewing: bool,
    price_to_beat: Option<Money>,
}

impl Market {
    /// Runs a lane's auction as far as it can go. Returns what to wait for and until when, or
    /// nothing once every bid is in.
    pub(super) fn collect_bids(
        &mut self,
        id: LaneId,
        suitable: &[Suitable],
    ) -> Option<(Wait, Timestamp)> {
        if let Some(round) = &self.lanes.get(id)?.bids.round {
            if self.now < round.closes_at && round.invited.values().any(|it| it.is_awaited) {
                return Some((Wait::News, round.closes_at));
            }
            self.close_round(id);
        }
        let call = self
            .first_call(id, suitable)
            .or_else(|| self.undercutting_call(id))?;
        if call.with_viewing {
            return Some((Wait::Viewing, Timestamp::NEVER));
        }
        self.announce(id, &call);
        self.collect_bids(id, suitable)
    }

    pub(super) fn head_of(&self, id: LaneId) -> Option<&Task> {
        self.book.task(self.lanes.get(id)?.head()?)
    }

    /// The call to those who can bid and have not.
    fn first_call(&mut self, id: LaneId, suitable: &[Suitable]) -> Option<Call> {
        let (lane, task) = (self.lanes.get(id)?, self.head_of(id)?);
        let able: Vec<_> = (suitable.iter())
            .filter_map(|it| Some((it.id, self.roster.get(it.id)?)))
            .filter(|(_, agent)| agent.is_online() && agent.circuit.barrier(self.now).is_none())
            .collect();
        let unheard = able
            .iter()
            .filter(|(id, agent)| !lane.bids.is_current(*id, agent, self.now));
        let appraisers = unheard
            .clone()
            .map(|(_, it)| &it.profile)
            .filter(|it| it.appraises);
        let appraisers: Vec<_> = appraisers.collect();
        let mut call = Call {
            agents: unheard.map(|&(id, _)| id).collect(),
            ..Call::default()
        };
        if !appraisers.is_empty() {
            let skipped = self.why_skip_model_bids(task, lane.len(), able.len(), &appraisers);
            call.with_viewing = skipped.is_none();
            self.lanes.get_mut(id)?.bids.remark =
                skipped.map(|why| format!("no model was asked to bid: {why}"));
        }
        (!call.agents.is_empty()).then_some(call)
    }

    fn announce(&mut self, id: LaneId, call: &Call) {
        let Some(lane) = self.lanes.get(id) else {
            return;
        };
        let Some(task) = lane.head().and_then(|number| self.book.task(number)) else {
            return;
        };
        self.auctions.next_round += 1;
        let timing = &self.settings.timing;
        let mut round = Round {
            id: self.auctions.next_round,
            task: task.number,
            closes_at: self.now
                + if call.with_viewing {
                    timing.model_bid_window
                } else {
                    timing.bid_window
                },
            invited: BTreeMap::new(),
            is_undercutting: call.price_to_beat.is_some(),
        };
        let mut called = BidsCalled::default();
        for &invited in &call.agents {
            let Some(agent) = self.roster.get_mut(invited) else {
                continue;
            };
            let Some(address) = agent.spokesman() else {
                continue;
            };
            let mut lot = Lot {
                round: round.id,
                domain: task.spec.domain.clone(),
                prompt_bytes: task.spec.prompt.size(),
                viewing: None,
                price_to_beat: call.price_to_beat,
            };
            let costs = (call.with_viewing && agent.profile.appraises)
                .then(|| allowance(task, &agent.profile));
            if let Some((_, allowance)) = costs {
                let excerpt = clip(task.spec.prompt.text.clone(), EXCERPT_BYTES);
                lot.viewing = Some(Viewing { excerpt, allowance });
                called = BidsCalled {
                    reserve: called.reserve + allowance,
                    calls: called.calls + 1,
                };
            }
            let orders = self.draft.orders(&address);
            if costs.is_some() && orders.lots.iter().all(|lot| lot.viewing.is_none()) {
                agent
                    .pace
                    .spend(&agent.profile, 1, BID_REPLY_TOKENS, self.now);
            }
            orders.lots.push(lot);
            let is_awaited = agent.missed_auctions < PATIENCE;
            round.invited.insert(
                invited,
                Invitation {
                    address,
                    is_awaited,
                    viewing: costs.map(|it| it.0),
                },
            );
        }
        let tells_losers = call.with_viewing || self.policy(task).is_open_auction();
        if called.calls > 0 {
            self.auctions.viewings.insert(round.id);
            self.record(round.task, Change::BidsCalled(called));
        }
        self.open_round(id, round, tells_losers);
    }

    fn open_round(&mut self, id: LaneId, mut round: Round, tells_losers: bool) {
        let Some(bids) = self.lanes.get_mut(id).map(|lane| &mut lane.bids) else {
            return;
        };
        // With nobody else to turn to, even an agent that keeps missing auctions is waited for.
        if bids.offers().next().is_none() && !round.invited.values().any(|it| it.is_awaited) {
            round
                .invited
                .values_mut()
                .for_each(|invitation| invitation.is_awaited = true);
        }
        if tells_losers {
            bids.interested.extend(
                round
                    .invited
                    .values()
                    .map(|it| (it.address.clone(), round.id)),
            );
        }
        self.auctions.open.insert(round.id, id);
        bids.round = Some(round);
    }

    /// Takes a bid. One that is late, repeated or uninvited is dropped.
    pub(super) fn take_bid(&mut self, bidder: AgentId, bid: Bid) {
        if let Some(agent) = self.roster.get_mut(bidder) {
            agent.missed_auctions = 0;
        }
        let Some(&id) = self.auctions.open.get(&bid.round) else {
            return;
        };
        let Some(round) = self
            .lanes
            .get_mut(id)
            .and_then(|lane| lane.bids.round.as_mut())
        else {
            return;
        };
        let Some(invitation) = round.invited.remove(&bidder) else {
            return;
        };
        let (task, is_undercutting) = (round.task, round.is_undercutting);
        let was_viewing = invitation.viewing.is_some();
        if was_viewing && bid.cost.is_valid() {
            self.charge_bid(task, bidder, bid.cost, false);
        }
        match read_answer(bid.answer) {
            Said::Offer(offer) if is_undercutting => _ = self.undercut(id, bidder, offer),
            _ if is_undercutting => {}
            said => self.note_answer(id, bidder, said, was_viewing),
        }
        self.lanes.wake(id);
    }

    fn note_answer(&mut self, id: LaneId, bidder: AgentId, said: Said, was_viewing: bool) {
        let is_open = self
            .head_of(id)
            .is_some_and(|task| self.policy(task).is_open_auction());
        let stands_until = match said {
            Said::Nothing if !was_viewing => self.now + self.settings.timing.bid_window,
            _ if was_viewing || is_open => Timestamp::NEVER,
            _ => self.now + BID_LIFE,
        };
        if let (Some(lane), Some(agent)) = (self.lanes.get_mut(id), self.roster.get(bidder)) {
            lane.bids.answers.insert(
                bidder,
                Answer {
                    said,
                    edition: agent.edition,
                    stands_until,
                },
            );
            lane.field = None;
        }
    }

    /// Ends a lane's round, if one is open. A model that has not answered is told to stop, and is
    /// charged for the prompt that its provider will bill.
    pub(super) fn close_round(&mut self, id: LaneId) {
        let Some(round) = self
            .lanes
            .get_mut(id)
            .and_then(|lane| lane.bids.round.take())
        else {
            return;
        };
        self.auctions.open.remove(&round.id);
        for (agent, invitation) in round.invited {
            if let Some(agent) = self
                .roster
                .get_mut(agent)
                .filter(|_| self.now >= round.closes_at)
            {
                agent.missed_auctions += 1;
            }
            if let Some(prompt_cost) = invitation.viewing {
                self.draft
                    .orders(&invitation.address)
                    .closed_rounds
                    .push(round.id);
                self.charge_bid(round.task, agent, prompt_cost, true);
                self.note_answer(
                    id,
                    agent,
                    Said::Refusal("its model did not bid in time".into()),
                    true,
                );
            } else if !round.is_undercutting {
                self.note_answer(id, agent, Said::Nothing, false);
            }
        }
        if self.auctions.viewings.remove(&round.id) {
            self.end_model_bids(round.task);
        }
    }
}

fn read_answer(answer: Option<bid::Answer>) -> Said {
    match answer {
        Some(bid::Answer::Offer(mut offer))
            if (0.0..=1.0).contains(&offer.confidence) && offer.tariff.is_valid() =>
        {
            if let Some(appraisal) = &mut offer.appraisal {
                appraisal.complexity = clip(std::mem::take(&mut appraisal.complexity), 8);
                appraisal.rationale = clip(std::mem::take(&mut appraisal.rationale), MAX_REMARK);
            }
            Said::Offer(offer)
        }
        Some(bid::Answer::Refusal(why)) => Said::Refusal(clip(why, MAX_REMARK)),
        _ => Said::Refusal("its bid is void".into()),
    }
}
