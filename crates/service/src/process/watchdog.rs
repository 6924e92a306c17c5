//! Cleans up after a process that was killed and so could not do it itself.

use std::io::{self, PipeWriter, Write};
use std::path::Path;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

/// Keeps a list of live process groups. Its input ends when the service does, however that happens.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
groups=' '
while read -r change group; do
    case $change in
        +) groups="$groups$group " ;;
        -) groups="${groups%% $group *} ${groups#* $group }" ;;
    esac
done
for group in $groups; do kill -s KILL -- "-$group"; done
for try in 1 2 3; do
    [ -e "$1" ] || break
    chmod -R u+rwx "$1"
    rm -rf "$1" || sleep 1
done
"#;

#[derive(Debug)]
pub(super) struct Watchdog {
    pipe: PipeWriter,
}

/// A process group, which is killed when this is dropped.
pub(super) struct Group<'a> {
    watchdog: &'a Watchdog,
    leader: Pid,
}

impl Watchdog {
    /// Starts one in `shell`. It will also remove `scratch`.
    pub fn start(mut shell: Command, scratch: &Path) -> io::Result<Self> {
        let (reader, pipe) = io::pipe()?;
        shell
            .args(["-c", SCRIPT, "tenderbus-watchdog"])
            .arg(scratch);
        shell
            .stdin(reader)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // In a group of its own, it survives a kill of the service's group.
        let started = shell.process_group(0).spawn();
        started.map_err(|error| io::Error::other(format!("cannot start /bin/sh: {error}")))?;
        Ok(Self { pipe })
    }

    /// Takes charge of the group that `child` leads.
    pub fn guard(&self, child: &Child) -> io::Result<Group<'_>> {
        let leader = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let leader = leader.ok_or_else(|| io::Error::other("it has no process id"))?;
        self.tell('+', leader);
        Ok(Group {
            watchdog: self,
            leader,
        })
    }

    fn tell(&self, change: char, leader: Pid) {
        // One short write is atomic, so that threads need no lock.
        let line = format!("{change} {}\n", leader.as_raw_nonzero());
        if let Err(error) = (&self.pipe).write_all(line.as_bytes()) {
            tracing::debug!(%error, "the watchdog is gone; commands may outlive a crash");
        }
    }
}

impl Drop for Group<'_> {
    fn drop(&mut self) {
        // This fails if the group is empty, as it usually is by now.
        let _ = kill_process_group(self.leader, Signal::KILL);
        self.watchdog.tell('-', self.leader);
    }
}
