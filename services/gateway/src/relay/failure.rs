//! What a caller is told of a task that ended with no answer.

use std::time::Duration;

use axum::http::StatusCode;
use tenderbus_proto::{ReasonCode, RelayFault, Task};

use crate::error::Error;

/// What a caller is told to wait, when every provider has asked for longer than the market waits.
const THROTTLED: Duration = Duration::from_secs(10);

/// What an agent said went wrong. The market's own notes only give the gist.
pub fn of_fault(agent: &str, fault: RelayFault) -> Error {
    let status = match fault.status {
        400 => StatusCode::BAD_REQUEST,
        429 => StatusCode::TOO_MANY_REQUESTS,
        503 => StatusCode::SERVICE_UNAVAILABLE,
        504 => StatusCode::GATEWAY_TIMEOUT,
        _ => StatusCode::BAD_GATEWAY,
    };
    let code = match (fault.code.is_empty(), fault.status) {
        (false, 400) => fault.code,
        (_, 429) => "rate_limit_exceeded".into(),
        _ => "upstream_error".into(),
    };
    Error::new(status, code, format!("{agent}: {}", fault.message))
}

/// `setback` is what last went wrong with an attempt, if anything did.
pub fn of_record(task: &Task, setback: Option<Error>) -> Error {
    use ReasonCode::{AttemptsExhausted, Cancelled, Deadline, NoBids, OverBudget, Unavailable};
    let Some(reason) = &task.reason else {
        return Error::bad_answer("the agent reported an answer that never arrived").for_good();
    };
    let with = |status| Error::new(status, reason.code().name(), &reason.message);
    let wants_free =
        (task.spec.terms.as_ref()).is_some_and(|it| it.max_cost.is_some_and(|it| it.is_zero()));
    let error = match (reason.code(), setback) {
        // Only a rate limit makes the market give up on a deadline that has yet to come.
        (Deadline, _) if task.ended_at < Some(task.deadline) => {
            Error::slow_down(THROTTLED, &reason.message)
        }
        (AttemptsExhausted | Unavailable | NoBids | Deadline, Some(setback)) => setback,
        (NoBids, _) => with(StatusCode::BAD_REQUEST),
        (OverBudget, _) if wants_free => Error::new(
            StatusCode::BAD_REQUEST,
            NoBids.name(),
            format!("no free agent can take it: {}", reason.message),
        ),
        (OverBudget, _) => Error::new(
            StatusCode::TOO_MANY_REQUESTS,
            "insufficient_quota",
            &reason.message,
        )
        .for_good(),
        (Unavailable, _) => with(StatusCode::SERVICE_UNAVAILABLE),
        (Deadline, _) => with(StatusCode::GATEWAY_TIMEOUT),
        (Cancelled, _) => with(StatusCode::CONFLICT),
        _ => with(StatusCode::BAD_GATEWAY).for_good(),
    };
    match task.cost.is_zero() {
        true => error,
        false => error.for_good(),
    }
}
