//! An `[[agent]]` table.

use tenderbus_core::domain;
use tenderbus_formats::{Fault, Field, composed};
use tenderbus_proto::{Money, Profile, Span, Tariff};

use super::section::{self, Section};
use super::{ConfigError, Worker, schema};

const PAY: [(&str, bool); 2] = [("per_attempt", false), ("on_approval", true)];
const DEFAULT_TIMEOUT: Span = Span::from_secs(10 * 60);
const DEFAULT_MAX_OUTPUT_TOKENS: u32 = 8192;

/// One agent of the config.
#[derive(Clone, Debug, PartialEq)]
pub struct AgentConfig {
    /// Instances that share a name are one pool.
    pub name: String,
    /// What it serves, normalized.
    pub domains: Vec<String>,
    /// How it works.
    pub worker: Worker,
    /// What it charges.
    pub tariff: Tariff,
    /// Whether its pay is escrowed, and released only for accepted work.
    pub paid_on_approval: bool,
    /// The operator's starting belief in its pass rate.
    pub quality: Option<f64>,
    /// Tasks at once, per instance.
    pub slots: u32,
    /// The longest that one attempt may take.
    pub timeout: Span,
    /// The confidence that it claims in a standing bid.
    pub confidence: f64,
    /// The time that it claims in a standing bid; measured if absent.
    pub eta: Option<Span>,
    /// How it bids.
    pub bid: Bidding,
    /// Its lowest price in an open auction.
    pub floor: Option<Money>,
    /// Requests a minute, for the whole pool.
    pub rpm: Option<u32>,
    /// Tokens a minute, for the whole pool.
    pub tpm: Option<u32>,
    /// What it takes besides text.
    pub accepts: Vec<Input>,
    /// Its role names.
    pub roles: Vec<String>,
    /// The names of its MCP connectors.
    pub mcp: Vec<String>,
    /// Its system prompt.
    pub system: Option<String>,
    /// Its context window.
    pub context_tokens: Option<u32>,
    /// The highest cap on its output. Set for every model, and only for models.
    pub max_output_tokens: Option<u32>,
    /// Whether it retains no data.
    pub zdr: bool,
}

/// How an agent bids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Bidding {
    /// From its config, at no cost.
    #[default]
    Standing,
    /// Its model is asked.
    Model,
}

/// Something besides text that an agent can take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// Attached images.
    Image,
    /// Attached PDF files.
    Pdf,
    /// Tool definitions.
    Tools,
}

impl AgentConfig {
    pub(super) fn read(section: &Section<'_>) -> Result<Self, ConfigError> {
        section.allow::<schema::Agent>()?;
        let name = section.require("name", r#""local""#, section::name)?;
        let worker = Worker::read(section)?;
        let is_model = matches!(worker, Worker::Model(_));
        let bid = section.get("bid", bidding)?.unwrap_or_default();
        if bid == Bidding::Model && !is_model {
            return Err(section.reject("bid", "needs a model to ask; give url and model"));
        }
        let default_accepts = || Vec::from_iter(is_model.then_some(Input::Tools));
        let accepts = (section.get("accepts", inputs)?).unwrap_or_else(default_accepts);
        if section.has("mcp") && !(is_model && accepts.contains(&Input::Tools)) {
            return Err(section.reject("mcp", "is for a model that accepts tools"));
        }
        Ok(Self {
            domains: section.require("domains", r#"["*"]"#, domains)?,
            tariff: tariff(section, &name, &worker)?,
            paid_on_approval: section.get("pay", |f| f.choice(&PAY))?.unwrap_or(false),
            quality: section.get("quality", |f| f.share())?,
            slots: section.get("slots", section::slots)?.unwrap_or(1),
            timeout: (section.get("timeout", |f| f.positive_span())?).unwrap_or(DEFAULT_TIMEOUT),
            confidence: section.get("confidence", |f| f.share())?.unwrap_or(1.0),
            eta: section.get("eta", |f| f.span())?,
            bid,
            floor: section.get("floor", |f| f.money())?,
            rpm: section.get("rpm", section::count)?,
            tpm: section.get("tpm", section::count)?,
            accepts,
            mcp: section.get("mcp", |f| f.names())?.unwrap_or_default(),
            roles: section.get("roles", roles)?.unwrap_or_default(),
            system: section.get("system", |f| f.text().map(String::from))?,
            context_tokens: section.get("context_tokens", section::count)?,
            max_output_tokens: (section.get("max_output_tokens", section::count)?)
                .or(is_model.then_some(DEFAULT_MAX_OUTPUT_TOKENS)),
            zdr: section.get("zdr", |f| f.flag())?.unwrap_or(false),
            name,
            worker,
        })
    }

    /// What the agent tells the market about itself.
    pub fn profile(&self) -> Profile {
        let preamble = self.system.as_ref().map_or(0, String::len);
        Profile {
            name: self.name.clone(),
            domains: self.domains.clone(),
            roles: self.roles.clone(),
            tariff: self.tariff,
            paid_on_approval: self.paid_on_approval,
            zdr: self.zdr,
            context_tokens: self.context_tokens,
            max_output_tokens: self.max_output_tokens,
            preamble_bytes: preamble.try_into().unwrap_or(u32::MAX),
            appraises: self.bid == Bidding::Model,
            rpm: self.rpm,
            tpm: self.tpm,
            accepts_images: self.accepts.contains(&Input::Image),
            accepts_pdf: self.accepts.contains(&Input::Pdf),
            accepts_tools: self.accepts.contains(&Input::Tools)
                && matches!(self.worker, Worker::Model(_)),
            accepts_relays: true,
            connectors: self.mcp.clone(),
            lacks_tools: matches!(self.worker, Worker::Model(_))
                && !self.accepts.contains(&Input::Tools),
            edits_workspaces: matches!(self.worker, Worker::Command(_)),
        }
    }
}

fn domains(field: &Field<'_>) -> Result<Vec<String>, Fault> {
    let names = field.names()?;
    if names.is_empty() {
        return Err(field.fault(r#"serves nothing; list a domain, or "*" for all"#));
    }
    let normalize = |name: &String| {
        domain::normalize_served(&composed(name))
            .map_err(|error| Fault::new(format!("domains: {error}")))
    };
    names.iter().map(normalize).collect()
}

fn roles(field: &Field<'_>) -> Result<Vec<String>, Fault> {
    let role = |name: &String| section::name(&Field::plain("roles", name));
    field.names()?.iter().map(role).collect()
}

fn bidding(field: &Field<'_>) -> Result<Bidding, Fault> {
    field.choice(&[("standing", Bidding::Standing), ("model", Bidding::Model)])
}

fn inputs(field: &Field<'_>) -> Result<Vec<Input>, Fault> {
    let choices = [
        ("image", Input::Image),
        ("pdf", Input::Pdf),
        ("tools", Input::Tools),
    ];
    let input = |name: &String| Field::plain("accepts", name).choice(&choices);
    field.names()?.iter().map(input).collect()
}

fn tariff(agent: &Section<'_>, name: &str, worker: &Worker) -> Result<Tariff, ConfigError> {
    const FORMS: &str = "{ task = 0.01 } in dollars a task, or { input = 1.25, output = 10 } in \
                         dollars per million tokens";
    let price = agent.table("price");
    let Some(price) = price.map_err(|_| agent.reject("price", format!("is not {FORMS}")))? else {
        if worker.may_charge() {
            return Err(agent.error(format!(
                "agent {name:?} has a key or a URL beyond this machine, so it needs a price: \
                 {FORMS}; write price = {{ task = 0 }} if it is free"
            )));
        }
        return Ok(Tariff::default());
    };
    price.allow::<schema::Price>()?;
    let amount = |key| price.get(key, |f| f.money());
    let reported = price.get("reported", |f| f.flag())?.unwrap_or(false);
    let parts = (amount("task")?, amount("input")?, amount("output")?);
    match (reported, amount("max")?, parts) {
        (true, Some(max), (None, None, None)) if worker.reports_cost() => Ok(Tariff {
            reported,
            ..Tariff::flat(max)
        }),
        (true, Some(_), (None, None, None)) => Err(agent.reject(
            "price",
            r#"needs a command that prints its cost, and result = { cost = "/POINTER" }"#,
        )),
        (true, ..) | (_, Some(_), _) => Err(agent.reject(
            "price",
            "is not of the form { reported = true, max = 2.50 }",
        )),
        (
            _,
            _,
            (task @ Some(_), input @ None, output @ None)
            | (task, input @ Some(_), output @ Some(_)),
        ) => Ok(Tariff {
            per_task: task.unwrap_or_default(),
            per_million_input: input.unwrap_or_default(),
            per_million_output: output.unwrap_or_default(),
            reported,
        }),
        _ => Err(agent.reject("price", format!("is not {FORMS}"))),
    }
}
