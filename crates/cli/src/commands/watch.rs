//! `tenderbus watch`.

use std::process::ExitCode;

use serde::Serialize;
use tenderbus_proto::event::Change;
use tenderbus_proto::{Event, Follow, Money, Reason};
use tenderbus_service::{Failure, on_signal};

use crate::app::{App, Outcome};
use crate::batch;
use crate::market::{Market, failure};
use crate::terminal::{Output, one_line};

#[derive(clap::Args)]
pub struct Args {
    /// Only this batch
    #[arg(long, value_name = "NAME")]
    batch: Option<String>,
    /// Begin with the oldest event that is kept, and not with the next one
    #[arg(long)]
    from_start: bool,
}

/// An event as users see it.
#[derive(Default, Serialize)]
struct Line<'a> {
    at: String,
    event: &'static str,
    id: Option<&'a str>,
    batch: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_dollars")]
    amount: Option<Money>,
    #[serde(skip_serializing_if = "String::is_empty")]
    note: String,
}

pub async fn run(app: &App, args: Args) -> Outcome {
    let shutdown = on_signal()?;
    shutdown
        .run_until_cancelled(follow(app, args))
        .await
        .transpose()?;
    Ok(ExitCode::SUCCESS)
}

async fn follow(app: &App, args: Args) -> Result<(), Failure> {
    let client = Market::join(app).await?.client;
    let mut after = if args.from_start {
        0
    } else {
        client.overview().await.map_err(failure)?.position
    };
    // The batch need not exist yet.
    let batches = args
        .batch
        .map(|name| [batch::default_name(app, name.as_ref()), name]);
    let is_wanted = |event: &&Event| {
        batches
            .as_ref()
            .is_none_or(|names| names.contains(&event.name.batch))
    };
    let mut output = Output::new();
    while !output.is_closed() {
        let feed = client
            .follow(Follow {
                after,
                ..Follow::default()
            })
            .await
            .map_err(failure)?;
        for line in feed.events.iter().filter(is_wanted).filter_map(Line::new) {
            if app.json {
                output.json(&line)?
            } else {
                output.line(line.for_people())?
            }
        }
        output.flush()?;
        after = feed.through;
    }
    Ok(())
}

impl<'a> Line<'a> {
    /// `None` for the journal's own bookkeeping.
    fn new(event: &'a Event) -> Option<Self> {
        let unless_empty = |text: &'a str| Some(text).filter(|text| !text.is_empty());
        let mut line = Self {
            at: event.at.to_string(),
            id: unless_empty(&event.name.id),
            batch: unless_empty(&event.name.batch),
            ..Self::default()
        };
        line.event = line.take_in(event.change.as_ref()?)?;
        Some(line)
    }

    /// Fills in the details of `change`, and returns its name.
    fn take_in(&mut self, change: &'a Change) -> Option<&'static str> {
        let because = |reason: &Reason| format!("{}: {}", reason.code().name(), reason.message);
        let (name, note) = match change {
            Change::Submitted(task) => ("submitted", task.spec.domain.clone()),
            Change::Awarded(attempt) => {
                (self.agent, self.amount) = (Some(attempt.agent.as_str()), Some(attempt.quote));
                ("awarded", String::new())
            }
            Change::Withdrawn(cause) => ("withdrawn", cause.clone()),
            Change::Delivered(_) => ("delivered", String::new()),
            Change::Charged(charged) => {
                (self.agent, self.amount) = (Some(charged.agent.as_str()), Some(charged.amount));
                ("charged", charged.wallet.clone())
            }
            Change::Judged(judged) => {
                self.verdict = Some(judged.verdict().name());
                ("judged", judged.note.clone())
            }
            Change::Settled(settlement)
                if settlement.action() == tenderbus_proto::Action::RefundRepost =>
            {
                ("reposted", String::new())
            }
            Change::Reviewed(reviewed) if reviewed.request.is_some() => {
                ("sent_back", String::new())
            }
            Change::Reviewed(_) => ("reviewed", String::new()),
            Change::Tallied(tally) => {
                ("decision_reached", tally.winner.clone().unwrap_or_default())
            }
            Change::Held(held) => ("held", because(&held.reason)),
            Change::Stopping(reason) => ("stopping", because(reason)),
            Change::Ended(task) => {
                (self.state, self.agent, self.amount) =
                    (Some(task.state().name()), task.agent(), Some(task.cost));
                self.verdict = task.attempts.last().map(|attempt| attempt.verdict().name());
                (
                    "ended",
                    task.reason.as_ref().map(because).unwrap_or_default(),
                )
            }
            Change::Funded(funded) => {
                self.amount = Some(funded.amount);
                ("funded", funded.wallet.clone())
            }
            Change::Budgeted(budget) => {
                self.amount = Some(*budget);
                ("budgeted", String::new())
            }
            Change::Registered(profile) => {
                self.agent = Some(&profile.name);
                ("registered", profile.domains.join(", "))
            }
            _ => return None,
        };
        self.note = note;
        Some(name)
    }

    fn for_people(&self) -> String {
        let time = self.at.get(11..).unwrap_or(&self.at);
        let subject = one_line(self.id.or(self.batch).unwrap_or("-"), 40);
        let amount = self.amount.map(|amount| amount.to_string());
        let details = [
            self.agent,
            self.verdict,
            amount.as_deref(),
            Some(&self.note),
        ];
        let details = one_line(
            &Vec::from_iter(details.into_iter().flatten()).join(" "),
            200,
        );
        format!(
            "{time}  {subject:<14} {:<10} {details}",
            self.state.unwrap_or(self.event)
        )
    }
}

fn as_dollars<S: serde::Serializer>(
    amount: &Option<Money>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    amount.map(Money::dollars).serialize(serializer)
}
