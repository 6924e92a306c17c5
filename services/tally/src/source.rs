//! Takes a vote's options from the output of an earlier task.

use std::time::Duration;

use tenderbus_client::Error;
use tenderbus_client::errands::Errands;
use tenderbus_core::settings::Mode;
use tenderbus_core::vote::{self, VoteError};
use tenderbus_proto::{RefusalKind, State, Target, Task};
use tokio::time::{Instant, sleep};

/// How long the task may take to turn up: it can be a later row of the file that is being sent.
const ARRIVAL: Duration = Duration::from_secs(3);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Why a task gives a vote no options.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NoOptions {
    #[error(transparent)]
    Market(#[from] Error),
    #[error("it is a vote, which has no output")]
    IsVote,
    #[error("it is {}", .0.name())]
    NotDone(State),
    #[error("its `Option A: ...` lines will not do: {0}")]
    Unusable(#[from] VoteError),
}

/// Waits for the task with this id to end, and reads the options in its output.
pub(crate) async fn options(
    errands: &Errands<'_>,
    vote: &Task,
    id: &str,
    mode: Mode,
) -> Result<Vec<String>, NoOptions> {
    let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
    loop {
        match find(errands, vote, id).await {
            Ok(source) if source.spec.vote.is_some() => return Err(NoOptions::IsVote),
            Ok(source) => match source.state() {
                State::Done => {
                    let output = errands.text(&source.output.unwrap_or_default()).await?;
                    return Ok(vote::options_in(&output)?);
                }
                // Nobody can approve it while `run` waits for this vote.
                State::Held if mode == Mode::OneShot => {
                    return Err(NoOptions::NotDone(State::Held));
                }
                state if state.is_final() => return Err(NoOptions::NotDone(state)),
                _ => {}
            },
            Err(error) if is_not_found(&error) && began.elapsed() < ARRIVAL => {}
            Err(error) => return Err(error.into()),
        }
        sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

/// Looks in the vote's own batch first, and then in all.
async fn find(errands: &Errands<'_>, vote: &Task, id: &str) -> Result<Task, Error> {
    let target = |batch| Target {
        id: id.to_owned(),
        batch,
    };
    match errands.task(&target(Some(vote.batch.clone()))).await {
        Err(error) if is_not_found(&error) => errands.task(&target(None)).await,
        found => found,
    }
}

fn is_not_found(error: &Error) -> bool {
    matches!(error, Error::Refused(refusal) if refusal.kind() == RefusalKind::NotFound)
}
