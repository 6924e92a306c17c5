//! A plan's record, on stdout and in `--out`.

use std::fs;
use std::io;
use std::path::Path;

use tenderbus_client::Client;
use tenderbus_formats::plan::PlanReport;
use tenderbus_proto::Task;
use tenderbus_service::Failure;

use crate::market::failure;
use crate::records;
use crate::terminal::{Output, note};
use crate::whole_file;

/// Prints a plan with its steps, and writes its result to `out`.
pub async fn print(
    client: &Client,
    mut plan: Task,
    as_json: bool,
    out: Option<&Path>,
) -> Result<(), Failure> {
    client.fetch_texts(&mut plan).await.map_err(failure)?;
    let steps = client.steps(&plan).await.map_err(failure)?;
    let folder = client.folder(&plan.spec).await.map_err(failure)?;
    let report = PlanReport::new(plan, steps, folder);

    let mut output = Output::new();
    if as_json {
        output.json(&report.to_json())?;
    } else {
        describe(&mut output, &report, out.is_none())?;
    }
    output.flush()?;
    if let Some(out) = out {
        write(out, &report).map_err(|error| {
            Failure::other(format!(
                "cannot write {}: {error}; the result is kept, so run this again",
                out.display()
            ))
        })?;
        note(format_args!("The result is in {}.", out.display()));
    }
    Ok(())
}

/// Refuses a path that could not be written.
pub fn check_out(out: &Path, plan: &Path) -> Result<(), Failure> {
    let real = |path: &Path| fs::canonicalize(path).ok();
    let problem = if out.is_dir() || (real(out).is_some() && real(out) == real(plan)) {
        Some("name a file for the result, such as result.md".to_owned())
    } else {
        let checked = whole_file::check_folder(whole_file::folder_of(out));
        checked.err().map(|error| error.to_string())
    };
    problem.map_or(Ok(()), |it| {
        Err(Failure::bad_input(format!("--out {}: {it}", out.display())))
    })
}

fn describe(output: &mut Output, report: &PlanReport, with_result: bool) -> io::Result<()> {
    let row = |step: &Task| {
        let agent = report.agent(step).unwrap_or_default();
        let outcome = records::outcome(step);
        [
            PlanReport::name(step).into(),
            step.state().name().into(),
            agent.into(),
            step.cost.to_string(),
            outcome,
        ]
    };
    output.table(
        &["STEP", "STATE", "AGENT", "COST", "RESULT"],
        report.steps.iter().map(row),
    )?;
    let plan = &report.plan;
    output.line(format_args!(
        "\n{}: {}, cost {}",
        plan.spec.id,
        plan.state().name(),
        plan.cost
    ))?;
    if with_result {
        output.line(format_args!("\n{}", report.to_markdown().trim_end()))?;
    }
    Ok(())
}

fn write(out: &Path, report: &PlanReport) -> io::Result<()> {
    let is_json = out
        .extension()
        .is_some_and(|it| it == "json" || it == "jsonl");
    let text = if is_json {
        format!("{}\n", report.to_json())
    } else {
        report.to_markdown()
    };
    whole_file::replace(out, |file| file.write_all(text.as_bytes()))
}
