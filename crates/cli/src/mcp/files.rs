//! The files that an assistant may attach.

use std::path::{Path, PathBuf};

use tenderbus_client::Client;
use tenderbus_proto::Attachment;
use tenderbus_service::Failure;

use super::Refusal;
use crate::batch::media_type;

pub struct Files {
    /// With every link resolved. Absent if nothing may be attached.
    root: Option<PathBuf>,
    /// Resolved at each use, since the data folder may not exist yet.
    private: Vec<PathBuf>,
}

impl Files {
    pub fn new(root: Option<&Path>, private: Vec<PathBuf>) -> Result<Self, Failure> {
        let resolve = |root: &Path| {
            let folder = root.canonicalize().ok().filter(|it| it.is_dir());
            folder.ok_or_else(|| {
                Failure::bad_input(format!("--files {} is not a folder", root.display()))
            })
        };
        Ok(Self {
            root: root.map(resolve).transpose()?,
            private,
        })
    }

    /// Stores the files at `paths`, but only if every one of them may be attached.
    pub async fn attach(
        &self,
        client: &Client,
        paths: &[String],
    ) -> Result<Vec<Attachment>, Refusal> {
        let admitted = paths.iter().map(|path| self.admit(path));
        let mut attachments = Vec::new();
        for (path, media_type) in admitted.collect::<Result<Vec<_>, _>>()? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let bytes = tokio::fs::read(&path).await;
            let bytes = bytes.map_err(|error| format!("cannot attach {name:?}: {error}"))?;
            attachments.push(Attachment {
                name: name.into(),
                media_type: media_type.into(),
                blob: client
                    .store(bytes.into())
                    .await
                    .map_err(|it| it.to_string())?,
            });
        }
        Ok(attachments)
    }

    fn admit(&self, path: &str) -> Result<(PathBuf, &'static str), Refusal> {
        let Some(root) = &self.root else {
            return Err(
                "attaching files is off; put the text in `prompt`, or ask the user to start \
                        `tenderbus mcp` with `--files DIR`"
                    .into(),
            );
        };
        // Keys live in hidden files, such as `.env`, and in the market's own.
        let private = Vec::from_iter(self.private.iter().flat_map(|it| it.canonicalize()));
        let is_allowed = |found: &PathBuf| {
            let is_hidden = |part: &std::ffi::OsStr| part.as_encoded_bytes().starts_with(b".");
            (found.strip_prefix(root)).is_ok_and(|inside| !inside.iter().any(is_hidden))
                && !private.iter().any(|it| found.starts_with(it))
        };
        // One answer for a missing file and a forbidden one tells nothing of what is outside.
        let found = root.join(path).canonicalize().ok().filter(is_allowed);
        let found = found.ok_or_else(|| {
            let root = root.display();
            format!("cannot attach {path:?}: it must be a file under {root}, and not a hidden one or the market's own")
        })?;
        let kind = media_type(&found).map_err(|why| format!("cannot attach {path:?}: {why}"))?;
        Ok((found, kind))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_plain_files_under_the_folder_are_admitted() {
        let top = tempfile::tempdir().unwrap();
        for name in [
            "outside",
            "root/a",
            "root/.env",
            "root/.git/config",
            "root/data/key",
            "root/market.toml",
        ] {
            let path = top.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "text").unwrap();
        }
        let (root, outside) = (top.path().join("root"), top.path().join("outside"));
        std::os::unix::fs::symlink(&outside, root.join("link")).unwrap();
        let private = vec![root.join("data"), root.join("market.toml")];
        let files = Files::new(Some(&root), private).unwrap();
        for path in ["a", "./data/../a", root.join("a").to_str().unwrap()] {
            assert!(files.admit(path).is_ok(), "{path}");
        }
        let outside = outside.to_str().unwrap();
        for path in [
            "../outside",
            outside,
            "link",
            ".env",
            ".git/config",
            "data/key",
            "market.toml",
            "",
            "b",
        ] {
            assert!(files.admit(path).is_err(), "{path}");
        }
        assert!(Files::new(None, Vec::new()).unwrap().admit("a").is_err());
    }
}
