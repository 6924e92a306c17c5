//! `tenderbus backtest`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use serde_json::{Value, json};
use tenderbus_backtest::{
    Estimate, Outcomes, Policy, Review, Scenario, Study, Summary, Sweep, Terms, chart, file,
};
use tenderbus_formats::explanation::{dollars, percent};
use tenderbus_formats::{Fault, Field, terms};
use tenderbus_proto::{Money, Weights};
use tenderbus_service::Failure;

use crate::app::{self, App, Outcome};
use crate::batch;
use crate::terminal::{Output, counted, note};

const FIGURES: [&str; 3] = ["SOLVED", "COST PER TASK", "COST PER SOLVED"];

#[derive(clap::Args)]
pub struct Args {
    /// Rows of task,domain,agent,success,cost_usd[,confidence]; - for stdin
    file: PathBuf,
    /// How many shuffles to average over
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    seeds: u32,
    /// The seed of the first shuffle
    #[arg(long, value_name = "N", default_value_t = 0)]
    first_seed: u32,
    /// How many times a failed task is auctioned again
    #[arg(long, value_name = "N", default_value_t = Terms::default().reposts)]
    reposts: u32,
    /// What a good result is worth [default: derived from the bids]
    #[arg(long, value_name = "DOLLARS", value_parser = app::dollars)]
    value: Option<Money>,
    /// balanced, fast, cheap, or JSON with alpha, beta and gamma
    #[arg(long, default_value = "balanced", value_parser = |text: &str| terms::weights(&Field::plain("weights", text)))]
    weights: Weights,
    /// The share of wrong results that the check passes
    #[arg(long, value_name = "SHARE", default_value = "0", value_parser = share)]
    false_pass: f64,
    /// The share of right results that the check fails
    #[arg(long, value_name = "SHARE", default_value = "0", value_parser = share)]
    false_fail: f64,
    /// What each check costs
    #[arg(long, value_name = "DOLLARS", default_value = "0", value_parser = app::dollars)]
    review_cost: Money,
    /// Add liar, renaming-liar, newcomer or decline; may be given more than once
    #[arg(long, value_name = "NAME", value_parser = scenario)]
    scenario: Vec<Scenario>,
    /// Give each shuffle only this many agents, drawn at random
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pool: Option<u16>,
    /// Draw cost against the solved share, over a range of values
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

fn share(text: &str) -> Result<f64, Fault> {
    Field::plain("share", text).share()
}

fn scenario(text: &str) -> Result<Scenario, Fault> {
    Field::plain("scenario", text)
        .choice(&Scenario::ALL.map(|scenario| (scenario.name(), scenario)))
}

impl Args {
    fn study(&self) -> Study {
        let first = u64::from(self.first_seed);
        Study {
            seeds: first..first + u64::from(self.seeds),
            terms: Terms {
                reposts: self.reposts,
                value: self.value,
                weights: self.weights,
                review: Review {
                    false_pass: self.false_pass,
                    false_fail: self.false_fail,
                    cost: self.review_cost,
                },
            },
            pool: self.pool.map(usize::from),
            scenarios: self.scenario.clone(),
        }
    }
}

pub fn run(app: &App, args: &Args) -> Outcome {
    let (outcomes, study) = (read(&args.file)?, args.study());
    if outcomes.coverage() < 1.0 {
        note(format_args!(
            "Rows fill {:.1}% of the table of tasks and agents. An agent without a row does not bid, \
             so the policies differ less than they would live.",
            100.0 * outcomes.coverage()
        ));
    }
    let summaries = Policy::ALL.map(|policy| study.run(&outcomes, policy));
    let needs_sweep = args.svg.is_some() || !app.json;
    let sweep = if needs_sweep {
        Sweep::run(&study, &outcomes)
    } else {
        Sweep::default()
    };
    if let Some(path) = &args.svg {
        fs::write(path, chart(&summaries, &sweep)).map_err(|error| {
            Failure::bad_input(format!("cannot write {}: {error}", path.display()))
        })?;
    }
    let mut output = Output::new();
    if app.json {
        summaries
            .iter()
            .try_for_each(|summary| output.json(&record(summary)))?;
    } else {
        print_policies(&mut output, &outcomes, args, &summaries)?;
        print_sweep(&mut output, &sweep)?;
    }
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn read(path: &Path) -> Result<Outcomes, Failure> {
    file::read(&path.display().to_string(), &batch::read(path)?).map_err(Failure::bad_input)
}

fn record(summary: &Summary) -> Value {
    json!({
        "policy": summary.policy.name(),
        "solved": summary.solved.mean,
        "cost_per_task": summary.cost_per_task.mean,
        "cost_per_solved": summary.cost_per_solved.map(|cost| cost.mean),
        "solved_margin": summary.solved.margin,
        "cost_per_task_margin": summary.cost_per_task.margin,
        "cost_per_solved_margin": summary.cost_per_solved.map(|cost| cost.margin),
        "scenario_share": summary.focus_share,
    })
}

fn print_policies(
    output: &mut Output,
    outcomes: &Outcomes,
    args: &Args,
    summaries: &[Summary],
) -> io::Result<()> {
    output.line(format_args!(
        "{}, {}, {}; ± is a 95% interval.\n",
        counted(outcomes.task_count(), "task"),
        counted(outcomes.agent_count(), "agent"),
        counted(args.seeds, "shuffle"),
    ))?;
    let focus = args
        .scenario
        .last()
        .map(|scenario| scenario.focus().to_uppercase());
    let header: Vec<_> = ["POLICY"]
        .into_iter()
        .chain(FIGURES)
        .chain(focus.as_deref())
        .collect();
    let policy_row = |summary: &Summary| {
        row(summary.policy.name().into(), summary).chain(summary.focus_share.map(percent))
    };
    output.table(&header, summaries.iter().map(policy_row))
}

fn print_sweep(output: &mut Output, sweep: &Sweep) -> io::Result<()> {
    let Some(suggested) = sweep.suggestion() else {
        return Ok(());
    };
    output.line("\nThe learned rule at each value, over the first few shuffles:\n")?;
    let rows = sweep
        .points
        .iter()
        .map(|point| row(point.value.to_string(), &point.summary));
    output.table(&[&["VALUE"][..], &FIGURES].concat(), rows)?;
    output.line(format_args!(
        "\nSuggested: value = {}, the cheapest that solves within one point of the best.",
        suggested.value.dollars()
    ))
}

fn row(title: String, summary: &Summary) -> impl Iterator<Item = String> + use<> {
    let cost = |cost: Estimate| {
        format!(
            "{} ± {}",
            dollars(cost.mean),
            percent(cost.margin / cost.mean.max(f64::MIN_POSITIVE))
        )
    };
    let Estimate { mean, margin } = summary.solved;
    [
        title,
        format!("{:.1}% ± {:.1}", 100.0 * mean, 100.0 * margin),
        cost(summary.cost_per_task),
        summary.cost_per_solved.map_or_else(|| "-".into(), cost),
    ]
    .into_iter()
}
