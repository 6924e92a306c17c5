//! Somebody who has signed in. A handler reaches the market only through one, and so only as that
//! key's account.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Form, FromRequest, FromRequestParts, Request};
use axum::http::Method;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tenderbus_client::Client;
use tenderbus_proto::{Message, Overview, TaskSpec};
use tenderbus_service::http::bearer;
use tenderbus_service::keys::{ApiKey, grant};

use crate::Dashboard;
use crate::account::{Account, TICK};
use crate::error::{Error, Result};
use crate::pages::add_agent;
use crate::session::{self, Credential, Session};

#[derive(Clone)]
pub struct Viewer {
    pub dashboard: Arc<Dashboard>,
    pub key: Arc<ApiKey>,
    pub account: Arc<Account>,
    pub overview: Arc<Overview>,
    /// Absent for a request that carries its key.
    pub session: Option<Session>,
    /// New with each request. A form carries it so that sending the form twice does no harm.
    pub nonce: String,
    credential: Credential,
}

/// A form that one of the viewer's own pages has sent.
pub struct Posted<T>(pub Viewer, pub T);

impl Dashboard {
    /// The key behind a credential.
    pub async fn key(&self, credential: &Credential) -> Result<Arc<ApiKey>> {
        let Credential::Token(token) = credential else {
            return Ok(self.keyring.operator());
        };
        let key = self.keyring.find(token).await.map_err(Error::away)?;
        key.ok_or_else(|| Error::signed_out("That key is wrong, or has been revoked."))
    }
}

impl Viewer {
    async fn admit(
        dashboard: &Arc<Dashboard>,
        credential: Credential,
        session: Option<Session>,
        age: Duration,
    ) -> Result<Self> {
        let key = dashboard.key(&credential).await?;
        let account = dashboard.accounts.get(&key.account).await?;
        Ok(Self {
            dashboard: Arc::clone(dashboard),
            overview: add_agent::without_removed(dashboard, account.overview(age).await?).await?,
            nonce: session::random(),
            key,
            account,
            session,
            credential,
        })
    }

    /// The same viewer a moment later, unless it has signed out or its key has been revoked.
    pub async fn again(&self) -> Result<Self> {
        let has_ended = |it: &Session| self.dashboard.sessions.get(&it.id).is_none();
        if self.session.as_ref().is_some_and(has_ended) {
            return Err(Error::signed_out(""));
        }
        let (credential, session) = (self.credential.clone(), self.session.clone());
        Ok(Self {
            nonce: self.nonce.clone(),
            ..Self::admit(&self.dashboard, credential, session, 2 * TICK).await?
        })
    }

    pub fn client(&self) -> &Client {
        &self.account.client
    }

    pub fn require_operator(&self, deed: &str) -> Result<()> {
        let refusal = || Error::forbidden(format!("Only the operator's key may {deed}."));
        self.key.is_operator.then_some(()).ok_or_else(refusal)
    }

    /// Submits a task on the key's terms, and returns once it is durable.
    pub async fn submit(&self, mut spec: TaskSpec) -> Result<()> {
        grant::apply(&self.key, &mut spec)?;
        self.dashboard.allowances.spend(&self.key)?;
        self.client().submit(spec).await?;
        Ok(())
    }
}

/// An id that is the same only if the same form is sent again unchanged.
pub fn id_for(prefix: &str, nonce: &str, spec: &TaskSpec) -> String {
    let nonce = Some(nonce.to_owned()).filter(|it| !it.is_empty());
    let mut hasher = blake3::Hasher::new();
    hasher.update(nonce.unwrap_or_else(session::random).as_bytes());
    let hash = hasher.update(&spec.encode_to_vec()).finalize().to_hex();
    format!("{prefix}-{hash:.10}")
}

impl FromRequestParts<Arc<Dashboard>> for Viewer {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, dashboard: &Arc<Dashboard>) -> Result<Self> {
        let host = parts.extensions.get::<Authority>();
        let session = host.and_then(|host| dashboard.sessions.find(host, &parts.headers));
        let (credential, session) = match (bearer(&parts.headers), session) {
            (Some(token), _) => (Some(Credential::Token(token.into())), None),
            (None, session) => (session.as_ref().map(|it| it.credential.clone()), session),
        };
        let viewer = match credential {
            Some(credential) => Self::admit(dashboard, credential, session, Duration::ZERO).await,
            None => Err(Error::signed_out("")),
        };
        let page = (parts.uri.path_and_query()).filter(|_| parts.method == Method::GET);
        viewer.map_err(|error| error.then_to(page.map_or("/", |it| it.as_str())))
    }
}

impl<T: DeserializeOwned> FromRequest<Arc<Dashboard>> for Posted<T> {
    type Rejection = Error;

    async fn from_request(request: Request, dashboard: &Arc<Dashboard>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Signed<T> {
            #[serde(default)]
            csrf: String,
            #[serde(flatten)]
            fields: T,
        }
        let (mut parts, body) = request.into_parts();
        let viewer = Viewer::from_request_parts(&mut parts, dashboard).await?;
        let form = Form::<Signed<T>>::from_request(Request::from_parts(parts, body), &()).await;
        let Form(form) = form.map_err(|it| Error::new(it.status(), it.body_text()))?;
        // Hashes compare in constant time. No browser sends a bearer token of its own accord.
        let hash = |text: &str| blake3::hash(text.as_bytes());
        if (viewer.session.as_ref()).is_some_and(|it| hash(&it.csrf) != hash(&form.csrf)) {
            return Err(Error::forbidden(
                "This form is not from this session. Load its page again, and send it from there.",
            ));
        }
        Ok(Self(viewer, form.fields))
    }
}
