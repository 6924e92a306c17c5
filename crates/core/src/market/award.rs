//! Gives a task to an instance with a free slot.

use tenderbus_proto::event::Change;
use tenderbus_proto::{Attempt, Award, Basis, Money, Revision, Task};

use super::Market;
use super::field::Field;
use super::lanes::LaneId;

impl Market {
    /// Awards a lane's first task to the contender in that place.
    pub(super) fn award(
        &mut self,
        lane: LaneId,
        mut field: Box<Field>,
        place: usize,
        basis: Basis,
    ) {
        let Some(task) = self
            .lanes
            .get(lane)
            .and_then(|lane| self.book.task(lane.head()?))
        else {
            return;
        };
        let Some(winner) = field.contenders.get(place).cloned() else {
            return;
        };
        let Some(agent) = self.roster.get_mut(winner.agent) else {
            return;
        };
        let Some(address) = agent.take_slot() else {
            return;
        };
        let number = task.number;
        agent.last_awarded_at = self.now;
        agent.circuit.on_award(number);
        agent.pace.spend(&agent.profile, 1, winner.tokens, self.now);

        let reserve = self
            .book
            .parent(task)
            .filter(|_| task.is_review())
            .map(|it| it.review_reserve);
        let attempt = Box::new(Attempt {
            agent: agent.profile.name.clone(),
            instance: address.instance.to_string(),
            awarded_at: self.now,
            quote: winner.price.quote,
            confidence: winner.offer.confidence,
            tariff: winner.offer.tariff,
            hold: winner.price.hold,
            from_reserve: reserve.unwrap_or_default().min(winner.price.hold),
            max_output_tokens: winner.price.max_output_tokens,
            escrowed: agent.profile.paid_on_approval,
            dearest: field
                .dearer_than(place)
                .filter(|_| task.attempts.is_empty()),
            appraisal: winner.offer.appraisal.map(Box::new),
            scoreboard: field.scoreboard(winner.agent, &agent.name, basis),
            ..Attempt::default()
        });
        if field.board.ranking.bids.is_empty() {
            let role = self.policy(task).role().unwrap_or_default().to_owned();
            self.auctions.rotation.insert(role, winner.agent);
        }
        let is_revision = task.revision_request().is_some();
        if winner.review_reserve > Money::ZERO {
            self.record(number, Change::Reserved(winner.review_reserve));
        }
        self.record(
            number,
            if is_revision {
                Change::Resumed(attempt)
            } else {
                Change::Awarded(attempt)
            },
        );

        if let Some(lane) = self.lanes.get_mut(lane) {
            lane.field = Some(field);
            for (loser, round) in std::mem::take(&mut lane.bids.interested) {
                if loser.agent != address.agent {
                    self.draft.orders(&loser).lost_rounds.push(round);
                }
            }
        }
        self.lanes.remove(number, self.now);
        self.grant_lease(number, winner.agent, address, winner.tokens);
    }
}

/// What the agent of a task's latest attempt is told. It never holds a check's expected value.
pub(super) fn order_for(task: &Task) -> Option<Award> {
    let (attempt, spec) = (task.attempts.last()?, &task.spec);
    let revision = task.revision_request().map(|request| Revision {
        submission: task.output.clone().unwrap_or_default(),
        diff: task.diff.as_deref().cloned(),
        request: request.clone(),
    });
    Some(Award {
        ticket: task.ticket(),
        name: task.name(),
        attempt: task.attempts.len() as u32,
        domain: spec.domain.clone(),
        prompt: spec.prompt.clone(),
        tariff: attempt.tariff,
        max_cost: Some(attempt.hold).filter(|hold| !hold.is_zero()),
        max_output_tokens: attempt.max_output_tokens,
        schema: spec.reply_schema().to_owned(),
        previous_note: task.previous_note().to_owned(),
        trace: task.trace.clone(),
        files: spec.files.clone(),
        workspace: spec.workspace.clone(),
        connectors: spec.connectors.clone(),
        revision,
        relay: spec.relay.clone(),
    })
}
