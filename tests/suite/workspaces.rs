//! Tasks that edit a git repository.

use std::path::Path;

use serde_json::json;
use tenderbus_tests::{
    Process, Sandbox, assert_mentions, attempts, repository, shell_agent, until,
};

const WORKSPACE: &str = "[workspace.app]\nrepo = 'project'\nprotected = ['test']\n[check.test]\ncommand = ['sh', 'test']\n";
const COMMIT: &str =
    "git init -q && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm start";
const FINGERPRINT: &str = "find project -type f | sort | xargs cksum";

async fn shell(sandbox: &Sandbox, script: &str) -> String {
    let shell = Process::start(&mut sandbox.program("sh", &["-ec", script]));
    shell.finish().await.exited(0).stdout
}

async fn with_project(agents: &str) -> Sandbox {
    let sandbox = Sandbox::new(&format!("{agents}{WORKSPACE}"));
    sandbox.write("project/code", "broken\n");
    sandbox.write("project/test", "grep -qx fixed code && test ! -e litter");
    shell(&sandbox, &format!("cd project && {COMMIT}")).await;
    sandbox
}

fn task() -> serde_json::Value {
    json!({"id": "t", "prompt": "Fix it.", "workspace": "app", "check": {"run": "test"}, "reposts": 3})
}

#[tokio::test]
async fn each_attempt_starts_afresh_and_only_a_real_fix_passes() {
    let agents = [
        ("idle", "echo done", "0.0001"),
        ("cheat", "echo true > test", "0.001"),
        ("messy", "echo fixed > code; touch litter", "0.01"),
        ("sound", "echo fixed > code", "0.1"),
    ];
    let agent =
        |(name, script, price)| shell_agent(name, script, &format!("price = {{ task = {price} }}"));
    let sandbox =
        with_project(&(agents.map(agent).concat() + "[market]\nrule = 'utility'\n")).await;
    let record = sandbox.run_one(task()).await;
    assert_eq!(
        attempts(&record),
        ["idle:fail", "cheat:fail", "messy:fail", "sound:pass"]
    );
    assert_mentions(&record["attempts"][0], "changed nothing");
    assert_mentions(&record["attempts"][1], "protected paths: test");
    assert_mentions(&record["diff"], r"-broken\n+fixed");
}

#[tokio::test]
async fn the_users_own_ignore_and_attributes_files_do_not_shape_a_diff() {
    let script = "echo fixed > code; echo kept > notes";
    let sandbox = with_project(&shell_agent("a", script, "")).await;
    sandbox.write("home/git/ignore", "notes\n");
    sandbox.write("home/git/attributes", "* -diff\n");
    let home = sandbox.path("home");
    let variables = [("XDG_CONFIG_HOME", home.to_str().unwrap())];
    let records = sandbox
        .run_with(&[task()], &variables)
        .await
        .exited(0)
        .json();
    assert_mentions(&records[0]["diff"], "+kept");
}

#[tokio::test]
async fn a_reviewer_with_a_clone_of_its_own_checks_the_edits() {
    let sandbox = with_project(&shell_agent("a", "echo fixed > code", "")).await;
    let _market = sandbox.up(&["--without", "reviewer"]).await;
    sandbox.write("elsewhere/tenderbus.toml", WORKSPACE);
    shell(&sandbox, "git clone -q project elsewhere/project").await;
    let _reviewer = sandbox.spawn(
        "tenderbus-reviewer",
        &["--config", "elsewhere/tenderbus.toml"],
    );
    sandbox.submit_tasks(&[task()]).await;
    assert_eq!(attempts(&sandbox.settled("t").await), ["a:pass"]);
}

#[tokio::test]
async fn edits_cannot_plant_a_check_in_place_of_the_one_beside_the_config() {
    let planter = shell_agent(
        "a",
        "echo true > verify",
        "[check.v]\ncommand = ['sh', 'verify']",
    );
    let sandbox = with_project(&planter).await;
    sandbox.write("verify", "echo the real one; false");
    let task = json!({"prompt": "Fix it.", "workspace": "app", "check": {"run": "v"}});
    assert_eq!(
        sandbox.run_one(task).await["attempts"][0]["note"],
        "v: the real one"
    );
}

#[tokio::test]
async fn a_repository_that_cannot_be_fetched_holds_up_no_other_task() {
    let agent = shell_agent("a", "cat", "[market]\ncircuit_pause = '1h'");
    let sandbox = Sandbox::new(&format!("{agent}{WORKSPACE}"));
    let _up = sandbox.up(&[]).await;
    let doomed =
        ["x", "y", "z"].map(|id| json!({"id": id, "prompt": "Fix it.", "workspace": "app"}));
    sandbox.submit_tasks(&doomed).await;
    let record = sandbox.settled("z").await;
    assert_eq!(attempts(&record), ["a:lost"; 5]);
    assert_mentions(&record["reason"], "cannot fetch workspace `app`");

    sandbox
        .submit_tasks(&[json!({"id": "plain", "prompt": "x"})])
        .await;
    assert_eq!(sandbox.settled("plain").await["state"], "done");
}

#[tokio::test]
async fn git_takes_nothing_from_the_data_folder() {
    for (own_entries, expected) in [
        (None, "tenderbus.toml\n"),
        (Some("*.log"), ".tenderbus/.gitignore\ntenderbus.toml\n"),
    ] {
        let sandbox = Sandbox::new(tenderbus_tests::ECHO);
        if let Some(entries) = own_entries {
            sandbox.write(".tenderbus/.gitignore", entries);
            sandbox.write(".tenderbus/own.log", "");
        }
        let _up = sandbox.up(&[]).await;
        sandbox.tenderbus(&["agents"]).await.exited(0);
        let added = shell(&sandbox, "git init -q && git add -A && git ls-files").await;
        assert_eq!(added, expected);
        let entries = sandbox.read(".tenderbus/.gitignore");
        assert_eq!(entries.matches("/access/").count(), 1);
    }
}

#[tokio::test]
async fn a_copy_does_not_outlive_a_crash() {
    let script =
        r#"pwd > "$TENDERBUS_CONFIG_DIR/copy"; echo $$ > "$TENDERBUS_CONFIG_DIR/pid"; sleep 600"#;
    let sandbox = with_project(&shell_agent("a", script, "")).await;
    let mut market = sandbox.up(&[]).await;
    sandbox.submit_tasks(&[task()]).await;
    sandbox.pid_in("pid").await;
    let copy = sandbox.read("copy");
    let copy = Path::new(copy.trim());
    assert!(copy.join("code").exists());
    market.kill();
    until("the copy to go", async || !copy.exists()).await;
}

#[tokio::test]
async fn the_backlog_example_gives_patches_that_fix_the_project() {
    let sandbox = Sandbox::empty();
    let example = repository().join("examples/backlog/.");
    Process::start(sandbox.program("cp", &["-R"]).arg(example).arg("."))
        .finish()
        .await
        .exited(0);
    shell(&sandbox, &format!("cd project && {COMMIT}")).await;
    let before = shell(&sandbox, FINGERPRINT).await;

    let run = sandbox
        .tenderbus(&["run", "issues.jsonl", "--out", "patches", "--json"])
        .await;
    let records = run.exited(0).json();
    assert!(records.iter().all(|record| record["verified"] == true));
    assert!(
        records
            .iter()
            .any(|record| attempts(record)[0] == "intern:fail")
    );
    assert_eq!(shell(&sandbox, FINGERPRINT).await, before);

    let mend = "cd project; if python3 -B -m unittest; then exit 1; fi
        for patch in ../patches/*; do git apply $patch; done; python3 -B -m unittest";
    shell(&sandbox, mend).await;
}
