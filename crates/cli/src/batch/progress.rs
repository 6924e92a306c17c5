//! How a batch is getting on, and where that is heading.

use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use tenderbus_proto::{Money, Overview, Span, Task};

use super::Input;
use super::summary::Summary;
use crate::terminal::{note, roughly};

/// How often a line is logged where there is no terminal to draw on.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

/// How many worked rows a forecast rests on at least.
const LEAST_SAMPLE: u64 = 5;

/// What the batch must stay within.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub budget: Option<Budget>,
    /// The latest deadline of any row.
    pub deadline: Span,
}

/// A batch's budget, as a run finds it.
#[derive(Clone, Copy)]
pub struct Budget {
    pub cap: Money,
    spent: Money,
}

impl Budget {
    /// The one that `--budget` gives, or else the one that stands from an earlier run.
    pub fn of(input: &Input, overview: &Overview) -> Option<Self> {
        let batch = overview
            .batches
            .iter()
            .find(|batch| batch.name == input.batch);
        Some(Self {
            cap: input.budget.or(batch.and_then(|batch| batch.budget))?,
            spent: batch.map(|batch| batch.totals.spent).unwrap_or_default(),
        })
    }

    pub fn left(self) -> Money {
        (self.cap - self.spent).max(Money::ZERO)
    }
}

/// The rows that agents have worked on in this run. Kept and refused ones say nothing of the pace.
#[derive(Clone, Copy, Default)]
struct Sample {
    rows: u64,
    cost: Money,
}

/// The rest of the run, at the pace so far.
#[derive(Clone, Copy)]
struct Outlook {
    cost: Money,
    time: Span,
}

pub struct Progress {
    bar: ProgressBar,
    bounds: Bounds,
    sample: Sample,
    started: Instant,
    logged: Instant,
    has_warned_of_budget: bool,
    has_warned_of_deadline: bool,
}

impl Progress {
    pub fn new(rows: usize, bounds: Bounds) -> Self {
        let style = ProgressStyle::with_template("{bar:24} {wide_msg}");
        Self {
            bar: ProgressBar::new(rows as u64)
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())),
            bounds,
            sample: Sample::default(),
            started: Instant::now(),
            logged: Instant::now(),
            has_warned_of_budget: false,
            has_warned_of_deadline: false,
        }
    }

    pub fn elapsed(&self) -> Span {
        self.started.elapsed().into()
    }

    /// Counts a row that has settled in this run.
    pub fn observe(&mut self, task: &Task) {
        if !task.attempts.is_empty() {
            self.sample.rows += 1;
            self.sample.cost += task.cost;
        }
    }

    pub fn show(&mut self, summary: &Summary) {
        let line = line(summary, self.outlook(summary));
        if self.bar.is_hidden() && self.logged.elapsed() >= LOG_INTERVAL {
            self.logged = Instant::now();
            note(&line);
        }
        self.bar.set_position(summary.settled);
        self.bar.set_message(line);
    }

    /// Says so, once, if the budget or the deadline will not be met.
    pub fn warn(&mut self, summary: &Summary) {
        if let Some(outlook) = self.outlook(summary) {
            self.warn_of_budget(summary.spent + outlook.cost);
            self.warn_of_deadline(outlook.time);
        }
    }

    /// Runs `print` with the bar out of its way.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }

    fn outlook(&self, summary: &Summary) -> Option<Outlook> {
        self.sample
            .outlook(summary.rows - summary.settled, self.elapsed())
    }

    fn warn_of_budget(&mut self, this_run: Money) {
        let Some(Budget { cap, spent }) = self.bounds.budget.filter(|_| !self.has_warned_of_budget)
        else {
            return;
        };
        let total = spent + this_run;
        if total > cap {
            self.has_warned_of_budget = true;
            let total = roughly(total);
            self.suspend(|| note(format_args!(
                "warning: at this rate the batch costs about {total}, over its budget of {cap}. Rows past \
                 the budget will fail, and a run with a higher --budget takes them up."
            )));
        }
    }

    fn warn_of_deadline(&mut self, time_to_go: Span) {
        let (deadline, elapsed) = (self.bounds.deadline.secs_f64(), self.elapsed().secs_f64());
        let total = elapsed + time_to_go.secs_f64();
        // The market paces a backlog to end near its deadline, and the first moments are noise.
        let is_telling = elapsed >= (deadline / 20.0).min(60.0) && total > 1.1 * deadline;
        if is_telling && !self.has_warned_of_deadline {
            self.has_warned_of_deadline = true;
            let (total, deadline) = (coarse(Span::from_secs_f64(total)), self.bounds.deadline);
            self.suspend(|| note(format_args!(
                "warning: at this rate the batch takes about {total}, past its deadline of {deadline}. Add \
                 agents or slots, or give a later --deadline."
            )));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

impl Sample {
    fn outlook(self, rows_to_go: u64, elapsed: Span) -> Option<Outlook> {
        (self.rows >= LEAST_SAMPLE && rows_to_go > 0).then(|| Outlook {
            cost: self.cost.scaled(rows_to_go, self.rows),
            time: Span::from_secs_f64(elapsed.secs_f64() * rows_to_go as f64 / self.rows as f64),
        })
    }
}

fn line(summary: &Summary, outlook: Option<Outlook>) -> String {
    let mut parts = vec![format!(
        "{}/{}",
        HumanCount(summary.settled),
        HumanCount(summary.rows)
    )];
    if summary.done < summary.settled {
        parts.push(format!(
            "{} not done",
            HumanCount(summary.settled - summary.done)
        ));
    }
    parts.push(format!("{} spent", roughly(summary.spent)));
    if let Some(Outlook { cost, time }) = outlook {
        parts.push(format!(
            "forecast {}, {} to go",
            roughly(summary.spent + cost),
            coarse(time)
        ));
    }
    parts.join(" · ")
}

/// An estimated time: to the second, or to the minute beyond ten minutes.
pub fn coarse(time: Span) -> Span {
    let step = if time > Span::from_secs(600) {
        60_000_000
    } else {
        1_000_000
    };
    Span::from_micros(time.micros().div_ceil(step).saturating_mul(step))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_forecasts_from_the_rows_that_were_worked_on() {
        let mut summary = Summary::new(2000, &[]);
        (summary.settled, summary.done, summary.spent) = (1100, 1099, Money::from_whole_dollars(1));
        let sample = Sample {
            rows: 100,
            cost: summary.spent,
        };
        let expected = "1,100/2,000 · 1 not done · $1.00 spent · forecast $10.00, 1h 30m to go";
        assert_eq!(
            line(&summary, sample.outlook(900, Span::from_secs(600))),
            expected
        );
    }
}
