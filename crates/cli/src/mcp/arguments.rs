//! What each tool takes. The comments on fields are what the model reads.
//!
//! A task is read by the same code as a task file. These types are the list of the fields that an
//! assistant may set: no payer, parent, priority or id.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tenderbus_formats::plan::PlanFile;
use tenderbus_formats::{Problem, Refused, task_from_json};
use tenderbus_proto::{Catalog, StepDetails, TaskSpec};

use super::Refusal;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Submit {
    /// The whole task. Its agent sees nothing else of your conversation or your files.
    prompt: String,
    /// A dotted path such as "code.python", which decides who may bid. Default: "general".
    domain: Option<String>,
    /// Tests that the result must pass. If it fails, another agent tries.
    check: Option<Check>,
    /// Has a second agent judge the result, at extra cost.
    review: Option<Review>,
    /// The most that this task may cost, in dollars, retries and reviews included.
    max_cost: Option<f64>,
    /// What a good result is worth, in dollars. More buys a stronger agent sooner.
    value: Option<f64>,
    /// When to give up, such as "10m". Default: 24 hours.
    deadline: Option<String>,
    /// Only these agents may bid. Leave it out to let the market choose.
    agents: Option<Vec<String>>,
    /// A git workspace from `list_agents`. The agent edits a copy, and you get the `diff`.
    workspace: Option<String>,
    /// Paths of images, PDFs or text files to attach, if the user has allowed a folder for that.
    #[serde(default, skip_serializing)]
    pub files: Vec<String>,
    #[serde(default, skip_serializing)]
    pub wait_seconds: Patience,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct Check {
    /// The exact result, apart from outer white space.
    equals: Option<String>,
    /// Texts that must all appear in the result.
    contains: Option<Vec<String>>,
    /// A pattern that must match somewhere in the result.
    regex: Option<String>,
    /// A JSON Schema that the result must fit.
    schema: Option<Map<String, Value>>,
    /// The name of one of the `checks` from `list_agents`. It is never a command line.
    run: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct Review {
    /// What a good result is.
    criteria: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Vote {
    /// The question, with all that a voter needs to know.
    #[serde(rename(serialize = "vote"))]
    question: String,
    /// Two or more short options.
    options: Vec<String>,
    /// The names of the agents that vote, from `list_agents`.
    voters: Vec<String>,
    /// "majority" for one choice each (the default), or "approval" for several.
    method: Option<String>,
    /// The most that all the ballots may cost, in dollars.
    max_cost: Option<f64>,
    /// When to count the ballots that are in, such as "5m".
    deadline: Option<String>,
    #[serde(default, skip_serializing)]
    pub wait_seconds: Patience,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    /// The text of the plan, not a path.
    plan: String,
    #[serde(default)]
    pub wait_seconds: Patience,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// The `id` that `submit`, `vote` or `run_plan` returned.
    pub id: String,
    /// The `next_offset` of the last reply, to read on in a long output or diff.
    #[serde(default)]
    pub offset: usize,
    #[serde(default)]
    pub wait_seconds: Patience,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cancel {
    /// The `id` that `submit`, `vote` or `run_plan` returned.
    pub id: String,
}

/// How long to wait for the result: 30 seconds by default, 50 at most. 0 returns at once.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Patience(f64);

impl Default for Patience {
    fn default() -> Self {
        Self(30.0)
    }
}

impl From<Patience> for Duration {
    fn from(Patience(seconds): Patience) -> Self {
        Self::try_from_secs_f64(seconds.min(u32::MAX.into())).unwrap_or_default()
    }
}

/// A task or a vote, as a task file would have it.
pub fn spec(fields: &impl Serialize) -> Result<TaskSpec, Refusal> {
    let json = serde_json::to_vec(fields).map_err(|error| error.to_string())?;
    task_from_json(&json).map_err(|fault| fault.to_string())
}

impl Plan {
    pub fn spec(&self, catalog: &Catalog) -> Result<TaskSpec, Refusal> {
        let refusal = |problems: Vec<Problem>| Refused::new("plan", problems).to_string();
        let mut file = PlanFile::read(&self.plan).map_err(refusal)?;
        let plan = file.plan_mut();
        let names_payer = |details: &StepDetails| !details.payer.is_empty();
        if names_payer(&plan.details) || plan.steps.iter().any(|step| names_payer(&step.details)) {
            return Err("you cannot choose a wallet; take the payers out of the plan".into());
        }
        if file.task.terms.is_some() {
            return Err("a plan here takes no terms such as `max_cost` or `deadline`; its steps' amounts cap it".into());
        }
        file.check(Some(catalog)).map_err(refusal)?;
        Ok(TaskSpec {
            prompt: file.task.prompt,
            plan: file.task.plan,
            ..TaskSpec::default()
        })
    }
}
