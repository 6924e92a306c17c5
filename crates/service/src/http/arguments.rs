//! What the gateway and the dashboard take on their own command lines.

use std::io;

use super::Endpoints;
use crate::{Connection, Context};

/// The arguments of a service that people reach over HTTP.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Listener {
    /// The operator's key [default: the api_key of DIR/connection.json]
    #[arg(
        long,
        value_name = "KEY",
        env = "TENDERBUS_API_KEY",
        hide_env_values = true
    )]
    api_key: Option<String>,
}

impl Listener {
    /// Gives the site its operator's key and, unless `--http` has named one, a port on loopback.
    pub async fn open(self, context: &Context) -> io::Result<()> {
        let key = match self.api_key {
            Some(key) => key,
            None => (Connection::read(&context.data_dir)?.unwrap_or_default()).api_key,
        };
        // No token matches an empty key, so with none `/metrics` stays shut.
        context.site.guard(&key);
        if context.site.url().is_none() {
            Endpoints::serve("127.0.0.1:0", None).await?.attach(context);
        }
        Ok(())
    }
}
