use std::fmt;

use crate::{Cause, Exclusion, Profile};

impl Profile {
    /// Whether it has that role, in any letter case.
    pub fn has_role(&self, role: &str) -> bool {
        self.roles.iter().any(|own| own.eq_ignore_ascii_case(role))
    }
}

impl Cause {
    /// What is said of an agent that was left out for this cause.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Domain => "does not serve the domain",
            Self::NotListed => "is not among the task's agents",
            Self::Zdr => "does not offer zero data retention",
            Self::Context => "has too small a context window",
            Self::FailedBefore => "has already failed the task",
            Self::Budget => "costs more than is left of the budget",
            Self::CircuitOpen => "has an open circuit",
            Self::Offline => "has no instance running",
            Self::Silent => "did not answer the auction",
            Self::Refused => "refused to bid",
            Self::Role => "does not have the role",
            Self::Unsupported => "does not take what comes with the task",
            Self::Involved => "has a part in a related task",
            Self::NotReviewer => "is not the domain's reviewer",
        }
    }
}

/// A clause such as `local refused to bid (its bid is void)`.
impl fmt::Display for Exclusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.agent, self.cause().phrase())?;
        if self.detail.is_empty() {
            Ok(())
        } else {
            write!(f, " ({})", self.detail)
        }
    }
}
