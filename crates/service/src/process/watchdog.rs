//! Cleans up after a process that was killed and so could not do it itself.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, PipeWriter};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

/// Sleeps until its input ends, which it does when the service does, however that happens. Only
/// then does it read the roll, which it was given in place of an output.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
exec 3<&1 >/dev/null
read -r _
while read -r group <&3; do
    [ -z "$group" ] || kill -s KILL -- "-$group"
done
for try in 1 2 3; do
    [ -e "$1" ] || break
    chmod -R u+rwx "$1"
    rm -rf "$1" || sleep 1
done
"#;

/// The length of a line of the roll.
const LINE: usize = 16;

#[derive(Debug)]
pub(super) struct Watchdog {
    _lifeline: PipeWriter,
    /// A nameless file, each line of which is blank or names a live process group.
    roll: File,
    lines: Mutex<Lines>,
}

#[derive(Debug, Default)]
struct Lines {
    count: usize,
    blank: Vec<usize>,
}

/// A process group, which is killed when this is dropped.
pub(super) struct Group<'a> {
    watchdog: &'a Watchdog,
    leader: Pid,
    line: usize,
}

impl Watchdog {
    /// Starts one in `shell`. It will also remove `scratch`.
    pub fn start(mut shell: Command, scratch: &Path) -> io::Result<Self> {
        let (reader, lifeline) = io::pipe()?;
        let roll = tempfile::tempfile().map_err(|error| {
            let folder = std::env::temp_dir();
            io::Error::other(format!("cannot write in {}: {error}", folder.display()))
        })?;
        shell
            .args(["-c", SCRIPT, "tenderbus-watchdog"])
            .arg(scratch);
        shell
            .stdin(reader)
            .stdout(roll.try_clone()?)
            .stderr(Stdio::null());
        // In a group of its own, it survives a kill of the service's group.
        let started = shell.process_group(0).spawn();
        started.map_err(|error| io::Error::other(format!("cannot start /bin/sh: {error}")))?;
        Ok(Self {
            _lifeline: lifeline,
            roll,
            lines: Mutex::default(),
        })
    }

    /// Takes charge of the group that `child` leads.
    pub fn guard(&self, child: &Child) -> io::Result<Group<'_>> {
        let leader = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let leader = leader.ok_or_else(|| io::Error::other("it has no process id"))?;
        let line = self.lines().take();
        self.write(line, leader.as_raw_nonzero());
        Ok(Group {
            watchdog: self,
            leader,
            line,
        })
    }

    fn write(&self, line: usize, text: impl Display) {
        let text = format!("{text:width$}\n", width = LINE - 1);
        if let Err(error) = self
            .roll
            .write_all_at(text.as_bytes(), (line * LINE) as u64)
        {
            tracing::debug!(%error, "the watchdog's roll is wrong; commands may outlive a crash");
        }
    }

    fn lines(&self) -> MutexGuard<'_, Lines> {
        self.lines.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Lines {
    fn take(&mut self) -> usize {
        self.blank.pop().unwrap_or_else(|| {
            self.count += 1;
            self.count - 1
        })
    }
}

impl Drop for Group<'_> {
    fn drop(&mut self) {
        // This fails if the group is empty, as it usually is by now.
        let _ = kill_process_group(self.leader, Signal::KILL);
        self.watchdog.write(self.line, "");
        self.watchdog.lines().blank.push(self.line);
    }
}
