//! Keeps a market of separate processes under a steady load and faults, and then checks that no task
//! or cent was lost and that nothing leaked. It reads `/proc`, so it needs Linux.
//!
//! Usage: `tenderbus-soak [MINUTES]`.
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test reports by panicking"
)]

mod audit;
mod faults;
mod footprint;
mod load;
mod market;
mod requests;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use crate::footprint::Footprints;
use crate::market::Market;

/// When the run began, and how long it lasts.
#[derive(Clone, Copy)]
struct Schedule {
    began: Instant,
    length: Duration,
}

impl Schedule {
    /// The share of the run that has passed.
    fn progress(self) -> f64 {
        self.began.elapsed().div_duration_f64(self.length)
    }

    fn is_over(self) -> bool {
        self.progress() >= 1.0
    }

    fn note(self, what: impl std::fmt::Display) {
        println!("{:>5} s  {what}", self.began.elapsed().as_secs());
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let minutes: u64 = std::env::args()
        .nth(1)
        .map_or(60, |it| it.parse().expect("give a whole number of minutes"));
    // Returning drops the market, which stops its processes.
    let interrupted = tenderbus_service::on_signal().unwrap();
    let soaking = soak(Duration::from_secs(60 * minutes));
    match interrupted.run_until_cancelled(soaking).await {
        Some(true) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

/// Whether nothing leaked, and only faults broke requests. Anything that was lost is a panic.
async fn soak(length: Duration) -> bool {
    let (market, mut processes) = Market::start().await;
    let mut footprints = Footprints::of(processes.lasting());
    let began = Instant::now();
    let schedule = Schedule { began, length };
    let (work, requests, faults, ()) = tokio::join!(
        load::keep_up(&market, schedule),
        requests::keep_up(&market, schedule),
        faults::keep_up(&market, &mut processes, schedule),
        footprints.watch(schedule),
    );
    let minutes = length.as_secs() / 60;
    println!("\n{} faults in {minutes} minutes", faults.len());
    let is_served = requests.judge(&faults);
    let tasks = audit::check(&market, &work).await;
    processes.assert_sound();
    footprints.judge(tasks, length) && is_served
}
