//! The programs under test.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The path of a binary such as `tenderbus-solicitor` or `examples/shouter`. Cargo does not build
/// other packages' binaries for a test, so this does, unless `TENDERBUS_BIN_DIR` names a folder
/// that has them.
pub fn binary(name: &str) -> PathBuf {
    static BUILT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if let Some(folder) = env::var_os("TENDERBUS_BIN_DIR") {
        return repository().join(folder).join(name);
    }
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    if !built.contains(name) {
        build(name);
        built.insert(name.to_owned());
    }
    target_folder().join("debug").join(name)
}

/// The Python that `make venv` has set up, with `nats-py`.
pub fn python() -> PathBuf {
    let python = repository().join("target/venv/bin/python");
    assert!(python.exists(), "run `make venv` first");
    python
}

/// A test runs from `TARGET/PROFILE/deps`.
fn target_folder() -> PathBuf {
    env::current_exe()
        .unwrap()
        .ancestors()
        .nth(3)
        .unwrap()
        .to_owned()
}

fn build(name: &str) {
    let mut cargo = Command::new(env!("CARGO"));
    let target = match name.strip_prefix("examples/") {
        Some(example) => ["--example", example],
        None => ["--bin", name],
    };
    cargo
        .args(["build", "--quiet", "--workspace"])
        .args(target)
        .current_dir(repository());
    // Some build scripts watch the variables that cargo sets for a test, and would run again.
    for (key, _) in env::vars_os() {
        let text = key.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&key);
        }
    }
    assert!(cargo.status().unwrap().success(), "cannot build {name}");
}
