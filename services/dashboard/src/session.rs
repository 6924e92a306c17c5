//! Who has signed in. A cookie holds a random name and never the key, since browsers send a
//! host's cookies to every port on it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};

use crate::account::lock;
use crate::guard;

const LIFE: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// Past this, a key's oldest session ends.
const PER_KEY: usize = 64;

/// What somebody has shown.
#[derive(Clone, PartialEq, Eq)]
pub enum Credential {
    /// The link that `up` prints.
    Ticket,
    /// An API key. It is looked up at each use, so that revoking it ends its sessions.
    Token(Arc<str>),
}

#[derive(Clone)]
pub struct Session {
    pub id: blake3::Hash,
    pub credential: Credential,
    /// What this session's forms must send back.
    pub csrf: String,
    began_at: Instant,
}

/// By the hash of the cookie.
#[derive(Default)]
pub struct Sessions(Mutex<HashMap<blake3::Hash, Session>>);

impl Sessions {
    /// Begins a session, and returns its `Set-Cookie` header.
    pub fn begin(&self, credential: Credential, host: &Authority, headers: &HeaderMap) -> String {
        let mut sessions = lock(&self.0);
        let own = || sessions.values().filter(|it| it.credential == credential);
        let oldest = own().min_by_key(|it| it.began_at).map(|it| it.id);
        let evicted = oldest.filter(|_| own().count() >= PER_KEY);
        sessions.retain(|&id, it| it.began_at.elapsed() < LIFE && Some(id) != evicted);

        let cookie = random();
        let session = Session {
            id: blake3::hash(cookie.as_bytes()),
            credential,
            csrf: random(),
            began_at: Instant::now(),
        };
        sessions.insert(session.id, session);
        let is_secure = guard::text(headers, header::ORIGIN).starts_with("https:")
            || headers
                .get("x-forwarded-proto")
                .is_some_and(|it| it == "https");
        set_cookie(host, &cookie, LIFE) + if is_secure { "; Secure" } else { "" }
    }

    /// The session that a request's cookie names.
    pub fn find(&self, host: &Authority, headers: &HeaderMap) -> Option<Session> {
        let (name, lines) = (cookie_name(host), headers.get_all(header::COOKIE));
        let lines = lines.iter().filter_map(|line| line.to_str().ok());
        let pairs = lines.flat_map(|line| line.split(';'));
        let mut values = pairs.filter_map(|it| it.trim().strip_prefix(&name)?.strip_prefix('='));
        values.find_map(|value| self.get(&blake3::hash(value.as_bytes())))
    }

    pub fn get(&self, id: &blake3::Hash) -> Option<Session> {
        let session = lock(&self.0).get(id).cloned();
        session.filter(|it| it.began_at.elapsed() < LIFE)
    }

    /// Ends a session, and returns the `Set-Cookie` header that clears its cookie.
    pub fn end(&self, session: &Session, host: &Authority) -> String {
        lock(&self.0).remove(&session.id);
        set_cookie(host, "", Duration::ZERO)
    }
}

pub fn random() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// Markets on one host must not overwrite each other's cookies.
fn cookie_name(host: &Authority) -> String {
    format!("tenderbus_{}", host.port_u16().unwrap_or_default())
}

fn set_cookie(host: &Authority, value: &str, life: Duration) -> String {
    let (name, seconds) = (cookie_name(host), life.as_secs());
    format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax")
}
