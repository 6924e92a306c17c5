//! Why a request gets no answer, in OpenAI's shape or as a gRPC status.

use std::borrow::Cow;
use std::time::Duration;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tenderbus_bus::StorageError;
use tenderbus_formats::Fault;
use tenderbus_proto::RefusalKind;
use tonic::Code;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub status: StatusCode,
    pub code: Cow<'static, str>,
    pub message: String,
    /// Whether the same request may fare better, and has not been paid for.
    pub should_retry: bool,
    pub retry_after: Option<Duration>,
    /// The task that the request became, if it got that far.
    pub origin: Option<Box<Origin>>,
}

/// The task behind a response, which its headers name.
#[derive(Clone, Debug)]
pub struct Origin {
    pub task: String,
    pub agent: Option<String>,
}

impl Origin {
    pub fn mark(&self, mut response: Response) -> Response {
        let names = [
            ("x-tenderbus-task", Some(&self.task)),
            ("x-tenderbus-agent", self.agent.as_ref()),
        ];
        for (header, name) in names {
            if let Some(value) = name.and_then(|name| HeaderValue::from_bytes(name.as_bytes()).ok())
            {
                response.headers_mut().insert(header, value);
            }
        }
        response
    }
}

impl Error {
    pub fn new(
        status: StatusCode,
        code: impl Into<Cow<'static, str>>,
        message: impl ToString,
    ) -> Self {
        Self {
            status,
            code: code.into(),
            message: message.to_string(),
            should_retry: status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS,
            retry_after: None,
            origin: None,
        }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", message)
    }

    pub fn forbidden(message: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", message)
    }

    pub fn not_found(code: &'static str, message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, code, message)
    }

    pub fn too_large(message: impl ToString) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "request_too_large", message)
    }

    pub fn unavailable(message: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", message)
    }

    pub fn bad_answer(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, "upstream_error", message)
    }

    pub fn slow_down(wait: Duration, message: impl ToString) -> Self {
        Self {
            retry_after: Some(wait),
            ..Self::new(
                StatusCode::TOO_MANY_REQUESTS,
                "rate_limit_exceeded",
                message,
            )
        }
    }

    /// The same, where trying again cannot help.
    pub fn for_good(self) -> Self {
        Self {
            should_retry: false,
            ..self
        }
    }

    pub fn body(&self) -> Value {
        let kind = match self.status.as_u16() {
            _ if self.code == "insufficient_quota" => "insufficient_quota",
            401 => "authentication_error",
            403 => "permission_error",
            429 => "rate_limit_error",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        json!({"error": {"message": self.message, "type": kind, "param": null, "code": self.code}})
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.body())).into_response();
        let headers = response.headers_mut();
        if !self.should_retry {
            headers.insert("x-should-retry", HeaderValue::from_static("false"));
        }
        if let Some(wait) = self.retry_after {
            headers.insert(
                header::RETRY_AFTER,
                (wait.as_secs_f64().ceil() as u64).into(),
            );
        }
        if self.status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        match self.origin {
            Some(origin) => origin.mark(response),
            None => response,
        }
    }
}

impl From<Error> for tonic::Status {
    fn from(error: Error) -> Self {
        let code = match error.status.as_u16() {
            401 => Code::Unauthenticated,
            403 => Code::PermissionDenied,
            404 => Code::NotFound,
            408 => Code::DeadlineExceeded,
            409 => Code::FailedPrecondition,
            413 | 429 => Code::ResourceExhausted,
            500.. => Code::Unavailable,
            _ => Code::InvalidArgument,
        };
        Self::new(code, error.message)
    }
}

impl From<tenderbus_client::Error> for Error {
    fn from(error: tenderbus_client::Error) -> Self {
        let tenderbus_client::Error::Refused(refusal) = error else {
            return Self::unavailable(error);
        };
        match refusal.kind() {
            RefusalKind::Invalid => Self::invalid(refusal),
            RefusalKind::Ambiguous => Self::invalid(refusal.message.replace("--batch", "`batch`")),
            RefusalKind::NotFound => Self::not_found("not_found", refusal),
            RefusalKind::Conflict => Self::new(StatusCode::CONFLICT, "conflict", refusal),
            RefusalKind::Unavailable => Self::unavailable(refusal),
        }
    }
}

impl From<crate::grant::Forbidden> for Error {
    fn from(why: crate::grant::Forbidden) -> Self {
        Self::forbidden(why)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::invalid(fault)
    }
}

impl From<StorageError> for Error {
    fn from(error: StorageError) -> Self {
        Self::unavailable(error)
    }
}
