//! A model that answers a gateway's request.

use serde_json::Value;
use tenderbus_client::bidder::{Line, Meter, Mishap, Setback};
use tenderbus_llm::{Fault, FaultKind, Passage, Transcript, estimate_tokens};
use tenderbus_proto::{Award, Ending, RelayFault, RelayForm};
use tenderbus_service::config::AgentConfig;

use super::{Model, room_for_output, setback};
use crate::brief;

/// A call, which goes on the meter when it ends or is dropped.
struct Metered<'a> {
    transcript: Transcript,
    input_tokens: u64,
    meter: &'a mut Meter,
}

impl Drop for Metered<'_> {
    fn drop(&mut self) {
        let used = self.transcript.usage_of(|| self.input_tokens, None);
        (self.meter).add_tokens(used.input, used.output, used.estimated);
    }
}

impl Model {
    pub async fn relay(
        &self,
        agent: &AgentConfig,
        award: Award,
        line: &mut Line,
        meter: &mut Meter,
    ) -> Result<(), Mishap> {
        self.keep_quiet()?;
        let body = serde_json::from_slice(&line.fetch(RelayForm::Json).await?);
        let body = body.map_err(|error| Setback::new(Ending::Rejected, error))?;
        let system = brief::system(agent.system.as_deref(), &award.previous_note);
        let input_tokens = estimate_tokens(line.request().text_bytes as usize + system.len());
        let awarded = Some(award.max_output_tokens).filter(|&cap| cap > 0);
        let cap = awarded.or(agent.max_output_tokens);
        let cap = cap.map(|cap| match agent.context_tokens {
            Some(window) => cap.min(room_for_output(window, input_tokens)),
            None => cap,
        });
        let is_embedding = line.request().embeddings;
        let mut passage = match is_embedding {
            true => Passage::embedding(body, agent.timeout.into()),
            false => Passage::chat(body, system, cap, agent.timeout.into()),
        };
        let mut call = Metered {
            transcript: Transcript::default(),
            input_tokens,
            meter,
        };
        let mishap = |fault| self.mishap(fault, is_embedding);
        let passing = self.client.pass(&mut passage, &mut call.transcript);
        let mut answer = passing.await.map_err(mishap)?;
        loop {
            let (events, is_last) = answer.next(&mut call.transcript).await.map_err(mishap)?;
            if is_last && !is_embedding && call.transcript.is_blank() {
                return Err(blank(&call.transcript));
            }
            if is_last || !events.is_empty() {
                line.send(lines(&events).into(), is_last).await?;
            }
            if is_last {
                return Ok(());
            }
        }
    }

    /// What the provider said may quote the request, so the market gets only the gist.
    fn mishap(&self, fault: Fault, is_embedding: bool) -> Mishap {
        // A server with no embeddings is none the worse at chat.
        let lacks_embeddings = is_embedding && matches!(fault.status, Some(404 | 405 | 501));
        let is_rejected = fault.kind == FaultKind::Rejected || lacks_embeddings;
        let status = match fault.kind {
            _ if is_rejected => 400,
            FaultKind::Throttled => 429,
            FaultKind::TimedOut => 504,
            FaultKind::Provider => 502,
            _ => 503,
        };
        let gist = fault.gist().to_owned();
        let told = RelayFault {
            status,
            // How the operator's account stands with its provider is not the caller's business.
            message: match fault.kind {
                FaultKind::Unusable if !is_rejected => gist.clone(),
                _ => fault.to_string(),
            },
            code: fault.code.clone().unwrap_or_default(),
        };
        let mut setback = self.heed(setback(fault));
        setback.note = gist;
        if is_rejected {
            setback.ending = Ending::Rejected;
        }
        Mishap {
            setback,
            fault: Some(told),
        }
    }
}

fn blank(transcript: &Transcript) -> Mishap {
    let note = match transcript.finish_reason.as_deref() {
        Some("length") => "the model reached its token limit before it began to answer",
        _ => "the model's answer is empty",
    };
    let mut mishap = Mishap::from(Setback::failed(note));
    mishap.setback.note = note.into();
    mishap
}

fn lines(events: &[Value]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for event in events {
        // Writing a JSON value to memory cannot fail.
        let _ = serde_json::to_writer(&mut bytes, event);
        bytes.push(b'\n');
    }
    bytes
}
