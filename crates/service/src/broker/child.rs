//! A `nats-server` process that cannot outlive this one.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, ChildStdin, Command};

use crate::private;

/// Becomes the server, leaving behind a subshell that kills the process group once its standard
/// input closes. The kernel closes our end of that pipe however we die.
const LIFELINE: &str = r#"exec 3<&0
(read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 &
exec "$@" </dev/null 3<&-"#;

/// How long a server gets to stop, or the last host's server to be gone.
const GRACE: Duration = Duration::from_secs(10);

/// The log starts afresh when it has grown past this.
const LONG_LOG: u64 = 1 << 20;

/// How to start the server.
pub(super) struct Launch {
    pub program: PathBuf,
    /// An absolute path.
    pub folder: PathBuf,
}

pub(super) struct Server {
    pub process: Child,
    _lifeline: Option<ChildStdin>,
}

impl Launch {
    pub fn config(&self) -> PathBuf {
        self.folder.join("nats.conf")
    }

    pub fn log(&self) -> PathBuf {
        self.folder.join("nats.log")
    }

    pub fn spawn(&self, log: File) -> io::Result<Server> {
        let mut process = Command::new("/bin/sh")
            .args(["-c", LIFELINE, "tenderbus-lifeline"])
            .arg(&self.program)
            .arg("-c")
            .arg(self.config())
            .current_dir(&self.folder)
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(log)
            // Ctrl-C in a terminal must not reach the broker before the services have drained.
            .process_group(0)
            .kill_on_drop(true)
            .spawn()?;
        Ok(Server {
            _lifeline: process.stdin.take(),
            process,
        })
    }

    /// The last line of the log, which says why a server stopped.
    pub fn last_words(&self) -> String {
        let log = std::fs::read(self.log()).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        log.lines()
            .next_back()
            .unwrap_or("it logged nothing")
            .to_owned()
    }

    /// A server inherits the lock on its log, so two never share the store, even for the moment
    /// that the lifeline takes to act.
    pub async fn claim_log(&self) -> io::Result<File> {
        let path = self.log();
        let log = lock(&path, GRACE).await?.ok_or_else(|| {
            io::Error::other(format!(
                "an earlier nats-server still holds {}; stop it",
                path.display()
            ))
        })?;
        if log.metadata()?.len() > LONG_LOG {
            log.set_len(0)?;
        }
        Ok(log)
    }
}

impl Server {
    /// Lets the server close its store, which spares the next start a scan of it.
    pub async fn stop(mut self) {
        if let Some(pid) = self
            .process
            .id()
            .and_then(|id| Pid::from_raw(id.cast_signed()))
        {
            let _ = kill_process(pid, Signal::INT);
        }
        let _ = tokio::time::timeout(GRACE, self.process.wait()).await;
    }
}

/// Opens a file for appending and locks it, or returns `None` if another holds it for `patience`.
pub(super) async fn lock(path: &Path, patience: Duration) -> io::Result<Option<File>> {
    let file = File::options()
        .create(true)
        .append(true)
        .open(path)
        .map_err(private::at(path))?;
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::Error(error)) => return Err(private::at(path)(error)),
            Err(TryLockError::WouldBlock) if started.elapsed() >= patience => return Ok(None),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(5)).await,
        }
    }
}
