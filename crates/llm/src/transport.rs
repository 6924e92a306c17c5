//! Posting a body to a server.

use std::error::Error;
use std::iter;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{RequestBuilder, Response, Url};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};

use crate::reader::{broken, parse, read_body};
use crate::{Fault, FaultKind};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ERROR_BODY: usize = 64 << 10;
const MAX_LISTING: usize = 32 << 20;

/// Why a client could not be made.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// The address is not an HTTP one.
    #[error("`url` must be an address such as \"http://localhost:11434/v1\"")]
    Url,
    /// The key cannot go in a header.
    #[error("the API key holds a line break or another control character")]
    Key,
    /// TLS could not be set up.
    #[error("cannot set up HTTPS: {}", root_cause(.0))]
    Http(#[from] reqwest::Error),
}

#[derive(Debug)]
pub(crate) struct Transport {
    http: reqwest::Client,
    url: Url,
}

/// The start of any HTTP client. Building one panics unless TLS has a provider, so this sees to it.
pub fn client_builder() -> reqwest::ClientBuilder {
    // This fails only if a provider is installed already, which serves as well.
    #[allow(deprecated, reason = "the other provider, aws-lc, is a long C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
}

/// The makings of an HTTP client that talks to `url` and to nothing else.
pub fn http_client(url: &Url) -> reqwest::ClientBuilder {
    let mut http = client_builder()
        .user_agent(concat!("tenderbus/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        // A redirect would take the body to a server that the operator never named.
        .redirect(Policy::none());
    if is_loopback(url) {
        http = http.no_proxy();
    }
    if url.scheme() == "http" {
        // A local model must work on a machine that has no certificates.
        http = http.tls_certs_only([]);
    }
    http
}

impl Transport {
    pub fn new(base: &str, key: Option<&SecretString>) -> Result<Self, SetupError> {
        let url = completions_url(base).ok_or(SetupError::Url)?;
        let mut headers = HeaderMap::new();
        if let Some(key) = key {
            let bearer = format!("Bearer {}", key.expose_secret());
            let mut bearer = HeaderValue::try_from(bearer).map_err(|_| SetupError::Key)?;
            bearer.set_sensitive(true);
            headers.insert(AUTHORIZATION, bearer);
        }
        let http = http_client(&url).default_headers(headers).build()?;
        Ok(Self { http, url })
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// Sends `body`, and returns the response if its status is a success.
    pub async fn post(&self, body: &Map<String, Value>) -> Result<Response, Fault> {
        self.post_to(self.url.clone(), body).await
    }

    /// The same, to the server's `embeddings` in place of its `chat/completions`.
    pub async fn post_embedding(&self, body: &Map<String, Value>) -> Result<Response, Fault> {
        self.post_to(self.beside_chat(&["embeddings"]), body).await
    }

    /// The JSON at `path` from the base URL.
    pub async fn get(&self, path: &[&str]) -> Result<Value, Fault> {
        let mut response = self.send(self.http.get(self.beside_chat(path))).await?;
        let mut body = Vec::new();
        read_body(&mut response, &mut body, MAX_LISTING).await?;
        parse(&body)
    }

    fn beside_chat(&self, segments: &[&str]) -> Url {
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop().pop().extend(segments);
        }
        url
    }

    async fn post_to(&self, url: Url, body: &Map<String, Value>) -> Result<Response, Fault> {
        self.send(self.http.post(url).json(body)).await
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Fault> {
        let sent = request.send().await;
        let mut response = sent.map_err(|error| self.unsent(error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let mut body = Vec::new();
        // The status is worth reporting even if the body breaks off.
        let _ = read_body(&mut response, &mut body, MAX_ERROR_BODY).await;
        let (status, body) = (response.status(), String::from_utf8_lossy(&body));
        Err(Fault::of_response(
            status.as_u16(),
            response.headers(),
            &body,
        ))
    }

    fn unsent(&self, error: reqwest::Error) -> Fault {
        if !error.is_connect() {
            return broken(error);
        }
        // The origin leaves out the credentials and query that a URL may carry.
        let origin = self.url.origin().ascii_serialization();
        let cause = root_cause(&error.without_url());
        Fault::new(
            FaultKind::Unreachable,
            format!("cannot reach {origin}: {cause}"),
        )
    }
}

/// The innermost cause, which is the one that says what happened.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let chain = iter::successors(Some(error), |&error| error.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}

fn completions_url(base: &str) -> Option<Url> {
    let mut url = Url::parse(base).ok()?;
    let path = url.path().trim_end_matches('/');
    let path = path.trim_end_matches("/chat/completions").to_owned();
    url.set_path(&format!("{path}/chat/completions"));
    matches!(url.scheme(), "http" | "https").then_some(url)
}

/// Whether `url` is on this machine.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::completions_url;

    #[test]
    fn the_path_is_added_once_and_the_query_is_kept() {
        for base in ["/v1?v=1", "/v1/?v=1", "/v1/chat/completions?v=1"] {
            let url = completions_url(&format!("http://localhost{base}")).unwrap();
            assert_eq!(url.as_str(), "http://localhost/v1/chat/completions?v=1");
        }
        assert_eq!(completions_url("localhost:11434"), None);
    }
}
