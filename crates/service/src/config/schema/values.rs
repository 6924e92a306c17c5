//! The kinds of value in the config, in their usual spellings.

use schemars::JsonSchema;

/// Dollars, such as 0.05 or "$0.05".
#[derive(JsonSchema)]
#[schemars(untagged)]
pub enum Dollars {
    Number(#[schemars(range(min = 0, max = 1_000_000_000))] f64),
    Text(#[schemars(regex(pattern = "^[^-]*[0-9]"))] String),
}

/// A duration, such as "500ms", "2s", "15m" or "1h 30m".
#[derive(JsonSchema)]
#[schemars(untagged)]
pub enum Duration {
    Text(#[schemars(regex(pattern = r"^(0|([0-9.]+ *[a-zA-Zµ]+ *)+)$"))] String),
    Zero(#[schemars(range(max = 0))] u8),
}

#[derive(JsonSchema)]
pub struct Share(#[schemars(range(min = 0, max = 1))] f64);

#[derive(JsonSchema)]
pub struct Count(#[schemars(range(min = 1))] u64);

#[derive(JsonSchema)]
pub struct Name(#[schemars(length(min = 1, max = 64))] String);

#[derive(JsonSchema)]
pub struct Command(#[schemars(length(min = 1))] Vec<String>);

#[derive(JsonSchema)]
pub struct Url(
    #[schemars(regex(pattern = "^https?://"))]
    String,
);

#[derive(JsonSchema)]
pub struct Variable(#[schemars(regex(pattern = "^[A-Za-z0-9_]+$"))] String);

#[derive(JsonSchema)]
pub struct Pointer(#[schemars(regex(pattern = "^(/|$)"))] String);

#[derive(JsonSchema)]
#[schemars(untagged)]
pub enum Cell {
    Text(String),
    Number(f64),
    Flag(bool),
}

#[derive(JsonSchema)]
#[schemars(untagged)]
pub enum Weights {
    Preset(Preset),
    Own(OwnWeights),
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = []))]
pub struct OwnWeights {
    /// The weight of quality.
    #[schemars(range(min = 0))]
    alpha: f64,
    /// The weight of price.
    #[schemars(range(min = 0))]
    beta: f64,
    /// The weight of time.
    #[schemars(range(min = 0))]
    gamma: f64,
}

macro_rules! choices {
    ($($name:ident: $($choice:ident)|+;)+) => {$(
        #[derive(JsonSchema)]
        #[schemars(rename_all = "snake_case")]
        pub enum $name {
            $($choice),+
        }
    )+};
}

choices! {
    Assign: Bid | Role;
    Auction: Sealed | Open;
    Bidding: Standing | Model;
    Input: Image | Pdf | Tools;
    LimitField: MaxTokens | MaxCompletionTokens;
    Pay: PerAttempt | OnApproval;
    Period: Day | Week | Month;
    Preset: Balanced | Fast | Cheap;
    Rule: Learned | Utility | Confidence;
    WebhookFormat: Json | Slack;
}
