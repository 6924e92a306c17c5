//! `tenderbus plan`: plans before they are submitted.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::ValueEnum;
use clap::builder::PossibleValuesParser;
use tenderbus_client::Client;
use tenderbus_formats::plan::draft::{self, Commission};
use tenderbus_formats::plan::{PlanFile, TEMPLATES, View};
use tenderbus_proto::{Money, Target, TaskSpec, cancel};
use tenderbus_service::Failure;

use crate::app::{App, Outcome, dollars};
use crate::market::failure;
use crate::terminal::{Output, note};
use crate::{batch, plan};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Have a planner agent propose a plan, for you to read, edit and run
    Draft(DraftArgs),
    /// Find every error in a plan
    Check {
        /// A .plan or .json file, or - for stdin
        file: PathBuf,
    },
    /// Print a plan in another form
    Show {
        /// A .plan or .json file, or - for stdin
        file: PathBuf,
        /// The form
        #[arg(long = "as", value_name = "FORM", default_value = "dsl")]
        form: Form,
    },
    /// Print a built-in plan, to edit and run
    Template {
        #[arg(value_parser = PossibleValuesParser::new(TEMPLATES.map(|(name, _)| name)))]
        name: String,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Form {
    Dsl,
    Json,
    Bpmn,
    Svg,
}

#[derive(clap::Args)]
pub struct DraftArgs {
    /// What the plan is to achieve
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    goal: String,
    /// The most that its steps may cost. Drafting is charged apart, and also capped by this
    #[arg(long, value_name = "DOLLARS", value_parser = dollars)]
    budget: Money,
}

pub async fn run(app: &App, command: Command) -> Outcome {
    let read = |file: &PathBuf| plan::parse(file, &batch::read(file)?);
    match command {
        Command::Check { file } => plan::summarize(app, &read(&file)?),
        Command::Show { file, form } => {
            let view = match form {
                Form::Dsl => View::Text,
                Form::Json => View::Json,
                Form::Bpmn => View::Bpmn,
                Form::Svg => View::Svg,
            };
            plan::show(&read(&file)?, view, app.json)
        }
        Command::Template { name } => template(app, &name),
        Command::Draft(args) => {
            app.on_market(app.config()?, async |market, interrupt| {
                let (client, id) = (&market.client, format!("draft-{}", uuid::Uuid::new_v4()));
                let drafting = market.attend(propose(client, &args, &id));
                let Some(draft) = interrupt.run_until_cancelled(drafting).await else {
                    for id in [format!("{id}-1"), format!("{id}-2")] {
                        // The second try may not exist.
                        let _ = client.cancel(cancel::Scope::Task(Target::id(id))).await;
                    }
                    return Ok(ExitCode::FAILURE);
                };
                plan::show(&draft?, View::Text, app.json)
            })
            .await
        }
    }
}

fn template(app: &App, name: &str) -> Outcome {
    let text = TEMPLATES
        .iter()
        .find(|it| it.0 == name)
        .map_or("", |it| it.1);
    if app.json {
        return plan::show(
            &plan::parse(name.as_ref(), text.as_bytes())?,
            View::Json,
            true,
        );
    }
    let mut output = Output::new();
    output.line(text.trim_end())?;
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// Auctions the drafting. An invalid draft goes back to its planner once, with the error.
async fn propose(client: &Client, args: &DraftArgs, id: &str) -> Result<PlanFile, Failure> {
    let agents = client.overview().await.map_err(failure)?.agents;
    let served = draft::served(agents.iter().map(|agent| &agent.profile));
    let commission = Commission {
        goal: &args.goal,
        budget: args.budget,
        is_split: false,
        served: &served,
    };
    let (mut task, mut cost, mut error) = (commission.first_try(), Money::ZERO, String::new());
    for attempt in 1..=2 {
        let record = client
            .run(TaskSpec {
                id: format!("{id}-{attempt}"),
                ..task.clone()
            })
            .await
            .map_err(failure)?;
        cost += record.cost;
        if let Some(reason) = &record.reason {
            return Err(Failure::other(format!(
                "no plan was drafted, at a cost of {cost}: {}",
                reason.message
            )));
        }
        let planner = record.agent().unwrap_or_default();
        let reply = client
            .text(&record.output.clone().unwrap_or_default())
            .await
            .map_err(failure)?;
        match commission.read(&reply) {
            Ok(plan) => {
                note(format_args!(
                    "{planner} drafted this for {cost}. Nothing has run: save it as a .plan file, read it, and pass it to `tenderbus run`."
                ));
                return Ok(plan);
            }
            Err(found) => error = found,
        }
        note(format_args!(
            "Draft {attempt} by {planner} is invalid: {error}"
        ));
        task = commission.second_try(task, &record, &reply, &error);
    }
    let last = error.lines().next().unwrap_or_default();
    Err(Failure::other(format!(
        "no valid plan was drafted, at a cost of {cost} ({last}); `tenderbus status {id}-2` shows the last reply"
    )))
}
