//! A request as its winner gets it, and what the market is told of its size and needs.

use serde_json::{Value, json};
use tenderbus_formats::request_options;
use tenderbus_proto::{Bytes, Relay, RelayForm};

use super::order::{Order, flag};
use super::tool_loops::Lineage;
use super::{Object, conversation, items};
use crate::door::Caller;
use crate::error::{Error, Result};
use crate::relay::Source;

/// An order, and the request in the form that a model's server takes.
pub struct Ask {
    pub order: Order,
    pub body: Value,
    pub lineage: Lineage,
    /// Whether the caller wants a stream.
    pub streams: bool,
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
        // In any other form these would escape the cap that the budget sets.
        for name in ["n", "max_tokens", "max_completion_tokens"] {
            if !body[name].is_null() && !body[name].is_u64() {
                return Err(Error::invalid(format!("`{name}` must be a whole number")));
            }
        }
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
