//! Opening a connection.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_nats::{ConnectErrorKind, Event, ServerAddr};
use percent_encoding::percent_decode_str;
use tokio::sync::watch;

use crate::{Bus, ConnectError, is_supported_server, subject};

/// A broker that misses a few pings in a row is taken for cut off, and another is tried.
const PING_INTERVAL: Duration = Duration::from_secs(2);

/// Where the broker is, and who is calling. It is not `Debug`, since the URL may hold a password.
#[derive(Clone, Default)]
pub struct ConnectOptions {
    /// `nats://` or `tls://`, with `USER:PASSWORD@` or `TOKEN@` if needed. The nodes of a cluster
    /// are separated by commas, and share the credentials of the first.
    pub url: String,
    /// A NATS `.creds` file.
    pub credentials: Option<PathBuf>,
    /// Setting any of these makes TLS mandatory.
    pub tls: Tls,
    /// What the broker's monitoring calls this connection.
    pub name: String,
}

/// PEM files for TLS.
#[derive(Clone, Debug, Default)]
pub struct Tls {
    /// The authority that signed the broker's certificate, if the system does not trust it.
    pub ca: Option<PathBuf>,
    /// This client's certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl ConnectOptions {
    /// Options with only a URL.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            ..Self::default()
        }
    }

    /// The user that the URL names, if it has a password too.
    pub fn user(&self) -> Option<String> {
        login(self.servers().ok()?.first()?).map(|(user, _)| user)
    }

    fn servers(&self) -> Result<Vec<ServerAddr>, ConnectError> {
        let servers = self.url.split(',').map(|url| url.trim().parse());
        servers.collect::<Result<_, _>>().map_err(|error| {
            ConnectError::Options(format!(
                "{error}; write it as nats://USER:PASSWORD@HOST:4222"
            ))
        })
    }

    async fn for_client(
        &self,
        first: Option<&ServerAddr>,
    ) -> Result<async_nats::ConnectOptions, ConnectError> {
        let mut options = async_nats::ConnectOptions::new()
            .name(&self.name)
            .ping_interval(PING_INTERVAL)
            .connection_timeout(PING_INTERVAL)
            .reconnect_delay_callback(|tries| {
                Duration::from_millis(20) * tries.saturating_sub(1).min(25) as u32
            });
        if let Some((user, password)) = first.and_then(login) {
            options = options
                .custom_inbox_prefix(subject::inbox_prefix(&user))
                .user_and_password(user, password);
        } else if let Some(token) = first.and_then(ServerAddr::username) {
            options = options.token(unescape(token));
        }
        if let Some(path) = &self.credentials {
            options = options.credentials_file(path).await.map_err(|error| {
                ConnectError::Options(format!(
                    "cannot use the credentials file {}: {error}",
                    path.display()
                ))
            })?;
        }
        if let Some(ca) = &self.tls.ca {
            options = options.add_root_certificates(ca.clone()).require_tls(true);
        }
        if let Some((certificate, key)) = self.tls.identity.clone() {
            options = options
                .add_client_certificate(certificate, key)
                .require_tls(true);
        }
        Ok(options)
    }
}

impl Bus {
    /// Makes one attempt to connect. Once connected, the bus reconnects for ever.
    pub async fn connect(options: ConnectOptions) -> Result<Self, ConnectError> {
        let servers = options.servers()?;
        let (notify, reconnects) = watch::channel(());
        let is_closing = Arc::new(AtomicBool::new(false));
        let is_quiet = is_closing.clone();
        let client_options =
            options
                .for_client(servers.first())
                .await?
                .event_callback(move |event| {
                    if !is_quiet.load(Ordering::Relaxed) {
                        observe(&event, &notify);
                    }
                    async {}
                });
        let servers: Vec<_> = servers.into_iter().map(without_login).collect();
        let client = client_options
            .connect(&servers)
            .await
            .map_err(|error| explain(&error, &servers))?;
        let version = client.server_info().version;
        if !is_supported_server(&version) {
            return Err(ConnectError::TooOld(version));
        }
        Ok(Self {
            client,
            reconnects,
            is_closing,
            user: options.user().map(Arc::from),
        })
    }
}

fn observe(event: &Event, reconnects: &watch::Sender<()>) {
    match event {
        Event::Connected => reconnects.send_replace(()),
        Event::Disconnected => tracing::warn!("lost the broker; reconnecting"),
        Event::SlowConsumer(_) => tracing::warn!("dropped a message that came too fast"),
        Event::ServerError(error) => tracing::warn!("the broker reports: {error}"),
        _ => {}
    }
}

fn login(server: &ServerAddr) -> Option<(String, String)> {
    Some((unescape(server.username()?), unescape(server.password()?)))
}

fn unescape(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The client library logs its servers' URLs.
fn without_login(server: ServerAddr) -> ServerAddr {
    let mut url = server.clone().into_inner();
    // These fail only for a URL that cannot hold a login.
    let _ = (url.set_password(None), url.set_username(""));
    ServerAddr::from_url(url).unwrap_or(server)
}

fn explain(error: &async_nats::ConnectError, servers: &[ServerAddr]) -> ConnectError {
    let hosts: Vec<_> = servers
        .iter()
        .map(|server| format!("{}:{}", server.host(), server.port()))
        .collect();
    let address = hosts.join(", ");
    match error.kind() {
        ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
            ConnectError::Denied(address)
        }
        ConnectErrorKind::Tls | ConnectErrorKind::Configuration | ConnectErrorKind::ServerParse => {
            ConnectError::Options(format!("cannot connect to {address}: {error}"))
        }
        _ => ConnectError::Unreachable {
            address,
            cause: error.to_string(),
        },
    }
}
