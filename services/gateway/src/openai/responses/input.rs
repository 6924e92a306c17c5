//! A request for a response, as a request for a chat completion.

use serde_json::{Value, json};

use super::OPAQUE;
use crate::error::{Error, Result};
use crate::openai::{Object, conversation, fields, items};

/// Fields that would change the answer, and that chat has no means for.
const REFUSED: [&str; 3] = ["conversation", "prompt", "background"];
/// Fields that are dealt with here, or that chat can do without. Any other is passed on.
const DROPPED: [&str; 8] = [
    "previous_response_id",
    "store",
    "include",
    "truncation",
    "metadata",
    "max_tool_calls",
    "top_logprobs",
    "stream_options",
];
/// Fields that a response takes with no tools, and a chat refuses without them.
const NEED_TOOLS: [&str; 2] = ["tool_choice", "parallel_tool_calls"];
/// Details of a tool or a file that chat has no place for, and would refuse.
const TOOL_EXTRAS: [&str; 3] = ["allowed_callers", "defer_loading", "output_schema"];
const FILE_EXTRAS: [&str; 2] = ["detail", "prompt_cache_breakpoint"];

/// Returns the chat's body, and how many messages stand before the conversation itself.
pub fn as_chat(request: Object, history: Vec<Value>) -> Result<(Object, usize)> {
    let (mut chat, mut messages, mut instructions) = (Object::new(), history, None);
    for (name, value) in request {
        let (name, value) = match (name.as_str(), value) {
            (_, Value::Null) | ("background", Value::Bool(false)) => continue,
            (name, _) if DROPPED.contains(&name) => continue,
            (name, _) if REFUSED.contains(&name) => {
                return Err(Error::invalid(format!("`{name}` is not supported")));
            }
            ("input", input) => {
                add_input(&mut messages, input)?;
                continue;
            }
            ("instructions", text) => {
                instructions = Some(json!({"role": "system", "content": text}));
                continue;
            }
            ("max_output_tokens", cap) => ("max_completion_tokens", cap),
            ("reasoning", reasoning) => ("reasoning_effort", reasoning["effort"].clone()),
            ("text", text) => {
                let verbosity = text.get("verbosity").filter(|it| !it.is_null());
                chat.extend(verbosity.map(|it| ("verbosity".to_owned(), it.clone())));
                ("response_format", format(text["format"].clone()))
            }
            ("tools", tools) if items(&tools).is_empty() => continue,
            ("tools", tools) => (
                "tools",
                items(&tools).iter().map(tool).collect::<Result<_>>()?,
            ),
            ("tool_choice", choice @ Value::Object(_)) => ("tool_choice", tool(&choice)?),
            other => other,
        };
        if !value.is_null() {
            chat.insert(name.to_owned(), value);
        }
    }
    if messages.is_empty() {
        return Err(Error::invalid("`input` is required"));
    }
    if !chat.contains_key("tools") {
        chat.retain(|name, _| !NEED_TOOLS.contains(&name.as_str()));
    }
    let count = usize::from(instructions.is_some());
    chat.insert(
        "messages".into(),
        instructions.into_iter().chain(messages).collect(),
    );
    Ok((chat, count))
}

/// Responses has the details beside `type`; chat has them under its name.
fn nested(flat: Value, kind: &str, extras: &[&str]) -> Value {
    let mut details = fields(flat);
    details.retain(|name, value| {
        name != "type" && !extras.contains(&name.as_str()) && !value.is_null()
    });
    json!({"type": kind, kind: details})
}

fn format(format: Value) -> Value {
    match format["type"].as_str() {
        Some("json_schema") => nested(format, "json_schema", &[]),
        Some("text") => Value::Null,
        _ => format,
    }
}

fn tool(tool: &Value) -> Result<Value> {
    match &tool["type"] {
        kind if kind == "function" => Ok(nested(tool.clone(), "function", &TOOL_EXTRAS)),
        kind => Err(Error::invalid(format!(
            "tools of type {kind} are not supported, only functions"
        ))),
    }
}

fn add_input(messages: &mut Vec<Value>, input: Value) -> Result<()> {
    let input = match input {
        Value::String(text) => vec![json!({"role": "user", "content": text})],
        Value::Array(input) => input,
        _ => return Err(Error::invalid("`input` must be a string or a list")),
    };
    for (place, item) in input.iter().enumerate() {
        add_item(messages, item)
            .map_err(|problem| Error::invalid(format!("input[{place}]: {problem}")))?;
    }
    Ok(())
}

fn add_item(messages: &mut Vec<Value>, item: &Value) -> Result<(), String> {
    match item["type"].as_str().unwrap_or("message") {
        "message" => {
            let role = item["role"].as_str().ok_or("a message needs a `role`")?;
            // Few servers know the newer name.
            let role = if role == "developer" { "system" } else { role };
            messages.push(json!({"role": role, "content": content(&item["content"])?}));
        }
        "function_call" => {
            if messages
                .last()
                .is_none_or(|last| last["role"] != "assistant")
            {
                messages.push(json!({"role": "assistant", "content": null}));
            }
            if let Some(message) = messages.last_mut().and_then(Value::as_object_mut) {
                add_call(message, item);
            }
        }
        "function_call_output" => {
            let id = &item["call_id"];
            let mut calls = messages
                .iter()
                .rev()
                .flat_map(|it| items(&it["tool_calls"]));
            if !calls.any(|call| call["id"] == *id) {
                return Err(format!("no function_call has the call_id {id}"));
            }
            let output = content(&item["output"])?;
            if !output.is_string() {
                return Err(
                    "a tool's output can only be text; send an attachment in a message".into(),
                );
            }
            messages.push(json!({"role": "tool", "tool_call_id": id, "content": output}));
        }
        // Only the provider that wrote one could read it, and it does not speak this API here.
        "reasoning" => {}
        other => return Err(format!("items of type {other:?} are not supported")),
    }
    Ok(())
}

fn add_call(message: &mut Object, item: &Value) {
    let function = json!({"name": item["name"], "arguments": item["arguments"]});
    let mut call = fields(json!({"id": item["call_id"], "type": "function", "function": function}));
    call.extend(fields(item[OPAQUE]["call"].clone()));
    message.extend(fields(item[OPAQUE]["message"].clone()));
    if let Value::Array(calls) = message.entry("tool_calls").or_insert(json!([])) {
        calls.push(call.into());
    }
}

/// Plain text becomes a string, which is the form that every server takes.
fn content(content: &Value) -> Result<Value, String> {
    if items(content).iter().all(|part| part["text"].is_string()) {
        return Ok(conversation::text(content).into());
    }
    let part = |part: &Value| match part["type"].as_str().unwrap_or_default() {
        "input_text" | "output_text" => Ok(json!({"type": "text", "text": part["text"]})),
        "refusal" => Ok(json!({"type": "text", "text": part["refusal"]})),
        "input_image" if part["image_url"].is_string() => {
            let image = json!({"url": part["image_url"], "detail": part["detail"]});
            Ok(nested(image, "image_url", &[]))
        }
        "input_file" if part["file_data"].is_string() => {
            Ok(nested(part.clone(), "file", &FILE_EXTRAS))
        }
        "input_image" | "input_file" => {
            Err("give an attachment as `image_url` or `file_data`".to_owned())
        }
        other => Err(format!("content of type {other:?} is not supported")),
    };
    items(content).iter().map(part).collect()
}
