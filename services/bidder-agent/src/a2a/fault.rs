//! What the market should make of each way in which a call to an A2A agent can go wrong.

use std::fmt::Display;
use std::time::SystemTime;

use a2a::error_code;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;
use tenderbus_client::bidder::Setback;
use tenderbus_llm::{retry_after, root_cause};
use tenderbus_proto::Ending;

#[derive(Debug)]
pub(super) struct Fault {
    pub setback: Setback,
    /// Whether the same call may work in a moment.
    pub may_pass: bool,
    pub is_unauthorized: bool,
}

impl Fault {
    pub fn new(ending: Ending, note: impl ToString) -> Self {
        Self {
            setback: Setback::new(ending, note),
            may_pass: matches!(ending, Ending::Unreachable | Ending::ProviderFault),
            is_unauthorized: false,
        }
    }

    pub fn unreadable(cause: impl Display) -> Self {
        let note = format!("the agent's reply is not A2A 1.0: {cause}");
        Self::new(Ending::ProviderFault, note)
    }

    pub fn of_network(error: reqwest::Error) -> Self {
        let origin = error.url().map(|url| url.origin().ascii_serialization());
        let (origin, is_connect) = (origin.unwrap_or_default(), error.is_connect());
        let cause = root_cause(&error.without_url());
        if is_connect {
            return Self::new(
                Ending::Unreachable,
                format!("cannot reach {origin}: {cause}"),
            );
        }
        Self::new(
            Ending::ProviderFault,
            format!("the connection was cut: {cause}"),
        )
    }

    /// Reads a response whose status is not a success.
    pub fn of_response(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let error = json.get("error").unwrap_or(&Value::Null);
        let (ending, meaning) = match status.as_u16() {
            429 => (Ending::Throttled, "the agent is limiting the rate"),
            401 | 403 => (
                Ending::Broken,
                "the agent wants another key; see `api_key_env`",
            ),
            402 => (Ending::Broken, "the agent wants payment"),
            _ if code(error).is_some() => return Self::of_error(error),
            300..=399 => (
                Ending::Broken,
                "the agent redirects; set `a2a` to where it leads",
            ),
            404 | 405 => (Ending::Broken, "no A2A agent is there; check `a2a`"),
            408 | 409 | 500.. => (Ending::ProviderFault, "the agent failed"),
            _ => (Ending::Failed, "the agent refused the request"),
        };
        let said = message(error).map_or_else(|| String::from_utf8_lossy(body), Into::into);
        let note = format!("{meaning} (HTTP {}): {}", status.as_u16(), said.trim());
        let mut fault = Self::new(ending, note.trim_end_matches([':', ' ']));
        fault.setback.retry_after = retry_after(headers, SystemTime::now()).map(Into::into);
        fault.is_unauthorized = matches!(status.as_u16(), 401 | 403);
        fault
    }

    /// Reads an error object of JSON-RPC or of HTTP+JSON.
    pub fn of_error(error: &Value) -> Self {
        use error_code::*;
        let code = code(error).unwrap_or(INTERNAL_ERROR);
        let (ending, meaning) = match code {
            VERSION_NOT_SUPPORTED | METHOD_NOT_FOUND | EXTENSION_SUPPORT_REQUIRED => {
                (Ending::Broken, "the agent does not take plain A2A 1.0")
            }
            INVALID_PARAMS
            | INVALID_REQUEST
            | CONTENT_TYPE_NOT_SUPPORTED
            | UNSUPPORTED_OPERATION => (Ending::Failed, "the agent refused the request"),
            TASK_NOT_FOUND => (Ending::ProviderFault, "the agent has lost the task"),
            _ => (Ending::ProviderFault, "the agent failed"),
        };
        let said = message(error).unwrap_or("no details");
        let mut fault = Self::new(ending, format!("{meaning} (error {code}): {said}"));
        fault.may_pass &= code != TASK_NOT_FOUND;
        fault
    }
}

/// JSON-RPC has the protocol's code in `code`. HTTP+JSON has its status there, and the protocol's
/// reason in `details`.
fn code(error: &Value) -> Option<i32> {
    let of_details = || {
        let details = error.get("details")?.as_array()?.iter().cloned();
        let details = details.filter_map(|detail| serde_json::from_value(detail).ok());
        a2a::protocol_error_code(&details.collect::<Vec<_>>())
    };
    let own = error.get("code")?.as_i64()?.try_into().ok();
    own.filter(|code| *code < 0).or_else(of_details)
}

fn message(error: &Value) -> Option<&str> {
    error.get("message")?.as_str()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn faults_are_told_apart_by_status_and_code() {
        let rest = |status: u16, reason: &str| {
            let info = "type.googleapis.com/google.rpc.ErrorInfo";
            let detail = json!({"@type": info, "reason": reason, "domain": "a2a-protocol.org"});
            (
                status,
                json!({"error": {"code": status, "details": [detail]}}),
            )
        };
        for ((status, body), ending, may_pass) in [
            (rest(404, "TASK_NOT_FOUND"), Ending::ProviderFault, false),
            (rest(400, "VERSION_NOT_SUPPORTED"), Ending::Broken, false),
            (
                rest(400, "CONTENT_TYPE_NOT_SUPPORTED"),
                Ending::Failed,
                false,
            ),
            (
                (500, json!({"error": {"code": -32602}})),
                Ending::Failed,
                false,
            ),
            (
                (401, json!({"error": {"code": -32603}})),
                Ending::Broken,
                false,
            ),
            ((404, json!("Not Found")), Ending::Broken, false),
            ((307, json!("")), Ending::Broken, false),
            ((413, json!("")), Ending::Failed, false),
            ((429, json!("")), Ending::Throttled, false),
            ((502, json!("")), Ending::ProviderFault, true),
        ] {
            let (status, body) = (StatusCode::from_u16(status).unwrap(), body.to_string());
            let fault = Fault::of_response(status, &HeaderMap::new(), body.as_bytes());
            let found = (fault.setback.ending, fault.may_pass);
            assert_eq!(found, (ending, may_pass), "{status} {body}");
        }
    }
}
