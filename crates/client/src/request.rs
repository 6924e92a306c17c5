//! One call to the solicitor, repeated while the market starts or fails over.

use std::time::Duration;

use tenderbus_bus::Bus;
use tenderbus_proto::answer::Reply;
use tenderbus_proto::{Answer, Call, RefusalKind, call};
use tokio::time::{Instant, sleep};

use crate::Error;

const PATIENCE: Duration = Duration::from_secs(10);
pub(crate) const ANSWER_WAIT: Duration = Duration::from_secs(4);
/// The pause between tries starts short, since a market starts in milliseconds, and then grows.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LAST_PAUSE: Duration = Duration::from_millis(250);

pub(crate) async fn ask(bus: &Bus, subject: &str, request: call::Request) -> Result<Reply, Error> {
    send(
        bus,
        subject,
        &Call {
            request: Some(request),
            attempt: None,
        },
    )
    .await
}

pub(crate) async fn send(bus: &Bus, subject: &str, call: &Call) -> Result<Reply, Error> {
    persist(|| async {
        let answer = bus.request::<Answer>(subject, call, ANSWER_WAIT).await?;
        match answer.reply.ok_or(Error::Unexpected)? {
            Reply::Refusal(it) if it.kind() == RefusalKind::Unavailable => {
                Err(Error::Unreachable(it.message))
            }
            Reply::Refusal(refusal) => Err(Error::Refused(refusal)),
            reply => Ok(reply),
        }
    })
    .await
}

/// Tries until the market is reached, or patience runs out.
pub(crate) async fn persist<T, F>(attempt: impl Fn() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    let (deadline, mut pause) = (Instant::now() + PATIENCE, FIRST_PAUSE);
    loop {
        match attempt().await {
            Err(Error::Unreachable(_)) if Instant::now() < deadline => sleep(pause).await,
            result => return result,
        }
        pause = LAST_PAUSE.min(pause * 2);
    }
}
