//! Who can log in to the broker.

use std::fmt;
use std::str::FromStr;

use tenderbus_proto::limits::MAX_NAME;

/// A user of the broker. Its text form, such as `agent.local`, is its login name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum User {
    /// The operator, who may do anything to the market.
    Admin,
    /// Reloads the broker's users, and cannot see the market.
    System,
    /// The solicitors.
    Solicitor,
    /// The reputation services.
    Reputation,
    /// The reviewers.
    Reviewer,
    /// The tallies.
    Tally,
    /// The gateways.
    Gateway,
    /// The dashboards.
    Dashboard,
    /// The bidder-agents that run the agents that were added on the dashboard.
    Added,
    /// The instances of one agent.
    Agent(String),
    /// The clients of one account.
    Account(String),
}

/// Text that names no user.
#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} is not a user; write account.NAME or agent.NAME, with a name of 1 to {MAX_NAME} bytes, \
     or one of admin, system, solicitor, reputation, reviewer, tally, gateway, dashboard and added"
)]
pub struct NoSuchUser(String);

impl User {
    /// The users that every market has.
    pub const BUILT_IN: [Self; 9] = [
        Self::Admin,
        Self::System,
        Self::Solicitor,
        Self::Reputation,
        Self::Reviewer,
        Self::Tally,
        Self::Gateway,
        Self::Dashboard,
        Self::Added,
    ];
}

impl fmt::Display for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Admin => f.write_str("admin"),
            Self::System => f.write_str("system"),
            Self::Solicitor => f.write_str("solicitor"),
            Self::Reputation => f.write_str("reputation"),
            Self::Reviewer => f.write_str("reviewer"),
            Self::Tally => f.write_str("tally"),
            Self::Gateway => f.write_str("gateway"),
            Self::Dashboard => f.write_str("dashboard"),
            Self::Added => f.write_str("added"),
            Self::Agent(name) => write!(f, "agent.{name}"),
            Self::Account(name) => write!(f, "account.{name}"),
        }
    }
}

impl FromStr for User {
    type Err = NoSuchUser;

    fn from_str(text: &str) -> Result<Self, NoSuchUser> {
        let is_name =
            |name: &str| (1..=MAX_NAME).contains(&name.len()) && !name.contains(char::is_control);
        match text.split_once('.') {
            Some(("agent", name)) if is_name(name) => Ok(Self::Agent(name.to_owned())),
            Some(("account", name)) if is_name(name) => Ok(Self::Account(name.to_owned())),
            _ => Self::BUILT_IN
                .into_iter()
                .find(|user| user.to_string() == text)
                .ok_or_else(|| NoSuchUser(text.to_owned())),
        }
    }
}

impl From<User> for String {
    fn from(user: User) -> Self {
        user.to_string()
    }
}

impl TryFrom<String> for User {
    type Error = NoSuchUser;

    fn try_from(text: String) -> Result<Self, NoSuchUser> {
        text.parse()
    }
}
