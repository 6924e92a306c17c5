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
use std::path::PathBuf;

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
    #[error("cannot fetch workspace `{0}`; check its `repo` and `ref`: {1}")]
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
    mirror: Mutex<Option<Folder>>,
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
        let protected = workspace.config.protected.clone();
        Checkout::new(self.runner.clone(), mirror, base, protected).await
    }

    /// Brings the mirror up to date, and returns its path and the commit at the ref.
    async fn refresh(&self, name: &str, workspace: &Workspace) -> Result<(PathBuf, String), Error> {
        let mut slot = workspace.mirror.lock().await;
        let mirror = match slot.take() {
            Some(mirror) => mirror,
            None => self.new_mirror().await?,
        };
        let path = slot.insert(mirror).path().to_owned();
        let WorkspaceConfig { repo, git_ref, .. } = &workspace.config;
        let git = Git::new(&self.runner, &path);
        let tip = git
            .fetch(&self.home, repo, git_ref)
            .await
            .map_err(|error| match error {
                Error::Git(words) => Error::Fetch(name.into(), words),
                other => other,
            })?;
        Ok((path, tip))
    }

    async fn new_mirror(&self) -> Result<Folder, Error> {
        let mirror = self.runner.folder().await?;
        let git = Git::new(&self.runner, mirror.path());
        git.run(&["init", "--quiet", "--bare", "--template="])
            .await?;
        Ok(mirror)
    }
}

fn base_of(diff: &str) -> Option<&str> {
    let base = diff.lines().next_back()?.strip_prefix(BASE_TRAILER)?;
    base.bytes()
        .all(|it| it.is_ascii_hexdigit())
        .then_some(base)
}
