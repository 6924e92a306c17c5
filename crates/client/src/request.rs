//! One call to the solicitor, repeated while the market starts or fails over.

use std::time::Duration;

use tenderbus_bus::Bus;
use tenderbus_proto::answer::Reply;
use tenderbus_proto::{Answer, Call, RefusalKind, call};
use tokio::time::{Instant, sleep};

use crate::Error;

const PATIENCE: Duration = Duration::from_secs(10);
const ANSWER_WAIT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(50);

pub(crate) async fn ask(bus: &Bus, subject: &str, request: call::Request) -> Result<Reply, Error> {
    let call = Call {
        request: Some(request),
        ..Call::default()
    };
    let deadline = Instant::now() + PATIENCE;
    loop {
        let answer = bus.request::<Answer>(subject, &call, ANSWER_WAIT).await;
        let cause = match answer.map(|answer| answer.reply) {
            Ok(Some(Reply::Refusal(it))) if it.kind() == RefusalKind::Unavailable => it.message,
            Ok(Some(Reply::Refusal(refusal))) => return Err(Error::Refused(refusal)),
            Ok(reply) => return reply.ok_or(Error::Unexpected),
            Err(error) => error.to_string(),
        };
        if Instant::now() >= deadline {
            return Err(Error::Unreachable(cause));
        }
        sleep(PAUSE).await;
    }
}
