//! Has other agents judge work that has passed its check: in tiers, or as a panel.

use tenderbus_client::Error;
use tenderbus_client::errands::{Dispatcher, Errands, Order};
use tenderbus_core::review::{self, Brief};
use tenderbus_proto::limits::{MAX_NOTE, clip};
use tenderbus_proto::{
    Attempt, Body, Conclusion, Finding, PeerReview, ReasonCode, ReviewNote, Target, Task,
};

/// The finding of one round of peer review on the task's latest result.
pub(crate) async fn review(dispatcher: &Dispatcher, task: &Task, terms: &PeerReview) -> Finding {
    let round = async {
        let errands = dispatcher.errands_of(task).await?;
        let text = async |body: Option<&Body>| match body {
            Some(body) => errands.text(body).await.map(Some),
            None => Ok(None),
        };
        let prompt = errands.text(&task.spec.prompt).await?;
        let (work, diff) = (
            text(task.output.as_ref()).await?,
            text(task.diff.as_deref()).await?,
        );
        let first_attempt = Attempt::default();
        let round = Round {
            errands: &errands,
            attempt: task.attempts.last().unwrap_or(&first_attempt),
            brief: Brief {
                task: &prompt,
                criteria: &terms.criteria,
                work: work.as_deref().unwrap_or_default(),
                diff: diff.as_deref(),
                asked_for: None,
            },
            notes: Vec::new(),
        };
        match terms.panel {
            0 => round.in_tiers(terms.tiers.max(1)).await,
            seats => round.by_panel(seats).await,
        }
    };
    round.await.unwrap_or_else(|error: Error| Finding {
        conclusion: Conclusion::Unresolved.into(),
        note: clip(format!("the review could not be held: {error}"), MAX_NOTE),
        ..Finding::default()
    })
}

/// What came from one seat, which is a tier or a place on the panel.
enum Say {
    Approve,
    /// With all that the reviewer asks for.
    Revise(String),
    /// With the cause.
    Nothing(String),
}

/// The review of one version of the work.
struct Round<'a> {
    errands: &'a Errands<'a>,
    /// Holds the notes of the earlier rounds.
    attempt: &'a Attempt,
    brief: Brief<'a>,
    notes: Vec<ReviewNote>,
}

impl Round<'_> {
    async fn in_tiers(mut self, tiers: u32) -> Result<Finding, Error> {
        for tier in 1..=tiers {
            match self.hear(tier).await? {
                Say::Approve => {}
                Say::Revise(request) => return self.send_back(&request).await,
                Say::Nothing(cause) => return Ok(self.finding(Conclusion::Unresolved, cause)),
            }
        }
        Ok(self.finding(Conclusion::Pass, String::new()))
    }

    /// The seats are filled in turn, since each must bar the reviewers before it. None of them is
    /// shown another's verdict.
    async fn by_panel(mut self, seats: u32) -> Result<Finding, Error> {
        let (mut verdicts, mut requests, mut causes) = (Vec::new(), Vec::new(), Vec::new());
        for seat in 1..=seats {
            verdicts.push(match self.hear(seat).await? {
                Say::Approve => Some(true),
                Say::Revise(request) => {
                    requests.push(request);
                    Some(false)
                }
                Say::Nothing(cause) => {
                    causes.push(format!("; seat {seat}: {cause}"));
                    None
                }
            });
        }
        match review::panel_approves(&verdicts) {
            Ok(true) => Ok(self.finding(Conclusion::Pass, String::new())),
            Ok(false) => self.send_back(&requests.join("\n\n")).await,
            Err(deadlock) => {
                let (why, causes) = (deadlock.describe(), causes.concat());
                let note = format!("the panel reached no decision: {why}{causes}");
                Ok(self.finding(Conclusion::Unresolved, note))
            }
        }
    }

    /// Asks the seat's reviewer, and once more if its reply is unreadable. Whoever has ruled from
    /// this seat in an earlier round keeps it.
    async fn hear(&mut self, seat: u32) -> Result<Say, Error> {
        let attempt = self.attempt;
        let mut rulings =
            (attempt.reviews.iter().rev()).filter(|it| it.tier == seat && it.approved.is_some());
        let mut reviewer = rulings.clone().next().map(|note| note.reviewer.clone());
        let asked_for = match rulings.find(|note| note.approved == Some(false)) {
            Some(note) => Some(self.whole(note).await?),
            None => None,
        };
        let brief = Brief {
            asked_for: asked_for.as_deref(),
            ..self.brief
        };
        for ask in 1..=2 {
            let order = Order {
                name: format!("review-{}-{seat}-{ask}", attempt.revisions),
                prompt: brief.prompt(ask > 1),
                reply_schema: review::reply_schema(),
                agent: reviewer.as_deref(),
                is_review: true,
                seat,
                barred: self.reviewers_besides(seat),
                repeat: reviewer.is_some(),
            };
            let outcome = self.errands.run(order).await;
            let (approved, note) = match outcome.reply {
                Ok(reply) => {
                    reviewer.clone_from(&outcome.agent);
                    let reading = brief.read(&reply);
                    (reading.approved, reading.note)
                }
                // The reviewer had its turn, and its reply was empty or an error.
                Err(reason) if reason.code() == ReasonCode::AttemptsExhausted => {
                    (None, reason.message)
                }
                Err(reason) => return Ok(Say::Nothing(format!("no review: {}", reason.message))),
            };
            self.notes.push(ReviewNote {
                reviewer: outcome.agent.unwrap_or_default(),
                round: attempt.revisions,
                tier: seat,
                approved,
                note: clip(note.clone(), MAX_NOTE),
                errand: outcome.id,
            });
            match approved {
                Some(true) => return Ok(Say::Approve),
                Some(false) => return Ok(Say::Revise(note)),
                None => {}
            }
        }
        let cause = "the reviewer was asked twice and gave no readable verdict";
        Ok(Say::Nothing(cause.into()))
    }

    fn reviewers_besides(&self, seat: u32) -> Vec<String> {
        let notes = || self.attempt.reviews.iter().chain(&self.notes);
        let holds_seat = |name| notes().any(|it| it.tier == seat && &it.reviewer == name);
        let others = notes()
            .map(|note| &note.reviewer)
            .filter(|&name| !holds_seat(name));
        let mut others: Vec<_> = others.cloned().collect();
        others.sort();
        others.dedup();
        others
    }

    /// A note as its reviewer wrote it. The record keeps only the start of a long one.
    async fn whole(&self, note: &ReviewNote) -> Result<String, Error> {
        if !note.note.ends_with('…') {
            return Ok(note.note.clone());
        }
        let target = Target {
            id: note.errand.clone(),
            batch: Some(String::new()),
        };
        let errand = self.errands.task(&target).await?;
        self.errands.text(&errand.output.unwrap_or_default()).await
    }

    async fn send_back(self, request: &str) -> Result<Finding, Error> {
        Ok(Finding {
            request: Some(self.errands.body(request).await?),
            ..self.finding(Conclusion::Revise, request.to_owned())
        })
    }

    fn finding(self, conclusion: Conclusion, note: String) -> Finding {
        Finding {
            conclusion: conclusion.into(),
            note: clip(note, MAX_NOTE),
            reviews: self.notes,
            ..Finding::default()
        }
    }
}
