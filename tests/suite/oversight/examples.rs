use std::fs;

use tenderbus_tests::repository;

use super::*;

fn copy_of(example: &str) -> Sandbox {
    let sandbox = Sandbox::empty();
    for entry in fs::read_dir(repository().join("examples").join(example)).unwrap() {
        let path = entry.unwrap().path();
        if path.is_file() {
            sandbox.write(
                path.file_name().unwrap().to_str().unwrap(),
                fs::read(&path).unwrap(),
            );
        }
    }
    sandbox
}

#[tokio::test]
async fn the_reviewed_task_is_revised_once_and_approved() {
    let sandbox = copy_of("review");
    let record = ask(&sandbox, &["run", "tasks.jsonl"], 0).await.remove(0);
    let verdicts = column(&record["attempts"][0]["reviews"], "verdict");
    assert_eq!(verdicts, json!(["revise", "approve"]));
    assert!(record["output"].as_str().unwrap().contains("Source: "));
    assert_eq!(balances(&sandbox).await, [0.93, 0.0, 0.07]);
}

#[tokio::test]
async fn the_vote_is_forecast_by_its_ballots_and_written_out_by_its_winner() {
    let sandbox = copy_of("vote");
    let forecast = ask(&sandbox, &["run", "vote.json", "--dry-run"], 0)
        .await
        .remove(0);
    assert_eq!(
        (&forecast["cost"], &forecast["unserved"]),
        (&json!(0.03), &json!(0))
    );
    ask(&sandbox, &["run", "vote.json", "--out", "out.csv"], 0).await;
    assert!(sandbox.read("out.csv").ends_with(",0.03,Postgres\n"));
}

#[tokio::test]
async fn the_vote_shows_as_a_bar_chart() {
    let run = copy_of("vote").tenderbus(&["run", "vote.json"]).await;
    let shown = run.exited(0).stdout;
    let bar = |option| {
        let line = shown.lines().find(|line| line.starts_with(option));
        line.unwrap().matches('█').count()
    };
    assert_eq!(["Postgres", "SQLite", "MongoDB"].map(bar), [24, 12, 0]);
    assert!(shown.contains("Dissent from operator: One file"), "{shown}");
}
