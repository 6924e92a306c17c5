//! `--dry-run`: what the rows would cost, and how long they would take.

use std::collections::HashMap;
use std::process::ExitCode;

use indicatif::HumanCount;
use serde_json::json;
use tenderbus_core::forecast::{Forecast, Share, Supply, forecast};
use tenderbus_core::market::outlook::{self, Prospect};
use tenderbus_core::reputation::Reputation;
use tenderbus_core::vote::Poll;
use tenderbus_proto::limits::MAX_INLINE;
use tenderbus_proto::{AgentStatus, Body, List, Money, Overview, Span, Task, TaskSpec, Verdict};
use tenderbus_service::config::Config;
use tenderbus_service::{Failure, broker};

use super::progress::{Budget, coarse};
use super::{Input, attachments};
use crate::app::{App, Outcome};
use crate::market::{Market, failure};
use crate::terminal::{Output, counted, roughly};

/// What the market knows of the batch and its agents.
#[derive(Default)]
struct History {
    overview: Overview,
    reputation: Reputation,
    /// How many rows have results that would stand.
    kept: usize,
    trials: HashMap<String, Trial>,
}

/// One agent's attempts in the batch.
#[derive(Default)]
struct Trial {
    attempts: u64,
    cost: Money,
    micros: u64,
}

struct Report {
    rows: usize,
    /// Rows whose reviews and revisions will cost more than is forecast.
    reviewed: usize,
    kept: usize,
    budget: Option<Budget>,
    forecast: Forecast,
}

pub async fn dry_run(app: &App, config: &Config, mut input: Input) -> Outcome {
    let has_market = app.options.nats.is_some() || broker::has_market(&app.options.data);
    let history = if has_market || Market::join_if_running(app).await.is_some() {
        app.with_market(async |market| History::recall(market, &mut input).await)
            .await?
    } else {
        config.require_agents()?;
        prepare(&mut input, &config.catalog())?;
        History::default()
    };
    let agents = history.agents(config);
    let prospects: Vec<_> = agents
        .iter()
        .map(|agent| history.prospect(agent, config))
        .collect();
    let supplies: Vec<_> = agents.iter().map(supply).collect();
    let tasks = std::mem::take(&mut input.file.tasks);
    let (rows, reviewed) = (
        tasks.len(),
        tasks.iter().filter(|task| task.review.is_some()).count(),
    );
    let work: Vec<_> = tasks.into_iter().flat_map(calls_for).collect();
    let loads = outlook::loads(&work, &prospects, &config.market.defaults);
    let report = Report {
        rows: rows + history.kept,
        reviewed,
        kept: history.kept,
        budget: Budget::of(&input, &history.overview),
        forecast: forecast(&loads, &supplies, &history.reputation),
    };
    let mut output = Output::new();
    if app.json {
        output.json(&report.to_json())?
    } else {
        report.print(&mut output)?
    }
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// What agents are asked for a row: its task, or a ballot each if it is a vote.
fn calls_for(mut row: TaskSpec) -> Vec<TaskSpec> {
    let Some(vote) = row.vote.take() else {
        return vec![row];
    };
    let poll = Poll {
        vote: &vote,
        question: &row.prompt.text,
        options: &vote.options,
    };
    let ballot = |(place, voter): (usize, &String)| {
        let mut ballot = TaskSpec {
            prompt: poll.prompt(place).into(),
            errand: Some(Box::default()),
            ..row.clone()
        };
        ballot.terms.get_or_insert_default().agents = vec![voter.clone()];
        ballot
    };
    vote.voters.iter().enumerate().map(ballot).collect()
}

/// Brings the rows into the form in which they would be submitted, and stores nothing.
fn prepare(input: &mut Input, catalog: &tenderbus_proto::Catalog) -> Result<(), Failure> {
    input.validate(catalog)?;
    input.apply_limit();
    attachments::fingerprint(&mut input.file, &input.folder)?;
    input.file.tasks.iter_mut().for_each(fingerprint_texts);
    Ok(())
}

fn fingerprint_texts(task: &mut TaskSpec) {
    let expected = task.check.as_mut().and_then(|check| check.equals.as_mut());
    for body in expected
        .into_iter()
        .chain([&mut task.prompt])
        .filter(|body| body.text.len() > MAX_INLINE)
    {
        let blob = tenderbus_bus::blob::of(body.text.as_bytes());
        *body = Body {
            text: String::new(),
            blob: Some(blob.into()),
        };
    }
}

fn supply(agent: &AgentStatus) -> Supply<'_> {
    Supply {
        agent: &agent.profile.name,
        slots: agent.slots,
        rpm: agent.profile.rpm,
        tpm: agent.profile.tpm,
    }
}

impl History {
    /// Reads the batch's records, and takes the rows whose results would stand out of `input`.
    async fn recall(market: &Market, input: &mut Input) -> Result<Self, Failure> {
        let overview = market.client.overview().await.map_err(failure)?;
        prepare(input, &overview.catalog)?;
        let mut history = Self {
            overview,
            ..Self::default()
        };
        history
            .reputation
            .update(market.client.reputation().await.map_err(failure)?);
        if input.batch.is_empty() {
            return Ok(history);
        }
        let tasks = std::mem::take(&mut input.file.tasks);
        let mut rows: HashMap<_, _> = tasks
            .into_iter()
            .map(|task| (task.id.clone(), task))
            .collect();
        let mut pages = market.client.list(List {
            batch: Some(input.batch.clone()),
            ..List::default()
        });
        while let Some(records) = pages.next().await.map_err(failure)? {
            for record in records {
                history.learn_from(&record);
                let row = rows.get_mut(&record.spec.id);
                if row.is_some_and(|row| outlook::would_keep(&record, row, input.redo)) {
                    rows.remove(&record.spec.id);
                    history.kept += 1;
                }
            }
        }
        input.file.tasks = rows.into_values().collect();
        input.file.tasks.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        Ok(history)
    }

    fn learn_from(&mut self, record: &Task) {
        for attempt in record
            .attempts
            .iter()
            .filter(|attempt| attempt.verdict() != Verdict::Lost)
        {
            if let Some(took) = attempt.took {
                let trial = self.trials.entry(attempt.agent.clone()).or_default();
                trial.attempts += 1;
                trial.cost += attempt.cost;
                trial.micros = trial.micros.saturating_add(took.micros());
            }
        }
    }

    /// The agents that are online, or else those that `run` would start.
    fn agents(&self, config: &Config) -> Vec<AgentStatus> {
        let online = self
            .overview
            .agents
            .iter()
            .filter(|agent| agent.instances > 0);
        let mut agents: Vec<_> = online.cloned().collect();
        for agent in &config.agents {
            if agents.iter().all(|known| known.profile.name != agent.name) {
                agents.push(AgentStatus {
                    profile: agent.profile(),
                    slots: agent.slots,
                    ..AgentStatus::default()
                });
            }
        }
        agents
    }

    fn prospect(&self, agent: &AgentStatus, config: &Config) -> Prospect {
        let (name, tariff) = (&agent.profile.name, agent.profile.tariff);
        let listed = config.agents.iter().find(|listed| listed.name == *name);
        let trial = self.trials.get(name);
        let measured = trial.map(|trial| Span::from_micros(trial.micros / trial.attempts));
        let price_varies = tariff.is_metered() || tariff.reported;
        Prospect {
            profile: agent.profile.clone(),
            confidence: listed.map_or(1.0, |listed| listed.confidence),
            quality: listed.and_then(|listed| listed.quality),
            eta: measured
                .or(self.reputation.typical_time(name))
                .or(listed.and_then(|listed| listed.eta)),
            billed: trial
                .filter(|_| price_varies)
                .map(|trial| trial.cost.scaled(1, trial.attempts)),
        }
    }
}

impl Report {
    fn untimed(&self) -> Vec<&str> {
        let untimed = self.forecast.shares.iter().filter(|share| share.is_untimed);
        untimed.map(|share| share.agent.as_str()).collect()
    }

    fn to_json(&self) -> serde_json::Value {
        let Forecast {
            shares,
            unserved,
            late,
            failed,
        } = &self.forecast;
        let is_timed = self.untimed().is_empty();
        let share = |share: &Share| {
            let seconds = (!share.is_untimed).then(|| share.busy.secs_f64());
            json!({ "agent": share.agent, "attempts": whole(share.attempts), "cost": share.cost.dollars(), "seconds": seconds })
        };
        json!({
            "rows": self.rows,
            "kept": self.kept,
            "cost": self.forecast.cost().dollars(),
            "seconds": is_timed.then(|| self.forecast.time().secs_f64()),
            "within_budget": self.budget.map(|budget| self.forecast.cost() <= budget.left()),
            "within_deadline": (is_timed || whole(*late) > 0).then_some(whole(*late) == 0),
            "reviews_left_out": self.reviewed,
            "unserved": unserved,
            "late": whole(*late),
            "failed": whole(*failed),
            "agents": Vec::from_iter(shares.iter().map(share)),
        })
    }

    fn print(&self, output: &mut Output) -> std::io::Result<()> {
        let row = |share: &Share| {
            let busy = if share.is_untimed {
                "unknown".into()
            } else {
                coarse(share.busy).to_string()
            };
            [
                share.agent.clone(),
                HumanCount(whole(share.attempts)).to_string(),
                roughly(share.cost).to_string(),
                busy,
            ]
        };
        if !self.forecast.shares.is_empty() {
            output.table(
                &["AGENT", "ATTEMPTS", "COST", "BUSY FOR"],
                self.forecast.shares.iter().map(row),
            )?;
            output.line("")?;
        }
        let (to_do, cost) = (
            counted(self.rows - self.kept, "row"),
            roughly(self.forecast.cost()),
        );
        let time = match self.untimed().as_slice() {
            [] => format!(" and take about {}.", coarse(self.forecast.time())),
            names => format!(
                ". The time is unknown, with no timing of {} yet: try a few rows first with --limit.",
                names.join(" and ")
            ),
        };
        output.line(format_args!(
            "Forecast: {to_do} to do ({} kept) would cost about {cost}{time}",
            HumanCount(self.kept as u64)
        ))?;
        self.warnings()
            .iter()
            .try_for_each(|warning| output.line(warning))?;
        output.line("Nothing was submitted or spent.")
    }

    fn warnings(&self) -> Vec<String> {
        let Forecast {
            unserved,
            late,
            failed,
            ..
        } = self.forecast;
        let troubles = [
            (unserved, "would find no agent"),
            (
                self.reviewed as u64,
                "would also pay for peer review and any revisions, which this leaves out",
            ),
            (
                whole(late),
                "would miss the deadline; add agents or slots, or give a later --deadline",
            ),
            (
                whole(failed),
                "may fail every try, by the pass rates known or presumed so far",
            ),
        ];
        let troubles = troubles.into_iter().filter(|(rows, _)| *rows > 0);
        let short = self
            .budget
            .filter(|budget| self.forecast.cost() > budget.left());
        let short = short.map(|budget| {
            format!(
                "That is over the budget: {} of its {} is left.",
                budget.left(),
                budget.cap
            )
        });
        short
            .into_iter()
            .chain(troubles.map(|(rows, what)| format!("{} {what}.", counted(rows, "row"))))
            .collect()
    }
}

fn whole(rows: f64) -> u64 {
    rows.round() as u64
}
