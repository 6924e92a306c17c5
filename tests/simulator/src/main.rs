//! `tenderbus-simulator FIRST COUNT` runs that many seeds.

use std::process::ExitCode;

fn main() -> ExitCode {
    let numbers: Result<Vec<u64>, _> = std::env::args().skip(1).map(|it| it.parse()).collect();
    let Ok(&[first, count]) = numbers.as_deref() else {
        eprintln!("usage: tenderbus-simulator FIRST_SEED COUNT");
        return ExitCode::from(2);
    };
    match tenderbus_simulator::simulate_all(first..first.saturating_add(count)) {
        Ok(events) => {
            println!("{count} seeds kept every invariant, over {events} events");
            ExitCode::SUCCESS
        }
        Err(violation) => {
            eprintln!("{violation}");
            ExitCode::FAILURE
        }
    }
}
