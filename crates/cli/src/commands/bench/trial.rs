//! A market that lasts for one benchmark, in a process of its own as a user's would be.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tenderbus_bus::{Bus, ConnectOptions, DEFAULT_ACCOUNT};
use tenderbus_client::Client;
use tenderbus_service::{Connection, Failure};
use tokio::process::{Child, Command};

use super::loads::Load;
use crate::market::failure;

const POLL: Duration = Duration::from_millis(10);

pub struct Trial {
    host: Child,
    folder: TempDir,
}

impl Trial {
    /// Starts it beside the user's data folder, so that it syncs to the same disk.
    pub fn start(data: &Path, agents: u32, slots: u32) -> Result<Self, Failure> {
        let data = std::path::absolute(data)?;
        let nearest = data.ancestors().find(|it| it.is_dir()).unwrap_or(&data);
        let folder = TempDir::with_prefix_in("tenderbus-bench-", nearest).map_err(|error| {
            Failure::bad_input(format!("cannot write in {}: {error}", nearest.display()))
        })?;
        let agent = |number| {
            format!(
                "[[agent]]\nname = 'echo-{number}'\ndomains = ['*']\necho = true\nslots = {slots}\n"
            )
        };
        let config = String::from_iter((1..=agents).map(agent));
        fs::write(folder.path().join("tenderbus.toml"), config)?;

        let mut up = Command::new(env::current_exe()?);
        // These would point it at the user's own market.
        for (name, _) in env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"TENDERBUS_") && name != "TENDERBUS_NATS_SERVER"
            {
                up.env_remove(name);
            }
        }
        up.arg("up").current_dir(folder.path()).kill_on_drop(true);
        up.stdin(Stdio::null()).stdout(Stdio::null());
        up.stderr(fs::File::create(folder.path().join("log"))?);
        let host = up.spawn()?;
        Ok(Self { host, folder })
    }

    /// Waits until it is ready for work.
    pub async fn load(&mut self) -> Result<Load, Failure> {
        let connection = loop {
            if let Some(connection) = Connection::read(&self.folder.path().join(".tenderbus"))? {
                break connection;
            }
            if self.host.try_wait()?.is_some() {
                let log = fs::read_to_string(self.folder.path().join("log"))?;
                let message = format!("the market did not start:\n{}", log.trim_end());
                return Err(Failure::unreachable(message));
            }
            tokio::time::sleep(POLL).await;
        };
        let bus = Bus::connect(ConnectOptions::new(connection.nats_url.clone())).await;
        let bus = bus.map_err(Failure::unreachable)?;
        let client = Client::connect(bus, DEFAULT_ACCOUNT).await;
        Ok(Load::new(client.map_err(failure)?, connection))
    }

    /// Stops it, and removes its folder.
    pub async fn stop(mut self) {
        let id = self
            .host
            .id()
            .and_then(|id| Pid::from_raw(id.cast_signed()));
        if id.is_some_and(|id| kill_process(id, Signal::TERM).is_ok()) {
            let _ = self.host.wait().await;
        }
    }
}
