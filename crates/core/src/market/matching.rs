//! Serves the lanes in turn: each first task is awarded, parked or given up.

use tenderbus_proto::{Basis, Cause, Message, ReasonCode, Span, Task, Timestamp, Verdict};

use super::Market;
use super::field::Field;
use super::funds::Funds;
use super::lanes::{LaneId, Purse, Wait};
use super::waiting::Choice;
use crate::admission::nearest;
use crate::domain;
use crate::settings::Mode;

/// How long a one-shot market waits for money that nothing under way could free.
const ONE_SHOT_STALL: Span = Span::from_secs(2);

/// What a lane's first task does next.
enum Next {
    Award(Box<Field>, usize, Basis),
    Wait(Wait, Timestamp),
    GiveUp(Box<Field>, ReasonCode, String),
}

fn is_outage(cause: Cause) -> bool {
    matches!(cause, Cause::CircuitOpen | Cause::Offline | Cause::Silent)
}

impl Market {
    /// Makes every award that can be made now.
    pub(super) fn match_up(&mut self) {
        self.serve_lanes();
        self.hold_viewing();
        self.serve_lanes();
    }

    fn serve_lanes(&mut self) {
        while let Some(id) = {
            let has_room = |id| {
                self.roster
                    .get(id)
                    .is_some_and(|it| it.has_room(0, self.now))
            };
            self.lanes.next(has_room)
        } {
            self.draft.checkpoint();
            match self.decide(id) {
                Some(Next::Award(field, place, basis)) => self.award(id, field, place, basis),
                Some(Next::GiveUp(field, code, message)) => self.give_up(id, &field, code, message),
                Some(Next::Wait(wait, until)) => self.lanes.park(id, wait, until, self.now),
                None => self.lanes.park(id, Wait::News, Timestamp::NEVER, self.now),
            }
        }
    }

    fn decide(&mut self, id: LaneId) -> Option<Next> {
        let last_field = self.lanes.get_mut(id)?.field.take();
        let task = self.head_of(id)?;
        let funds = self.funds(task);
        if funds.turns == Some(0) {
            let message = "no agent call is left under max_turns".to_owned();
            return Some(Next::GiveUp(
                Box::default(),
                ReasonCode::OverBudget,
                message,
            ));
        }
        if let Some(field) = last_field.filter(|field| field.holds_for(task, &funds, self.now)) {
            return Some(self.next_for(id, task, field, Basis::BestBid));
        }
        let screening = self.screen(task);
        if self.policy(task).assigns_by_role() {
            let field = self.field(task, screening, None, &funds);
            return Some(self.next_for(id, task, field.into(), Basis::Role));
        }
        if let Some((wait, until)) = self.collect_bids(id, &screening.suitable) {
            return Some(Next::Wait(wait, until));
        }
        // Model bids may just have been charged.
        let task = self.head_of(id)?;
        let funds = self.funds(task);
        let field = self.field(task, screening, Some(&self.lanes.get(id)?.bids), &funds);
        Some(match self.role_fallback(task, &field, &funds) {
            Some(fallback) => self.next_for(id, task, fallback.into(), Basis::RoleFallback),
            None => self.next_for(id, task, field.into(), Basis::BestBid),
        })
    }

    /// The agents with the task's role, if it has one and every agent that was asked refused.
    fn role_fallback(&self, task: &Task, auction: &Field, funds: &Funds) -> Option<Field> {
        let role = self.policy(task).role()?;
        if !auction.contenders.is_empty() || auction.expects_money {
            return None;
        }
        let mut screening = self.screen(task);
        screening.suitable.retain(|it| {
            self.roster
                .get(it.id)
                .is_some_and(|it| it.profile.has_role(role))
        });
        let mut field = self.field(task, screening, None, funds);
        field.board.excluded.clone_from(&auction.board.excluded);
        field.board.remarks.clone_from(&auction.board.remarks);
        (!field.contenders.is_empty()).then_some(field)
    }

    fn next_for(&self, id: LaneId, task: &Task, field: Box<Field>, basis: Basis) -> Next {
        if field.contenders.is_empty() {
            return self.without_bids(task, field);
        }
        let choice = match self.back_to_emitter(id, task, &field) {
            Some((place, Choice::Take(..))) => Choice::Take(place, Some(Basis::Emitter)),
            Some((_, choice)) => choice,
            None => self.choose(id, task, &field.contenders),
        };
        match choice {
            Choice::Take(place, instead) => Next::Award(field, place, instead.unwrap_or(basis)),
            Choice::WaitFor(agents, until) => Next::Wait(Wait::Agents(agents), until),
            Choice::TooLate(message) => Next::GiveUp(field, ReasonCode::Deadline, message),
        }
    }

    fn without_bids(&self, task: &Task, field: Box<Field>) -> Next {
        let (grace, stall) = match self.settings.mode {
            Mode::Service => (
                self.settings.timing.no_bids_grace,
                self.settings.timing.no_bids_grace,
            ),
            Mode::OneShot => (Span::ZERO, ONE_SHOT_STALL),
        };
        if field.expects_money && self.now < self.money_moved_at + stall {
            return Next::Wait(Wait::Money(Purse::of(task)), Timestamp::NEVER);
        }
        if field.expects_news && self.now < self.patience_for_news(task) {
            return Next::Wait(Wait::News, self.patience_for_news(task));
        }
        // The grace is for agents that have yet to register, which a task that has met the known
        // ones has no cause to expect.
        let has_met_agents =
            !task.attempts.is_empty() || field.excluded_for(Cause::Refused).next().is_some();
        let gives_up_at = task.submitted_at + grace;
        if self.now < gives_up_at && !has_met_agents && !task.is_errand() && !task.is_relayed() {
            return Next::Wait(Wait::News, gives_up_at);
        }
        let (code, message) = self.why_unfilled(task, &field);
        Next::GiveUp(field, code, message)
    }

    fn why_unfilled(&self, task: &Task, field: &Field) -> (ReasonCode, String) {
        let has = |cause| field.excluded_for(cause).next().is_some();
        let relevant = field
            .board
            .excluded
            .iter()
            .filter(|it| !matches!(it.cause(), Cause::Domain | Cause::NotListed));
        // Only a few are named, so those come first that could have taken it but for a hindrance.
        let mut relevant = Vec::from_iter(relevant);
        relevant.sort_by_key(|it| !(is_outage(it.cause()) || it.cause() == Cause::Budget));
        let causes: Vec<_> = relevant.iter().take(5).map(ToString::to_string).collect();
        let causes = causes.join("; ");
        let was_lost = task
            .spent_attempts()
            .any(|it| it.verdict() == Verdict::Lost);
        if relevant.iter().any(|it| is_outage(it.cause())) || was_lost {
            (
                ReasonCode::Unavailable,
                format!("no agent is working: {causes}"),
            )
        } else if has(Cause::Budget) {
            (
                ReasonCode::OverBudget,
                format!("no agent fits the budget: {causes}"),
            )
        } else if task.attempts_with(Verdict::Fail).next().is_some() {
            (
                ReasonCode::AttemptsExhausted,
                format!("no other agent can take it: {causes}"),
            )
        } else if causes.is_empty() {
            (ReasonCode::NoBids, self.why_nobody_serves(task))
        } else {
            (
                ReasonCode::NoBids,
                format!("no agent can take it: {causes}"),
            )
        }
    }

    fn why_nobody_serves(&self, task: &Task) -> String {
        let listed = self.policy(task).agents();
        let profiles = || self.roster.iter().map(|(_, agent)| &agent.profile);
        let (problem, hint) = match listed.iter().find(|name| self.roster.id(name).is_none()) {
            Some(name) => (
                format!("there is no agent named {name:?}"),
                nearest(name, profiles().map(|it| it.name.as_str())),
            ),
            None => {
                let admitted =
                    profiles().filter(|it| listed.is_empty() || listed.contains(&it.name));
                let served = admitted
                    .flat_map(|it| &it.domains)
                    .map(String::as_str)
                    .filter(|it| *it != domain::ANY);
                let who = if listed.is_empty() {
                    "no agent"
                } else {
                    "none of the task's agents"
                };
                (
                    format!("{who} serves the domain {:?}", task.spec.domain),
                    nearest(&task.spec.domain, served),
                )
            }
        };
        hint.map_or(problem.clone(), |hint| {
            format!("{problem}; the nearest known is {hint:?}")
        })
    }

    fn give_up(&mut self, id: LaneId, field: &Field, code: ReasonCode, message: String) {
        if let Some(number) = self.lanes.get(id).and_then(|lane| lane.head()) {
            let board = field.board.encode_to_vec().into();
            self.record(number, tenderbus_proto::event::Change::Unfilled(board));
            self.fail(number, code, message);
        }
    }
}
