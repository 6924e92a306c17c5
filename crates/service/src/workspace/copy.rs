//! One copy of a workspace.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::git::Git;
use super::{BASE_TRAILER, Error};
use crate::process::{Folder, Runner};

/// A working copy with no remote. It is removed when this is dropped.
#[derive(Debug)]
pub struct Checkout {
    runner: Runner,
    folder: Folder,
    tree: PathBuf,
    mirror: PathBuf,
    base: String,
    /// As git pathspecs.
    protected: Vec<String>,
}

impl Checkout {
    pub(super) async fn new(
        runner: Runner,
        mirror: PathBuf,
        base: String,
        protected: &[String],
    ) -> Result<Self, Error> {
        let folder = runner.folder().await?;
        let copy = Self {
            tree: folder.path().join("work"),
            runner,
            folder,
            mirror,
            base,
            protected: protected.iter().flat_map(|it| pathspecs(it)).collect(),
        };
        fs::create_dir(&copy.tree)?;
        let git = Git::new(&copy.runner, &copy.tree);
        git.run(&["init", "--quiet", "--template="]).await?;
        for objects in [copy.tree.join(".git/objects"), copy.objects()] {
            fs::create_dir_all(objects.join("info"))?;
            let borrowed = copy.mirror.join("objects");
            fs::write(
                objects.join("info/alternates"),
                borrowed.as_os_str().as_bytes(),
            )?;
        }
        if copy.mirror.join("shallow").exists() {
            fs::copy(copy.mirror.join("shallow"), copy.tree.join(".git/shallow"))?;
        }
        git.run(&["checkout", "--quiet", "-B", "work", &copy.base])
            .await?;
        fs::copy(copy.tree.join(".git/index"), copy.index())?;
        Ok(copy)
    }

    /// The root of the copy.
    pub fn path(&self) -> &Path {
        &self.tree
    }

    /// All that differs from the commit that it started from, committed or not, less what the
    /// repository ignores. No edits, or edits to a protected path, are [`Error::BadEdits`].
    pub async fn diff(&self) -> Result<String, Error> {
        let git = self.auditor();
        // Reading the tree again forgets file times, which an edit can leave as they were.
        git.run(&["read-tree", &self.base]).await?;
        git.run(&["add", "--all"]).await.map_err(blame_edits)?;
        self.vet().await?;

        let diff = ["diff", "--cached", "--binary", "--no-renames", &self.base];
        let mut patch = git.run(&diff).await?;
        if str::from_utf8(&patch).is_err() {
            // Git's binary form is ASCII, so it can carry files in other encodings.
            fs::write(self.folder.path().join("binary"), "* -diff")?;
            let as_binary = [&["-c", "core.attributesFile=../binary"], diff.as_slice()].concat();
            patch = git.run(&as_binary).await?;
        }
        let patch = String::from_utf8(patch);
        let patch = patch.map_err(|_| Error::BadEdits("the diff is not UTF-8".into()))?;
        Ok(format!("{patch}\n{BASE_TRAILER}{}\n", self.base))
    }

    /// Makes the edits of `diff`, and refuses them as [`Self::diff`] would.
    pub async fn apply(&self, diff: &str) -> Result<(), Error> {
        let apply = ["apply", "--index", "--whitespace=nowarn"];
        let applied = self.auditor().feed(&apply, diff.as_bytes()).await;
        applied.map_err(blame_edits)?;
        self.vet().await
    }

    async fn vet(&self) -> Result<(), Error> {
        if self.changed(&[]).await?.is_empty() {
            return Err(Error::BadEdits(
                "it changed nothing in the workspace".into(),
            ));
        }
        if self.protected.is_empty() {
            return Ok(());
        }
        match self.changed(&self.protected).await?.replace('\n', ", ") {
            paths if paths.is_empty() => Ok(()),
            paths => Err(Error::BadEdits(format!(
                "it changed protected paths: {paths}"
            ))),
        }
    }

    async fn changed(&self, within: &[String]) -> Result<String, Error> {
        let mut list = vec![
            "diff",
            "--cached",
            "--name-only",
            "--no-renames",
            &self.base,
            "--",
        ];
        list.extend(within.iter().map(String::as_str));
        self.auditor().text(&list).await
    }

    /// Git on the copy's files, but not through its `.git`, with which an agent may do anything.
    fn auditor(&self) -> Git<'_> {
        Git::new(&self.runner, &self.tree)
            .with("GIT_DIR", &self.mirror)
            .with("GIT_WORK_TREE", &self.tree)
            .with("GIT_INDEX_FILE", self.index())
            .with("GIT_OBJECT_DIRECTORY", self.objects())
    }

    fn index(&self) -> PathBuf {
        self.folder.path().join("index")
    }

    fn objects(&self) -> PathBuf {
        self.folder.path().join("objects")
    }
}

/// A pathspec starts at the root, so a bare name is also sought at any depth, as in `.gitignore`.
fn pathspecs(pattern: &str) -> Vec<String> {
    let (mut specs, name) = (vec![pattern.to_owned()], pattern.trim_end_matches('/'));
    if !name.contains('/') && !name.starts_with(':') {
        specs.extend([
            format!(":(glob)**/{pattern}"),
            format!(":(glob)**/{name}/**"),
        ]);
    }
    specs
}

fn blame_edits(error: Error) -> Error {
    match error {
        Error::Git(words) => Error::BadEdits(format!("git cannot take its edits: {words}")),
        other => other,
    }
}
