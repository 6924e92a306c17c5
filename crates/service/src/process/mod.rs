//! Runs the commands of agents and checks, so that none outlives its job or sees a secret.

mod capture;
mod companion;
mod scratch;
mod task;
#[cfg(test)]
mod tests;
mod watchdog;

use std::ffi::{OsStr, OsString};
use std::io;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
pub use tokio::process::Command;
use tokio::sync::OnceCell;
use tokio::time::timeout;

pub use self::capture::Keep;
pub use self::companion::Companion;
pub use self::scratch::Folder;
use self::scratch::Scratch;
pub use self::task::TaskCommand;
use self::watchdog::Watchdog;
use crate::config::Config;

/// The exit status with which a command asks to be tried again later (`EX_TEMPFAIL`).
pub const TRY_AGAIN: i32 = 75;

/// How long the children of a command that has exited may go on writing to its pipes.
const LINGER: Duration = Duration::from_millis(500);

/// Variables that would turn a command's `git` from its own folder to another repository.
const GIT_LOCATION: [&str; 4] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
];

/// Variables that hold the credentials for the collector of traces.
const COLLECTOR_KEYS: [&str; 2] = [
    "OTEL_EXPORTER_OTLP_HEADERS",
    "OTEL_EXPORTER_OTLP_TRACES_HEADERS",
];

/// Starts commands, each in a process group of its own.
#[derive(Clone, Debug)]
pub struct Runner(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    hidden: Vec<OsString>,
    scratch: Scratch,
    /// Started with the first command, so that a service with none needs no shell.
    watchdog: OnceCell<Watchdog>,
}

/// The bounds on one run.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How long it may take.
    pub timeout: Duration,
    /// What is kept of its stdout.
    pub stdout: Keep,
}

/// A command that has run.
#[derive(Debug)]
pub struct Finished {
    /// How it ended.
    pub end: End,
    /// What it printed, within the limits.
    pub stdout: Vec<u8>,
    /// The end of its stderr.
    pub stderr: Vec<u8>,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// By itself, or by a signal from elsewhere.
    Exited(ExitStatus),
    /// It was killed after this long.
    TimedOut(Duration),
    /// It was killed for printing more than this many bytes.
    Overflowed(usize),
}

/// A command that could not be run.
#[derive(Debug, thiserror::Error)]
#[error("cannot run `{program}`: {cause}")]
pub struct NotRun {
    program: String,
    cause: io::Error,
}

impl Runner {
    /// A runner whose commands see neither the market's credentials nor the keys that `config` names.
    pub fn new(config: &Config) -> Self {
        let keys = config
            .agents
            .iter()
            .filter_map(|it| it.worker.api_key_env());
        let keys = keys.chain(
            config
                .connectors
                .values()
                .filter_map(|it| it.api_key_env.as_deref()),
        );
        let keys = keys.chain(config.webhook.as_ref().and_then(|it| it.url_env()));
        let named = (keys.chain(COLLECTOR_KEYS).chain(GIT_LOCATION)).map(OsString::from);
        let secrets = std::env::vars_os().map(|(name, _)| name);
        let secrets = secrets.filter(|name| name.to_str().is_some_and(is_market_secret));
        Self(Arc::new(Shared {
            hidden: named.chain(secrets).collect(),
            scratch: Scratch::new(),
            watchdog: OnceCell::new(),
        }))
    }

    /// A command for `program`, with the secrets taken out of its environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for name in &self.0.hidden {
            command.env_remove(name);
        }
        command
    }

    /// A new private folder. It goes when it is dropped, or when this process dies.
    pub async fn folder(&self) -> io::Result<Folder> {
        self.watchdog().await?;
        self.0.scratch.folder().await
    }

    /// Runs `command` on `stdin`. Its whole process group is killed when it ends, when it passes a
    /// limit, when this future is dropped, and when this process dies.
    pub async fn run(
        &self,
        command: &mut Command,
        stdin: &[u8],
        limits: Limits,
    ) -> Result<Finished, NotRun> {
        let finished = self.supervise(command, stdin, limits).await;
        finished.map_err(|cause| NotRun {
            program: command.as_std().get_program().display().to_string(),
            cause,
        })
    }

    async fn supervise(
        &self,
        command: &mut Command,
        input: &[u8],
        limits: Limits,
    ) -> io::Result<Finished> {
        let watchdog = self.watchdog().await?;
        let piped = Stdio::piped;
        command.stdin(piped()).stdout(piped()).stderr(piped());
        let mut child = command.process_group(0).spawn()?;
        let _group = watchdog.guard(&child)?;

        let (stdin, out, err) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let feed = async {
            // A command is free to leave its input unread.
            if let Some(mut stdin) = stdin {
                let _ = stdin.write_all(input).await;
            }
            Ok(())
        };
        let end = {
            let mut pipes = pin!(async {
                let out = capture::read(out, &mut stdout, limits.stdout);
                let err = capture::read(err, &mut stderr, Keep::Tail);
                tokio::try_join!(feed, out, err).err()
            });
            let mut exit = pin!(timeout(limits.timeout, child.wait()));
            let (exit, overflow) = tokio::select! {
                overflow = &mut pipes => match overflow {
                    Some(_) => (None, overflow),
                    None => (exit.await.ok(), None),
                },
                exit = &mut exit => match exit {
                    Ok(exit) => (Some(exit), timeout(LINGER, pipes).await.ok().flatten()),
                    Err(_) => (None, None),
                },
            };
            match (overflow, exit) {
                (Some(capture::Overflow(limit)), _) => End::Overflowed(limit),
                (None, Some(status)) => End::Exited(status?),
                (None, None) => End::TimedOut(limits.timeout),
            }
        };
        Ok(Finished {
            end,
            stdout,
            stderr,
        })
    }

    async fn watchdog(&self) -> io::Result<&Watchdog> {
        let start = async || Watchdog::start(self.command("/bin/sh"), self.0.scratch.path());
        self.0.watchdog.get_or_try_init(start).await
    }
}

impl End {
    /// The exit status, if the command chose one.
    pub fn code(self) -> Option<i32> {
        match self {
            Self::Exited(status) => status.code(),
            Self::TimedOut(_) | Self::Overflowed(_) => None,
        }
    }
}

impl std::fmt::Display for End {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (*self, self.code()) {
            (_, Some(code)) => write!(f, "exit {code}"),
            (Self::Exited(status), None) => write!(f, "ended by {status}"),
            (Self::TimedOut(limit), _) => write!(f, "timed out after {limit:?}"),
            (Self::Overflowed(limit), _) => {
                write!(f, "printed more than the limit of {} MiB", limit >> 20)
            }
        }
    }
}

impl Finished {
    /// The end of its stdout and then of its stderr, short enough for a note.
    pub fn last_words(&self) -> String {
        let parts = [&self.stdout, &self.stderr].map(|bytes| capture::tail(bytes));
        parts.join("\n").trim().to_owned()
    }
}

impl NotRun {
    /// Whether a person must mend the command, as against the machine being short of something.
    pub fn is_lasting(&self) -> bool {
        use rustix::io::Errno;
        let shortages = [
            Errno::AGAIN,
            Errno::NOMEM,
            Errno::MFILE,
            Errno::NFILE,
            Errno::TXTBSY,
        ];
        !Errno::from_io_error(&self.cause).is_some_and(|errno| shortages.contains(&errno))
    }
}

fn is_market_secret(variable: &str) -> bool {
    let marks = ["NATS", "KEY", "TOKEN", "PASSWORD", "SECRET", "CRED"];
    variable.starts_with("TENDERBUS_") && marks.iter().any(|mark| variable.contains(mark))
}
