//! What every request must pass before anybody asks who sent it, and what every response says.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::Dashboard;
use crate::error::{Error, Result};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // Under `no-referrer`, a browser would send our own forms with `Origin: null`.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub async fn check(
    State(dashboard): State<Arc<Dashboard>>,
    mut request: Request,
    next: Next,
) -> Response {
    let mut response = match admit(&request, &dashboard.context.config.dashboard.hosts) {
        Ok(host) => {
            request.extensions_mut().insert(host);
            next.run(request).await
        }
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in HEADERS {
        let entry = response.headers_mut().entry(name);
        entry.or_insert(HeaderValue::from_static(value));
    }
    response
}

/// The text of a header, or nothing.
pub fn text(headers: &HeaderMap, name: HeaderName) -> &str {
    let value = headers.get(name).and_then(|value| value.to_str().ok());
    value.unwrap_or_default()
}

/// The host that the request was sent to, if it may go on.
fn admit(request: &Request, allowed: &[String]) -> Result<Authority> {
    let headers = request.headers();
    let named = text(headers, header::HOST).parse().ok();
    let host = named.or_else(|| request.uri().authority().cloned());
    let Some(host) = host.filter(|host| is_ours(host, allowed)) else {
        return Err(Error::new(
            StatusCode::FORBIDDEN,
            "The dashboard does not answer to this host name. To allow it, add it to `hosts` \
             under [dashboard] in the config.",
        ));
    };
    let sender = text(headers, header::ORIGIN).split_once("://");
    let is_own = sender.is_some_and(|(_, sender)| host == sender);
    if headers.contains_key(header::ORIGIN) && !is_own {
        return Err(Error::forbidden("This request came from another site."));
    }
    Ok(host)
}

/// Any site can point its own name at this machine, and its scripts then count as ours. It cannot
/// do that with an address or with `localhost`.
fn is_ours(host: &Authority, allowed: &[String]) -> bool {
    let name = host.host();
    let mut names = allowed.iter().map(String::as_str).chain(["localhost"]);
    name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || names.any(|it| it.eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_addresses_localhost_and_listed_names_are_ours() {
        let is_ours = |host: &str| super::is_ours(&host.parse().unwrap(), &["ours.test".into()]);
        for host in ["127.0.0.1:80", "[::1]:80", "LocalHost", "ours.test:8"] {
            assert!(is_ours(host), "{host}");
        }
        for host in [
            "localhost.other.test",
            "127.0.0.1.other.test",
            "a.ours.test",
        ] {
            assert!(!is_ours(host), "{host}");
        }
    }
}
