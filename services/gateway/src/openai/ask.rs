//! A request, split into what the market is told and what only its winner sees.

use serde_json::{Value, json};
use tenderbus_core::{admission, award};
use tenderbus_formats::request_options;
use tenderbus_proto::{Bytes, Check, Money, Relay, RelayForm, Span, TaskSpec};

use super::conversation;
use super::models::Model;
use super::replays::Repeat;
use super::tool_loops::Lineage;
use super::{Object, items};
use crate::door::{Caller, Visit};
use crate::error::{Error, Result};
use crate::grant;
use crate::relay::Source;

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

/// An order, and the request in the form that a model's server takes.
pub struct Ask {
    pub order: Order,
    pub body: Value,
    pub lineage: Lineage,
    /// Whether the caller wants a stream.
    pub streams: bool,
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

/// A bound on the tokens that the caller allows itself. It is a power of two above them, so that
/// like requests share an auction, and rounding a price never costs the caller a token.
fn output_bound(body: &Value) -> Option<u32> {
    let limits = ["max_tokens", "max_completion_tokens"].map(|name| body[name].as_u64());
    let each = limits.into_iter().flatten().min()?;
    let all = each.checked_mul(body["n"].as_u64().unwrap_or(1).max(1))?;
    u32::try_from(all)
        .ok()?
        .checked_add(1)?
        .checked_next_power_of_two()
}

/// A field that is true, false or absent. A guess at any other value could leak a `zdr` request.
pub fn flag(body: &Object, name: &str) -> Result<Option<bool>> {
    match body.get(name) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::Bool(flag)) => Ok(Some(*flag)),
        Some(_) => Err(Error::invalid(format!("`{name}` must be true or false"))),
    }
}

impl Ask {
    /// A chat completion. `continues` is the agent whose stored response it follows.
    pub async fn chat(
        caller: &Caller,
        mut order: Order,
        mut body: Object,
        continues: Option<String>,
    ) -> Result<Self> {
        let streams = flag(&body, "stream")? == Some(true);
        if order.is_zdr {
            // This one asks the provider to keep the completion.
            body.shift_remove("store");
        }
        let mut body = Value::Object(body);
        conversation::validate(&body["messages"])?;
        if let Some(schema) = body.pointer("/response_format/json_schema/schema") {
            let options = request_options(&json!({"check": {"schema": schema}}).to_string())?;
            order.checks.extend(options.check);
        }
        let checked = !order.checks.is_empty();
        if checked && streams {
            body["stream"] = false.into();
        }
        let messages = items(&body["messages"]);
        let lineage = caller
            .gateway
            .tool_loops
            .recall(&caller.key.account, messages)
            .await;
        let emitter = continues.or_else(|| lineage.awaited().map(String::from));
        let mut relay = conversation::measure(messages);
        relay.offers_tools = ["tools", "functions"]
            .iter()
            .any(|it| !items(&body[it]).is_empty());
        for part in ["tools", "functions", "response_format"]
            .iter()
            .filter_map(|it| body.get(it))
        {
            relay.text_bytes += part.to_string().len() as u64;
        }
        relay.emitter = emitter.filter(|_| !order.is_named).unwrap_or_default();
        relay.checked = checked;
        relay.output_tokens = output_bound(&body);
        order.spec.relay = Some(relay.into());
        Ok(Self {
            order,
            body,
            lineage,
            streams,
        })
    }

    pub fn embeddings(mut order: Order, body: Object) -> Result<Self> {
        let body = Value::Object(body);
        let problem = if !order.is_named {
            "vectors of different models cannot be compared, so `model` must name an agent"
        } else if !order.checks.is_empty() {
            "embeddings cannot be checked"
        } else if body["input"].is_null() {
            "`input` is required"
        } else {
            let relay = Relay {
                text_bytes: body["input"].to_string().len() as u64,
                embeddings: true,
                ..Relay::default()
            };
            order.spec.relay = Some(relay.into());
            return Ok(Self {
                order,
                body,
                lineage: Lineage::default(),
                streams: false,
            });
        };
        Err(Error::invalid(problem))
    }

    /// Whether the task's `relay` says so.
    pub fn is(&self, kind: impl Fn(&Relay) -> bool) -> bool {
        self.order.spec.relay.as_deref().is_some_and(kind)
    }

    pub fn messages(&self) -> &[Value] {
        items(&self.body["messages"])
    }

    /// The evidence of how `agent` came to answer, unless it was named.
    pub fn orchestration(&self, task: &str, agent: &str) -> Option<Value> {
        let relay = self
            .order
            .spec
            .relay
            .as_ref()
            .filter(|_| !self.order.is_named)?;
        let mut evidence = json!({"task_id": task, "agent": agent});
        if !relay.emitter.is_empty() {
            let route = if relay.emitter == agent {
                "emitting_agent"
            } else {
                "fallback"
            };
            evidence["tool_loop_route"] = route.into();
            evidence["tool_loop_agent_id"] = relay.emitter.as_str().into();
        }
        Some(evidence)
    }
}

impl Source for Ask {
    fn write(&self, agent: &str, form: RelayForm) -> Result<Bytes, &'static str> {
        let needs_a_model =
            self.is(|it| it.embeddings || it.offers_tools || it.images + it.pdfs > 0);
        let json = |body: &Value| serde_json::to_vec(body).unwrap_or_default().into();
        match form {
            RelayForm::Text if needs_a_model => {
                Err("this agent is no model, so it takes neither attachments, tools nor embeddings")
            }
            RelayForm::Text => Ok(conversation::as_prompt(self.messages()).into()),
            RelayForm::Json if self.lineage.is_all_by(agent) => Ok(json(&self.body)),
            RelayForm::Json => {
                let mut body = self.body.clone();
                if let Some(messages) = body["messages"].as_array_mut() {
                    self.lineage.adapt(messages, agent);
                }
                Ok(json(&body))
            }
        }
    }
}
