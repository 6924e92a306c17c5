//! Files as batches: reruns, interrupts, templates, budgets and `--out`.

use serde_json::{Value, json};
use tenderbus_tests::{Finished, Process, Sandbox, Signal, until};

/// Logs each prompt and returns it. It waits at one that holds `stall`, while that file exists.
const LOGGER: &str = r#"
[market]
drain_grace = "200ms"

[[agent]]
name = "logger"
domains = ["general"]
price = { task = 0.01 }
command = ["sh", "-c", '''
p=$(cat); echo "$p" >> log
case $p in *stall*) while [ -e stall ]; do sleep 0.05; done;; esac
printf %s "$p"''']
"#;

/// The prompts that were worked on since the last call, sorted.
fn worked(sandbox: &Sandbox) -> Vec<String> {
    let mut prompts: Vec<_> = sandbox.read("log").lines().map(String::from).collect();
    sandbox.write("log", "");
    prompts.sort();
    prompts
}

async fn run(sandbox: &Sandbox, args: &[&str]) -> Finished {
    sandbox
        .tenderbus(&[&["run", "--json"], args].concat())
        .await
}

/// Starts a run, and waits until its agent is stuck.
async fn stall(sandbox: &Sandbox, args: &[&str]) -> Process {
    sandbox.write("stall", "");
    let process = sandbox.spawn("tenderbus", &[&["run", "--json"], args].concat());
    until("the agent to stall", async || {
        sandbox.read("log").contains("stall")
    })
    .await;
    process
}

async fn interrupt(sandbox: &Sandbox, args: &[&str]) -> Finished {
    let mut process = stall(sandbox, args).await;
    process.signal(Signal::INT);
    let finished = process.finish().await.exited(1);
    std::fs::remove_file(sandbox.path("stall")).unwrap();
    finished
}

fn column(records: &[Value], name: &str) -> Value {
    records.iter().map(|record| record[name].clone()).collect()
}

#[tokio::test]
async fn a_rerun_does_only_what_changed() {
    let sandbox = Sandbox::new(LOGGER);
    sandbox.write("t.csv", "id,prompt,equals\na,one,one\nb,two,2\nc,three,\n");
    let first = run(&sandbox, &["t.csv"]).await.exited(1).json();
    assert_eq!(column(&first, "state"), json!(["done", "failed", "done"]));
    assert_eq!(worked(&sandbox), ["one", "three", "two"]);

    let again = run(&sandbox, &["./t.csv", "--deadline", "1h"])
        .await
        .exited(1);
    assert!(
        again.stderr.contains("3 results kept") && again.stderr.contains("Spent $0.00."),
        "{}",
        again.stderr
    );
    assert_eq!((again.json(), worked(&sandbox).len()), (first, 0));

    sandbox.write(
        "t.csv",
        "id,prompt,equals\nd,four,\na,one,one\nb,two,2\nc,THREE,\n",
    );
    run(&sandbox, &["t.csv"]).await.exited(1);
    assert_eq!(worked(&sandbox), ["THREE", "four"]);
    run(&sandbox, &["t.csv", "--retry"]).await.exited(1);
    assert_eq!(worked(&sandbox), ["two"]);
    run(&sandbox, &["t.csv", "--fresh"]).await.exited(1);
    assert_eq!(worked(&sandbox).len(), 4);
    run(&sandbox, &["t.csv", "--batch", "other"])
        .await
        .exited(1);
    assert_eq!(worked(&sandbox).len(), 4);
}

#[tokio::test]
async fn a_row_that_nobody_bid_on_is_tried_again() {
    let sandbox = Sandbox::new(LOGGER);
    sandbox.write("t.csv", "domain,prompt\nlaw,p\n");
    run(&sandbox, &["t.csv"]).await.exited(1);
    sandbox.write("tenderbus.toml", LOGGER.replace("general", "law"));
    run(&sandbox, &["t.csv"]).await.exited(0);
}

#[tokio::test]
async fn an_interrupt_leaves_usable_results_and_the_rest_for_the_next_run() {
    let sandbox = Sandbox::new(LOGGER);
    sandbox.write("t.csv", "id,prompt\na,one\nb,stall\nc,three\nd,four\n");
    let interrupted = interrupt(&sandbox, &["t.csv", "--out", "out.csv"]).await;
    assert_eq!(column(&interrupted.json(), "id"), json!(["a"]));
    let expected = "id,prompt,state,agent,cost,output\na,one,done,logger,0.01,one\n\
                    b,stall,queued,,0,\nc,three,queued,,0,\nd,four,queued,,0,\n";
    assert_eq!(sandbox.read("out.csv"), expected);
    assert_eq!(worked(&sandbox), ["one", "stall"]);

    sandbox.write("t.csv", "id,prompt\na,one\nb,stall\nd,four\n");
    run(&sandbox, &["t.csv", "--limit", "2"]).await.exited(0);
    assert_eq!(worked(&sandbox), ["stall"]);
    let state =
        async |id| sandbox.tenderbus(&["status", id, "--json"]).await.json()[0]["state"].clone();
    assert_eq!(
        [state("c").await, state("d").await],
        ["cancelled", "queued"]
    );
    run(&sandbox, &["t.csv"]).await.exited(0);
    assert_eq!(worked(&sandbox), ["four"]);
}

#[tokio::test]
async fn out_is_written_as_the_run_goes() {
    let sandbox = Sandbox::new(LOGGER);
    sandbox.write("t.csv", "prompt\none\nstall\n");
    let mut process = stall(&sandbox, &["t.csv", "--out", "new/out.jsonl"]).await;
    until("a first save", async || {
        !sandbox.read("new/out.jsonl").is_empty()
    })
    .await;
    process.kill();
    let saved = sandbox.read("new/out.jsonl");
    let records: Vec<Value> = saved.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(column(&records, "state"), json!(["done", "queued"]));
}

#[tokio::test]
async fn a_corrected_template_spends_nothing_more_on_the_old_one() {
    let sandbox = Sandbox::new(LOGGER);
    sandbox.write("t.csv", "text\none\nstall\nthree\n");
    interrupt(&sandbox, &["t.csv", "--template", "old {{text}}"]).await;
    assert_eq!(worked(&sandbox), ["old one", "old stall"]);
    sandbox.write("prompt.txt", "new {{ Text }}\n");
    run(&sandbox, &["t.csv", "--template-file", "prompt.txt"])
        .await
        .exited(0);
    assert_eq!(worked(&sandbox), ["new one", "new stall", "new three"]);
}

#[tokio::test]
async fn bad_flags_are_refused_before_anything_is_spent() {
    let sandbox = Sandbox::new(LOGGER);
    sandbox.write("t.csv", "no,text,scan\n1,a,gone.png\n");
    sandbox.write("bad.json", r#"{"type": "text"}"#);
    for (template, flags, expected) in [
        ("{{txet}}", ["--limit", "1"], r#"no column "txet""#),
        ("{{text}}", ["--limit", "0"], "0 is not in 1.."),
        ("{{text}}", ["--id", "number"], r#"no column "number""#),
        (
            "{{text}}",
            ["--attach", "scan"],
            "t.csv:2: cannot attach gone.png",
        ),
        (
            "{{text}}",
            ["--schema", "bad.json"],
            "not a valid JSON Schema",
        ),
        ("{{text}}", ["--deadline", "16"], "has no unit"),
        ("{{text}}", ["--out", "./t.csv"], "that is the input"),
        ("{{text}}", ["--out", "r.xlsx"], "name a .csv"),
        ("{{text}}", ["--out", "results"], "no row has a workspace"),
    ] {
        let refused = run(
            &sandbox,
            &[&["t.csv", "--template", template][..], &flags].concat(),
        )
        .await
        .exited(2);
        assert!(refused.stderr.contains(expected), "{}", refused.stderr);
    }
    assert!(!sandbox.data().exists());
}

#[tokio::test]
async fn a_budget_caps_the_batch_across_runs_and_is_warned_of() {
    let sandbox = Sandbox::new(LOGGER);
    sandbox.write("t.csv", format!("prompt\n{}", "p\n".repeat(30)));
    let capped = run(&sandbox, &["t.csv", "--budget", "$0.20"])
        .await
        .exited(1);
    assert!(
        capped.stderr.contains("10 failed (over_budget)"),
        "{}",
        capped.stderr
    );
    assert!(
        capped
            .stderr
            .contains("costs about $0.30, over its budget of $0.20"),
        "{}",
        capped.stderr
    );
    assert_eq!(worked(&sandbox).len(), 20);
    run(&sandbox, &["t.csv"]).await.exited(1);
    assert_eq!(worked(&sandbox).len(), 0);
    run(&sandbox, &["t.csv", "--budget", "0.30"])
        .await
        .exited(0);
    assert_eq!(worked(&sandbox).len(), 10);
}

#[tokio::test]
async fn a_deadline_that_cannot_be_met_is_warned_of_early() {
    let sandbox = Sandbox::new(&LOGGER.replace("p=$(cat)", "sleep 0.1; p=$(cat)"));
    sandbox.write("t.csv", format!("prompt\n{}", "p\n".repeat(5000)));
    let process = sandbox.spawn("tenderbus", &["run", "t.csv", "--deadline", "1m"]);
    process.logs("past its deadline of 1m").await;
    assert!(
        process
            .terminate()
            .await
            .exited(1)
            .stdout
            .contains("unfinished")
    );
}

#[tokio::test]
async fn a_dry_run_forecasts_the_rows_that_are_left_and_spends_nothing() {
    let sandbox = Sandbox::new(LOGGER);
    sandbox.write("t.csv", format!("prompt\n{}", "p\n".repeat(100)));
    let forecast = async |flags: &[&str]| {
        run(&sandbox, &[&["t.csv", "--dry-run"], flags].concat())
            .await
            .exited(0)
            .json()
            .remove(0)
    };
    let cold = forecast(&[]).await;
    assert_eq!(
        (&cold["rows"], &cold["cost"], &cold["seconds"]),
        (&json!(100), &json!(1.0), &Value::Null)
    );
    assert!(!sandbox.data().exists());

    run(&sandbox, &["t.csv", "--limit", "10"]).await.exited(0);
    let warm = forecast(&["--budget", "0.95"]).await;
    assert_eq!(
        (&warm["kept"], &warm["cost"], &warm["within_budget"]),
        (&json!(10), &json!(0.9), &json!(false))
    );
    assert!(warm["seconds"].as_f64().unwrap() > 0.0);
    assert_eq!(forecast(&["--fresh"]).await["cost"], 1.0);
    assert_eq!(worked(&sandbox).len(), 10);
}

#[tokio::test]
async fn a_changed_attachment_is_a_changed_row() {
    let reader = "[[agent]]\nname = 'r'\ndomains = ['*']\ncommand = ['sh', '-c', 'cat \"$TENDERBUS_FILES\"/*']\n";
    let sandbox = Sandbox::new(reader);
    sandbox.write(
        "job/t.jsonl",
        r#"{"prompt": "Read it.", "files": ["note.txt"]}"#,
    );
    for text in ["first", "second"] {
        sandbox.write("job/note.txt", text);
        assert_eq!(
            run(&sandbox, &["job/t.jsonl"]).await.exited(0).json()[0]["output"],
            text
        );
    }
}

#[tokio::test]
async fn a_run_keeps_its_market_up_for_another_that_has_joined() {
    let waiter = "[[agent]]\nname = 'w'\ndomains = ['wait']\n\
                  command = ['sh', '-c', 'touch began; until [ -e go ]; do sleep 0.05; done; cat']\n";
    let sandbox = Sandbox::new(&format!("{LOGGER}\n{waiter}"));
    sandbox.write("first.csv", "prompt\nstall\n");
    sandbox.write("second.csv", "domain,prompt\nwait,p\n");
    let first = stall(&sandbox, &["first.csv"]).await;
    let second = sandbox.spawn("tenderbus", &["run", "second.csv"]);
    until("the second to begin", async || {
        sandbox.path("began").exists()
    })
    .await;
    std::fs::remove_file(sandbox.path("stall")).unwrap();
    first.logs("Another command is using this market").await;
    sandbox.write("go", "");
    second.finish().await.exited(0);
    first.finish().await.exited(0);
}

#[tokio::test]
async fn a_folder_gets_one_patch_for_each_task() {
    let editor = "[[agent]]\nname = 'e'\ndomains = ['*']\ncommand = ['tee', 'file']\n[workspace.w]\nrepo = 'repo'\n";
    let sandbox = Sandbox::new(editor);
    sandbox.write("repo/file", "old\n");
    let commit = "cd repo && git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm t";
    assert!(
        sandbox
            .program("sh", &["-c", commit])
            .status()
            .unwrap()
            .success()
    );
    sandbox.write("t.csv", "id,prompt,workspace\n../a,new,w\n");
    let record = &run(&sandbox, &["t.csv", "--out", "patches"])
        .await
        .exited(0)
        .json()[0];
    let patch = sandbox.read("patches/%2E.%2Fa.patch");
    assert!(
        patch.contains("-old\n+new") && record["diff"] == patch,
        "{patch}"
    );
}
