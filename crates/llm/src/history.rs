//! Makes the tool calls of one provider acceptable to another.

use std::collections::HashMap;

use serde_json::{Map, Value};

/// What every provider takes in an assistant's message, and in one of its calls.
const MESSAGE_FIELDS: [&str; 5] = ["role", "content", "name", "refusal", "tool_calls"];
const CALL_FIELDS: [&str; 4] = ["id", "type", "function", "custom"];

/// Mistral wants exactly this many letters and digits, which is within every other limit.
const ID_LENGTH: usize = 9;

/// Whether an assistant's message calls tools.
pub fn calls_tools(message: &Value) -> bool {
    message["tool_calls"].get(0).is_some()
}

/// The fields of an assistant's message that only their own provider can read.
pub fn opaque_of_message(message: &Value) -> Map<String, Value> {
    others(message, &MESSAGE_FIELDS)
}

/// The same for one tool call.
pub fn opaque_of_call(call: &Value) -> Map<String, Value> {
    others(call, &CALL_FIELDS)
}

fn others(object: &Value, common: &[&str]) -> Map<String, Value> {
    let fields = object.as_object().into_iter().flatten();
    fields
        .filter(|(name, value)| !common.contains(&name.as_str()) && !value.is_null())
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

/// Takes from an assistant's message all that only its own provider can read.
pub fn drop_opaque(message: &mut Value) {
    keep_only(message, &MESSAGE_FIELDS);
    calls_of(message).for_each(|call| keep_only(call, &CALL_FIELDS));
}

fn keep_only(object: &mut Value, common: &[&str]) {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|name, _| common.contains(&name.as_str()));
    }
}

/// Gives portable ids to the calls of the messages whose places `is_foreign` picks, and to their
/// results. Returns whether any changed. A history gets the same ids each time, which keeps a
/// provider's prompt cache warm.
pub fn make_ids_portable(messages: &mut [Value], is_foreign: impl Fn(usize) -> bool) -> bool {
    let (mut renamed, mut count) = (HashMap::new(), 0);
    for (place, message) in messages.iter_mut().enumerate() {
        if calls_tools(message) {
            // Servers use the same ids again in each turn.
            renamed.clear();
        }
        for call in calls_of(message).filter(|_| is_foreign(place)) {
            if let Some(Value::String(id)) = call.get_mut("id")
                && !(id.len() == ID_LENGTH && id.bytes().all(|it| it.is_ascii_alphanumeric()))
            {
                count += 1;
                let portable = format!("tb{count:07}");
                renamed.insert(std::mem::replace(id, portable.clone()), portable);
            }
        }
        if let Some(Value::String(id)) = message.get_mut("tool_call_id")
            && let Some(portable) = renamed.get(id)
        {
            id.clone_from(portable);
        }
    }
    count > 0
}

fn calls_of(message: &mut Value) -> impl Iterator<Item = &mut Value> {
    let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut);
    calls.into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_call_and_its_result_get_the_same_id_in_each_turn() {
        let turn = [
            json!({"role": "assistant", "tool_calls": [{"id": "call_0"}]}),
            json!({"role": "tool", "tool_call_id": "call_0"}),
        ];
        let mut messages = [turn.clone(), turn.clone(), turn].concat();
        assert!(make_ids_portable(&mut messages, |place| place < 4));
        let id = |it: &Value| {
            it.get("tool_call_id")
                .unwrap_or(&it["tool_calls"][0]["id"])
                .clone()
        };
        let ids: Vec<_> = messages.iter().map(id).collect();
        let expected = ["tb0000001", "tb0000002", "call_0"]
            .map(|id| [id, id])
            .concat();
        assert_eq!(ids, expected);
        assert!(!make_ids_portable(&mut messages, |place| place < 4));
    }
}
