//! Telling apart the ways in which a call can go wrong.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

/// Values of `type` or `code` that mean an empty account, whatever the status.
const OUT_OF_CREDIT: [&str; 5] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
];
const PROMPT_TOO_LONG: [&str; 2] = ["exceed_context_size_error", "context_length_exceeded"];
const RATE_LIMITED: [&str; 2] = ["rate_limit_exceeded", "slow_down"];
/// A daily limit may name a longer wait, but so may a slip, and asking again costs nothing.
const LONGEST_WAIT: Duration = Duration::from_secs(60 * 60);

/// Why a call gave no complete answer. Its text never holds the API key.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    /// What can be done about it.
    pub kind: FaultKind,
    /// How long the server asked to be left alone.
    pub retry_after: Option<Duration>,
    /// The HTTP status, if it was not a success.
    pub status: Option<u16>,
    /// The provider's own name for the fault.
    pub code: Option<String>,
    /// In our own words up to the first colon, and then in the provider's.
    message: String,
    /// The body of a response that may object to the request's form, in lower case.
    objection: Objection,
}

/// Kept out of `Debug`, because a server may echo the key in it.
#[derive(Clone, Default)]
struct Objection(Option<String>);

impl std::fmt::Debug for Objection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}

/// The kinds of fault that call for different responses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// No connection could be made.
    Unreachable,
    /// The server failed or its stream broke. The same call may work later.
    Provider,
    /// A rate limit, which will clear.
    Throttled,
    /// No call will work until a person acts: a bad key, an empty account, a missing model.
    Unusable,
    /// This call will never work, though others may.
    Rejected,
    /// The call ran past its deadline.
    TimedOut,
}

impl Fault {
    pub(crate) fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            retry_after: None,
            status: None,
            code: None,
            message: message.into(),
            objection: Objection::default(),
        }
    }

    pub(crate) fn timed_out(after: Duration) -> Self {
        Self::new(FaultKind::TimedOut, format!("timed out after {after:?}"))
    }

    /// A success for which the server read only `counted` tokens of the prompt.
    pub(crate) fn truncated(counted: u64) -> Self {
        let message =
            format!("likely truncation: the server read only {counted} tokens of the conversation");
        Self {
            code: Some("context_length_exceeded".into()),
            ..Self::new(FaultKind::Rejected, message)
        }
    }

    /// What went wrong, with nothing that the provider said.
    pub fn gist(&self) -> &str {
        self.message.split(": ").next().unwrap_or_default()
    }

    /// Reads a response whose status is not a success.
    pub(crate) fn of_response(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let parsed = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body.trim()));
        let error = ErrorBody::find(&parsed);
        let retry_after = retry_after(headers, SystemTime::now());
        let (kind, meaning) = error.classify(status, retry_after.is_some());
        let kind = match (header(headers, "x-should-retry"), kind) {
            (Some("true"), FaultKind::Rejected | FaultKind::Unusable) => FaultKind::Provider,
            (Some("false"), FaultKind::Provider) => FaultKind::Rejected,
            (Some("false"), FaultKind::Throttled) => FaultKind::Unusable,
            _ => kind,
        };
        // Ollama and llama.cpp answer a schema that they cannot compile with a 500.
        let may_object = matches!(status, 400 | 422 | 500) && !error.is_one_of(&PROMPT_TOO_LONG);
        Self {
            kind,
            retry_after,
            status: Some(status),
            code: error.0["code"].as_str().map(String::from),
            message: format!("{meaning} (HTTP {status}): {}", error.message()),
            objection: Objection(may_object.then(|| body.to_lowercase())),
        }
    }

    /// Reads the error, if any, in a body or stream event that came with status 200.
    pub(crate) fn within(event: &Value) -> Option<Self> {
        let choice = &event["choices"][0];
        let error = if !event["error"].is_null() || event["object"] == "error" {
            ErrorBody::find(event)
        } else if !choice["error"].is_null() || choice["finish_reason"] == "error" {
            ErrorBody(&choice["error"])
        } else {
            return None;
        };
        let (kind, meaning) = error.classify(error.status().unwrap_or(500), false);
        Some(Self::new(kind, format!("{meaning}: {}", error.message())))
    }

    pub(crate) fn objection(&self) -> Option<&str> {
        self.objection.0.as_deref()
    }

    pub(crate) fn without(mut self, secret: &str) -> Self {
        self.message = self.message.replace(secret, "[key]");
        self.code.take_if(|code| code.contains(secret));
        self
    }
}

/// The part of a body that describes the error: an object, or bare text.
struct ErrorBody<'a>(&'a Value);

impl<'a> ErrorBody<'a> {
    /// OpenAI nests it under `error`, Gemini may put that in an array, and Mistral's is flat.
    fn find(body: &'a Value) -> Self {
        let body = body.get(0).unwrap_or(body);
        Self(body.get("error").unwrap_or(body))
    }

    fn message(&self) -> String {
        match self.0.get("message").unwrap_or(self.0) {
            Value::Null => "no details".into(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        }
    }

    fn status(&self) -> Option<u16> {
        let code = self.0["code"].as_u64()?.try_into().ok()?;
        (400..600).contains(&code).then_some(code)
    }

    /// Only codes are compared, never the message: some rate limits are worded like empty accounts.
    fn is_one_of(&self, codes: &[&str]) -> bool {
        let labels = [&self.0["type"], &self.0["code"]];
        labels.iter().any(|it| codes.iter().any(|code| *it == code))
    }

    fn classify(&self, status: u16, names_a_wait: bool) -> (FaultKind, &'static str) {
        use FaultKind::{Provider, Rejected, Throttled, Unusable};
        const BILLING: &str = "the provider's quota or credit is spent; see to its billing";
        const THROTTLED: &str = "the provider is limiting the rate";
        match status {
            _ if self.is_one_of(&PROMPT_TOO_LONG) => (Rejected, "the prompt is too long"),
            _ if self.is_one_of(&OUT_OF_CREDIT) => (Unusable, BILLING),
            _ if self.is_one_of(&RATE_LIMITED) => (Throttled, THROTTLED),
            // OpenRouter's cap on spending in flight, which clears.
            402 if names_a_wait => (Throttled, THROTTLED),
            402 => (Unusable, BILLING),
            429 => (Throttled, THROTTLED),
            // OpenRouter's moderation, which one prompt must not turn into a broken agent.
            403 if self.0["metadata"]["reasons"].is_array() => {
                (Rejected, "the provider's moderation refused the prompt")
            }
            401 | 403 => (Unusable, "the provider refused the API key"),
            // OpenRouter again: the model is there, but not for what this request asks of it.
            404 if self.message().starts_with("No endpoints found that") => {
                (Rejected, "no provider of the model supports the request")
            }
            404 | 405 => (Unusable, "no such model or path; check `model` and `url`"),
            300..=399 => (
                Unusable,
                "the server redirects; set `url` to where it leads",
            ),
            408 | 409 | 500.. => (Provider, "the provider failed"),
            _ => (Rejected, "the provider refused the request"),
        }
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// The wait that a response asks for, read in the order that OpenAI's own client uses.
pub fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let number = |name, per_second: f64| {
        let amount: f64 = header(headers, name)?.trim().parse().ok()?;
        Duration::try_from_secs_f64(amount / per_second).ok()
    };
    let date = || {
        let date = httpdate::parse_http_date(header(headers, "retry-after")?).ok()?;
        Some(date.duration_since(now).unwrap_or_default())
    };
    number("retry-after-ms", 1000.0)
        .or_else(|| number("retry-after", 1.0))
        .or_else(date)
        .map(|wait| wait.min(LONGEST_WAIT))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::FaultKind::*;
    use super::*;

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        let pair = |&(name, value): &(&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
        pairs.iter().map(pair).collect()
    }

    #[test]
    fn responses_are_told_apart_by_status_and_code() {
        let cases = [
            (429, r#"{"error":{"code":"slow_down"}}"#, Throttled),
            (429, r#"{"error":{"type":"insufficient_quota"}}"#, Unusable),
            (
                429,
                r#"{"error":{"code":"credit_balance_exhausted"}}"#,
                Unusable,
            ),
            (429, r#"{"error":"INSUFFICIENT QUOTA"}"#, Throttled),
            (402, "", Unusable),
            (401, "", Unusable),
            (403, "", Unusable),
            (403, r#"{"error":{"metadata":{"reasons":["x"]}}}"#, Rejected),
            (404, "", Unusable),
            (
                404,
                r#"{"error":{"message":"No endpoints found that support tool use."}}"#,
                Rejected,
            ),
            (
                500,
                r#"{"error":{"type":"exceed_context_size_error"}}"#,
                Rejected,
            ),
            (400, "", Rejected),
            (408, "", Provider),
            (503, "<html>busy</html>", Provider),
        ];
        for (status, body, kind) in cases {
            let fault = Fault::of_response(status, &HeaderMap::new(), body);
            assert_eq!(fault.kind, kind, "{status} {body}");
        }
    }

    #[test]
    fn headers_override_the_status() {
        let kind = |status, pair| Fault::of_response(status, &headers(&[pair]), "").kind;
        assert_eq!(kind(402, ("retry-after", "1")), Throttled);
        assert_eq!(kind(500, ("x-should-retry", "false")), Rejected);
        assert_eq!(kind(400, ("x-should-retry", "true")), Provider);
    }

    #[test]
    fn the_message_is_found_in_every_shape_of_body() {
        let bodies = [
            r#"{"error":{"message":"oops","code":null}}"#,
            r#"[{"error":{"code":400,"message":"oops"}}]"#,
            r#"{"object":"error","message":{"detail":"oops"}}"#,
            r#"{"error":"oops"}"#,
            "oops",
        ];
        for body in bodies {
            let fault = Fault::of_response(400, &HeaderMap::new(), body);
            assert!(fault.to_string().contains("oops"), "{fault}");
        }
    }

    #[test]
    fn errors_inside_a_success_are_found() {
        let kind = |event| Fault::within(&event).map(|fault| fault.kind);
        assert_eq!(kind(json!({"error": {"code": 429}})), Some(Throttled));
        assert_eq!(
            kind(json!({"choices": [{"finish_reason": "error"}]})),
            Some(Provider)
        );
        assert_eq!(kind(json!({"error": null, "choices": []})), None);
    }

    #[test]
    fn waits_are_read_in_each_form() {
        let now = httpdate::parse_http_date("Sun, 06 Nov 1994 08:49:37 GMT").unwrap();
        let wait = |pairs: &[_]| retry_after(&headers(pairs), now).map(|it| it.as_millis());
        assert_eq!(
            wait(&[("retry-after", "9"), ("retry-after-ms", "250")]),
            Some(250)
        );
        assert_eq!(wait(&[("retry-after", "1.5")]), Some(1500));
        assert_eq!(
            wait(&[("retry-after", "Sun, 06 Nov 1994 08:49:40 GMT")]),
            Some(3000)
        );
        assert_eq!(
            wait(&[("retry-after", "Sun, 06 Nov 1994 08:00:00 GMT")]),
            Some(0)
        );
        assert_eq!(wait(&[("retry-after", "1700000000")]), Some(3_600_000));
        for unusable in ["-1", "NaN", "1e400", "soon"] {
            assert_eq!(wait(&[("retry-after", unusable)]), None);
        }
    }
}
