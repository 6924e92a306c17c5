//! The tables of the config. TOML has no null, so each lists what is `required` in place of
//! making the rest an `Option`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde_json::{Map, Value};

use super::values::{
    Assign, Auction, Bidding, Cell, Command, Count, Dollars, Duration, Input, LimitField, Name,
    Pay, Period, Pointer, Rule, Share, Url, Variable, WebhookFormat, Weights,
};

/// The agents of a tenderbus market, the checks that its tasks may name, and its settings.
#[derive(JsonSchema)]
#[schemars(title = "tenderbus.toml", deny_unknown_fields, extend("required" = []))]
pub struct File {
    /// The agents that bid on tasks.
    agent: Vec<Agent>,
    /// Commands that judge results, by the name that a task's check runs.
    check: BTreeMap<String, Check>,
    /// MCP servers whose tools a model agent may call, by name.
    connector: BTreeMap<String, Connector>,
    /// How the dashboard is reached.
    dashboard: Dashboard,
    /// The limits of the OpenAI-compatible gateway.
    gateway: Gateway,
    /// The market's settings, and defaults for the terms of its tasks.
    market: Market,
    /// Replacements for the decision tables that settle tasks.
    tables: Tables,
    /// Budgets that tasks name as their payer.
    wallet: Vec<Wallet>,
    /// Where the decision of each vote is posted.
    webhook: Webhook,
    /// Git repositories that tasks may edit copies of, by name.
    workspace: BTreeMap<String, Workspace>,
}

/// An agent, which works in exactly one way.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = ["name", "domains"], "oneOf" = [
    {"required": ["url", "model"]},
    {"required": ["command"]},
    {"required": ["a2a"]},
    {"required": ["echo"], "properties": {"echo": {"const": true}}},
]))]
pub struct Agent {
    /// Instances that share a name are one pool with one reputation.
    name: Name,
    /// What it serves: "code" serves code and code.python, and "*" serves all.
    #[schemars(length(min = 1))]
    domains: Vec<String>,
    /// For a model: the base URL of an OpenAI-compatible server.
    url: Url,
    /// For a model: its name on that server.
    model: String,
    /// The environment variable that holds its key.
    api_key_env: Variable,
    /// For a model: the highest cap on its output. The default is 8192.
    max_output_tokens: Count,
    /// For a model: the request field that caps its output. The default depends on the server.
    token_limit_field: LimitField,
    /// For a model: more fields for each request, such as { temperature = 0 }.
    extra_body: Map<String, Value>,
    /// A program and its arguments, with no shell. It reads the prompt on stdin, and answers on stdout.
    command: Command,
    /// For a command that prints JSON: pointers to its parts.
    result: Pointers,
    /// For a remote agent that speaks A2A: its base URL, or that of its agent card.
    a2a: Url,
    /// Makes an agent that returns its prompt, for smoke and load tests.
    echo: bool,
    /// What it charges. Required with a key or a URL beyond loopback; otherwise it is free.
    price: Price,
    /// With on_approval, its pay is escrowed and released only for accepted work.
    pay: Pay,
    /// Your starting belief in its pass rate.
    quality: Share,
    /// Tasks at once, per instance. The default is 1.
    slots: Count,
    /// The longest that one attempt may take. The default is "10m".
    timeout: Duration,
    /// The confidence that it claims in a standing bid. The default is 1.
    confidence: Share,
    /// The time that it claims in a standing bid. It is measured by default.
    eta: Duration,
    /// A standing bid comes from this file. With "model", its model is asked to bid, at a cost.
    bid: Bidding,
    /// Its lowest price in an open auction.
    floor: Dollars,
    /// Requests a minute, for the whole pool.
    rpm: Count,
    /// Tokens a minute, for the whole pool.
    tpm: Count,
    /// What it takes besides text. The default for a model is ["tools"].
    accepts: Vec<Input>,
    /// Names for tasks that are assigned by role.
    roles: Vec<Name>,
    /// For a model: the names of its connectors.
    mcp: Vec<Name>,
    /// Its system prompt.
    system: String,
    /// Its context window. It gets no prompt that would not fit.
    context_tokens: Count,
    /// Whether it retains no data.
    zdr: bool,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = [], "minProperties" = 1, "dependencies" = {
    "input": ["output"], "output": ["input"], "max": ["reported"],
}))]
pub struct Price {
    /// Dollars an attempt.
    task: Dollars,
    /// Dollars per million tokens of prompt.
    input: Dollars,
    /// Dollars per million tokens of output.
    output: Dollars,
    /// Whether the command prints its own cost, at result.cost.
    reported: bool,
    /// The dollars that are set aside for each attempt whose cost is reported.
    max: Dollars,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = []))]
pub struct Pointers {
    /// A JSON pointer to the answer, such as "/result".
    output: Pointer,
    /// A JSON pointer to the cost in dollars.
    cost: Pointer,
    /// A JSON pointer to what marks an error.
    error: Pointer,
}

/// A command that judges results.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = ["command"]))]
pub struct Check {
    /// A program and its arguments. It gets the result on stdin, and exit 0 passes.
    command: Command,
    /// A check that takes longer fails. The default is "10m".
    timeout: Duration,
    /// How many run at once, per reviewer. The default is 1.
    slots: Count,
}

/// An MCP server.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = [], "oneOf" = [
    {"required": ["command"]},
    {"required": ["url"]},
]))]
pub struct Connector {
    /// A program and its arguments, which speaks MCP on stdio.
    command: Command,
    /// A streamable HTTP endpoint.
    url: Url,
    /// The environment variable that holds its key.
    api_key_env: Variable,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = []))]
pub struct Gateway {
    /// Requests in hand at one gateway. The default is 4096.
    max_requests: Count,
    /// The size of their bodies together. The default is 256 MiB.
    max_request_bytes: Count,
    /// How long a body may take to arrive, or a stream go unread. The default is "30s".
    patience: Duration,
    /// How many tool calls are remembered. The default is 1000000.
    tool_loops: Count,
    /// For how long a tool call is remembered. The default is "24h".
    tool_loop_age: Duration,
    /// The room for stored responses. The default is 1 GiB.
    response_bytes: Count,
    /// For how long a response is stored. The default is "30d".
    response_age: Duration,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = []))]
pub struct Market {
    /// Has no effect, since no award rule chooses by chance.
    seed: u64,
    /// How long an auction waits for standing bids. The default is "2s".
    bid_window: Duration,
    /// How long an auction waits for model bids. The default is "60s".
    model_bid_window: Duration,
    /// How long an award waits to be accepted. The default is "5s".
    accept_window: Duration,
    /// How long a working agent may be silent: at least "2s". The default is "10s".
    lease: Duration,
    /// How long a task waits for a suitable agent to register. The default is "30s".
    no_bids_grace: Duration,
    /// How long an agent rests after its provider has failed repeatedly. The default is "30s".
    circuit_pause: Duration,
    /// How long a held task waits for its owner. The default is "24h".
    hold: Duration,
    /// How long work may go on once its process is told to stop. The default is "20s".
    drain_grace: Duration,
    /// The most unfinished tasks that a shard takes on.
    backlog_tasks: Count,
    /// The most bytes that a shard's unfinished tasks may have.
    backlog_bytes: Count,
    /// How many shards a new market has. The default is 1.
    #[schemars(range(min = 1, max = 256))]
    shards: u32,
    /// How many copies the broker keeps of a new market's data. The default is 1.
    #[schemars(range(min = 1, max = 5))]
    replicas: u32,
    /// How long finished tasks are kept. By default, for ever.
    retention: Duration,
    #[schemars(flatten)]
    terms: Terms,
}

#[derive(JsonSchema)]
struct Terms {
    /// Dollars for all that one task causes: bids, attempts and reviews.
    max_cost: Dollars,
    /// What a good result is worth in dollars: the dial between cost and quality.
    value: Dollars,
    /// How long after its arrival a task must have ended. The default is "24h".
    deadline: Duration,
    /// How long a task waits for its best bidder before it takes the best free one.
    max_wait: Duration,
    /// The only agent that may bid.
    agent: Name,
    /// The only agents that may bid.
    agents: Vec<Name>,
    /// The role that tasks are assigned to, or fall back to when nobody bids.
    role: Name,
    /// With "role", tasks rotate among the agents with that role.
    assign: Assign,
    /// How bids are scored. The default is "learned".
    rule: Rule,
    /// How quality, price and time are weighed. The default is "balanced".
    weights: Weights,
    /// In an open auction, bidders may undercut for up to three rounds. The default is "sealed".
    auction: Auction,
    /// How many times a failed task is auctioned again. The default is 2.
    #[schemars(range(max = tenderbus_core::admission::MAX_REPOSTS))]
    reposts: u32,
    /// Higher goes first. The default is 0.
    priority: i32,
    /// Admits only agents that retain no data, for every task.
    zdr: bool,
    /// The wallet that pays.
    payer: Name,
    /// If false, a good result is held for its owner.
    auto_approve: bool,
    /// The most agent calls that one task may cause.
    max_turns: Count,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = []))]
pub struct Tables {
    /// Rows of verdict, escrowed, auto_approve, within_ceiling, reposts_left and action.
    settlement: Vec<[Cell; 6]>,
    /// Rows of a credit score and the dollars that are released without approval.
    ceiling: Vec<[Cell; 2]>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = []))]
pub struct Dashboard {
    /// The host names that it answers to, besides localhost and IP addresses.
    hosts: Vec<String>,
}

/// A budget.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = ["name", "balance"]))]
pub struct Wallet {
    /// What tasks give as their payer.
    name: Name,
    /// Credited once, when the wallet is first seen, or else at the start of each period.
    balance: Dollars,
    /// How often it starts again at its balance, at midnight UTC.
    period: Period,
    /// The account that owns it. The default is "default".
    account: Name,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = [], "oneOf" = [
    {"required": ["url"]},
    {"required": ["url_env"]},
]))]
pub struct Webhook {
    /// Where to post.
    url: Url,
    /// The environment variable that holds the URL.
    url_env: Variable,
    /// The vote's record as JSON, which is the default, or a message for Slack.
    format: WebhookFormat,
}

/// A git repository.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = ["repo"]))]
pub struct Workspace {
    /// A path from this file's folder, or a URL.
    repo: String,
    /// The branch, tag or commit that each copy starts from. The default is "HEAD".
    #[schemars(rename = "ref")]
    git_ref: String,
    /// Paths that a diff may not change, such as the tests. One with no slash matches at any depth.
    protected: Vec<String>,
    /// The longest that one fetch may take. The default is "5m".
    timeout: Duration,
}
