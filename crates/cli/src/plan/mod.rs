//! A plan from the user's file to the market, and its record back.

mod folder;
mod progress;
mod report;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::json;
use tenderbus_client::{News, Submission, Updates};
use tenderbus_formats::plan::{PlanFile, View};
use tenderbus_formats::{Problem, Refused, document};
use tenderbus_proto::{Admission, Attachment, Folder, Message, Overview, State};
use tenderbus_service::{Failure, on_signal};
use tokio_util::sync::CancellationToken;

pub use self::report::print;
use crate::app::{App, Outcome};
use crate::market::{Market, failure};
use crate::terminal::{Output, note};

/// A plan that has been read, and what is to become of it.
pub struct Job {
    pub file: PlanFile,
    pub path: PathBuf,
    /// All but its task.
    pub submission: Submission,
    pub input: Option<PathBuf>,
    pub out: Option<PathBuf>,
    pub is_dry: bool,
}

/// Whether a file is meant as a plan.
pub fn is_plan(path: &Path, bytes: &[u8]) -> bool {
    let is_named_so = path
        .extension()
        .is_some_and(|it| it.eq_ignore_ascii_case("plan"));
    is_named_so || document(bytes).is_ok_and(|text| tenderbus_formats::plan::is_plan(&text))
}

/// The plan in the file at `path`.
pub fn parse(path: &Path, bytes: &[u8]) -> Result<PlanFile, Failure> {
    let text = document(bytes).map_err(|problem| vec![problem]);
    text.and_then(|text| PlanFile::read(&text))
        .map_err(|problems| refusal(path, problems))
}

fn refusal(path: &Path, problems: Vec<Problem>) -> Failure {
    Failure::bad_input(Refused::new(path.display().to_string(), problems))
}

/// One line on a plan's size and cost, or the same as JSON.
pub fn summarize(app: &App, file: &PlanFile) -> Outcome {
    let plan = file.task.plan.clone().unwrap_or_default();
    let most: tenderbus_proto::Money = plan.steps.iter().map(|step| step.amount).sum();
    let (title, steps, budget) = (file.title(), plan.steps.len(), plan.budget);
    let mut output = Output::new();
    if app.json {
        output.json(&json!({"plan": title, "steps": steps, "amount": most.dollars(), "budget": budget.dollars()}))?;
    } else {
        let steps = crate::terminal::counted(steps, "step");
        output.line(format_args!(
            "{title:?} is sound: {steps}, for at most {most} of a budget of {budget}."
        ))?;
    }
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// Prints a plan in that form.
pub fn show(file: &PlanFile, view: View, as_json: bool) -> Outcome {
    let mut output = Output::new();
    if as_json && matches!(view, View::Text | View::Json) {
        output.json(&serde_json::from_str::<serde_json::Value>(
            &file.show(View::Json),
        )?)?;
    } else {
        output.line(file.show(view).trim_end())?;
    }
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}

impl Job {
    /// `tenderbus run`.
    pub async fn run(self, app: &App) -> Outcome {
        let folder = self.prepare(app)?;
        if self.is_dry {
            return summarize(app, &self.file);
        }
        app.on_market(app.config()?, async |market, interrupt| {
            self.see_through(app, market, folder, true, interrupt).await
        })
        .await
    }

    /// `tenderbus submit`.
    pub async fn submit(self, app: &App, waits: bool) -> Outcome {
        let folder = self.prepare(app)?;
        if self.is_dry {
            return summarize(app, &self.file);
        }
        self.see_through(app, &Market::join(app).await?, folder, waits, &on_signal()?)
            .await
    }

    /// Finds what is wrong with `--out` and `--input` before anything is spent.
    fn prepare(&self, app: &App) -> Result<Option<Folder>, Failure> {
        self.out
            .iter()
            .try_for_each(|out| report::check_out(out, &self.path))?;
        let mut skipped = app.private_paths();
        skipped.extend(self.out.clone());
        self.input
            .as_deref()
            .map(|input| folder::read(input, &skipped))
            .transpose()
    }

    async fn see_through(
        mut self,
        app: &App,
        market: &Market,
        folder: Option<Folder>,
        waits: bool,
        interrupt: &CancellationToken,
    ) -> Outcome {
        let client = &market.client;
        let overview = client.overview().await.map_err(failure)?;
        let (admission, mut updates) = self.send(market, &overview, folder, waits).await?;
        let (id, batch) = (&self.file.task.id, &self.submission.batch);
        if !waits {
            return acknowledge(app, id, batch, admission);
        }
        let settled = async {
            match admission {
                Admission::Kept => note(
                    "Its record stands from an earlier run; --retry does its failed steps again, and --fresh all.",
                ),
                _ => progress::follow(client, overview.position, batch, &self.file.task).await?,
            }
            match next(&mut updates).await? {
                News::Settled(plan) => Ok(*plan),
                News::Accepted(_) => Err(Failure::other("the market gave no record of the plan")),
            }
        };
        let Some(plan) = interrupt
            .run_until_cancelled(market.attend(settled))
            .await
            .transpose()?
        else {
            note(match market.is_ours() {
                true => {
                    "Stopping: the work in hand may finish. Run the same command again to go on."
                }
                false => "The plan goes on in the market; `tenderbus cancel` stops it.",
            });
            market.drain().await;
            return Ok(ExitCode::FAILURE);
        };
        let is_done = plan.state() == State::Done;
        print(client, plan, app.json, self.out.as_deref()).await?;
        Ok(if is_done {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }

    /// Returns once the plan is reserved and durable.
    async fn send(
        &mut self,
        market: &Market,
        overview: &Overview,
        folder: Option<Folder>,
        wait: bool,
    ) -> Result<(Admission, Updates), Failure> {
        if folder.is_some() {
            folder::stand_in(self.file.plan_mut(), overview)
                .into_iter()
                .for_each(note);
        }
        let checked = self.file.check(Some(&overview.catalog));
        checked.map_err(|problems| refusal(&self.path, problems))?;
        if let Some(folder) = folder {
            let blob = market
                .client
                .store(folder.encode_to_vec().into())
                .await
                .map_err(failure)?;
            self.file.task.files = vec![Attachment {
                name: "input".into(),
                media_type: Attachment::FOLDER.into(),
                blob,
            }];
        }
        let tasks = vec![self.file.task.clone()];
        let mut updates = market.client.submit_all(Submission {
            tasks,
            wait,
            ..self.submission.clone()
        });
        let News::Accepted(receipt) = next(&mut updates).await? else {
            return Err(Failure::other("the market gave no receipt for the plan"));
        };
        match &receipt.refusal {
            Some(refusal) => Err(Failure::bad_input(format!(
                "{} is refused: {}",
                self.path.display(),
                refusal.message
            ))),
            None => Ok((receipt.admission(), updates)),
        }
    }
}

async fn next(updates: &mut Updates) -> Result<News, Failure> {
    let update = updates
        .next_one()
        .await
        .ok_or_else(|| Failure::other("the market said no more of the plan"))?;
    Ok(update.map_err(failure)?.news)
}

fn acknowledge(app: &App, id: &str, batch: &str, admission: Admission) -> Outcome {
    let (name, phrase) = match admission {
        Admission::Pending => ("pending", "is already under way"),
        Admission::Kept => ("kept", "has a record from before"),
        _ => ("new", "is reserved and under way"),
    };
    let mut output = Output::new();
    if app.json {
        output.json(&json!({"id": id, "batch": batch, "admission": name}))?;
    } else {
        output.line(format_args!(
            "The plan {id:?} {phrase}; `tenderbus status` with that id shows its steps."
        ))?;
    }
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}
