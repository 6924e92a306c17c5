//! A job as an A2A message, and what an A2A task comes to.

use a2a::{Message, Part, PartContent, Role, Task, TaskState};
use serde_json::{Value, json};
use tenderbus_client::bidder::{File, Job, Setback};
use tenderbus_proto::{Ending, Money};

use crate::brief;

/// The largest whole number below which a double holds them all.
const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

pub(super) fn message(system: Option<&str>, job: Job) -> Message {
    let award = &job.award;
    let schema = serde_json::from_str::<Value>(&award.schema).ok();
    let format =
        (schema.as_ref()).map(|it| format!("Reply with only JSON that fits this schema: {it}"));
    let prompt = brief::prompt(job.prompt, job.rework.as_ref());
    let texts = system
        .map(String::from)
        .into_iter()
        .chain([prompt])
        .chain(format);
    let attach = |file: File| {
        let part = Part::raw(file.bytes).with_filename(file.name);
        part.with_media_type(file.media_type)
    };
    let parts = texts
        .map(Part::text)
        .chain(job.files.into_iter().map(attach));
    let terms = json!({
        "task": award.name.id,
        "domain": award.domain,
        "attempt": award.attempt,
        "maxCost": award.max_cost.map(Money::dollars),
        "previousNote": award.previous_note,
        "schema": schema,
    });
    Message {
        metadata: Some([("tenderbus".to_owned(), terms)].into()),
        ..Message::new(Role::User, parts.collect())
    }
}

pub(super) fn text_bytes(message: &Message) -> usize {
    let size = |part: &Part| match &part.content {
        PartContent::Raw(bytes) if part.media_type.as_deref() == Some("text/plain") => bytes.len(),
        _ => part.as_text().map_or(0, str::len),
    };
    message.parts.iter().map(size).sum()
}

/// The output of a task that is no longer being worked on, or why it has none.
pub(super) fn outcome(task: Task) -> Result<String, Setback> {
    let said = task.status.message.map(|it| it.parts).unwrap_or_default();
    let artifacts = task.artifacts.unwrap_or_default();
    let (ending, meaning) = match task.status.state {
        TaskState::Completed if artifacts.is_empty() => return text(&said),
        TaskState::Completed => {
            let texts = artifacts.iter().map(|artifact| text(&artifact.parts));
            return Ok(texts.collect::<Result<Vec<_>, _>>()?.join("\n\n"));
        }
        TaskState::Rejected => (Ending::Failed, "the agent rejected the task"),
        TaskState::InputRequired => (Ending::Failed, "the agent asks for more input"),
        TaskState::AuthRequired => (Ending::Broken, "the agent asks for authorization"),
        TaskState::Canceled => (Ending::ProviderFault, "the task was cancelled at the agent"),
        _ => (Ending::Failed, "the agent failed"),
    };
    let note = format!("{meaning}: {}", text(&said).unwrap_or_default());
    Err(Setback::new(ending, note.trim_end_matches([':', ' '])))
}

/// Texts in a row are pieces of one, as an agent that streams leaves them. Any other part has a
/// line to itself. A URL is passed on, and never fetched.
pub(super) fn text(parts: &[Part]) -> Result<String, Setback> {
    let runs = parts.chunk_by(|one, next| one.as_text().and(next.as_text()).is_some());
    let lines = runs.map(|run| run.iter().map(part_text).collect::<Result<String, _>>());
    Ok(lines.collect::<Result<Vec<_>, _>>()?.join("\n"))
}

fn part_text(part: &Part) -> Result<String, Setback> {
    match &part.content {
        PartContent::Text(text) | PartContent::Url(text) => Ok(text.clone()),
        PartContent::Data(data) => Ok(with_whole_numbers(data).to_string()),
        PartContent::Raw(bytes) => String::from_utf8(bytes.clone()).map_err(|_| {
            let kind = part.media_type.as_deref().unwrap_or("binary");
            Setback::failed(format!("its result has a part that is not text ({kind})"))
        }),
    }
}

/// A2A carries every number as a double, which would turn 51 into 51.0.
fn with_whole_numbers(value: &Value) -> Value {
    match (value, value.as_f64()) {
        (_, Some(number)) if number.fract() == 0.0 && number.abs() <= EXACT => json!(number as i64),
        (Value::Array(items), _) => items.iter().map(with_whole_numbers).collect(),
        (Value::Object(fields), _) => {
            // They arrive in no fixed order.
            let mut fields = Vec::from_iter(fields);
            fields.sort_by_key(|&(name, _)| name);
            let field = |(name, value): (&String, _)| (name.clone(), with_whole_numbers(value));
            Value::Object(fields.into_iter().map(field).collect())
        }
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_put_together_as_text() {
        let data = Part::data(json!({"b": [51.0, 0.5], "a": 1e300}));
        let parts = [
            Part::text("Hel"),
            Part::text("lo"),
            data,
            Part::raw("é".into()),
        ];
        assert_eq!(
            text(&parts).unwrap(),
            "Hello\n{\"a\":1e+300,\"b\":[51,0.5]}\né"
        );
        let image = Part::raw(vec![0x89]).with_media_type("image/png");
        assert!(text(&[image]).unwrap_err().note.contains("image/png"));
    }
}
