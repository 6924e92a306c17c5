//! `plan check`, `plan show` and `--dry-run`.

use tenderbus_tests::{Process, python, repository};

use super::*;

#[tokio::test]
async fn check_names_every_bad_line() {
    let sandbox = Sandbox::empty();
    sandbox.write(
        "p.plan",
        format!("{HEADER}a = text $1 \"A\" needs b\n\na = text $1 \"A\""),
    );
    let errors = sandbox
        .tenderbus(&["plan", "check", "p.plan"])
        .await
        .exited(2)
        .stderr;
    assert!(
        errors.contains("p.plan:2: step \"a\": unknown")
            && errors.contains("p.plan:4: step \"a\": duplicate"),
        "{errors}"
    );
}

#[tokio::test]
async fn bpmn_fits_the_official_schema_and_runs_in_an_independent_engine() {
    let sandbox = Sandbox::empty();
    let template = sandbox
        .tenderbus(&["plan", "template", "market-entry"])
        .await
        .stdout;
    sandbox.write(
        "p.plan",
        template.replace("Market entry", "<R&D> \\\"entry\\\""),
    );
    for form in ["json", "bpmn", "svg"] {
        let source = if form == "json" { "p.plan" } else { "p.json" };
        let shown = sandbox
            .tenderbus(&["plan", "show", source, "--as", form])
            .await;
        sandbox.write(&format!("p.{form}"), shown.exited(0).stdout);
    }
    let script = repository().join("tests/python/run_bpmn.py");
    let mut command = sandbox.program(python(), &[script.to_str().unwrap(), "p.bpmn", "p.svg"]);
    let ran = Process::start(&mut command).finish().await.exited(0).stdout;
    let order: Vec<_> = ran.lines().collect();
    let place = |title| order.iter().position(|it| *it == title).unwrap();
    assert_eq!(
        (order.len(), place("Outline"), place("Final brief")),
        (5, 0, 4),
        "{ran}"
    );
    assert!(place("Risks section") < place("Check the risks"));
}

#[tokio::test]
async fn a_dry_run_makes_no_folder_for_its_result() {
    let sandbox = Sandbox::new(ECHO);
    sandbox.write("p.plan", format!("{HEADER}a = text $1 \"A\""));
    run(&sandbox, &["--dry-run", "--out", "new/memo.md"])
        .await
        .exited(0);
    assert!(!sandbox.path("new").exists());
}
