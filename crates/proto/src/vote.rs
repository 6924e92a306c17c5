use crate::{Ballot, Deadlock, Decider, ReviewNote};

impl ReviewNote {
    /// The reviewer's verdict as records name it.
    pub fn verdict_name(&self) -> &'static str {
        match self.approved {
            Some(true) => "approve",
            Some(false) => "revise",
            None => "unreadable",
        }
    }
}

impl Ballot {
    /// Whether the ballot is counted.
    pub fn is_valid(&self) -> bool {
        !self.choices.is_empty()
    }
}

impl Decider {
    /// The decider as records name it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Vote => "vote",
            Self::Moderator => "moderator",
            Self::Human => "human",
        }
    }
}

impl Deadlock {
    /// The deadlock as records name it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tie => "tie",
            Self::NoQuorum => "no_quorum",
            Self::NoWeight => "no_weight",
        }
    }

    /// The deadlock as a clause for people.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Tie => "the vote is tied",
            Self::NoQuorum => "too few voters cast a valid ballot",
            Self::NoWeight => "no option has any weight",
        }
    }
}
