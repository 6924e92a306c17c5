use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::*;

const COMMIT: &str = "git add -A && git -c user.name=t -c user.email=t@example.com commit -qm c";

fn shell(folder: &Path, script: &str) -> String {
    let mut shell = Command::new("sh");
    let output = shell
        .current_dir(folder)
        .args(["-ec", script])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn repository() -> TempDir {
    let home = tempfile::tempdir().unwrap();
    let files = "echo old > code; mkdir tests; echo t > tests/t; echo '*.log' > .gitignore";
    shell(
        home.path(),
        &format!("git init -q repo; cd repo; {files}; {COMMIT}"),
    );
    home
}

/// The workspaces as one machine sees them.
fn machine(home: &TempDir) -> Workspaces {
    machine_with(home, "repo = 'repo'\nprotected = ['tests']")
}

fn machine_with(home: &TempDir, keys: &str) -> Workspaces {
    let text = format!("[workspace.app]\n{keys}");
    let config = Config::parse(&text, &home.path().join("tenderbus.toml")).unwrap();
    Workspaces::new(&config, Runner::new(&config))
}

async fn diff_of(workspaces: &Workspaces, edits: &str) -> Result<String, Error> {
    let copy = workspaces.checkout("app", None).await.unwrap();
    shell(copy.path(), edits);
    copy.diff().await
}

#[tokio::test]
async fn edits_of_every_kind_reach_another_machine_and_never_the_repository() {
    let home = repository();
    let fingerprint = || shell(home.path(), "find repo -type f | sort | xargs cksum");
    let before = fingerprint();
    let edits = format!(
        r"echo new > code; {COMMIT}; printf 'caf\351\n' > latin; printf '\0\1' > 'a b'
          echo x > run.log; rm -rf .git"
    );
    let diff = diff_of(&machine(&home), &edits).await.unwrap();
    assert_eq!(fingerprint(), before);

    let other = machine(&home);
    let copy = other.checkout("app", Some(&diff)).await.unwrap();
    let read = |name| fs::read(copy.path().join(name)).ok();
    assert_eq!(read("code").unwrap(), b"new\n");
    assert_eq!(read("latin").unwrap(), b"caf\xe9\n");
    assert_eq!(read("a b").unwrap(), b"\0\x01");
    assert_eq!(read("run.log"), None);
}

#[tokio::test]
async fn a_diff_is_checked_on_its_own_base_after_the_ref_has_moved() {
    let home = repository();
    let workspaces = machine(&home);
    let diff = diff_of(&workspaces, "echo new > code").await.unwrap();
    shell(
        &home.path().join("repo"),
        &format!("echo later > code; {COMMIT}"),
    );

    let edited = workspaces.checkout("app", Some(&diff)).await.unwrap();
    let fresh = workspaces.checkout("app", None).await.unwrap();
    assert_eq!(shell(edited.path(), "cat code"), "new\n");
    assert_eq!(shell(fresh.path(), "cat code; git remote"), "later\n");
}

#[tokio::test]
async fn empty_and_protected_edits_are_refused_by_author_and_reviewer() {
    let home = repository();
    let workspaces = machine(&home);
    for (edits, complaint) in [
        ("true", "changed nothing"),
        ("echo x > tests/new", "protected paths: tests/new"),
        ("git mv tests/t moved", "protected paths: tests/t"),
        (
            "git update-index --assume-unchanged tests/t; echo u > tests/t",
            "tests/t",
        ),
    ] {
        let error = diff_of(&workspaces, edits).await.unwrap_err();
        assert!(
            matches!(&error, Error::BadEdits(why) if why.contains(complaint)),
            "{error}"
        );
    }
    let forged = "--- a/tests/t\n+++ b/tests/t\n@@ -1 +1 @@\n-t\n+u\n";
    let error = workspaces.checkout("app", Some(forged)).await.unwrap_err();
    assert_eq!(error.to_string(), "it changed protected paths: tests/t");
}

#[tokio::test]
async fn a_protected_name_with_no_slash_matches_at_any_depth() {
    let home = repository();
    let keys = "repo = 'repo'\nprotected = ['test_*.py', 'spec', 'data/', './Makefile', 'ci/run']";
    let workspaces = machine_with(&home, keys);
    let free = "a/Makefile a/ci/run a/contest_b.py a/special";
    let protected = "Makefile a/b/spec/c a/data/d ci/run test_a.py tests/test_b.py";
    let edits = format!("for f in {free} {protected}; do mkdir -p $(dirname $f); echo > $f; done");
    assert_eq!(
        diff_of(&workspaces, &edits).await.unwrap_err().to_string(),
        format!(
            "it changed protected paths: {}",
            protected.replace(' ', ", ")
        )
    );
}

#[tokio::test]
async fn a_missing_repository_is_named() {
    let home = tempfile::tempdir().unwrap();
    let workspaces = machine(&home);
    let error = workspaces.checkout("app", None).await.unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("cannot fetch workspace `app`"),
        "{error}"
    );
}

#[tokio::test]
async fn those_who_queue_behind_a_hanging_fetch_share_its_timeout() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let home = tempfile::tempdir().unwrap();
    let keys = format!("repo = 'git://{address}/app'\ntimeout = '1s'");
    let workspaces = machine_with(&home, &keys);
    let complaint = async || workspaces.checkout("app", None).await.unwrap_err();
    let errors = tokio::join!(complaint(), complaint(), complaint());
    for error in <[Error; 3]>::from(errors) {
        assert!(error.to_string().contains("timed out after 1s"), "{error}");
    }
    silent.set_nonblocking(true).unwrap();
    assert!(silent.incoming().map_while(Result::ok).count() <= 1);
}

#[tokio::test]
async fn a_fetch_serves_those_who_asked_before_it_began_and_no_one_later() {
    let home = repository();
    let workspaces = machine(&home);
    let refresh = async || workspaces.refresh("app", &workspaces.all["app"]).await;
    let first = async {
        refresh().await.unwrap();
        shell(home.path(), "mv repo away");
    };
    let ((), queued) = tokio::join!(biased; first, refresh());
    queued.unwrap();
    refresh().await.unwrap_err();
    shell(home.path(), "mv away repo");
    refresh().await.unwrap();
}
