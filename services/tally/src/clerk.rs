//! Takes one vote from its question to its count.

use futures::future::join_all;
use tenderbus_client::errands::{Dispatcher, Errands, Order};
use tenderbus_core::settings::Mode;
use tenderbus_core::vote::{self, Poll};
use tenderbus_proto::limits::{MAX_NOTE, clip};
use tenderbus_proto::{Ballot, Conclusion, Finding, Task, TiePolicy, VoteResult};
use tenderbus_service::Context;
use tenderbus_service::desk::Desk;
use tenderbus_service::prometheus_client::metrics::counter::Counter;

use crate::source::{self, NoOptions};

/// Why a vote cannot be held.
#[derive(Debug, thiserror::Error)]
enum NotHeld {
    #[error("the task is not a vote")]
    NoVote,
    #[error("no options can be taken from {0:?}: {1}")]
    NoOptions(String, NoOptions),
    #[error("the vote could not be held: {0}")]
    Market(#[from] tenderbus_client::Error),
}

pub(crate) struct Clerk {
    dispatcher: Dispatcher,
    mode: Mode,
    counted: Counter,
}

impl Clerk {
    pub fn new(context: &Context) -> Self {
        Self {
            dispatcher: Dispatcher::new(context.bus.clone()),
            mode: context.mode,
            counted: context
                .metrics
                .register("votes_counted", "Votes whose ballots were counted"),
        }
    }

    async fn hold(&self, task: &Task) -> Result<(Conclusion, VoteResult), NotHeld> {
        let vote = task.spec.vote.as_deref().ok_or(NotHeld::NoVote)?;
        let errands = self.dispatcher.errands_of(task).await?;
        let options = match vote.options_from.as_str() {
            "" => vote.options.clone(),
            id => source::options(&errands, task, id, self.mode)
                .await
                .map_err(|why| NotHeld::NoOptions(id.to_owned(), why))?,
        };
        let question = errands.text(&task.spec.prompt).await?;
        let poll = Poll {
            vote,
            question: &question,
            options: &options,
        };
        let voters = vote.voters.iter().enumerate();
        let ballots = voters.map(|(place, voter)| ballot(&errands, poll, place, voter));
        let mut result = vote::count(vote, &options, join_all(ballots).await);
        self.counted.inc();
        match vote.tie() {
            _ if result.winner.is_some() => {}
            TiePolicy::NoDecision => {}
            TiePolicy::Human => return Ok((Conclusion::Unresolved, result)),
            TiePolicy::Moderator => {
                let answer = tie_break(&errands, poll, &result).await;
                vote::break_tie(&mut result, answer);
            }
        }
        Ok((Conclusion::Pass, result))
    }
}

impl Desk for Clerk {
    async fn examine(&self, _shard: u32, task: Task) -> Finding {
        match self.hold(&task).await {
            Ok((conclusion, result)) => Finding {
                conclusion: conclusion.into(),
                note: match result.winner {
                    Some(_) => String::new(),
                    None => result.deadlock().describe().to_owned(),
                },
                tally: Some(result),
                ..Finding::default()
            },
            Err(why) => Finding {
                conclusion: Conclusion::Fail.into(),
                note: clip(why.to_string(), MAX_NOTE),
                ..Finding::default()
            },
        }
    }
}

async fn ballot(errands: &Errands<'_>, poll: Poll<'_>, place: usize, voter: &str) -> Ballot {
    let order = Order {
        name: format!("ballot-{}", place + 1),
        prompt: poll.prompt(place),
        reply_schema: poll.reply_schema(place),
        agent: Some(voter),
        ..Order::default()
    };
    ask(errands, poll, order, |reply| poll.read(place, reply)).await
}

async fn tie_break(errands: &Errands<'_>, poll: Poll<'_>, result: &VoteResult) -> Ballot {
    let order = Order {
        name: "tie-break".to_owned(),
        prompt: poll.moderator_prompt(result),
        reply_schema: poll.moderator_schema(),
        agent: Some(&poll.vote.moderator),
        ..Order::default()
    };
    ask(errands, poll, order, |reply| poll.read_moderator(reply)).await
}

async fn ask(
    errands: &Errands<'_>,
    poll: Poll<'_>,
    order: Order<'_>,
    read: impl FnOnce(&str) -> Ballot,
) -> Ballot {
    let agent = order.agent.unwrap_or_default();
    let outcome = errands.run(order).await;
    let ballot = match &outcome.reply {
        Ok(reply) => read(reply),
        Err(reason) => poll.blank(agent, &reason.message),
    };
    Ballot {
        errand: outcome.id,
        ..ballot
    }
}
