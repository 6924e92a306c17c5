//! A folder in which a test acts as a user would.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;
use tenderbus_bus::{Bus, ConnectOptions, Shape};
use tenderbus_service::Connection;
use tenderbus_service::broker::Broker;

use crate::{Finished, Process, binary, eventually, in_time, until};

/// A temporary working folder, in which the defaults of `--config` and `--data` apply.
pub struct Sandbox(TempDir);

/// JSON Lines of checked tasks with the ids `t1`, `t2`, ..., which an agent passes by echoing.
pub fn echo_tasks(domain: &str, count: usize) -> String {
    let task = |id: String| serde_json::json!({ "id": id, "domain": domain, "prompt": id, "check": { "equals": id } });
    (1..=count)
        .map(|number| format!("{}\n", task(format!("t{number}"))))
        .collect()
}

/// A port on loopback that was free a moment ago.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

impl Sandbox {
    /// A folder with this `tenderbus.toml`.
    pub fn new(config: &str) -> Self {
        let sandbox = Self::empty();
        sandbox.write("tenderbus.toml", config);
        sandbox
    }

    /// A folder with nothing in it.
    pub fn empty() -> Self {
        Self(TempDir::with_prefix("tenderbus-").unwrap())
    }

    /// The path of something in the folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The default data folder.
    pub fn data(&self) -> PathBuf {
        self.path(".tenderbus")
    }

    /// Writes a file, and any folders above it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Reads a file; one that is missing is empty.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Any program, set to run in the folder and to know of no other market.
    pub fn program(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(args)
            .current_dir(self.0.path())
            .stdin(Stdio::null())
            .env_remove("TENDERBUS_NATS_URL");
        command
    }

    /// One of our binaries, to adjust and then give to [`Process::start`].
    pub fn command(&self, name: &str, args: &[&str]) -> Command {
        self.program(binary(name), args)
    }

    /// Starts one of our binaries.
    pub fn spawn(&self, name: &str, args: &[&str]) -> Process {
        Process::start(&mut self.command(name, args))
    }

    /// Runs `tenderbus` to its end.
    pub async fn tenderbus(&self, args: &[&str]) -> Finished {
        self.spawn("tenderbus", args).finish().await
    }

    /// Starts `tenderbus up` with these further arguments, and waits until it is ready.
    pub async fn up(&self, args: &[&str]) -> Process {
        Connection::remove(&self.data()).unwrap();
        let mut up = self.spawn("tenderbus", &[&["up"], args].concat());
        until("the market to start", async || {
            assert!(up.is_running(), "`tenderbus up` has exited");
            Connection::path(&self.data()).exists()
        })
        .await;
        up
    }

    /// Hosts a bare broker in this process, where services that are spawned will find it.
    pub async fn broker(&self) -> Broker {
        let broker = in_time(
            "the broker",
            Broker::start(&self.data(), 0, Shape::default()),
        )
        .await
        .unwrap();
        broker.connection().write(&self.data()).unwrap();
        broker
    }

    /// The contents of `connection.json`, once it exists.
    pub async fn connection(&self) -> Connection {
        eventually("connection.json", async || {
            Connection::read(&self.data()).unwrap()
        })
        .await
    }

    /// A new connection to the market's broker.
    pub async fn bus(&self) -> Bus {
        let options = ConnectOptions::new(self.connection().await.nats_url);
        eventually("the broker", async || {
            Bus::connect(options.clone()).await.ok()
        })
        .await
    }

    /// Starts a script from `tests/python` in the folder.
    pub fn python(&self, script: &str, args: &[&str]) -> Process {
        let mut command = self.program(crate::python(), &[]);
        Process::start(
            command
                .arg(crate::repository().join("tests/python").join(script))
                .args(args),
        )
    }
}
