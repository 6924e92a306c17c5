use tenderbus_tests::{Provider, Reply, until};

use super::*;

const ECHO: &str = "[[agent]]\nname = \"echo\"\ndomains = [\"*\"]\necho = true\nslots = 1000\n\
                    price = { task = 0.01 }\n";
const ON_APPROVAL: &str = "pay = \"on_approval\"\n";

fn paid(id: &str, domain: &str) -> Value {
    json!({"id": id, "domain": domain, "prompt": "p", "payer": "w"})
}

fn with(mut row: Value, name: &str, value: Value) -> Value {
    row[name] = value;
    row
}

#[tokio::test]
async fn a_thousand_tasks_spend_no_more_than_the_wallet_holds() {
    let sandbox = Sandbox::new(&format!("{WALLET}{ECHO}"));
    let rows: Vec<_> = (0..1000).map(|id| paid(&id.to_string(), "a")).collect();
    let records = run(&sandbox, &rows, 1).await;
    let done = records.iter().filter(|it| it["state"] == "done");
    let refused = records
        .iter()
        .filter(|it| it["reason"]["code"] == "over_budget");
    assert_eq!((done.count(), refused.count()), (100, 900));
    assert_eq!(balances(&sandbox).await, [0.0, 0.0, 1.0]);

    ask(&sandbox, &["wallet", "fund", "w", "9"], 0).await;
    run(&sandbox, &rows, 0).await;
    assert_eq!(balances(&sandbox).await, [0.0, 0.0, 10.0]);
    let earnings = ask(&sandbox, &["wallet", "earnings"], 0).await;
    assert_eq!(earnings, [json!({"agent": "echo", "earned": 10.0})]);
}

#[tokio::test]
async fn no_ending_leaves_money_held() {
    let broken = Provider::start(|_| Reply::json(500, json!({}))).await;
    let config = [
        "[market]\nno_bids_grace = \"100ms\"\ncircuit_pause = \"100ms\"\n",
        &broken.agent(
            "broken",
            "domains = ['error']\nprice = { input = 1, output = 1 }",
        ),
        WALLET,
        &agent("failing", "fail", "exit 1"),
        &agent("late", "timeout", AWAIT_GO),
        "timeout = \"200ms\"\n",
        &agent("stopped", "cancel", AWAIT_GO),
        &agent("killed", "kill", "kill -9 $$"),
    ];
    let sandbox = Sandbox::new(&config.concat());
    let _up = sandbox.up(&[]).await;
    let endings = ["fail", "timeout", "cancel", "kill", "error", "nobody"];
    sandbox
        .submit_tasks(&endings.map(|ending| paid(ending, ending)))
        .await;
    until("the work to start", async || {
        calls(&sandbox, "stopped") == 1
    })
    .await;
    assert!(balances(&sandbox).await[1] >= 0.01);
    ask(&sandbox, &["cancel", "cancel"], 0).await;

    let mut cents = 0.0;
    for id in endings {
        let record = ended(&sandbox, id).await;
        assert_ne!(record["state"], "done");
        cents += (record["cost"].as_f64().unwrap() * 100.0).round();
    }
    assert!(cents >= 3.0, "work is charged even when it fails");
    assert_eq!(
        balances(&sandbox).await,
        [(100.0 - cents) / 100.0, 0.0, cents / 100.0]
    );
}

#[tokio::test]
async fn a_family_shares_one_cap_and_ends_with_its_root() {
    let (root, stalled) = (
        agent("root", "root", AWAIT_GO),
        agent("stalled", "stall", AWAIT_GO),
    );
    let echo = ECHO.replace('*', "echo");
    let sandbox = Sandbox::new(&format!("{WALLET}{echo}{root}{stalled}"));
    let _up = sandbox.up(&[]).await;
    let child = |id: &str, domain, parent: &str| with(paid(id, domain), "parent", parent.into());
    let root = with(paid("root", "root"), "max_cost", 0.1.into());
    sandbox
        .submit_tasks(&[root, child("child", "stall", "root")])
        .await;
    let is_at_work = |agent| calls(&sandbox, agent) == 1;
    until("both to start", async || {
        is_at_work("root") && is_at_work("stalled")
    })
    .await;

    let rows: Vec<_> = (0..25)
        .map(|id| child(&id.to_string(), "echo", "child"))
        .collect();
    sandbox.submit_tasks(&rows).await;
    let records = ask(&sandbox, &["submit", "tasks.jsonl", "--wait"], 1).await;
    assert_eq!(records.iter().filter(|it| it["state"] == "done").count(), 8);

    ask(&sandbox, &["cancel", "root"], 0).await;
    assert_eq!(ended(&sandbox, "child").await["state"], "cancelled");
    assert_eq!(ended(&sandbox, "root").await["cost"], 0.1);
    assert_eq!(balances(&sandbox).await, [0.9, 0.0, 0.1]);
}

#[tokio::test]
async fn killing_the_market_charges_nothing_twice() {
    let script = format!("[ $call -le 5 ] || {{ {AWAIT_GO}; }}; echo done");
    let config = format!(
        "[market]\nlease = \"2s\"\n{WALLET}{}{ON_APPROVAL}",
        agent("a", "*", &script)
    );
    let sandbox = Sandbox::new(&config);
    let mut up = sandbox.up(&[]).await;
    let rows: Vec<_> = (0..10).map(|id| paid(&id.to_string(), "a")).collect();
    sandbox.submit_tasks(&rows).await;
    until("the sixth call", async || calls(&sandbox, "a") == 6).await;
    up.kill();

    sandbox.write("go", "");
    let _up = sandbox.up(&[]).await;
    let records = ask(&sandbox, &["submit", "tasks.jsonl", "--wait"], 0).await;
    assert_eq!(column(&records.into(), "cost"), json!(vec![0.01; 10]));
    assert_eq!(balances(&sandbox).await, [0.9, 0.0, 0.1]);
}

#[tokio::test]
async fn the_owner_releases_or_refunds_an_escrow() {
    let sandbox = Sandbox::new(&format!("{WALLET}{ECHO}{ON_APPROVAL}"));
    let rows = ["good", "bad"].map(|id| with(paid(id, "a"), "auto_approve", false.into()));
    for record in run(&sandbox, &rows, 1).await {
        assert_eq!(record["reason"]["code"], "needs_approval");
        let settlement = &record["attempts"][0]["settlement"];
        assert_eq!(settlement, &json!({"action": "manual_review", "row": 5}));
    }
    assert_eq!(balances(&sandbox).await, [0.98, 0.02, 0.0]);

    assert_eq!(
        ask(&sandbox, &["approve", "good"], 0).await[0]["state"],
        "done"
    );
    assert_eq!(
        ask(&sandbox, &["reject", "bad"], 0).await[0]["reason"]["code"],
        "rejected"
    );
    ask(&sandbox, &["approve", "bad"], 2).await;
    assert_eq!(balances(&sandbox).await, [0.99, 0.0, 0.01]);
}

#[tokio::test]
async fn a_replaced_table_runs_and_its_hold_expires() {
    let tables = "[market]\nhold = \"300ms\"\n[tables]\nceiling = [[\"-\", 0.005]]\n";
    let sandbox = Sandbox::new(&format!("{tables}{WALLET}{ECHO}{ON_APPROVAL}"));
    let before = ask(&sandbox, &["tables"], 0).await;
    assert_eq!(column(&before[1]["rows"], "ceiling"), json!([0.005]));

    let _up = sandbox.up(&[]).await;
    sandbox.write("tenderbus.toml", "");
    assert_eq!(ask(&sandbox, &["tables"], 0).await, before);
    sandbox.submit_tasks(&[paid("t", "a")]).await;
    let record = ended(&sandbox, "t").await;
    assert_eq!(record["reason"]["code"], "hold_expired");
    assert_eq!(record["attempts"][0]["settlement"]["row"], 6);
    assert_eq!(balances(&sandbox).await, [1.0, 0.0, 0.0]);
}

#[tokio::test]
async fn a_statement_puts_reviews_on_their_task_and_keeps_ids_as_text() {
    let reviewer = agent("critic", "review", "echo APPROVE");
    let sandbox = Sandbox::new(&format!("{WALLET}{ECHO}{reviewer}"));
    let reviewed = with(paid("=1+1", "a"), "review", true.into());
    run(&sandbox, &[reviewed, paid("plain", "a")], 0).await;
    let args = ["wallet", "statement", "w", "--by", "wallet,task"];
    assert_eq!(
        sandbox.tenderbus(&args).await.exited(0).stdout,
        "wallet,batch,task,spent,estimated,overrun\n\
         w,tasks.jsonl,'=1+1,0.02,0.00,0.00\n\
         w,tasks.jsonl,plain,0.01,0.00,0.00\n"
    );
    let long_ago = ["wallet", "statement", "--month", "1999-12"];
    assert!(ask(&sandbox, &long_ago, 0).await.is_empty());
    ask(&sandbox, &["wallet", "statement", "unknown"], 2).await;
    ask(&sandbox, &["wallet", "fund", "w", "-1"], 2).await;
}
