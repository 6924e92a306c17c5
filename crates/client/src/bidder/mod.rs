//! Writing a bidder: implement [`Bidder`], and hand it to [`run`] or to an [`Instance`].
//!
//! The instance speaks the protocol: heartbeats, slots, leases, repeated messages, large bodies and
//! draining. The bidder says what it offers, and does the work.
//!
//! ```no_run
#![doc = include_str!("../../examples/shouter.rs")]
//! ```

mod appraisal;
mod attempt;
mod children;
mod instance;
mod job;
mod meter;
mod outbox;
mod relay;
mod standalone;

use std::time::Duration;

use tenderbus_proto::{Award, Lot, Money, Offer, Profile, Ticket};

pub use self::children::Children;
pub use self::instance::Instance;
pub use self::job::{Delivery, File, Job, Outcome, Rework, Setback};
pub use self::meter::Meter;
pub use self::relay::{Line, Mishap};
pub use self::standalone::{offer_at, run};

/// An agent's own part in the market.
pub trait Bidder: Send + Sync + 'static {
    /// Its standing bid on a lot, or why it makes none.
    fn offer(&self, lot: &Lot) -> Result<Offer, String>;

    /// Does an awarded task, noting on `meter` what it uses. To stop the work the future is
    /// dropped, and what the meter then shows is billed.
    fn work(&self, job: Job, meter: &mut Meter) -> impl Future<Output = Outcome> + Send;

    /// Answers a gateway's request over `line`. Unless the bidder can do better, the conversation is
    /// given to [`Self::work`] as a prompt.
    fn relay(
        &self,
        award: Award,
        line: &mut Line,
        meter: &mut Meter,
    ) -> impl Future<Output = Result<(), Mishap>> + Send {
        line.answer_as_text(award, |job| self.work(job, meter))
    }

    /// The output for an award whose prompt is inline, if that takes no time at all. Such work
    /// needs no slot and no task of its own. This must not block.
    fn at_once(&self, _award: &Award) -> Option<String> {
        None
    }

    /// One answer for each of a batch of lots that show their prompts, which only an agent whose
    /// profile `appraises` is sent. What it adds to `cost` is shared out over the lots, also if the
    /// future is dropped because their rounds have closed.
    fn appraise(
        &self,
        lots: &[Lot],
        _cost: &mut Money,
    ) -> impl Future<Output = Vec<Result<Offer, String>>> + Send {
        std::future::ready(lots.iter().map(|lot| self.offer(lot)).collect())
    }
}

/// How one instance of an agent runs.
#[derive(Clone, Debug)]
pub struct Settings {
    /// What the agent is.
    pub profile: Profile,
    /// How many tasks this instance does at once.
    pub slots: u32,
    /// How long work may go on after a shutdown begins, before it is handed back.
    pub grace: Duration,
}

impl Settings {
    /// One slot, and 20 seconds of grace.
    pub fn new(profile: Profile) -> Self {
        Self {
            profile,
            slots: 1,
            grace: Duration::from_secs(20),
        }
    }
}

/// Names an award. Each shard numbers its own tickets.
type Key = (u32, Ticket);
