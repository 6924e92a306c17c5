//! The winner's line to a gateway, which holds the request and takes the answer.

use std::time::Duration;

use tenderbus_bus::{Bus, Error, subject};
use tenderbus_proto::limits::{FULL_MESSAGE, MAX_NOTE, clip};
use tenderbus_proto::relay_message::Step;
use tenderbus_proto::{
    Award, Bytes, Ending, Relay, RelayFault, RelayFetch, RelayForm, RelayMessage, RelayPiece,
    RelayReply,
};
use tokio::time::{Instant, sleep};

use super::{Job, Outcome, Setback};

const ANSWER_WAIT: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(100);
/// The market stops an attempt whose gateway has gone long before this.
const PATIENCE: Duration = Duration::from_secs(15);

/// One attempt's exchange with a gateway.
pub struct Line {
    bus: Bus,
    subject: String,
    request: Relay,
    serial: u32,
    sent: u64,
    pub(super) has_fetched: bool,
    pub(super) has_spoken: bool,
}

/// Why a gateway's request gets no whole answer.
#[derive(Clone, Debug)]
pub struct Mishap {
    /// For the market. Its note is stored, so it must quote nothing.
    pub setback: Setback,
    /// For the caller alone, unless the gateway has stopped listening.
    pub fault: Option<RelayFault>,
}

/// Takes the note for one that may quote the request, and keeps it for the caller.
impl From<Setback> for Mishap {
    fn from(setback: Setback) -> Self {
        let (status, note) = match setback.ending {
            Ending::Rejected => (400, "it cannot take the request"),
            Ending::Throttled => (429, "its provider is limiting its rate"),
            Ending::Failed => (502, "it failed, and the caller was told how"),
            Ending::Broken => (503, "it cannot work until a person acts"),
            _ => (503, "it could not do the work, and the caller was told why"),
        };
        Self {
            fault: Some(RelayFault {
                status,
                message: setback.note,
                code: String::new(),
            }),
            setback: Setback {
                note: note.into(),
                ..setback
            },
        }
    }
}

impl Line {
    pub(super) fn new(bus: Bus, agent: &str, request: Relay, serial: u32) -> Self {
        Self {
            bus,
            subject: subject::relay(agent, &request.gateway),
            request,
            serial,
            sent: 0,
            has_fetched: false,
            has_spoken: false,
        }
    }

    /// What the market knows of the request.
    pub fn request(&self) -> &Relay {
        &self.request
    }

    /// The request in `form`, which is then also the form of the answer.
    pub async fn fetch(&mut self, form: RelayForm) -> Result<Vec<u8>, Mishap> {
        let mut body = Vec::new();
        loop {
            let (form, offset) = (form.into(), body.len() as u64);
            let reply = self.ask(Step::Fetch(RelayFetch { form, offset })).await?;
            if !reply.objection.is_empty() {
                return Err(Setback::new(Ending::Rejected, reply.objection).into());
            }
            body.extend_from_slice(&reply.bytes);
            if body.len() as u64 >= reply.size || reply.bytes.is_empty() {
                self.has_fetched = true;
                return Ok(body);
            }
        }
    }

    /// Sends more of the answer, and returns once the caller has room for it.
    pub async fn send(&mut self, mut rest: Bytes, is_last: bool) -> Result<(), Mishap> {
        loop {
            let bytes = rest.split_to(rest.len().min(FULL_MESSAGE));
            let offset = self.sent;
            self.sent += bytes.len() as u64;
            let is_last = is_last && rest.is_empty();
            self.ask(Step::Piece(RelayPiece {
                offset,
                bytes,
                is_last,
            }))
            .await?;
            if rest.is_empty() {
                return Ok(());
            }
        }
    }

    /// Fetches the request as a prompt, and sends what `work` makes of it.
    pub async fn answer_as_text<F: Future<Output = Outcome>>(
        &mut self,
        award: Award,
        work: impl FnOnce(Job) -> F,
    ) -> Result<(), Mishap> {
        let prompt = self.fetch(RelayForm::Text).await?;
        let job = Job {
            award,
            prompt: String::from_utf8_lossy(&prompt).into_owned(),
            ..Job::default()
        };
        let output = work(job).await?.output;
        if output.trim().is_empty() {
            return Err(Setback::failed("its output is empty").into());
        }
        self.send(output.into(), true).await
    }

    /// Tells the caller what went wrong, and returns what the market is told.
    pub(super) async fn report(&mut self, mishap: Mishap) -> Setback {
        if let Some(mut fault) = mishap.fault {
            fault.message = clip(fault.message, MAX_NOTE);
            fault.code = clip(fault.code, MAX_NOTE);
            let _ = self.ask(Step::Fault(fault)).await;
        }
        mishap.setback
    }

    async fn ask(&mut self, step: Step) -> Result<RelayReply, Mishap> {
        let message = RelayMessage {
            call: self.request.call,
            serial: self.serial,
            step: Some(step),
        };
        let mut absent_since = None;
        loop {
            let asking = self.bus.request(&self.subject, &message, ANSWER_WAIT);
            match asking.await {
                Ok(
                    reply @ RelayReply {
                        is_unwanted: false, ..
                    },
                ) => {
                    self.has_spoken |= reply.has_spoken;
                    return Ok(reply);
                }
                // A gateway is silent for as long as its caller is slow to read.
                Err(Error::TimedOut) if self.has_fetched => {}
                // Ending now would have the task awarded again, before the order to stop arrives.
                _ if absent_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE => {
                    sleep(PAUSE).await;
                }
                _ => {
                    return Err(Mishap {
                        setback: Setback::new(Ending::TryAgain, "it cannot reach the gateway"),
                        fault: None,
                    });
                }
            }
        }
    }
}
