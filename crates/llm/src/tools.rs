//! Tools that a model may call, and its calls.

use serde_json::{Value, json};

/// A function that a model is offered.
#[derive(Clone, Debug)]
pub struct Tool {
    /// Letters, digits, `_` and `-`.
    pub name: String,
    /// What it does, for the model.
    pub description: String,
    /// A JSON Schema of its arguments.
    pub parameters: Value,
}

/// A model's call of a [`Tool`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolCall {
    /// The tool's name.
    pub name: String,
    /// JSON text, unless the model has slipped.
    pub arguments: String,
}

impl Tool {
    pub(crate) fn field(&self) -> Value {
        let function = json!({"name": self.name, "description": self.description, "parameters": self.parameters});
        json!({"type": "function", "function": function})
    }
}

impl ToolCall {
    pub(crate) fn of(call: &Value) -> Self {
        let text = |name| call["function"][name].as_str().unwrap_or_default().into();
        Self {
            name: text("name"),
            arguments: text("arguments"),
        }
    }
}
