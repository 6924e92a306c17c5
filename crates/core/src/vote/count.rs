//! From ballots to a decision.

use tenderbus_proto::{Decider, Dissent, Vote, VoteResult};

use super::{VoteError, same_option};

/// Records a person's choice among the options of a vote that its ballots did not decide.
pub fn decide(_vote: &Vote, result: &mut VoteResult, option: &str) -> Result<(), VoteError> {
    if let Some(winner) = &result.winner {
        return Err(VoteError::AlreadyDecided(winner.clone()));
    }
    // The totals list the options even where those came from another task's output.
    let options = || result.totals.iter().map(|total| total.option.as_str());
    let Some(winner) = options().position(|listed| same_option(listed, option)) else {
        return Err(VoteError::NoSuchOption {
            given: option.to_owned(),
            options: options().map(str::to_owned).collect(),
        });
    };
    declare(result, winner as u32, Decider::Human);
    Ok(())
}

/// Names the winner, and with it the dissenters.
fn declare(result: &mut VoteResult, winner: u32, decider: Decider) {
    let total = result.totals.get(winner as usize);
    result.winner = total.map(|total| total.option.clone());
    result.set_decided_by(decider);
    result.dissents = (result.ballots.iter())
        .filter(|ballot| ballot.is_valid() && !ballot.choices.contains(&winner))
        .map(|ballot| Dissent {
            voter: ballot.voter.clone(),
            statement: ballot.statement.clone(),
        })
        .collect();
}
