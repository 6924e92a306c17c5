//! Plans that a model writes. They are read through an allow-list, so that a model can name no
//! payer, agent, role, connector or command, and cannot set its own budget.

use serde_json::{Map, Value, json};
use tenderbus_core::plan::TEXT;
use tenderbus_core::review::fence;
use tenderbus_core::{domain, reply};
use tenderbus_proto::{Money, Profile, StepDetails, StepKind, Task, TaskSpec, Terms};

use super::{PlanFile, language};
use crate::Problem;

/// The domain of planning work, if any agent serves it.
const PLANNING: &str = "plan";
/// The most parts that a subcontract is split into.
const MAX_PARTS: usize = 8;
const STEP_FIELDS: [&str; 9] = [
    "name", "kind", "domain", "amount", "title", "needs", "of", "brief", "criteria",
];

/// What a planner is asked for.
#[derive(Clone, Copy, Debug)]
pub struct Commission<'a> {
    /// What the plan is to achieve.
    pub goal: &'a str,
    /// What its steps may cost in all.
    pub budget: Money,
    /// Whether it splits one step of another plan, and so is a few steps of plain work.
    pub is_split: bool,
    /// The domains that the market's agents list.
    pub served: &'a [String],
}

/// The domains that these agents list, each once.
pub fn served<'a>(agents: impl Iterator<Item = &'a Profile>) -> Vec<String> {
    let mut domains: Vec<_> = agents.flat_map(|it| it.domains.clone()).collect();
    domains.sort();
    domains.dedup();
    domains
}

impl Commission<'_> {
    /// The domain that the planner is auctioned in.
    pub fn domain(&self) -> &str {
        let own = self.served.iter().map(String::as_str);
        let mut choices = [PLANNING, TEXT].into_iter().chain(own);
        choices.find(|it| self.is_served(it)).unwrap_or(PLANNING)
    }

    /// The planner's task.
    pub fn task(&self) -> TaskSpec {
        let kinds: &[&str] = if self.is_split {
            &["work"]
        } else {
            &["work", "review", "assemble"]
        };
        let shape = match self.is_split {
            true => "Their results will be assembled for you, so add no step that does that.",
            false => {
                "A `review` step checks the one step that it needs. End with an `assemble` step, \
                 which combines the steps that it needs."
            }
        };
        let listed = self
            .served
            .iter()
            .map(String::as_str)
            .filter(|it| *it != domain::ANY);
        let domains: Vec<_> = listed.chain(self.is_served(TEXT).then_some(TEXT)).collect();
        let prompt = format!(
            "Split this goal into a plan of 2 to {MAX_PARTS} steps for other agents to do.\n\n{}\n\n\
             Reply with JSON alone: an object with `plan` (a short title) and `steps`. Each step has \
             `name` (one word), `kind` ({}), `domain` (one of: {}), `amount` (the dollars that it may \
             spend), `title`, `brief` (what to do) and `needs` (the names of the earlier steps whose \
             results it reads). {shape} The amounts must add up to at most {}.",
            fence("GOAL", self.goal),
            kinds.join(" or "),
            domains.join(", "),
            self.budget,
        );
        let terms = Terms {
            auto_approve: Some(true),
            ..Terms::default()
        };
        TaskSpec {
            domain: self.domain().to_owned(),
            schema_hint: schema(kinds).to_string(),
            terms: Some(terms.into()),
            ..TaskSpec::new(prompt)
        }
    }

    /// The planner's task for a whole plan. All of the drafting may cost as much as the budget.
    pub fn first_try(&self) -> TaskSpec {
        let mut task = self.task();
        task.terms.get_or_insert_default().max_cost = Some(self.budget);
        task
    }

    /// The `task` of the first try again, with what was wrong with its `reply`: for the same
    /// planner, and for what its `record` has left of the budget. The id is the caller's to change.
    pub fn second_try(
        &self,
        mut task: TaskSpec,
        record: &Task,
        reply: &str,
        error: &str,
    ) -> TaskSpec {
        let terms = task.terms.get_or_insert_default();
        terms.agents = Vec::from_iter(record.agent().map(String::from));
        terms.max_cost = Some((self.budget - record.cost).max(Money::ZERO));
        let (reply, error) = (fence("YOUR DRAFT", reply), fence("ERROR", error));
        task.prompt.text += &format!(
            "\n\n{reply}\n\n{error}\n\nThat draft cannot be used. Reply with a whole corrected one."
        );
        task
    }

    /// The sound plan in a planner's reply, in JSON or the plan language; or what is wrong with it.
    pub fn read(&self, reply: &str) -> Result<PlanFile, String> {
        let reply = reply::answer(reply, false, None).map_err(|why| why.to_string())?;
        let describe = |problems: Vec<Problem>| {
            let faults: Vec<_> = problems
                .iter()
                .take(10)
                .map(|it| it.fault.to_string())
                .collect();
            faults.join("\n")
        };
        let mut parts = reply.split("```").map(|part| {
            part.split_once('\n')
                .map_or([part; 2], |(_, rest)| [part, rest])
        });
        let as_text =
            parts.find_map(|readings| readings.into_iter().find(|it| language::has_header(it)));
        let mut file = match as_text {
            Some(text) => language::read(text),
            None => super::json::read(
                &allowed(&reply::json(reply).map_err(|why| why.to_string())?).to_string(),
            ),
        }
        .map_err(describe)?;
        self.confine(&mut file)?;
        file.check(None).map_err(describe).map(|()| file)
    }

    fn confine(&self, file: &mut PlanFile) -> Result<(), String> {
        let words_only = |details: &mut StepDetails| {
            let StepDetails {
                brief, criteria, ..
            } = std::mem::take(details);
            *details = StepDetails {
                brief,
                criteria,
                ..StepDetails::default()
            };
        };
        let plan = file.plan_mut();
        plan.budget = self.budget;
        words_only(&mut plan.details);
        if self.is_split && plan.steps.len() > MAX_PARTS {
            return Err(format!("a split has at most {MAX_PARTS} steps"));
        }
        for step in &mut plan.steps {
            words_only(&mut step.details);
            match step.kind() {
                StepKind::Work if self.is_served(&step.domain) => {}
                StepKind::Work => TEXT.clone_into(&mut step.domain),
                StepKind::Assemble => step.domain.clear(),
                StepKind::Review | StepKind::Subcontract if !self.is_split => step.domain.clear(),
                kind => {
                    return Err(format!(
                        "step {:?}: it may not be a {}",
                        step.name,
                        kind.name()
                    ));
                }
            }
        }
        Ok(())
    }

    fn is_served(&self, name: &str) -> bool {
        domain::specificity(self.served, name).is_some()
    }
}

/// Only those fields of a reply that a model may set.
fn allowed(reply: &Value) -> Value {
    let step = |step: &Value| -> Map<_, _> {
        let field = |name: &str| Some((name.to_owned(), step.get(name)?.clone()));
        STEP_FIELDS.into_iter().filter_map(field).collect()
    };
    let steps = reply.get("steps").and_then(Value::as_array);
    let steps: Option<Vec<_>> = steps.map(|steps| steps.iter().map(step).collect());
    json!({"plan": reply.get("plan").or(reply.get("title")), "budget": 0, "steps": steps})
}

fn schema(kinds: &[&str]) -> Value {
    let text = json!({"type": "string"});
    let step = json!({
        "type": "object",
        "properties": {
            "name": {"type": "string", "pattern": "^[a-z][a-z0-9_]{0,23}$"},
            "kind": {"enum": kinds},
            "domain": text,
            "amount": {"type": "number"},
            "title": text,
            "brief": text,
            "needs": {"type": "array", "items": text},
        },
        "required": ["name", "kind", "domain", "amount", "title", "brief", "needs"],
        "additionalProperties": false,
    });
    json!({
        "type": "object",
        "properties": {"plan": text, "steps": {"type": "array", "items": step, "minItems": 1, "maxItems": MAX_PARTS}},
        "required": ["plan", "steps"],
        "additionalProperties": false,
    })
}
