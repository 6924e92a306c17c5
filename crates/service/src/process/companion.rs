//! A program that runs beside a job and talks on its pipes, as an MCP server does.

use std::io;
use std::process::Stdio;
use std::sync::Arc;

use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::watch;

use super::watchdog::Group;
use super::{Command, Runner, capture};

/// A running program. Its whole process group is killed when this is dropped, or this process dies.
pub struct Companion<'a> {
    _group: Group<'a>,
    child: Child,
    stderr: Arc<watch::Sender<Vec<u8>>>,
}

impl Runner {
    /// Starts `command`, and returns it with its stdout and stdin.
    pub async fn start(
        &self,
        command: &mut Command,
    ) -> io::Result<(Companion<'_>, (ChildStdout, ChildStdin))> {
        let watchdog = self.watchdog().await?;
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.process_group(0).spawn()?;
        let group = watchdog.guard(&child)?;
        let pipes = child
            .stdout
            .take()
            .zip(child.stdin.take())
            .zip(child.stderr.take());
        let (pipes, errors) = pipes.ok_or_else(|| io::Error::other("it has no pipes"))?;
        let stderr = Arc::default();
        tokio::spawn(follow(errors, Arc::clone(&stderr)));
        Ok((
            Companion {
                _group: group,
                child,
                stderr,
            },
            pipes,
        ))
    }
}

impl Companion<'_> {
    /// Waits for it to exit of its own accord.
    pub async fn exited(&mut self) {
        let _ = self.child.wait().await;
    }

    /// The end of what it has written to stderr.
    pub fn last_words(&self) -> String {
        capture::tail(&self.stderr.borrow())
    }
}

async fn follow(mut pipe: ChildStderr, tail: Arc<watch::Sender<Vec<u8>>>) {
    let mut piece = Vec::with_capacity(capture::READ_SIZE);
    while pipe.read_buf(&mut piece).await.is_ok_and(|read| read > 0) {
        tail.send_modify(|tail| {
            tail.append(&mut piece);
            capture::keep_tail(tail);
        });
    }
}
