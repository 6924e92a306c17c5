//! The words that users see for enum values.

use crate::{Action, ReasonCode, Rule, State, Verdict};

impl State {
    /// The state as records name it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Bidding => "bidding",
            Self::Working => "working",
            Self::Reviewing => "reviewing",
            Self::Held => "held",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

impl Verdict {
    /// The verdict as records name it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Unchecked => "unchecked",
            Self::Lost => "lost",
        }
    }
}

impl ReasonCode {
    /// The code as records name it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cancelled | Self::Superseded => "cancelled",
            Self::NoBids => "no_bids",
            Self::Unavailable => "unavailable",
            Self::AttemptsExhausted => "attempts_exhausted",
            Self::OverBudget => "over_budget",
            Self::Deadline => "deadline",
            Self::DependencyFailed => "dependency_failed",
            Self::ReviewUnresolved => "review_unresolved",
            Self::NeedsApproval => "needs_approval",
            Self::HoldExpired => "hold_expired",
            Self::Rejected => "rejected",
            Self::Invalid => "invalid",
        }
    }
}

impl Rule {
    /// The rule as configs and tasks name it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Learned => "learned",
            Self::Utility => "utility",
            Self::Confidence => "confidence",
        }
    }
}

impl Action {
    /// The action as the settlement table names it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Wait => "wait",
            Self::RefundRepost => "refund_repost",
            Self::Fail => "fail",
            Self::ManualReview => "manual_review",
            Self::AutoRelease => "auto_release",
        }
    }
}
