//! Traces of tasks, exported over OTLP if `OTEL_EXPORTER_OTLP_ENDPOINT` is set.
//!
//! A task carries the W3C `traceparent` that it was submitted with. Each service derives the id of
//! the task's span, and of its trace if it came with none, from the task's name and number. They
//! therefore agree without sending anything more, and with no endpoint set nothing is computed.

mod export;
mod otlp;

use tenderbus_proto::{
    Award, Message, PackedEntry, State, Task, TaskName, TaskNumber, Timestamp, Topic,
};

pub use self::export::flush;
use self::otlp::{Span, Status};

/// Where a task stands in its trace.
#[derive(Debug, PartialEq)]
struct Place {
    trace: [u8; 16],
    task_span: [u8; 8],
    submitter_span: Option<[u8; 8]>,
}

/// One service's part in a task. Its span ends when it is dropped.
pub struct Step {
    service: &'static str,
    span: Span,
}

/// Whether this process sends spans.
pub fn is_on() -> bool {
    export::exporter().is_some()
}

/// Begins the span of an agent's work on an award.
pub fn work(agent: &str, award: &Award) -> Option<Step> {
    export::exporter()?;
    let mut step = Place::of(&award.trace, &award.name, award.ticket.task)?
        .step("tenderbus-bidder-agent", "work");
    step.span.set("tenderbus.agent", agent);
    step.span.set("tenderbus.attempt", award.attempt);
    Some(step)
}

/// Begins the span of a desk's job on a task. `desk` is `reviewer` or `tally`.
pub fn job(desk: &str, task: &Task) -> Option<Step> {
    export::exporter()?;
    let place = Place::of_task(task)?;
    Some(match desk {
        "tally" => place.step("tenderbus-tally", "count"),
        _ => place.step("tenderbus-reviewer", "review"),
    })
}

/// Records a span for each whole task that ends in this durable entry.
pub fn endings(entry: &PackedEntry) {
    let Some(exporter) = export::exporter() else {
        return;
    };
    let spans = entry
        .on(Topic::Endings)
        .filter_map(|(_, event)| whole_span(event.record()?));
    spans.for_each(|span| exporter.record("tenderbus-solicitor", span));
}

/// It holds no prompt or result.
fn whole_span(task: &Task) -> Option<Span> {
    let place = Place::of_task(task)?;
    let mut span = Span {
        trace_id: place.trace.into(),
        span_id: place.task_span.into(),
        parent_span_id: place.submitter_span.map(Vec::from).unwrap_or_default(),
        start_time_unix_nano: nanos(task.submitted_at),
        end_time_unix_nano: nanos(task.ended_at.unwrap_or(task.submitted_at)),
        ..Span::named("task")
    };
    span.set("tenderbus.account", &task.account);
    span.set("tenderbus.batch", &task.batch);
    span.set("tenderbus.id", &task.spec.id);
    span.set("tenderbus.domain", &task.spec.domain);
    span.set("tenderbus.state", task.state().name());
    span.set("tenderbus.attempts", task.attempts.len());
    span.set("tenderbus.cost", task.cost);
    let failure = task
        .reason
        .as_ref()
        .filter(|_| task.state() == State::Failed);
    span.status = failure.map(|reason| Status::error(reason.code().name()));
    Some(span)
}

impl Drop for Step {
    fn drop(&mut self) {
        self.span.end_time_unix_nano = nanos(Timestamp::now());
        if let Some(exporter) = export::exporter() {
            exporter.record(self.service, std::mem::take(&mut self.span));
        }
    }
}

impl Place {
    fn of_task(task: &Task) -> Option<Self> {
        let name = TaskName {
            account: task.account.clone(),
            batch: task.batch.clone(),
            id: task.spec.id.clone(),
        };
        Self::of(&task.trace, &name, task.number)
    }

    /// `None` if the submitter chose not to sample the trace.
    fn of(traceparent: &str, name: &TaskName, number: TaskNumber) -> Option<Self> {
        let mut hasher = blake3::Hasher::new();
        let mut derived = hasher
            .update(&name.encode_length_delimited_to_vec())
            .update(&number.encode_to_vec())
            .finalize_xof();
        let mut place = Self {
            trace: [0; 16],
            task_span: [0; 8],
            submitter_span: None,
        };
        derived.fill(&mut place.trace);
        derived.fill(&mut place.task_span);
        match parse(traceparent) {
            Some((_, _, false)) => None,
            Some((trace, span, true)) => Some(Self {
                trace: trace.to_be_bytes(),
                submitter_span: Some(span.to_be_bytes()),
                ..place
            }),
            None => Some(place),
        }
    }

    fn step(&self, service: &'static str, name: &str) -> Step {
        let span = Span {
            trace_id: self.trace.into(),
            span_id: uuid::Uuid::new_v4().as_u64_pair().1.to_be_bytes().into(),
            parent_span_id: self.task_span.into(),
            start_time_unix_nano: nanos(Timestamp::now()),
            ..Span::named(name)
        };
        Step { service, span }
    }
}

/// The trace id, the parent's id and the sampled flag of a valid `traceparent`.
fn parse(traceparent: &str) -> Option<(u128, u64, bool)> {
    let mut fields = traceparent.split('-');
    let mut hex = |digits: usize| {
        let is_hex =
            |field: &&str| field.len() == digits && field.bytes().all(|b| b.is_ascii_hexdigit());
        u128::from_str_radix(fields.next().filter(is_hex)?, 16).ok()
    };
    let (version, trace, span, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
    (version != 0xff && trace != 0 && span != 0).then_some((trace, span as u64, flags & 1 == 1))
}

fn nanos(moment: Timestamp) -> u64 {
    moment.unix_micros().saturating_mul(1_000)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(traceparent: &str) -> Option<Place> {
        Place::of(traceparent, &TaskName::default(), TaskNumber::default())
    }

    #[test]
    fn a_task_joins_a_valid_trace_and_otherwise_starts_its_own() {
        let (trace, span) = ("0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331");
        let joined = place(&format!("00-{trace}-{span}-01")).unwrap();
        assert_eq!(format!("{:032x}", u128::from_be_bytes(joined.trace)), trace);
        assert_eq!(
            joined.submitter_span,
            Some(0xb7ad_6b71_6920_3331_u64.to_be_bytes())
        );
        assert_eq!(place(&format!("00-{trace}-{span}-00")), None);

        let zeros = "0".repeat(32);
        for invalid in [
            format!("ff-{trace}-{span}-01"),
            format!("00-{zeros}-{span}-01"),
            format!("00-{trace}-{span}-+1"),
            format!("00-{trace}"),
        ] {
            assert_eq!(place(&invalid), place(""), "{invalid}");
        }
    }
}
