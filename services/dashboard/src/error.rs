//! Why a request was not served, as a page.

use std::fmt::Display;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use maud::html;
use tenderbus_proto::RefusalKind;
use tenderbus_service::keys::TooFast;
use tenderbus_service::keys::grant::Forbidden;

use crate::pages::sign_in;
use crate::view::frame;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct Error {
    pub status: StatusCode,
    pub message: String,
    /// Where to go on to after signing in.
    next: String,
}

impl Error {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self {
            status,
            message: message.to_string(),
            next: "/".into(),
        }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn forbidden(message: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn away(cause: impl Display) -> Self {
        let message = format!("The market cannot be reached: {cause}.");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    /// Shows the sign-in form, with a `message` unless that is empty.
    pub fn signed_out(message: &str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, message)
    }

    pub fn then_to(self, next: impl Into<String>) -> Self {
        let next = next.into();
        Self { next, ..self }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        if self.status == StatusCode::UNAUTHORIZED {
            let form = sign_in::form(&self.message, &self.next);
            return (self.status, [(header::WWW_AUTHENTICATE, "Bearer")], form).into_response();
        }
        let title = self.status.canonical_reason().unwrap_or("Error");
        let body = html! {
            h1 { (title) }
            p role="alert" { (self.message) }
            a.button href="/" { "Back to the market" }
        };
        (self.status, frame::bare(title, &body)).into_response()
    }
}

impl From<tenderbus_client::Error> for Error {
    fn from(error: tenderbus_client::Error) -> Self {
        use tenderbus_client::Error::{Refused, Unreachable};
        match error {
            Refused(refusal) => match refusal.kind() {
                RefusalKind::Invalid => Self::invalid(refusal),
                RefusalKind::NotFound => Self::new(StatusCode::NOT_FOUND, refusal),
                RefusalKind::Conflict => Self::new(StatusCode::CONFLICT, refusal),
                RefusalKind::Unavailable => Self::away(refusal),
                RefusalKind::Ambiguous => Self::new(
                    StatusCode::CONFLICT,
                    refusal.message.replace("--batch", "the batch filter"),
                ),
            },
            Unreachable(cause) => Self::away(cause),
            other => Self::new(StatusCode::BAD_GATEWAY, other),
        }
    }
}

impl From<tenderbus_bus::StorageError> for Error {
    fn from(error: tenderbus_bus::StorageError) -> Self {
        Self::away(error)
    }
}

impl From<tenderbus_formats::Fault> for Error {
    fn from(fault: tenderbus_formats::Fault) -> Self {
        Self::invalid(fault)
    }
}

impl From<Forbidden> for Error {
    fn from(why: Forbidden) -> Self {
        Self::forbidden(why)
    }
}

impl From<TooFast> for Error {
    fn from(why: TooFast) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, why)
    }
}
