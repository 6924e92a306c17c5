//! The part of a request that becomes its task: who may answer, on what terms, under which checks.

use serde_json::Value;
use tenderbus_core::{admission, award};
use tenderbus_formats::request_options;
use tenderbus_proto::{Check, Money, Span, TaskSpec};

use super::Object;
use super::models::Model;
use super::replays::Repeat;
use crate::door::{Caller, Visit};
use crate::error::{Error, Result};
use crate::grant;

const MAX_WAIT: Span = Span::from_secs(2);
/// A little longer than an agent's default timeout, and than OpenAI's own clients wait.
const DEADLINE: Span = Span::from_secs(15 * 60);

/// What a request says to the gateway rather than to a model.
pub struct Order {
    /// It has no id and no check.
    pub spec: TaskSpec,
    pub checks: Vec<Check>,
    pub is_named: bool,
    pub is_zdr: bool,
    pub repeat: Option<Repeat>,
}

impl Order {
    /// Reads a visit's body, and returns what is left of it once the order has been taken out.
    pub async fn take(mut visit: Visit) -> Result<(Caller, Self, Object)> {
        let mut body: Object = visit.json()?;
        let repeat =
            (visit.idempotency_key()).map(|key| Repeat::new(&visit.caller.key, &key, &visit.body));
        let caller = visit.caller;
        let mut spec = match body.shift_remove("tenderbus") {
            None | Some(Value::Null) => TaskSpec::default(),
            Some(options) => request_options(&options.to_string())?,
        };
        let model = body.get("model").and_then(Value::as_str);
        let model = model.ok_or_else(|| {
            Error::invalid("`model` is required: an agent's name, `auto` or `free`")
        })?;
        let model = Model::resolve(&caller, model).await?;
        let is_named = matches!(model, Model::Named { .. });
        select(&mut spec, model)?;

        let config = &caller.gateway.context.config;
        let (market, terms) = (&config.market.defaults, spec.terms.get_or_insert_default());
        if flag(&body, "zdr")? == Some(true) {
            terms.zdr = Some(true);
        }
        body.shift_remove("zdr");
        let is_fast = terms.weights.or(market.weights) == Some(award::FAST);
        let max_wait = if is_fast { Span::ZERO } else { MAX_WAIT };
        terms.max_wait = terms.max_wait.or(market.max_wait).or(Some(max_wait));
        terms.deadline.get_or_insert(DEADLINE);
        let is_zdr = terms.zdr() || market.zdr() || caller.key.zdr;
        grant::apply(&caller.key, &mut spec)?;

        let checks = Vec::from_iter(spec.check.take());
        for check in &checks {
            let mut probe = TaskSpec::new("-");
            probe.check = Some(check.clone());
            admission::validate(&mut probe, &config.catalog()).map_err(Error::invalid)?;
        }
        let order = Self {
            spec,
            checks,
            is_named,
            is_zdr,
            repeat,
        };
        Ok((caller, order, body))
    }
}

fn select(spec: &mut TaskSpec, model: Model) -> Result<()> {
    let terms = spec.terms.get_or_insert_default();
    match model {
        Model::Named { agent, domain } => {
            terms.agents = vec![agent];
            if spec.domain.is_empty() {
                spec.domain = domain;
            }
        }
        Model::Selector { domain, .. } if !domain.is_empty() && !spec.domain.is_empty() => {
            return Err(Error::invalid(
                "give the domain in `model` or in `tenderbus`, not in both",
            ));
        }
        Model::Selector { only_free, domain } => {
            terms.max_cost = only_free.then_some(Money::ZERO).or(terms.max_cost);
            spec.domain.push_str(&domain);
        }
    }
    Ok(())
}

/// A field that is true, false or absent. A guess at any other value could leak a `zdr` request.
pub fn flag(body: &Object, name: &str) -> Result<Option<bool>> {
    match body.get(name) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::Bool(flag)) => Ok(Some(*flag)),
        Some(_) => Err(Error::invalid(format!("`{name}` must be true or false"))),
    }
}
