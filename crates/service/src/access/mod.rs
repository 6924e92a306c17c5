//! The broker's users: their passwords, and the configuration that limits each to its own subjects.
//!
//! ```text
//! DIR/access/users.json           the roster
//! DIR/access/broker/users.conf    generated from it, for nats-server to include
//! DIR/access/broker/routes.conf   for the nodes of a cluster to include
//! DIR/access/env/USER.env         for containers
//! ```

mod permissions;
mod user;

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

pub use self::user::{NoSuchUser, User};
use crate::{Connection, private};

const FORMAT: u32 = 1;
const ROSTER: &str = "users.json";
const UNSAFE_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// The users of a market's broker. It is not `Debug`, since it holds their passwords.
#[derive(Serialize, Deserialize)]
pub struct Roster {
    format: u32,
    /// Where this machine reaches the broker: `HOST:PORT`, or several with commas.
    pub address: String,
    api_key: String,
    route_password: String,
    passwords: BTreeMap<User, String>,
}

impl Roster {
    /// Reads a data folder's roster, if it has one.
    pub fn read(data: &Path) -> io::Result<Option<Self>> {
        let path = folder(data).join(ROSTER);
        match private::read_json::<Self>(&path)? {
            Some(roster) if roster.format != FORMAT => Err(io::Error::other(format!(
                "{} is in format {}, which this release cannot read; upgrade tenderbus",
                path.display(),
                roster.format
            ))),
            roster => Ok(roster),
        }
    }

    /// Changes a data folder's roster, creating it if need be, and rewrites the broker's file. A
    /// built-in user that `change` revokes comes back with a new password.
    pub fn update(data: &Path, change: impl FnOnce(&mut Self)) -> io::Result<Self> {
        let folder = folder(data);
        private::create_data_folder(data)?;
        private::create_folder(&folder.join("broker"))?;
        let lock = File::open(&folder)?;
        lock.lock()?;
        let mut roster = Self::read(data)?.unwrap_or_else(Self::new);
        change(&mut roster);
        User::BUILT_IN.into_iter().for_each(|user| roster.add(user));
        private::write_json(&folder.join(ROSTER), &roster)?;

        write_for_broker(data, "users.conf", &permissions::render(&roster.passwords))?;
        Ok(roster)
    }

    /// Writes what containers need: for each user an environment file with its URL, and for the
    /// broker's `nodes` the routes between them.
    pub fn export(&self, data: &Path, nodes: &str) -> io::Result<()> {
        let environments = folder(data).join("env");
        private::create_folder(&environments)?;
        for user in self.users() {
            let name = utf8_percent_encode(&user.to_string(), UNSAFE_IN_URL).to_string();
            let url = self.url_at(user, nodes).unwrap_or_default();
            let mut variables = format!("TENDERBUS_NATS_URL={url}\n");
            if matches!(user, User::Gateway | User::Dashboard) {
                variables += &format!("TENDERBUS_API_KEY={}\n", self.api_key);
            }
            private::write(&environments.join(name + ".env"), &variables)?;
        }
        // Whoever joins a cluster can read everything in it, and agents share its network.
        let password = &self.route_password;
        let routes: Vec<_> = (nodes.split(',').map(host))
            .map(|host| format!("nats://route:{password}@{host}:6222"))
            .collect();
        let config = format!(
            "authorization {{ user: route, password: \"{password}\" }}\nroutes: {routes:?}\n"
        );
        write_for_broker(data, "routes.conf", &config)
    }

    /// Adds a user. One that exists keeps its password.
    pub fn add(&mut self, user: User) {
        self.passwords.entry(user).or_insert_with(private::secret);
    }

    /// Removes a user. The operator's API key is replaced along with `admin`.
    pub fn revoke(&mut self, user: &User) {
        self.passwords.remove(user);
        if *user == User::Admin {
            self.api_key = private::secret();
        }
    }

    /// Every user, in order.
    pub fn users(&self) -> impl Iterator<Item = &User> {
        self.passwords.keys()
    }

    /// The URL with which a user logs in to the broker at [`Self::address`].
    pub fn url(&self, user: &User) -> Option<String> {
        self.url_at(user, &self.address)
    }

    fn url_at(&self, user: &User, address: &str) -> Option<String> {
        let (name, password) = (user.to_string(), self.passwords.get(user)?);
        let name = utf8_percent_encode(&name, UNSAFE_IN_URL);
        let with_login = |node: &str| {
            let (scheme, host) = node.split_once("://").unwrap_or(("nats", node));
            format!("{scheme}://{name}:{password}@{host}")
        };
        Some(
            address
                .split(',')
                .map(with_login)
                .collect::<Vec<_>>()
                .join(","),
        )
    }

    /// The operator's `connection.json`.
    pub fn connection(&self) -> Connection {
        Connection {
            nats_url: self.url(&User::Admin).unwrap_or_default(),
            api_key: self.api_key.clone(),
            ..Connection::default()
        }
    }

    fn new() -> Self {
        Self {
            format: FORMAT,
            address: String::new(),
            api_key: private::secret(),
            route_password: private::secret(),
            passwords: BTreeMap::new(),
        }
    }
}

/// The host of `[SCHEME://]HOST[:PORT]`.
fn host(node: &str) -> &str {
    let node = node.split_once("://").map_or(node, |(_, rest)| rest);
    match node.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => host,
        _ => node,
    }
}

/// A broker in a container runs as another user. On the host, `access` itself keeps others out.
fn write_for_broker(data: &Path, name: &str, content: &str) -> io::Result<()> {
    let folder = folder(data).join("broker");
    private::write(&folder.join(name), content)?;
    fs::set_permissions(folder.join(name), Permissions::from_mode(0o644))?;
    fs::set_permissions(folder, Permissions::from_mode(0o755))
}

fn folder(data: &Path) -> PathBuf {
    data.join("access")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_has_only_the_host_of_its_node() {
        let data = tempfile::tempdir().unwrap();
        let roster = Roster::update(data.path(), |_| {}).unwrap();
        let nodes = "tls://a:4222,b:4222,tls://c,[::1]:4222,[::2]";
        roster.export(data.path(), nodes).unwrap();
        let config = fs::read_to_string(data.path().join("access/broker/routes.conf")).unwrap();
        for host in ["a", "b", "c", "[::1]", "[::2]"] {
            assert!(config.contains(&format!("@{host}:6222")), "{config}");
        }
    }
}
