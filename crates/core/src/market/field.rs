//! The field of one auction: the bids that count, in order, and why the others do not.

use tenderbus_proto::{
    Basis, Bytes, Cause, Exclusion, Message, Money, Offer, Ranking, Scoreboard, Span, Tariff, Task,
    Timestamp, Verdict,
};

use super::Market;
use super::auction::{Bids, Said};
use super::eligibility::{Screening, Suitable, exclusion};
use super::funds::Funds;
use super::pricing::{self, Price, Size};
use super::roster::{Agent, AgentId};
use crate::award::{self, Candidate, Contest};
use crate::settings::Mode;

/// The result that a reviewer is expected to read, and the instructions around it, in bytes.
const REVIEWED_BYTES: u64 = 10_000;
/// The reply that a review's reserve allows for.
const REVIEW_REPLY_TOKENS: u64 = 1_024;

/// A bid that can win.
#[derive(Clone, Debug)]
pub(super) struct Contender {
    pub agent: AgentId,
    pub specificity: usize,
    pub offer: Offer,
    pub price: Price,
    /// What must be set aside besides, for the reviews of its work.
    pub review_reserve: Money,
    /// What the call is expected to count against a limit of tokens a minute.
    pub tokens: u64,
    /// Whether it has enough of a chance to be given work that a better bidder is too busy for.
    pub is_able: bool,
}

#[derive(Debug, Default)]
pub(super) struct Field {
    /// Best first.
    pub contenders: Vec<Contender>,
    pub board: Scoreboard,
    /// Whether an agent that is down or silent could still come and bid.
    pub expects_news: bool,
    /// Whether an agent was left out only because other tasks hold the money.
    pub expects_money: bool,
    /// The board as last encoded, with the winner and basis that it names.
    encoded: Option<(AgentId, Basis, Bytes)>,
    /// For which other tasks of the lane the same field holds, if for any.
    holds_for: Option<Likeness>,
}

#[derive(Debug)]
struct Likeness {
    at: Timestamp,
    time_left: Span,
    /// Set if the size of a task changes any price or excludes any agent.
    size: Option<Size>,
    /// With at least this much to spend, no bid is capped or left out.
    dearest: Money,
}

impl Field {
    /// Whether this field, made for the lane's last task, is also that of its next.
    pub fn holds_for(&self, task: &Task, funds: &Funds, now: Timestamp) -> bool {
        self.holds_for.as_ref().is_some_and(|like| {
            let drift = (task.deadline - now)
                .micros()
                .abs_diff(like.time_left.micros());
            like.at == now
                && drift <= like.time_left.micros() / 1_000
                && like
                    .size
                    .is_none_or(|size| size == Size::of_next_attempt(task))
                && funds.covers_now(like.dearest)
                && funds.turns.is_none()
        })
    }

    /// The scoreboard of an award to `winner`.
    pub fn scoreboard(&mut self, winner: AgentId, name: &str, basis: Basis) -> Bytes {
        match &self.encoded {
            Some((agent, same, bytes)) if (*agent, *same) == (winner, basis) => bytes.clone(),
            _ => {
                name.clone_into(&mut self.board.winner);
                self.board.set_basis(basis);
                let bytes = Bytes::from(self.board.encode_to_vec());
                self.encoded = Some((winner, basis, bytes.clone()));
                bytes
            }
        }
    }

    pub fn excluded_for(&self, cause: Cause) -> impl Iterator<Item = &Exclusion> {
        self.board
            .excluded
            .iter()
            .filter(move |it| it.cause() == cause)
    }
}

impl Market {
    /// Ranks the bids on a task. With no `bids`, it goes to its role at list prices.
    pub(super) fn field(
        &self,
        task: &Task,
        screening: Screening,
        bids: Option<&Bids>,
        funds: &Funds,
    ) -> Field {
        let mut field = Field::default();
        field.board.excluded = screening.excluded;
        field
            .board
            .remarks
            .extend(bids.and_then(|bids| bids.remark.clone()));
        let size = Size::of_next_attempt(task);
        let mut like = Likeness {
            at: self.now,
            time_left: task.deadline - self.now,
            size: None,
            dearest: Money::ZERO,
        };
        let mut is_unconstrained = true;
        for suitable in screening.suitable {
            let Some(agent) = self.roster.get(suitable.id) else {
                continue;
            };
            let said = bids.map(|bids| bids.said(suitable.id));
            let offer = match said {
                Some(Some(Said::Offer(offer))) => offer.clone(),
                _ => Offer {
                    tariff: agent.profile.tariff,
                    confidence: 1.0,
                    ..Offer::default()
                },
            };
            let contender = self.contender(task, size, suitable, agent, offer, funds);
            let need = contender.price.hold + contender.review_reserve;
            let uncapped = pricing::price(&contender.offer.tariff, &agent.profile, size, None)
                .with_tools(task, &agent.profile, &contender.offer.tariff, None);
            like.dearest = like.dearest.max(uncapped.hold + contender.review_reserve);
            is_unconstrained &= funds.covers_now(like.dearest);
            if contender.offer.tariff.is_metered() || agent.profile.tpm.is_some() {
                like.size = Some(size);
            }
            match self.hindrance(agent, said, need, funds, &mut field) {
                Some(exclusion) => field.board.excluded.push(exclusion),
                None => field.contenders.push(contender),
            }
        }
        if self
            .roster
            .iter()
            .any(|(_, agent)| agent.profile.context_tokens.is_some())
        {
            like.size = Some(size);
        }
        match bids {
            Some(_) => self.rank(task, &mut field),
            None => self.rotate(task, &mut field),
        }
        field.holds_for = Some(like).filter(|_| is_unconstrained && bids.is_some());
        field
    }

    fn contender(
        &self,
        task: &Task,
        size: Size,
        suitable: Suitable,
        agent: &Agent,
        mut offer: Offer,
        funds: &Funds,
    ) -> Contender {
        let is_repeat = task.revision_request().is_some()
            || task.spec.errand.as_ref().is_some_and(|it| it.repeat);
        if is_repeat && agent.profile.paid_on_approval {
            offer.tariff = Tariff::default();
        }
        let review_reserve =
            (self.review_cost(task, &agent.profile.name) - task.review_reserve).max(Money::ZERO);
        let budget = funds.at_best.map(|left| left - review_reserve);
        let enough = (task.spec.relay.as_ref().and_then(|it| it.output_tokens)).map(|most| {
            offer
                .tariff
                .price(size.for_agent(&agent.profile).bound, most.into())
        });
        let budget = budget.into_iter().chain(enough).min();
        Contender {
            agent: suitable.id,
            specificity: suitable.specificity,
            price: pricing::price(&offer.tariff, &agent.profile, size, budget).with_tools(
                task,
                &agent.profile,
                &offer.tariff,
                budget,
            ),
            offer,
            review_reserve,
            is_able: true,
            tokens: size
                .for_agent(&agent.profile)
                .with_output()
                .max(agent.typical_tokens.unwrap_or(0)),
        }
    }

    /// What one round of reviews of `author`'s work would cost, by the cheapest who could do them.
    fn review_cost(&self, task: &Task, author: &str) -> Money {
        let Some(review) = task
            .spec
            .review
            .as_ref()
            // The reviews of a plan's step have steps, and so amounts, of their own.
            .filter(|_| task.revision_request().is_none() && !task.is_step())
        else {
            return Money::ZERO;
        };
        let size =
            Size::of_text(task.spec.prompt.size() + review.criteria.len() as u64 + REVIEWED_BYTES);
        let reviewers = self.screen_reviewers(task, author).suitable;
        let profiles = reviewers
            .iter()
            .filter_map(|it| Some(&self.roster.get(it.id)?.profile));
        let mut costs: Vec<_> = profiles
            .map(|it| {
                it.tariff
                    .price(size.for_agent(it).bound, REVIEW_REPLY_TOKENS)
            })
            .collect();
        costs.sort_unstable();
        costs
            .into_iter()
            .take((review.tiers.max(1) * review.panel.max(1)) as usize)
            .sum()
    }

    /// Why a suitable agent cannot win now, if it cannot. Notes in `field` whether that may change.
    fn hindrance(
        &self,
        agent: &Agent,
        said: Option<Option<&Said>>,
        need: Money,
        funds: &Funds,
        field: &mut Field,
    ) -> Option<Exclusion> {
        let too_dear = |left: Option<Money>| {
            let left = left.unwrap_or_default().max(Money::ZERO);
            exclusion(
                agent,
                Cause::Budget,
                format!("it needs {need}, and {left} is left"),
            )
        };
        if !funds.covers_at_best(need) {
            return Some(too_dear(funds.at_best));
        }
        if let Some(Some(Said::Refusal(why))) = said {
            return Some(exclusion(agent, Cause::Refused, why));
        }
        if let Some(fault) = agent.circuit.barrier(self.now) {
            field.expects_news |= !(fault.looks_dead && self.settings.mode == Mode::OneShot);
            return Some(exclusion(agent, Cause::CircuitOpen, &fault.cause));
        }
        let is_silent = matches!(said, Some(None | Some(Said::Nothing)));
        if is_silent || !agent.is_online() {
            field.expects_news = true;
            return Some(exclusion(
                agent,
                if agent.is_online() {
                    Cause::Silent
                } else {
                    Cause::Offline
                },
                "",
            ));
        }
        field.expects_money |= !funds.covers_now(need);
        (!funds.covers_now(need)).then(|| too_dear(funds.now))
    }

    fn rank(&self, task: &Task, field: &mut Field) {
        let policy = self.policy(task);
        let failures = task.attempts_with(Verdict::Fail).count() as u32;
        let contest = Contest {
            domain: &task.spec.domain,
            rule: policy.rule(),
            weights: policy.weights(),
            value: policy.value(),
            reposts_left: policy.reposts().saturating_sub(failures),
            is_repost: failures > 0,
            checked: task.spec.is_checked_or_reviewed(),
            time_left: task.deadline - self.now,
        };
        let candidates: Vec<_> = field
            .contenders
            .iter()
            .filter_map(|it| self.candidate(it))
            .collect();
        let ranking = award::rank(&contest, &candidates, &self.reputation);
        let places: std::collections::BTreeMap<_, _> = ranking
            .bids
            .iter()
            .zip(0..)
            .map(|(bid, place)| (self.roster.id(&bid.agent), place))
            .collect();
        field
            .contenders
            .sort_by_cached_key(|it| places.get(&Some(it.agent)).copied());
        for (contender, bid) in field.contenders.iter_mut().zip(&ranking.bids) {
            contender.is_able = award::is_able(bid, &ranking);
        }
        field.board.ranking = ranking;
    }

    fn candidate(&self, contender: &Contender) -> Option<Candidate<'_>> {
        let agent = self.roster.get(contender.agent)?;
        Some(Candidate {
            agent: &agent.name,
            quote: contender.price.quote,
            confidence: contender.offer.confidence,
            eta: contender
                .offer
                .eta
                .or(self.typical_time(agent))
                .unwrap_or_default(),
            quality: agent.quality,
            specificity: contender.specificity,
            config_order: contender.agent.0,
        })
    }

    /// How long an agent's attempts take, as measured here or by an earlier owner.
    pub(super) fn typical_time(&self, agent: &Agent) -> Option<Span> {
        agent
            .typical_time
            .or_else(|| self.reputation.typical_time(&agent.name))
    }

    /// Orders the contenders by whose turn it is.
    fn rotate(&self, task: &Task, field: &mut Field) {
        let last = self
            .auctions
            .rotation
            .get(self.policy(task).role().unwrap_or_default());
        field
            .contenders
            .sort_by_key(|it| (Some(&it.agent) <= last, it.agent));
        field.board.ranking = Ranking::default();
    }
}
