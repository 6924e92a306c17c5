//! `tenderbus bench`: how fast a market of echo agents is on this machine and disk.

mod loads;
mod trial;

use std::process::ExitCode;
use std::time::Duration;

use indicatif::HumanCount;
use serde::Serialize;
use tenderbus_service::{Failure, on_signal};

use self::loads::{Latencies, Load};
use self::trial::Trial;
use crate::app::{App, Outcome};
use crate::terminal::{Output, counted, note};

#[derive(clap::Args)]
pub struct Args {
    /// How many tasks each rate is measured on
    #[arg(long, value_name = "N", default_value_t = 200_000, value_parser = clap::value_parser!(u32).range(100..=1_000_000))]
    tasks: u32,
    /// How many echo agents bid
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=500))]
    agents: u32,
    /// How many tasks each agent does at once
    #[arg(long, value_name = "N", default_value_t = 1_024, value_parser = clap::value_parser!(u32).range(1..=65_536))]
    slots: u32,
}

#[derive(Serialize)]
struct Figures {
    batch_per_second: f64,
    calls_per_second: f64,
    http_per_second: f64,
    alone: Latencies,
    half_load: Latencies,
}

pub async fn run(app: &App, args: Args) -> Outcome {
    let interrupt = on_signal()?;
    note(format_args!(
        "Measuring checked tasks on {} in a temporary market, with a sync on every write.",
        counted(args.agents, "echo agent")
    ));
    let mut trial = Trial::start(&app.options.data, args.agents, args.slots)?;
    let measuring = async { measure(trial.load().await?, args.tasks as usize).await };
    let figures = interrupt.run_until_cancelled(measuring).await;
    trial.stop().await;
    let Some(figures) = figures.transpose()? else {
        return Ok(ExitCode::FAILURE);
    };
    let mut output = Output::new();
    if app.json {
        output.json(&figures)?;
    } else {
        output.table(&["MEASURE", "RESULT"], figures.rows())?;
    }
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}

async fn measure(load: Load, tasks: usize) -> Result<Figures, Failure> {
    let alone = load.one_at_a_time(tasks.min(1_000)).await?;
    let calls_per_second = load.by_calls(tasks).await?;
    let pause = Duration::from_secs_f64(2.0 / calls_per_second);
    Ok(Figures {
        alone,
        calls_per_second,
        half_load: load.steadily(tasks, pause).await?,
        batch_per_second: load.as_batch(tasks).await?,
        http_per_second: load.over_http(tasks / 4).await?,
    })
}

impl Figures {
    fn rows(&self) -> [[String; 2]; 5] {
        let rate = |rate: f64| format!("{} tasks a second", HumanCount(rate as u64));
        let time = |it: &Latencies| format!("p50 {:.2} ms, p99 {:.2} ms", it.p50_ms, it.p99_ms);
        [
            ("One batch", rate(self.batch_per_second)),
            ("The SDK, one task a call", rate(self.calls_per_second)),
            ("POST /v1/tasks", rate(self.http_per_second)),
            ("Submit to result, one in flight", time(&self.alone)),
            ("The same at half the SDK's rate", time(&self.half_load)),
        ]
        .map(|(measure, result)| [measure.to_owned(), result])
    }
}
