//! From ballots to a decision.

use tenderbus_proto::{Ballot, Deadlock, Decider, Dissent, OptionTotal, Vote, VoteResult};

use super::{VoteError, same_option};

const DEFAULT_QUORUM: f64 = 0.5;

/// What a ballot that states no confidence is weighted by.
const UNSTATED_CONFIDENCE: f64 = 0.5;

/// Totals that are this close tie.
const TOLERANCE: f64 = 1e-9;

/// Counts `ballots`, of which there is one for each voter that was asked, valid or not.
pub fn count(vote: &Vote, options: &[String], ballots: Vec<Ballot>) -> VoteResult {
    let total = |(index, option): (u32, &String)| OptionTotal {
        option: option.clone(),
        weight: weight_behind(vote, &ballots, index),
    };
    let mut result = VoteResult {
        totals: (0..).zip(options).map(total).collect(),
        ballots,
        ..VoteResult::default()
    };
    match leader(vote, &result) {
        Ok(winner) => declare(&mut result, winner, Decider::Vote),
        Err(deadlock) => result.set_deadlock(deadlock),
    }
    result
}

fn weight_behind(vote: &Vote, ballots: &[Ballot], option: u32) -> f64 {
    let weight = |ballot: &Ballot| {
        let weight = vote.weights.get(&ballot.voter).copied().unwrap_or(1.0);
        if vote.weight_by_confidence {
            weight * ballot.confidence.unwrap_or(UNSTATED_CONFIDENCE)
        } else {
            weight
        }
    };
    let backers = ballots.iter().filter(|it| it.choices.contains(&option));
    let mut weights: Vec<f64> = backers.map(weight).collect();
    // A sum of floats depends on the order of its terms, and the count must not.
    weights.sort_by(f64::total_cmp);
    weights.into_iter().fold(0.0, |sum, weight| sum + weight)
}

fn leader(vote: &Vote, result: &VoteResult) -> Result<u32, Deadlock> {
    let valid = result.ballots.iter().filter(|it| it.is_valid()).count();
    let turnout = valid as f64 / result.ballots.len().max(1) as f64;
    if turnout + TOLERANCE < vote.quorum.unwrap_or(DEFAULT_QUORUM) {
        return Err(Deadlock::NoQuorum);
    }
    let weights = || result.totals.iter().map(|total| total.weight);
    let most = weights().fold(0.0, f64::max);
    let mut leaders = (0..)
        .zip(weights())
        .filter(|(_, weight)| most - weight <= TOLERANCE);
    match (leaders.next(), leaders.next()) {
        _ if most == 0.0 => Err(Deadlock::NoWeight),
        (Some((winner, _)), None) => Ok(winner),
        _ => Err(Deadlock::Tie),
    }
}

/// Records the moderator's answer, which decides the vote if it names one option.
pub fn break_tie(result: &mut VoteResult, answer: Ballot) {
    if let [winner] = *answer.choices {
        declare(result, winner, Decider::Moderator);
    }
    result.tie_break = Some(answer);
}

/// Records a person's choice among the options of a vote that its ballots did not decide.
pub fn decide(result: &mut VoteResult, option: &str) -> Result<(), VoteError> {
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
