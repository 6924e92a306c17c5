//! Who is let in: a key, its rate, and room for the request and its body.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{BodyDataStream, Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::{HeaderMap, StatusCode};
use futures::StreamExt;
use tenderbus_client::Client;
use tenderbus_proto::limits::MAX_BODY;
use tenderbus_service::config::GatewayConfig;
use tenderbus_service::http::bearer;
use tenderbus_service::keys::{Allowances, ApiKey, Keyring};
use tenderbus_service::trace;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::Gateway;
use crate::accounts::Account;
use crate::error::{Error, Result};

/// How long a refused body is read and thrown away. Many clients look for the response only once
/// they have sent everything, and would see a broken connection in its place.
const LINGER: Duration = Duration::from_secs(5);
/// The most values in a JSON body, and about what each takes in memory once it is parsed.
const MAX_VALUES: usize = 1_000_000;
const VALUE_BYTES: usize = 80;

pub struct Door {
    keyring: Keyring,
    bounds: GatewayConfig,
    requests: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
    allowances: Allowances,
}

/// A request that has been let in. It has its room until this is dropped.
pub struct Caller {
    pub gateway: Arc<Gateway>,
    pub key: Arc<ApiKey>,
    pub account: Arc<Account>,
    /// The `traceparent` that its tasks go under, or empty.
    pub trace: String,
    room: Vec<OwnedSemaphorePermit>,
}

/// A caller, with what it sent.
pub struct Visit {
    pub caller: Caller,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Door {
    pub fn new(keyring: Keyring, bounds: GatewayConfig) -> Self {
        Self {
            keyring,
            bounds,
            requests: Semaphore::new(bounds.max_requests as usize).into(),
            bytes: Semaphore::new(bounds.max_request_bytes as usize).into(),
            allowances: Allowances::default(),
        }
    }

    /// Resolves once no request is in hand, and the last response has had time to be written.
    pub async fn emptied(&self) {
        let all = self.bounds.max_requests;
        if self.requests.try_acquire_many(all).is_err() {
            let _all = self.requests.acquire_many(all).await;
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    async fn key_of(&self, headers: &HeaderMap) -> Result<Arc<ApiKey>> {
        let refuse = |why| Error::new(StatusCode::UNAUTHORIZED, "invalid_api_key", why);
        let token = bearer(headers).ok_or_else(|| {
            refuse("send `Authorization: Bearer KEY`, with the api_key of connection.json or one from `tenderbus key create`")
        })?;
        let key = self.keyring.find(token).await.map_err(Error::unavailable)?;
        key.ok_or_else(|| refuse("the API key is wrong, or has been revoked"))
    }

    fn pace(&self, key: &ApiKey) -> Result<()> {
        let spent = self.allowances.spend(key);
        spent.map_err(|it| Error::slow_down(it.wait, it.to_string()))
    }
}

impl Caller {
    pub fn client(&self) -> &Client {
        &self.account.client
    }

    /// Waits for something that may take hours, unless the gateway stops first.
    pub async fn until_shutdown<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        let outcome = self
            .gateway
            .context
            .shutdown
            .run_until_cancelled(future)
            .await;
        outcome.ok_or_else(stopping)
    }

    async fn admit(gateway: &Arc<Gateway>, headers: &HeaderMap) -> Result<Self> {
        let door = &gateway.door;
        let key = door.key_of(headers).await?;
        if gateway.context.shutdown.is_cancelled() {
            return Err(stopping());
        }
        let place = Arc::clone(&door.requests)
            .try_acquire_owned()
            .map_err(|_| {
                let most = door.bounds.max_requests;
                busy(format!("{most} requests in hand (`max_requests`)"))
            })?;
        door.pace(&key)?;
        let account = gateway.accounts.get(&key.account).await?;
        gateway.metrics.open.inc();
        Ok(Self {
            gateway: Arc::clone(gateway),
            key,
            account,
            trace: traceparent(headers).unwrap_or_default().to_owned(),
            room: vec![place],
        })
    }

    /// Counts more memory against the gateway's bound.
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        let door = &self.gateway.door;
        let bytes = u32::try_from(bytes).unwrap_or(u32::MAX);
        let more = Arc::clone(&door.bytes)
            .try_acquire_many_owned(bytes)
            .map_err(|_| {
                let most = door.bounds.max_request_bytes;
                busy(format!(
                    "{most} bytes of requests in hand (`max_request_bytes`)"
                ))
            })?;
        match self.room.get_mut(1) {
            Some(bytes) => bytes.merge(more),
            None => self.room.push(more),
        }
        Ok(())
    }

    /// Makes room for `json` as it will be once parsed, which for `[0,0,...]` is 40 times its size.
    pub fn reserve_parsed(&mut self, json: &[u8]) -> Result<()> {
        match count_values(json) {
            values @ ..=MAX_VALUES => self.reserve(values * VALUE_BYTES),
            values => Err(Error::too_large(format!(
                "the body has {values} JSON values, and the limit is {MAX_VALUES}"
            ))),
        }
    }

    async fn read(&mut self, body: &mut BodyDataStream, declared: u64) -> Result<Bytes> {
        let too_large = |size: String| {
            Error::too_large(format!(
                "the body has {size} bytes, and the limit is {MAX_BODY}"
            ))
        };
        if declared > MAX_BODY as u64 {
            return Err(too_large(declared.to_string()));
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = body.next().await {
            let chunk =
                chunk.map_err(|error| Error::invalid(format!("the body broke off: {error}")))?;
            if bytes.len() + chunk.len() > MAX_BODY {
                return Err(too_large(format!("at least {}", bytes.len() + chunk.len())));
            }
            self.reserve(chunk.len())?;
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes.into())
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        self.gateway.metrics.open.dec();
    }
}

impl FromRequest<Arc<Gateway>> for Visit {
    type Rejection = Error;

    async fn from_request(request: Request, gateway: &Arc<Gateway>) -> Result<Self> {
        let (parts, body) = request.into_parts();
        let (headers, declared) = (parts.headers, body.size_hint().lower());
        let mut body = body.into_data_stream();
        let patience = gateway.door.bounds.patience;
        let entering = async {
            let mut caller = Caller::admit(gateway, &headers).await?;
            let read = timeout(patience.into(), caller.read(&mut body, declared)).await;
            let body = read.map_err(|_| {
                let message = format!("the body did not arrive within {patience}");
                Error::new(StatusCode::REQUEST_TIMEOUT, "request_timeout", message)
            })??;
            Ok::<_, Error>((caller, body))
        };
        match entering.await {
            Ok((caller, body)) => Ok(Self {
                caller,
                headers,
                body,
            }),
            Err(error) => {
                gateway.metrics.count_refusal(error.status);
                let discard = async move { while let Some(Ok(_)) = body.next().await {} };
                tokio::spawn(timeout(LINGER, discard));
                Err(error)
            }
        }
    }
}

impl FromRequest<Arc<Gateway>> for Caller {
    type Rejection = Error;

    async fn from_request(request: Request, gateway: &Arc<Gateway>) -> Result<Self> {
        Ok(Visit::from_request(request, gateway).await?.caller)
    }
}

impl Visit {
    /// The `Idempotency-Key` header.
    pub fn idempotency_key(&self) -> Option<String> {
        let key = self.headers.get("idempotency-key")?;
        Some(String::from_utf8_lossy(key.as_bytes()).into_owned()).filter(|key| !key.is_empty())
    }

    /// The body, parsed.
    pub fn json<T: serde::de::DeserializeOwned>(&mut self) -> Result<T> {
        self.caller.reserve_parsed(&self.body)?;
        let parsed = serde_json::from_slice(&self.body);
        parsed
            .map_err(|error| Error::invalid(format!("the body is not the JSON expected: {error}")))
    }
}

/// A traced task cannot share a message with others, so the header counts only if spans are sent.
fn traceparent(headers: &HeaderMap) -> Option<&str> {
    let header = headers.get("traceparent").filter(|_| trace::is_on())?;
    header.to_str().ok()
}

fn stopping() -> Error {
    Error::unavailable("this gateway is shutting down; try again")
}

fn busy(limit: String) -> Error {
    let message = format!("the gateway is at its limit of {limit}; try again");
    Error::slow_down(Duration::from_secs(1), message)
}

/// About how many keys and values `json` has.
fn count_values(json: &[u8]) -> usize {
    let (mut count, mut in_string, mut is_escaped) = (0, false, false);
    for &byte in json {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            b',' | b':' | b'[' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}

#[cfg(test)]
mod tests {
    #[test]
    fn punctuation_in_strings_is_no_value() {
        assert_eq!(super::count_values(br#"{"a\",:[":[1,2],"b":"\\"}"#), 5);
    }
}
