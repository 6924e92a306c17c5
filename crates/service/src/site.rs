//! What the services of a process add to its HTTP listener.

use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};
use std::time::{Duration, Instant};

use axum::Router;

const TICKET_LIFE: Duration = Duration::from_secs(60 * 60);

/// The routes and the operator's key of one listener. Clones share them.
#[derive(Clone, Default)]
pub struct Site(Arc<Shared>);

#[derive(Default)]
struct Shared {
    routes: RwLock<Router>,
    operator_key: OnceLock<blake3::Hash>,
    /// The hash of the sign-in ticket, and when it lapses.
    ticket: Mutex<Option<(blake3::Hash, Instant)>>,
    url: OnceLock<String>,
}

impl Site {
    /// Serves these routes from now on, beside those of the other services.
    pub fn mount(&self, routes: Router) {
        let mut all = (self.0.routes.write()).unwrap_or_else(PoisonError::into_inner);
        // This builds each handler once, which would otherwise be done for every request.
        *all = all.clone().merge(routes).with_state(());
    }

    /// Makes `key` the operator's, unless there is one already. `/metrics` then asks for it.
    pub fn guard(&self, key: &str) {
        let _ = self.0.operator_key.set(blake3::hash(key.as_bytes()));
    }

    /// Whether `offered` is the operator's key. Hashes are compared in constant time.
    pub fn is_operator(&self, offered: &str) -> bool {
        let key = self.0.operator_key.get();
        !offered.is_empty() && key == Some(&blake3::hash(offered.as_bytes()))
    }

    /// A secret that signs the operator in to the dashboard, once and within an hour. Unlike the
    /// key, it can be printed.
    pub fn issue_ticket(&self) -> String {
        let ticket = crate::private::secret();
        *self.0.ticket.lock().unwrap_or_else(PoisonError::into_inner) = Some((
            blake3::hash(ticket.as_bytes()),
            Instant::now() + TICKET_LIFE,
        ));
        ticket
    }

    /// Uses up the ticket, if `offered` is it.
    pub fn redeem(&self, offered: &str) -> bool {
        let offered = blake3::hash(offered.as_bytes());
        let mut ticket = self.0.ticket.lock().unwrap_or_else(PoisonError::into_inner);
        let taken = ticket.take_if(|(hash, lapses)| *hash == offered && Instant::now() < *lapses);
        taken.is_some()
    }

    /// Where it is served, once it is.
    pub fn url(&self) -> Option<&str> {
        self.0.url.get().map(String::as_str)
    }

    pub(crate) fn is_guarded(&self) -> bool {
        self.0.operator_key.get().is_some()
    }

    pub(crate) fn open_at(&self, url: String) {
        let _ = self.0.url.set(url);
    }

    pub(crate) fn routes(&self) -> Router {
        (self.0.routes.read().unwrap_or_else(PoisonError::into_inner)).clone()
    }
}
