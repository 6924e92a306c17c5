//! Kills and pauses each part in turn.
//!
//! A solicitor that loses its shard starts afresh, which would hide a leak. So solicitors take over
//! from each other only in the first quarter of the run, and the lasting one is alone after that.

use std::ops::Range;
use std::time::{Duration, Instant};

use tenderbus_tests::{Signal, eventually, signal};
use tokio::time::sleep;

use crate::Schedule;
use crate::market::{Market, Pair, Processes, assert_sound};

/// The share of the run in which there is a spare solicitor.
pub const FAILOVERS_UNTIL: f64 = 0.25;

#[derive(Clone, Copy, Debug)]
enum Fault {
    /// Kills the spare, and starts another.
    Kill(&'static str),
    /// Stops the lasting process for this many seconds.
    Pause(&'static str, u64),
    KillBroker,
    PauseBroker(u64),
}

/// A solicitor is paused for longer than its lease, and a bidder for longer than its awards'.
const FAULTS: [Fault; 13] = [
    Fault::Pause("solicitor", 5),
    Fault::Kill("solicitor"),
    Fault::Kill("bidder-agent"),
    Fault::KillBroker,
    Fault::Kill("reviewer"),
    Fault::Pause("bidder-agent", 12),
    Fault::Kill("gateway"),
    Fault::Pause("reviewer", 6),
    Fault::Kill("tally"),
    Fault::PauseBroker(8),
    Fault::Kill("reputation"),
    Fault::Pause("gateway", 3),
    Fault::Pause("tally", 3),
];

/// Returns when each fault began and ended.
pub async fn keep_up(
    market: &Market,
    processes: &mut Processes,
    schedule: Schedule,
) -> Vec<Range<Instant>> {
    let calm = (schedule.length / 24).min(Duration::from_secs(20));
    let mut times = Vec::new();
    for fault in FAULTS.into_iter().cycle() {
        sleep(calm).await;
        if schedule.is_over() {
            break;
        }
        if schedule.progress() > FAILOVERS_UNTIL {
            pair(processes, "solicitor").spare = None;
        }
        let began = Instant::now();
        if inflict(market, processes, fault).await {
            schedule.note(format_args!("{fault:?}"));
            times.push(began..Instant::now());
        }
    }
    times
}

/// Whether there was anything to inflict it on.
async fn inflict(market: &Market, processes: &mut Processes, fault: Fault) -> bool {
    let broker = eventually("the broker", async || processes.host.broker_pid()).await;
    match fault {
        Fault::Kill(service) => {
            let Some(spare) = &mut pair(processes, service).spare else {
                return false;
            };
            assert_sound(spare);
            spare.kill();
            sleep(Duration::from_secs(1)).await;
            *spare = market.start_spare(service);
        }
        Fault::Pause(service, seconds) => {
            pause(pair(processes, service).lasting.pid(), seconds).await;
        }
        Fault::KillBroker => signal(broker, Signal::KILL),
        Fault::PauseBroker(seconds) => pause(broker, seconds).await,
    }
    true
}

async fn pause(pid: u32, seconds: u64) {
    signal(pid, Signal::STOP);
    sleep(Duration::from_secs(seconds)).await;
    signal(pid, Signal::CONT);
}

fn pair<'a>(processes: &'a mut Processes, service: &str) -> &'a mut Pair {
    let mut pairs = processes.pairs.iter_mut();
    pairs.find(|pair| pair.service == service).unwrap()
}
