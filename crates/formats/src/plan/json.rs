//! A plan's canonical form.

use serde_json::{Map, Value, json};
use tenderbus_proto::{Plan, Step, StepDetails, StepKind};

use super::details::{self, DETAILS};
use super::{PlanFile, unless_any};
use crate::syntax::json_cause;
use crate::text::Lines;
use crate::{Fault, Field, Problem, task, terms, unknown_name};

const PLAN_NAMES: [&str; 4] = ["plan", "budget", "steps", "id"];
const STEP_NAMES: [&str; 6] = ["name", "kind", "domain", "amount", "title", "needs"];

pub(super) fn read(text: &str) -> Result<PlanFile, Vec<Problem>> {
    let fields = Field::all_in(text).map_err(|error| {
        let cause = json_cause(text, &error);
        vec![Fault::new(format!("not a plan in JSON: {cause}")).at(error.line().max(1))]
    })?;
    let mut lines = Lines::new(text);
    let mut file = PlanFile {
        header_line: lines.at(0),
        ..PlanFile::default()
    };
    let mut line_of =
        |field: &Field<'_>| lines.at(field.source().as_ptr().addr() - text.as_ptr().addr());
    let missing = require(&fields, &["plan", "budget", "steps"]).err();
    let mut problems = Vec::from_iter(missing.map(|fault| fault.at(file.header_line)));
    for field in fields.iter().filter(|field| !field.is_absent()) {
        if field.name() != "steps" {
            problems.extend(set(&mut file, field).err().map(|it| it.at(line_of(field))));
            continue;
        }
        for item in field.items() {
            match (step(&item), line_of(&item)) {
                (Ok(step), line) => file.push(step, line),
                (Err(fault), line) => problems.push(fault.at(line)),
            }
        }
    }
    file.plan_mut();
    unless_any(problems, file)
}

fn require(fields: &[Field<'_>], names: &[&str]) -> Result<(), Fault> {
    let is_given = |name: &&&str| {
        fields
            .iter()
            .any(|it| it.name() == **name && !it.is_absent())
    };
    let missing = names.iter().find(|name| !is_given(name));
    missing.map_or(Ok(()), |name| {
        Err(Fault::new(format!("{name:?} is missing")))
    })
}

fn unknown(field: &Field<'_>, own: &[&str]) -> Fault {
    let names = [own, &DETAILS.map(|(name, ..)| name)].concat();
    unknown_name("field", field.name(), &names)
}

fn set(file: &mut PlanFile, field: &Field<'_>) -> Result<(), Fault> {
    match field.name() {
        "plan" => file.task.prompt = field.text()?.into_owned().into(),
        "budget" => file.plan_mut().budget = field.money()?,
        _ if details::set(&mut file.plan_mut().details, field)? => {}
        name if name == "id" || terms::NAMES.contains(&name) => task::set(&mut file.task, field)?,
        _ => return Err(unknown(field, &PLAN_NAMES)),
    }
    Ok(())
}

fn step(object: &Field<'_>) -> Result<Step, Fault> {
    let fields = object.members(r#"{"name": "outline", "amount": 2, "title": "Outline"}"#)?;
    require(&fields, &["name", "amount", "title"])?;
    let mut step = Step::default();
    for field in fields.iter().filter(|field| !field.is_absent()) {
        match field.name() {
            "name" => step.name = field.word()?,
            "kind" => step.set_kind(field.choice(&StepKind::ALL.map(|it| (it.name(), it)))?),
            "domain" => step.domain = field.text()?.into(),
            "amount" => step.amount = field.money()?,
            "title" => step.title = field.text()?.into(),
            "needs" | "of" => step.needs.extend(field.names()?),
            _ if details::set(&mut step.details, field)? => {}
            _ => return Err(unknown(field, &STEP_NAMES)),
        }
    }
    Ok(step)
}

pub(super) fn write(title: &str, plan: &Plan) -> Value {
    let step = |step: &Step| {
        let own = [
            ("name", Some(json!(step.name))),
            ("kind", Some(json!(step.kind().name()))),
            (
                "domain",
                (!step.domain.is_empty()).then(|| json!(step.domain)),
            ),
            ("amount", Some(json!(step.amount.dollars()))),
            ("title", Some(json!(step.title))),
            ("needs", Some(json!(step.needs))),
        ];
        object(
            own.into_iter()
                .filter_map(|(name, value)| Some((name, value?))),
            &step.details,
        )
    };
    let header = [
        ("plan", json!(title)),
        ("budget", json!(plan.budget.dollars())),
    ];
    let mut whole = object(header, &plan.details);
    whole.insert("steps".into(), plan.steps.iter().map(step).collect());
    whole.into()
}

fn object(
    own: impl IntoIterator<Item = (&'static str, Value)>,
    details: &StepDetails,
) -> Map<String, Value> {
    let details = details::given(details).map(|((name, ..), value)| (name, value));
    own.into_iter()
        .chain(details)
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}
