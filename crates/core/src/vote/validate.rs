//! What a vote must be like to be accepted.

use tenderbus_proto::limits::MAX_ID;
use tenderbus_proto::{Catalog, TiePolicy, Vote, VoteMethod};

use super::same_option;

/// The most options of a vote.
pub const MAX_OPTIONS: usize = 100;

/// The longest option, in bytes.
pub const MAX_OPTION: usize = 1_000;

/// The most voters of a vote.
pub const MAX_VOTERS: usize = 500;

/// Keeps every sum of weights finite.
const MAX_WEIGHT: f64 = 1e12;

/// A vote, or a decision on one, that cannot be accepted.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum VoteError {
    #[error("a vote needs 2 to {MAX_OPTIONS} options, and this one has {0}")]
    OptionCount(usize),
    #[error("option {0} must be one line of 1 to {MAX_OPTION} bytes")]
    BadOption(usize),
    #[error("the option {0:?} is there twice, if case is ignored; remove or reword one")]
    RepeatedOption(String),
    #[error("a vote takes `options` or `options_from`, not both")]
    TwoSources,
    #[error("`options_from` is longer than any id, which has at most {MAX_ID} bytes")]
    LongSource,
    #[error("a vote needs 1 to {MAX_VOTERS} voters, and this one has {0}")]
    VoterCount(usize),
    #[error("the voter {0:?} is listed twice; to give it more say, use `weights`")]
    RepeatedVoter(String),
    #[error("the {role} {name:?} is not a known agent{hint}")]
    UnknownAgent {
        role: &'static str,
        name: String,
        hint: String,
    },
    #[error("`weights` names {0:?}, which is not among the voters")]
    StrayWeight(String),
    #[error("the weight of {0:?} is {1}; write a number from 0 to {MAX_WEIGHT:e}")]
    BadWeight(String, f64),
    #[error("quorum is {0}; write a share from 0 to 1")]
    BadQuorum(f64),
    #[error("`tie` is \"moderator\", but no `moderator` is named")]
    NoModerator,
    #[error("`{0}` has a value that this version does not know")]
    UnknownSetting(&'static str),
    #[error("{given:?} is not an option of this vote; choose among {options:?}")]
    NoSuchOption { given: String, options: Vec<String> },
    #[error("this vote has already chosen {0:?}")]
    AlreadyDecided(String),
}

/// Checks a vote on submission.
pub fn validate(vote: &Vote, catalog: &Catalog) -> Result<(), VoteError> {
    match (vote.options_from.len(), vote.options.len()) {
        (0, _) => validate_options(&vote.options)?,
        (_, 1..) => return Err(VoteError::TwoSources),
        (1..=MAX_ID, 0) => {}
        (_, 0) => return Err(VoteError::LongSource),
    }
    validate_voters(vote, catalog)?;
    if let Some(quorum) = vote.quorum.filter(|share| !(0.0..=1.0).contains(share)) {
        return Err(VoteError::BadQuorum(quorum));
    }
    VoteMethod::try_from(vote.method).map_err(|_| VoteError::UnknownSetting("method"))?;
    let tie = TiePolicy::try_from(vote.tie).map_err(|_| VoteError::UnknownSetting("tie"))?;
    match vote.moderator.as_str() {
        "" if tie == TiePolicy::Moderator => Err(VoteError::NoModerator),
        "" => Ok(()),
        moderator => require_known("moderator", moderator, catalog),
    }
}

pub(super) fn validate_options(options: &[String]) -> Result<(), VoteError> {
    if !(2..=MAX_OPTIONS).contains(&options.len()) {
        return Err(VoteError::OptionCount(options.len()));
    }
    for (place, option) in options.iter().enumerate() {
        if option.trim().is_empty() || option.len() > MAX_OPTION || option.contains(['\n', '\r']) {
            return Err(VoteError::BadOption(place + 1));
        }
        let mut earlier = options.iter().take(place);
        if earlier.any(|other| same_option(other, option)) {
            return Err(VoteError::RepeatedOption(option.clone()));
        }
    }
    Ok(())
}

fn validate_voters(vote: &Vote, catalog: &Catalog) -> Result<(), VoteError> {
    if !(1..=MAX_VOTERS).contains(&vote.voters.len()) {
        return Err(VoteError::VoterCount(vote.voters.len()));
    }
    for (place, voter) in vote.voters.iter().enumerate() {
        require_known("voter", voter, catalog)?;
        if vote.voters.iter().take(place).any(|other| other == voter) {
            return Err(VoteError::RepeatedVoter(voter.clone()));
        }
    }
    for (voter, weight) in &vote.weights {
        if !vote.voters.contains(voter) {
            return Err(VoteError::StrayWeight(voter.clone()));
        }
        if !(0.0..=MAX_WEIGHT).contains(weight) {
            return Err(VoteError::BadWeight(voter.clone(), *weight));
        }
    }
    Ok(())
}

fn require_known(role: &'static str, name: &str, catalog: &Catalog) -> Result<(), VoteError> {
    if catalog.agents.iter().any(|agent| agent == name) {
        return Ok(());
    }
    let name = tenderbus_proto::limits::clip(name.to_owned(), MAX_ID);
    let nearest = crate::admission::nearest(&name, &catalog.agents);
    Err(VoteError::UnknownAgent {
        role,
        hint: nearest.map_or_else(String::new, |agent| format!("; the nearest is {agent:?}")),
        name,
    })
}
