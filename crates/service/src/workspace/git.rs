//! Runs `git`.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use tenderbus_proto::limits::MAX_BODY;
use uuid::Uuid;

use super::Error;
use crate::config::WorkspaceConfig;
use crate::process::{Command, End, Keep, Limits, Runner};

/// For all but a fetch, which has its workspace's own.
const TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// Git in one folder.
pub(super) struct Git<'a> {
    runner: &'a Runner,
    folder: &'a Path,
    variables: Vec<(&'static str, OsString)>,
}

impl<'a> Git<'a> {
    pub fn new(runner: &'a Runner, folder: &'a Path) -> Self {
        Self {
            runner,
            folder,
            variables: Vec::new(),
        }
    }

    pub fn with(mut self, variable: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((variable, value.into()));
        self
    }

    pub async fn run(&self, arguments: &[&str]) -> Result<Vec<u8>, Error> {
        self.feed(arguments, b"").await
    }

    pub async fn text(&self, arguments: &[&str]) -> Result<String, Error> {
        let stdout = self.run(arguments).await?;
        Ok(String::from_utf8_lossy(stdout.trim_ascii()).into_owned())
    }

    /// Runs without the user's git config, so that every machine makes and reads the same diff.
    pub async fn feed(&self, arguments: &[&str], stdin: &[u8]) -> Result<Vec<u8>, Error> {
        let mut git = self.runner.command("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null");
        git.env("GIT_CONFIG_NOSYSTEM", "1");
        git.env("GIT_ATTR_NOSYSTEM", "1");
        // Git reads these from ~/.config/git even when it has no config.
        git.args(["-c", "core.excludesFile=/dev/null"]);
        git.args(["-c", "core.attributesFile=/dev/null"]);
        git.envs(self.variables.iter().cloned());
        self.finish(git.current_dir(self.folder).args(arguments), stdin, TIMEOUT)
            .await
    }

    pub async fn is_ancestor(&self, commit: &str, of: &str) -> bool {
        let answer = self.run(&["merge-base", "--is-ancestor", commit, of]).await;
        answer.is_ok()
    }

    /// Fetches the ref of a workspace, whose `repo` may be relative to `home`, and returns its commit.
    /// This does use the user's git config, which holds their credentials.
    pub async fn fetch(&self, home: &Path, workspace: &WorkspaceConfig) -> Result<String, Error> {
        // A fetch that is cancelled leaves its ref locked, so none is written twice.
        let fetched = format!("refs/fetched/{}", Uuid::new_v4());
        let mut git = self.runner.command("git");
        git.current_dir(home).env("GIT_DIR", self.folder);
        git.env("GIT_TERMINAL_PROMPT", "0");
        git.args([
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-auto-gc",
            "--update-shallow",
            "--",
            &workspace.repo,
        ]);
        git.arg(format!("{}:{fetched}", workspace.git_ref));
        self.finish(&mut git, b"", workspace.timeout.into()).await?;

        let commit = self
            .text(&["rev-parse", &format!("{fetched}^{{commit}}")])
            .await?;
        // One ref for each commit is enough to tell the next fetch what is here already.
        let refs = self.folder.join("refs/fetched");
        std::fs::rename(self.folder.join(fetched), refs.join(&commit))?;
        Ok(commit)
    }

    async fn finish(
        &self,
        git: &mut Command,
        stdin: &[u8],
        timeout: Duration,
    ) -> Result<Vec<u8>, Error> {
        let stdout = Keep::UpTo(MAX_BODY - 1024);
        let finished = self
            .runner
            .run(git, stdin, Limits { timeout, stdout })
            .await?;
        match finished.end {
            end if end.code() == Some(0) => Ok(finished.stdout),
            End::Overflowed(_) => Err(Error::BadEdits(format!(
                "the diff is larger than the limit of {} MiB",
                MAX_BODY >> 20
            ))),
            end => Err(Error::Git(format!("{end}: {}", finished.last_words()))),
        }
    }
}
