//! What an operator decides about a market.

use tenderbus_proto::{Money, Profile, Span, Terms};

use crate::tables::Tables;

/// The settings of a market.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// The terms of a task that does not state its own.
    pub defaults: Terms,
    /// The agents in the config, in its order.
    pub agents: Vec<ListedAgent>,
    /// The names of the check commands in the config.
    pub checks: Vec<String>,
    /// The names of the workspaces in the config.
    pub workspaces: Vec<String>,
    /// The wallets in the config.
    pub wallets: Vec<ListedWallet>,
    /// The decision tables that settle tasks.
    pub tables: Tables,
    /// How long the market waits for things.
    pub timing: Timing,
    /// How much unfinished work the market takes on.
    pub backlog: Backlog,
    /// What the market is there for.
    pub mode: Mode,
}

/// An agent in the config.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ListedAgent {
    /// What it is, until one of its instances says otherwise.
    pub profile: Profile,
    /// The operator's starting belief in its pass rate. An agent cannot claim this for itself.
    pub quality: Option<f64>,
}

/// A wallet in the config.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedWallet {
    /// The account that owns it.
    pub account: String,
    /// Its name within that account.
    pub name: String,
    /// What it is credited when first seen, and what it starts each period with.
    pub balance: Money,
    /// How often it starts afresh, if it does.
    pub period: Option<Period>,
}

/// A stretch of the calendar, in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    /// From midnight.
    Day,
    /// From Monday.
    Week,
    /// From the first of the month.
    Month,
}

/// What a market is there for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// It runs until stopped, and agents come and go.
    #[default]
    Service,
    /// It serves one command, with no agents but its own. It waits for none to appear or recover,
    /// and leaves earlier unfinished tasks alone until they are submitted again.
    OneShot,
}

/// How long a market waits for things.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    /// For standing bids.
    pub bid_window: Span,
    /// For model bids.
    pub model_bid_window: Span,
    /// For an award to be accepted.
    pub accept_window: Span,
    /// For a working agent to renew its lease.
    pub lease: Span,
    /// For a suitable agent to register, before a task fails `no_bids`.
    pub no_bids_grace: Span,
    /// Before it probes an agent whose circuit is open.
    pub circuit_pause: Span,
    /// For the owner of a held task.
    pub hold: Span,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            bid_window: Span::from_secs(2),
            model_bid_window: Span::from_secs(60),
            accept_window: Span::from_secs(5),
            lease: Span::from_secs(10),
            no_bids_grace: Span::from_secs(30),
            circuit_pause: Span::from_secs(30),
            hold: Span::from_secs(24 * 60 * 60),
        }
    }
}

/// The bounds on a shard's unfinished tasks. At either, submitters wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backlog {
    /// How many there may be.
    pub tasks: u64,
    /// How large their specs may be in all, not counting text that is stored in chunks.
    pub bytes: u64,
}

impl Default for Backlog {
    fn default() -> Self {
        Self {
            tasks: 1_000_000,
            bytes: 1 << 30,
        }
    }
}
