//! An agent that asks a model.

mod relay;

use std::sync::atomic::{AtomicU64, Ordering};

use tenderbus_client::bidder::{File, Job, Meter, Outcome, Setback};
use tenderbus_core::reply::{self, Unreadable};
use tenderbus_llm::{
    Attachment, Chat, Client, Endpoint, Fault, FaultKind, LimitField, SetupError, Transcript, Usage,
};
use tenderbus_proto::{Ending, Timestamp};
use tenderbus_service::config::{AgentConfig, ModelConfig, TokenLimitField};

use crate::brief;
use crate::tools::{Connector, Shelf, Toolbox, converse};

pub(crate) struct Model {
    client: Client,
    connectors: Vec<Connector>,
    /// The end of the longest wait that the provider has asked for, in Unix microseconds.
    quiet_until: AtomicU64,
}

/// A call, which passes on what it has used when it ends or is dropped.
struct Call<'a, F: FnMut(Usage)> {
    chat: &'a Chat,
    transcript: Transcript,
    charge: F,
}

impl<F: FnMut(Usage)> Drop for Call<'_, F> {
    fn drop(&mut self) {
        (self.charge)(self.transcript.usage(self.chat));
    }
}

pub(crate) fn endpoint(config: &ModelConfig, key: Option<String>) -> Endpoint {
    Endpoint {
        url: config.url.to_string(),
        model: config.model.clone(),
        key: key.map(Into::into),
        limit_field: config.token_limit_field.map(|field| match field {
            TokenLimitField::MaxTokens => LimitField::MaxTokens,
            TokenLimitField::MaxCompletionTokens => LimitField::MaxCompletionTokens,
        }),
        extra_body: config.extra_body.clone(),
    }
}

impl Model {
    pub fn new(
        config: &ModelConfig,
        key: Option<String>,
        connectors: Vec<Connector>,
    ) -> Result<Self, SetupError> {
        Ok(Self {
            client: Client::new(endpoint(config, key))?,
            connectors,
            quiet_until: AtomicU64::new(0),
        })
    }

    pub async fn work(&self, agent: &AgentConfig, mut job: Job, meter: &mut Meter) -> Outcome {
        let shelf = Shelf::take_from(&mut job.files)?;
        let award = &job.award;
        let awarded_cap = Some(award.max_output_tokens).filter(|&cap| cap > 0);
        let mut chat = Chat {
            system: brief::system(agent.system.as_deref(), &award.previous_note),
            prompt: brief::prompt(job.prompt, job.rework.as_ref()),
            attachments: job.files.into_iter().map(attachment).collect(),
            schema: serde_json::from_str(&award.schema).ok(),
            max_output_tokens: awarded_cap.or(agent.max_output_tokens),
            timeout: agent.timeout.into(),
            ..Chat::default()
        };
        let is_wanted =
            |it: &&Connector| award.connectors.is_empty() || award.connectors.contains(&it.name);
        let connectors: Vec<_> = self.connectors.iter().filter(is_wanted).collect();
        if shelf.is_some() || !connectors.is_empty() {
            let timeout = chat.timeout;
            let with_tools = async {
                let mut toolbox = Toolbox::open(connectors, shelf).await?;
                let limits = (award, agent.context_tokens);
                let outcome = converse(self, chat, &mut toolbox, limits, meter).await;
                toolbox.close().await;
                outcome
            };
            let late = |_| Err(Setback::failed(format!("timed out after {timeout:?}")));
            return tokio::time::timeout(timeout, with_tools)
                .await
                .unwrap_or_else(late);
        }
        fit_window(&mut chat, agent.context_tokens);
        let charge = |used: Usage| meter.add_tokens(used.input, used.output, used.estimated);
        Ok(self.ask(&chat, charge).await?.into())
    }

    /// The model's whole answer. `charge` is called once, even if this future is dropped.
    pub async fn ask(&self, chat: &Chat, charge: impl FnMut(Usage)) -> Result<String, Setback> {
        answer(chat, &self.complete(chat, charge).await?)
    }

    /// Like [`Self::ask`], for a reply that may call tools instead.
    pub async fn complete(
        &self,
        chat: &Chat,
        charge: impl FnMut(Usage),
    ) -> Result<Transcript, Setback> {
        self.keep_quiet()?;
        let mut call = Call {
            chat,
            transcript: Transcript::default(),
            charge,
        };
        let transcript = &mut call.transcript;
        let completed = self.client.complete(chat, transcript).await;
        completed.map_err(|fault| self.heed(setback(fault)))?;
        if let Some(counted) = transcript.likely_truncated_to(chat) {
            return Err(Setback::failed(format!(
                "likely truncation: the server read only {counted} tokens of a {}-byte prompt; \
                 widen its context window, or set `context_tokens` to the real one",
                chat.bytes()
            )));
        }
        Ok(transcript.clone())
    }

    /// The market holds awards back too, but it never hears of a wait that a bid ran into.
    fn keep_quiet(&self) -> Result<(), Setback> {
        let until = Timestamp::from_unix_micros(self.quiet_until.load(Ordering::Relaxed));
        let now = Timestamp::now();
        if now >= until {
            return Ok(());
        }
        Err(Setback {
            retry_after: Some(until - now),
            ..Setback::new(Ending::Throttled, "the provider has asked for a pause")
        })
    }

    fn heed(&self, setback: Setback) -> Setback {
        if let Some(wait) = setback.retry_after {
            let until = (Timestamp::now() + wait).unix_micros();
            self.quiet_until.fetch_max(until, Ordering::Relaxed);
        }
        setback
    }
}

/// The answer in a whole reply.
pub(crate) fn answer(chat: &Chat, transcript: &Transcript) -> Result<String, Setback> {
    let finish_reason = transcript.finish_reason.as_deref();
    let answer = reply::answer(
        &transcript.content,
        transcript.reasoning_bytes > 0,
        finish_reason,
    );
    match (answer, chat.max_output_tokens) {
        (Ok(answer), _) => Ok(answer.to_owned()),
        (Err(why @ Unreadable::TokenLimit), Some(cap)) => Err(Setback::failed(format!(
            "{why} of {cap} (finish_reason: length); raise `max_output_tokens` or the budget"
        ))),
        (Err(why), _) => Err(Setback::failed(why)),
    }
}

/// Lowers the cap on output to what the window leaves, since vLLM refuses a cap that does not fit.
pub(crate) fn fit_window(chat: &mut Chat, window: Option<u32>) {
    let Some(window) = window else { return };
    let left = room_for_output(window, chat.estimated_tokens());
    chat.max_output_tokens = Some(chat.max_output_tokens.map_or(left, |cap| cap.min(left)));
}

fn room_for_output(window: u32, input_tokens: u64) -> u32 {
    // A quarter more than the estimate allows for text that takes more tokens than most.
    let left = u64::from(window).saturating_sub(input_tokens * 5 / 4) as u32;
    left.max(window / 8).max(1)
}

fn attachment(file: File) -> Attachment {
    Attachment {
        name: file.name,
        media_type: file.media_type,
        bytes: file.bytes,
    }
}

fn setback(fault: Fault) -> Setback {
    let ending = match fault.kind {
        FaultKind::Unreachable => Ending::Unreachable,
        FaultKind::Provider => Ending::ProviderFault,
        FaultKind::Throttled => Ending::Throttled,
        FaultKind::Unusable => Ending::Broken,
        FaultKind::Rejected | FaultKind::TimedOut => Ending::Failed,
    };
    Setback {
        retry_after: fault.retry_after.map(Into::into),
        ..Setback::new(ending, fault)
    }
}
