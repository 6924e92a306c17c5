//! The services that `tenderbus` can host.

use tenderbus_service::{Context, Failure};

/// One service, named as in `--without`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Service {
    Dashboard,
    Gateway,
    BidderAgent,
    Reviewer,
    Tally,
    Reputation,
    Solicitor,
}

impl Service {
    /// In the order in which they stop: each needs those after it to finish its work.
    pub const ALL: [Self; 7] = [
        Self::Dashboard,
        Self::Gateway,
        Self::BidderAgent,
        Self::Reviewer,
        Self::Tally,
        Self::Reputation,
        Self::Solicitor,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Dashboard => "dashboard",
            Self::Gateway => "gateway",
            Self::BidderAgent => "bidder-agent",
            Self::Reviewer => "reviewer",
            Self::Tally => "tally",
            Self::Reputation => "reputation",
            Self::Solicitor => "solicitor",
        }
    }

    pub async fn run(self, context: Context) -> Result<(), Failure> {
        match self {
            Self::Dashboard => tenderbus_dashboard::run(context).await,
            Self::Gateway => tenderbus_gateway::run(context).await,
            Self::BidderAgent => Ok(tenderbus_bidder_agent::run(context, &[]).await?),
            Self::Reviewer => Ok(tenderbus_reviewer::run(context).await?),
            Self::Tally => tenderbus_tally::run(context).await,
            Self::Reputation => Ok(tenderbus_reputation::run(context).await?),
            Self::Solicitor => Ok(tenderbus_solicitor::run(context).await?),
        }
    }
}
