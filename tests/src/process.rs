//! A process that a test has started.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::{PATIENCE, until};

/// A running process. Dropping it kills it, and shows its log if the test is failing.
pub struct Process {
    child: Child,
    description: String,
    /// Files, since a full pipe would block the process.
    output: TempDir,
}

/// How a process ended.
#[derive(Debug)]
pub struct Finished {
    /// Its exit status, or `None` if a signal killed it.
    pub status: Option<i32>,
    /// What it printed.
    pub stdout: String,
    /// What it logged.
    pub stderr: String,
}

impl Process {
    /// Starts a command, capturing its output.
    pub fn start(command: &mut Command) -> Self {
        let output = TempDir::new().unwrap();
        let capture = |name| Stdio::from(fs::File::create(output.path().join(name)).unwrap());
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let description = format!("{:.200?}", words.collect::<Vec<_>>());
        let child = command
            .stdout(capture("stdout"))
            .stderr(capture("stderr"))
            .spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {description}: {error}"));
        Self {
            child,
            description,
            output,
        }
    }

    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Sends it a signal, if it is still running.
    pub fn signal(&mut self, sent: Signal) {
        if self.is_running() {
            signal(self.pid(), sent);
        }
    }

    /// `kill -9`, and waits until it is gone.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Whether it has yet to exit.
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        read(self.output.path().join("stdout"))
    }

    /// What it has logged so far.
    pub fn stderr(&self) -> String {
        read(self.output.path().join("stderr"))
    }

    /// Waits until it has logged this text.
    pub async fn logs(&self, text: &str) {
        until(text, async || self.stderr().contains(text)).await;
    }

    /// Waits for it to exit.
    pub async fn finish(self) -> Finished {
        self.finish_within(PATIENCE).await
    }

    /// Waits for it to exit, for longer or shorter than usual.
    pub async fn finish_within(mut self, patience: Duration) -> Finished {
        let started = Instant::now();
        while self.is_running() {
            assert!(
                started.elapsed() < patience,
                "gave up waiting for {}",
                self.description
            );
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let status = self.child.wait().unwrap();
        Finished {
            status: status.code(),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }

    /// Sends SIGTERM, and waits for it to exit.
    pub async fn terminate(mut self) -> Finished {
        self.signal(Signal::TERM);
        self.finish().await
    }

    /// The id of the `nats-server` that it hosts, if that is running.
    pub fn broker_pid(&self) -> Option<u32> {
        let listed = Command::new("pgrep")
            .args(["-x", "-P", &self.pid().to_string(), "nats-server"])
            .output();
        String::from_utf8(listed.expect("pgrep is needed").stdout)
            .ok()?
            .trim()
            .parse()
            .ok()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.stderr();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- {}\n{}",
                self.description,
                lines[lines.len().saturating_sub(30)..].join("\n")
            );
        }
    }
}

impl Finished {
    /// Fails the test, showing the output, unless the exit status was this.
    #[track_caller]
    pub fn exited(self, status: i32) -> Self {
        assert_eq!(
            self.status,
            Some(status),
            "stdout: {:.2000}\nstderr: {:.4000}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Its stdout, as JSON Lines.
    #[track_caller]
    pub fn json(&self) -> Vec<Value> {
        let parse =
            |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
        self.stdout.lines().map(parse).collect()
    }
}

/// Signals a process that the test started, directly or not.
pub fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), signal).unwrap();
}

/// Whether a process exists and is no zombie.
pub fn is_alive(pid: u32) -> bool {
    let listed = Command::new("ps")
        .args(["-o", "stat=", "-p", &pid.to_string()])
        .output();
    listed
        .expect("ps is needed")
        .stdout
        .trim_ascii()
        .first()
        .is_some_and(|&state| state != b'Z')
}

fn read(path: PathBuf) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
}
