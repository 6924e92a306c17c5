//! Fresh copies of git repositories, and the edits made in them.
//!
//! The user's repository is only ever fetched from. Each process keeps a private mirror of it, and
//! each copy borrows the mirror's objects, so a copy costs one checkout.

mod copy;
mod git;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use tokio::sync::Mutex;

pub use self::copy::Checkout;
use self::git::Git;
use crate::config::{Config, WorkspaceConfig};
use crate::process::{Folder, NotRun, Runner};

/// The last line of a diff names the commit that it was made on, as `git format-patch` does.
const BASE_TRAILER: &str = "base-commit: ";

/// Why a copy could not be made, or its edits not taken.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// This machine's config lacks the workspace.
    #[error("the config on this machine has no [workspace.{0}]")]
    Unknown(String),
    /// The repository cannot be read.
    #[error("cannot fetch workspace `{0}`; check its `repo`, `ref` and `timeout`: {1}")]
    Fetch(String, String),
    /// Git is missing.
    #[error(transparent)]
    NotRun(#[from] NotRun),
    /// Git failed.
    #[error("git failed: {0}")]
    Git(String),
    /// A temporary folder could not be written.
    #[error("cannot write a copy of the workspace: {0}")]
    Io(#[from] io::Error),
    /// The edits are at fault, and so is their author.
    #[error("{0}")]
    BadEdits(String),
}

/// The workspaces of a config.
#[derive(Debug)]
pub struct Workspaces {
    runner: Runner,
    home: PathBuf,
    all: BTreeMap<String, Workspace>,
}

#[derive(Debug)]
struct Workspace {
    config: WorkspaceConfig,
    /// Locked during a fetch.
    mirror: Mutex<Option<Mirror>>,
}

#[derive(Debug)]
struct Mirror {
    folder: Folder,
    last_fetch: Option<Fetch>,
}

#[derive(Debug)]
struct Fetch {
    /// The commit at the ref, or git's complaint.
    tip: Result<String, String>,
    /// Whoever asked before this moment takes this outcome, and does not fetch.
    answers_until: Instant,
}

impl Workspaces {
    /// Nothing is fetched until a copy is asked for.
    pub fn new(config: &Config, runner: Runner) -> Self {
        let workspace = |(name, config): (&String, &WorkspaceConfig)| {
            let (config, mirror) = (config.clone(), Mutex::default());
            (name.clone(), Workspace { config, mirror })
        };
        Self {
            runner,
            home: config.folder.clone(),
            all: config.workspaces.iter().map(workspace).collect(),
        }
    }

    /// A fresh copy of the workspace `name`, with the edits of `diff` if there is one.
    pub async fn checkout(&self, name: &str, diff: Option<&str>) -> Result<Checkout, Error> {
        let copy = self.checkout_before(name, diff.unwrap_or_default()).await?;
        if let Some(diff) = diff {
            copy.apply(diff).await?;
        }
        Ok(copy)
    }

    /// A fresh copy at the commit that `diff` was made on, even if the ref has moved on since.
    pub async fn checkout_before(&self, name: &str, diff: &str) -> Result<Checkout, Error> {
        let workspace = self.all.get(name);
        let workspace = workspace.ok_or_else(|| Error::Unknown(name.into()))?;
        let (mirror, tip) = self.refresh(name, workspace).await?;
        let git = Git::new(&self.runner, &mirror);
        let base = match base_of(diff) {
            Some(base) if git.is_ancestor(base, &tip).await => base.to_owned(),
            _ => tip,
        };
        let protected = &workspace.config.protected;
        Checkout::new(self.runner.clone(), mirror, base, protected).await
    }

    /// Brings the mirror up to date, and returns its path and the commit at the ref.
    async fn refresh(&self, name: &str, workspace: &Workspace) -> Result<(PathBuf, String), Error> {
        let asked_at = Instant::now();
        let mut slot = workspace.mirror.lock().await;
        let mirror = match slot.take() {
            Some(mirror) => mirror,
            None => self.new_mirror().await?,
        };
        let mirror = slot.insert(mirror);
        let path = mirror.folder.path().to_owned();
        let fetch = match mirror.last_fetch.take() {
            Some(shared) if asked_at < shared.answers_until => shared,
            _ => self.fetch(&path, &workspace.config).await?,
        };
        let tip = mirror.last_fetch.insert(fetch).tip.clone();
        Ok((path, tip.map_err(|words| Error::Fetch(name.into(), words))?))
    }

    async fn fetch(&self, mirror: &Path, config: &WorkspaceConfig) -> Result<Fetch, Error> {
        let (git, began_at) = (Git::new(&self.runner, mirror), Instant::now());
        let (tip, answers_until) = match git.fetch(&self.home, config).await {
            // Whoever asked later may need a commit that was made after it began.
            Ok(tip) => (Ok(tip), began_at),
            // Or each of those who queued behind it would wait out a timeout of their own.
            Err(Error::Git(words)) => (Err(words), Instant::now()),
            Err(other) => return Err(other),
        };
        Ok(Fetch { tip, answers_until })
    }

    async fn new_mirror(&self) -> Result<Mirror, Error> {
        let folder = self.runner.folder().await?;
        let git = Git::new(&self.runner, folder.path());
        git.run(&["init", "--quiet", "--bare", "--template="])
            .await?;
        Ok(Mirror {
            folder,
            last_fetch: None,
        })
    }
}

fn base_of(diff: &str) -> Option<&str> {
    let base = diff.lines().next_back()?.strip_prefix(BASE_TRAILER)?;
    base.bytes()
        .all(|it| it.is_ascii_hexdigit())
        .then_some(base)
}
