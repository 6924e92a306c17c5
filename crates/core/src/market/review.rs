//! What follows from each thing that a desk can find.

use tenderbus_proto::event::Change;
use tenderbus_proto::limits::{MAX_NOTE, clip};
use tenderbus_proto::{
    Conclusion, Finding, Reason, ReasonCode, Reviewed, Span, Task, TaskNumber, Timestamp, Verdict,
};

use super::Market;
use crate::review::MAX_REVISIONS;

/// How long after its deadline a vote may take to be counted.
pub(super) const COUNTING_TIME: Span = Span::from_secs(60);

/// The room in a task's record for the notes of all its reviewers.
const ROOM_FOR_NOTES: usize = 192 << 10;
/// A reviewer whose reply is unreadable is asked once more.
const ASKS: u32 = 2;

impl Market {
    pub(super) fn take_finding(&mut self, mut finding: Finding) {
        let number = finding.ticket.task;
        finding.note = clip(finding.note, MAX_NOTE);
        self.desks.finish(number);
        match self.book.task(number).map(|task| task.spec.vote.is_some()) {
            Some(true) => self.conclude_vote(number, finding),
            Some(false) => self.conclude_review(number, finding),
            None => {}
        }
    }

    fn conclude_review(&mut self, number: TaskNumber, finding: Finding) {
        let conclusion = finding.conclusion();
        let Finding {
            note,
            mut reviews,
            request,
            ..
        } = finding;
        let attempt = self.book.task(number).and_then(|task| task.attempts.last());
        let may_revise = attempt.is_some_and(|attempt| attempt.revisions < MAX_REVISIONS);
        let revises = conclusion == Conclusion::Revise && may_revise;
        if revises || !reviews.is_empty() {
            let room = self.book.task(number).map_or(MAX_NOTE, room_for_note);
            for review in &mut reviews {
                review.note = clip(std::mem::take(&mut review.note), room);
            }
            let request = revises.then(|| request.unwrap_or_else(|| note.clone().into()));
            self.record(
                number,
                Change::Reviewed(Reviewed {
                    notes: reviews,
                    request,
                }),
            );
        }
        let unresolved = match conclusion {
            Conclusion::Pass => return self.judge(number, Verdict::Pass, String::new()),
            Conclusion::Unchecked => return self.judge(number, Verdict::Unchecked, String::new()),
            Conclusion::Fail => return self.judge(number, Verdict::Fail, note),
            Conclusion::Revise if revises => return self.enqueue(number),
            Conclusion::Revise => {
                format!("still not approved after {MAX_REVISIONS} revisions: {note}")
            }
            Conclusion::Broken => format!("the check could not be run: {note}"),
            Conclusion::Unresolved => note,
        };
        self.hold(
            number,
            Reason::new(ReasonCode::ReviewUnresolved, unresolved),
            None,
        );
    }

    /// When the voting ends. A root vote has [`COUNTING_TIME`] on top of its own. Any other must be
    /// counted by its parent's deadline, and gives up to half of its time to that.
    pub(super) fn closes_at(&self, vote: &Task) -> Timestamp {
        let half = Span::from_micros(vote.time_allowed().micros() / 2);
        let latest = vote.deadline - COUNTING_TIME.min(half);
        match (vote.has_parent(), vote.is_step()) {
            (false, _) => vote.deadline - COUNTING_TIME,
            (true, true) => latest,
            (true, false) => latest.min(vote.submitted_at + self.policy(vote).deadline()),
        }
    }

    fn conclude_vote(&mut self, number: TaskNumber, finding: Finding) {
        let conclusion = finding.conclusion();
        let Some(result) = finding.tally else {
            return self.fail(number, ReasonCode::DependencyFailed, finding.note);
        };
        self.record(number, Change::Tallied(result.into()));
        self.stop_children(number, "the vote has closed");
        let closes_at = self
            .book
            .task(number)
            .map_or(Timestamp::EPOCH, |task| self.closes_at(task));
        if conclusion == Conclusion::Unresolved && self.now < closes_at {
            self.hold(
                number,
                Reason::new(ReasonCode::NeedsApproval, finding.note),
                Some(closes_at),
            );
        } else {
            self.wind_up(number);
        }
    }
}

/// An attempt may fill half of the room that the earlier ones left, and shares that among all the
/// notes that it could come to have. A note's whole text stays in its errand.
fn room_for_note(task: &Task) -> usize {
    let earlier = task
        .attempts
        .iter()
        .rev()
        .skip(1)
        .flat_map(|it| &it.reviews);
    let left = ROOM_FOR_NOTES.saturating_sub(earlier.map(|it| it.note.len()).sum());
    let seats = task
        .spec
        .review
        .as_ref()
        .map_or(0, |it| it.tiers.max(it.panel));
    let notes = seats.max(1) * (MAX_REVISIONS + 1) * ASKS;
    (left / 2 / notes as usize).min(MAX_NOTE)
}
