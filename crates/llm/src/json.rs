//! Reading JSON loosely, since servers differ in what they leave out.

use serde_json::{Map, Value};

/// The fields of a JSON object.
pub type Object = Map<String, Value>;

/// The items of a list; of anything else, none.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The fields of an object; of anything else, none.
pub fn fields(object: Value) -> Object {
    match object {
        Value::Object(fields) => fields,
        _ => Object::new(),
    }
}

/// The text of a message's `content`, which is a string or a list of parts.
pub fn texts(content: &Value) -> impl Iterator<Item = &str> + Clone {
    let parts = items(content).iter().map(|part| &part["text"]);
    parts.chain([content]).filter_map(Value::as_str)
}

/// Adds a delta to the whole, as OpenAI's clients do: strings and lists grow, and the rest is replaced.
pub fn merge(whole: &mut Object, delta: &Object) {
    for (name, more) in delta {
        match (whole.get_mut(name), more) {
            (Some(Value::String(text)), Value::String(more)) => text.push_str(more),
            (Some(Value::Array(list)), Value::Array(more)) => list.extend_from_slice(more),
            (Some(Value::Object(inner)), Value::Object(more)) => merge(inner, more),
            (Some(_), Value::Null) => {}
            _ => drop(whole.insert(name.clone(), more.clone())),
        }
    }
}
