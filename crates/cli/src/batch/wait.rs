//! Submitting rows and seeing them through.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use tenderbus_client::{Client, News, Update, Updates};
use tenderbus_core::admission::nearest;
use tenderbus_core::domain;
use tenderbus_core::market::outlook;
use tenderbus_formats::task_file::TaskFile;
use tenderbus_proto::{Admission, Overview, Reason, ReasonCode, Receipt, State, Task, TaskSpec};
use tenderbus_service::Failure;
use tokio_util::sync::CancellationToken;

use super::Input;
use super::out::OutFile;
use super::progress::{Bounds, Budget, Progress};
use super::results::{Destination, Results};
use super::summary::Summary;
use crate::app::{App, Outcome};
use crate::market::{Market, failure};
use crate::records::Fetched;
use crate::terminal::note;

const BAD_INPUT: u8 = 2;

const REFRESH: Duration = Duration::from_millis(200);

/// After a drain, how long the last results get to reach this process.
const LAST_RESULTS: Duration = Duration::from_millis(300);

/// `--out` is rewritten no more often than this, and for at most a fiftieth of the time.
const SAVE_INTERVAL: Duration = Duration::from_secs(2);
const SAVE_PAUSE_FACTOR: u32 = 50;

/// Submits the rows, prints their records and a summary, and writes `--out`, also if interrupted.
pub async fn submit_and_wait(
    app: &App,
    market: &Market,
    overview: &Overview,
    mut input: Input,
    interrupt: &CancellationToken,
) -> Outcome {
    let client = &market.client;
    let Some(submission) = interrupt
        .run_until_cancelled(input.take_submission(client, true))
        .await
        .transpose()?
    else {
        return Ok(ExitCode::FAILURE);
    };
    if !market.is_ours() {
        note_unserved(overview, &submission.tasks);
    }
    let bounds = bounds(app, overview, &input, &submission.tasks);
    let mut watch = Watch::new(app, overview, &input, &submission.tasks, bounds);
    let stop = interrupt.child_token();
    let wind_down = async {
        stop.cancelled().await;
        if market.is_ours() {
            note("Stopping: the work in hand may finish. Interrupt again to stop at once.");
            market.drain().await;
            tokio::time::sleep(LAST_RESULTS).await;
        }
    };
    let followed = tokio::select! {
        followed = market.attend(watch.follow(client, client.submit_all(submission), &stop)) => followed,
        () = wind_down => Ok(()),
    };
    let followed = match followed {
        Err(refusal) if watch.summary.settled == 0 && refusal.status() == BAD_INPUT => {
            return Err(refusal);
        }
        followed => followed,
    };
    let finished = watch.finish(market.is_ours());
    followed.and(finished)
}

/// A running market waits a while for an agent to join, and a slip of the pen should not pass for that.
fn note_unserved(overview: &Overview, tasks: &[TaskSpec]) {
    let served = overview.agents.iter().flat_map(|it| &it.profile.domains);
    let served = Vec::from_iter(served.cloned());
    let mut work = tasks
        .iter()
        .filter(|it| it.vote.is_none() && it.plan.is_none());
    if let Some(task) = work.find(|it| domain::specificity(&served, &it.domain).is_none()) {
        let hint =
            nearest(&task.domain, &served).map(|it| format!("; the nearest known is {it:?}"));
        note(format_args!(
            "note: waiting for an agent that serves {:?}{}",
            task.domain,
            hint.unwrap_or_default()
        ));
    }
}

fn bounds(app: &App, overview: &Overview, input: &Input, tasks: &[TaskSpec]) -> Bounds {
    let defaults = app
        .config()
        .map(|config| config.market.defaults)
        .unwrap_or_default();
    Bounds {
        budget: Budget::of(input, overview),
        deadline: outlook::longest_deadline(tasks, &defaults),
    }
}

/// What is remembered of a row once its task has been handed over.
struct Row {
    id: String,
    prompt_bytes: usize,
    is_kept: bool,
    is_settled: bool,
}

struct Watch<'a> {
    batch: &'a str,
    file: &'a TaskFile,
    out: Option<&'a OutFile>,
    rows: Vec<Row>,
    results: Results,
    summary: Summary,
    progress: Progress,
    next_save: Instant,
    saved_rows: u64,
}

impl<'a> Watch<'a> {
    fn new(
        app: &App,
        overview: &Overview,
        input: &'a Input,
        tasks: &[TaskSpec],
        bounds: Bounds,
    ) -> Self {
        let row = |task: &TaskSpec| Row {
            id: task.id.clone(),
            prompt_bytes: task.prompt.text.len(),
            is_kept: false,
            is_settled: false,
        };
        let destination = Destination {
            json: app.json,
            file: input.out.is_some(),
        };
        Self {
            batch: &input.batch,
            file: &input.file,
            out: input.out.as_ref(),
            rows: tasks.iter().map(row).collect(),
            results: Results::new(&input.batch, tasks, destination),
            summary: Summary::new(tasks.len(), &overview.agents),
            progress: Progress::new(tasks.len(), bounds),
            next_save: Instant::now() + SAVE_INTERVAL,
            saved_rows: 0,
        }
    }

    /// Takes in news until every row has settled. It cancels `stop` if nobody reads the results.
    async fn follow(
        &mut self,
        client: &Client,
        mut updates: Updates,
        stop: &CancellationToken,
    ) -> Result<(), Failure> {
        let mut refresh = tokio::time::interval(REFRESH);
        loop {
            let news = tokio::select! {
                news = updates.next() => news,
                _ = refresh.tick() => {
                    self.refresh();
                    continue;
                }
            };
            let Some(news) = news else {
                return Ok(());
            };
            for update in news.map_err(failure)? {
                self.take_in(client, update, stop.is_cancelled()).await?;
            }
            if self.results.has_next() {
                self.progress.suspend(|| self.results.pass_on())?;
            }
            self.progress.warn(&self.summary);
            if self.results.is_unread() {
                stop.cancel();
            }
        }
    }

    async fn take_in(
        &mut self,
        client: &Client,
        update: Update,
        is_stopping: bool,
    ) -> Result<(), Failure> {
        let is_alone = self.rows.len() == 1;
        let Some(row) = self
            .rows
            .get_mut(update.index)
            .filter(|row| !row.is_settled)
        else {
            return Ok(());
        };
        let task = match update.news {
            // With its agents gone, a one-shot market gives up on what is left. The next run does it.
            News::Settled(task) if is_stopping && is_given_up(&task) => return Ok(()),
            News::Settled(task) => task,
            News::Accepted(Receipt {
                refusal: Some(refusal),
                ..
            }) if is_alone => return Err(Failure::bad_input(refusal.message)),
            News::Accepted(Receipt {
                refusal: Some(refusal),
                ..
            }) => refused(self.batch, &row.id, refusal.message),
            News::Accepted(receipt) => {
                row.is_kept = receipt.admission() == Admission::Kept;
                return Ok(());
            }
        };
        let task = if self.results.needs_texts() {
            Fetched::new(client, task).await?
        } else {
            Fetched(task)
        };
        row.is_settled = true;
        self.summary.add(&task.0, row.prompt_bytes, row.is_kept);
        if !row.is_kept {
            self.progress.observe(&task.0);
        }
        self.results.settle(update.index, task);
        Ok(())
    }

    fn refresh(&mut self) {
        self.progress.show(&self.summary);
        let now = Instant::now();
        if now >= self.next_save && self.summary.settled > self.saved_rows {
            if let Err(failure) = self.save() {
                tracing::warn!("{failure}");
            }
            self.saved_rows = self.summary.settled;
            self.next_save = Instant::now() + SAVE_INTERVAL.max(now.elapsed() * SAVE_PAUSE_FACTOR);
        }
    }

    fn save(&self) -> Result<(), Failure> {
        self.out
            .map_or(Ok(()), |out| out.write(self.file, &self.results.all()))
    }

    fn finish(mut self, is_our_market: bool) -> Outcome {
        // An earlier run's file is worth more than one with no result in it.
        let has_results = self.summary.settled > 0 || self.rows.is_empty();
        let saved = if has_results { self.save() } else { Ok(()) };
        let took = self.progress.elapsed();
        drop(self.progress);
        self.results.finish()?;
        saved?;
        let mut lines = self.summary.lines(took);
        lines.extend(
            self.out
                .filter(|_| has_results)
                .map(|out| format!("Results are in {}.", out.path.display())),
        );
        if self.summary.settled < self.summary.rows {
            lines.push(match is_our_market {
                true => "The rest is kept: run the same command again to go on.".into(),
                false => "What the market has accepted goes on there; `tenderbus cancel` stops it."
                    .into(),
            });
        }
        self.results.print_summary(&lines.join("\n"))?;
        Ok(if self.summary.done == self.summary.rows {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }
}

fn is_given_up(task: &Task) -> bool {
    let code = task.reason.as_ref().map(Reason::code);
    matches!(code, Some(ReasonCode::Unavailable | ReasonCode::NoBids))
}

/// The record of a row that the market would not take, although it passed the same test here.
fn refused(batch: &str, id: &str, message: String) -> Box<Task> {
    Box::new(Task {
        batch: batch.into(),
        spec: TaskSpec {
            id: id.into(),
            ..TaskSpec::default()
        },
        state: State::Failed.into(),
        reason: Some(Reason::new(ReasonCode::Invalid, message)),
        ..Task::default()
    })
}
