//! Tools that a model may call, and its calls.

use serde_json::{Value, json};

/// Far more than a model asks for at once. It bounds what a faulty server can make a client keep.
const MAX_CALLS: usize = 128;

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
    pub(crate) id: String,
    index: Option<u64>,
    /// Gemini signs its calls here, and refuses a history that has lost the signature.
    extra_content: Option<Value>,
}

impl Tool {
    pub(crate) fn field(&self) -> Value {
        let function = json!({"name": self.name, "description": self.description, "parameters": self.parameters});
        json!({"type": "function", "function": function})
    }
}

impl ToolCall {
    /// Adds one streamed piece of a call. Servers tell calls apart by index, by id or by both.
    pub(crate) fn absorb(calls: &mut Vec<Self>, piece: &Value) {
        let (index, id) = (
            piece["index"].as_u64(),
            piece["id"].as_str().unwrap_or_default(),
        );
        let name = piece["function"]["name"].as_str().unwrap_or_default();
        let goes_on = |call: &Self| {
            call.index == index
                && (id.is_empty() || call.id == id)
                && (index.is_some() || name.is_empty())
        };
        let call = match calls.iter().rposition(goes_on) {
            Some(place) => &mut calls[place],
            None if calls.len() == MAX_CALLS => return,
            None => calls.push_mut(Self {
                id: id.to_owned(),
                index,
                ..Self::default()
            }),
        };
        if call.name.is_empty() {
            name.clone_into(&mut call.name);
        }
        match &piece["function"]["arguments"] {
            Value::String(text) => call.arguments.push_str(text),
            Value::Null => {}
            whole => call.arguments = whole.to_string(),
        }
        call.extra_content = piece
            .get("extra_content")
            .cloned()
            .or(call.extra_content.take());
    }

    pub(crate) fn field(&self) -> Value {
        let arguments = if self.arguments.trim().is_empty() {
            "{}"
        } else {
            &self.arguments
        };
        let mut field = json!({"id": self.id, "type": "function", "function": {"name": self.name, "arguments": arguments}});
        if let Some(extra) = &self.extra_content {
            field["extra_content"] = extra.clone();
        }
        field
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_join_by_index_unless_their_ids_differ() {
        let mut calls = Vec::new();
        for piece in [
            json!({"index": 0, "id": "a", "function": {"name": "one", "arguments": "{\"x\""}}),
            json!({"index": 1, "id": "b", "function": {"name": "two", "arguments": {}}}),
            json!({"index": 0, "function": {"arguments": ":1}"}}),
            json!({"index": 0, "id": "c", "function": {"name": "three"}}),
        ] {
            ToolCall::absorb(&mut calls, &piece);
        }
        let calls: Vec<_> = calls
            .iter()
            .map(|it| format!("{}{}", it.name, it.arguments))
            .collect();
        assert_eq!(calls, [r#"one{"x":1}"#, "two{}", "three"]);
    }
}
