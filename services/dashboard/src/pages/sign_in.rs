//! Signing in and out.

use std::sync::Arc;

use axum::extract::{Extension, Form, Query, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;

use super::Nothing;
use crate::error::{Error, Result};
use crate::session::Credential;
use crate::view::{frame, parts};
use crate::viewer::Posted;
use crate::{Dashboard, link};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Offered {
    ticket: String,
    key: String,
    next: String,
}

pub fn form(message: &str, next: &str) -> Markup {
    let body = html! {
        h1 { "Sign in" }
        @if !message.is_empty() { p.note.bad role="alert" { (message) } }
        form.stack method="post" action="/sign-in" {
            (parts::hidden("next", next))
            label { "API key" input name="key" type="password" autocomplete="current-password" required autofocus; }
            button.primary { "Sign in" }
        }
        p.muted {
            "Use the " code { "api_key" } " in the market's " code { "connection.json" } ", or a key from "
            code { "tenderbus key create" } ". You will see that key's account, and no other."
        }
    };
    frame::bare("Sign in", &body)
}

pub async fn by_link(
    State(dashboard): State<Arc<Dashboard>>,
    Extension(host): Extension<Authority>,
    Query(offered): Query<Offered>,
    headers: HeaderMap,
) -> Result<Response> {
    if dashboard.context.site.redeem(&offered.ticket) {
        let cookie = (dashboard.sessions).begin(Credential::Ticket, &host, &headers);
        return Ok(with_cookie(cookie, "/"));
    }
    match dashboard.sessions.find(&host, &headers) {
        _ if offered.ticket.is_empty() => Err(Error::signed_out("")),
        Some(_) => Ok(Redirect::to("/").into_response()),
        None => Err(Error::signed_out(
            "That link has been used, or is over an hour old.",
        )),
    }
}

pub async fn by_key(
    State(dashboard): State<Arc<Dashboard>>,
    Extension(host): Extension<Authority>,
    headers: HeaderMap,
    Form(offered): Form<Offered>,
) -> Result<Response> {
    let (credential, next) = (
        Credential::Token(offered.key.trim().into()),
        link::local(&offered.next),
    );
    (dashboard.key(&credential).await).map_err(|error| error.then_to(next))?;
    let cookie = dashboard.sessions.begin(credential, &host, &headers);
    Ok(with_cookie(cookie, next))
}

pub async fn leave(
    Extension(host): Extension<Authority>,
    Posted(viewer, _): Posted<Nothing>,
) -> Result<Response> {
    let keyed = || Error::invalid("A request that carries its key has no session to end.");
    let session = viewer.session.as_ref().ok_or_else(keyed)?;
    let cookie = viewer.dashboard.sessions.end(session, &host);
    Ok(with_cookie(cookie, "/"))
}

fn with_cookie(cookie: String, next: &str) -> Response {
    ([(header::SET_COOKIE, cookie)], Redirect::to(next)).into_response()
}
