//! The shape of the config file. Its JSON Schema is derived from these types, and so are the keys
//! that each table's reader lets in, so no key can be in one and not in the other.
//!
//! Doc comments in the modules below are what editors show to users.
#![expect(dead_code, reason = "these types describe the file, and hold nothing")]

mod tables;
#[cfg(test)]
mod tests;
mod values;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

pub(super) use self::tables::{
    Agent, Check, Connector, Dashboard, File, Gateway, Market, Pointers, Price, Tables, Wallet,
    Webhook, Workspace,
};

/// The JSON Schema of `tenderbus.toml`, in draft 7, which editors know best.
pub fn json_schema() -> Value {
    let settings = SchemaSettings::draft07().with(|it| it.inline_subschemas = true);
    settings
        .into_generator()
        .into_root_schema_for::<File>()
        .into()
}

/// The keys that a table of this shape may have.
pub(super) fn keys<T: JsonSchema>() -> Vec<String> {
    let schema = T::json_schema(&mut SchemaSettings::default().into_generator());
    let properties = schema.get("properties").and_then(Value::as_object);
    properties
        .into_iter()
        .flat_map(|it| it.keys().cloned())
        .collect()
}
