use tenderbus_tests::until;

use super::*;

/// Agents `a`, `b`, `c` and so on, which run these scripts.
pub fn voters(scripts: &[&str]) -> String {
    let voter = |(name, script): (char, &&str)| agent(&name.to_string(), "any", script);
    ('a'..).zip(scripts).map(voter).collect()
}

pub fn vote(voters: &[&str], settings: Value) -> Value {
    let mut vote = json!({
        "id": "v", "vote": "Which?", "options": ["Postgres", "SQLite", "Go"], "voters": voters,
    });
    (vote.as_object_mut().unwrap()).extend(settings.as_object().unwrap().clone());
    vote
}

#[tokio::test]
async fn ballots_are_read_as_each_voter_saw_them() {
    let scripts = [
        "echo Option B",
        "echo Option A",
        "echo Go is fast",
        "cat $prompt",
        "exit 1",
    ];
    let sandbox = Sandbox::new(&voters(&scripts));
    let record = run_one(&sandbox, vote(&["a", "b", "c", "d", "e"], json!({})), 0).await;
    assert_eq!(
        (&record["winner"], &record["decided_by"]),
        (&json!("SQLite"), &json!("vote"))
    );
    assert_eq!(
        record["totals"],
        json!({"Postgres": 0.0, "SQLite": 2.0, "Go": 1.0})
    );
    assert_eq!(
        column(&record["ballots"], "valid"),
        json!([true, true, true, false, false])
    );
    assert_eq!(
        record["dissents"],
        json!([{"voter": "c", "statement": "Go is fast"}])
    );
    assert_eq!(record["cost"], 0.05);
}

#[tokio::test]
async fn a_tie_follows_its_policy() {
    let sandbox = Sandbox::new(&voters(&["echo Go", "echo SQLite", "echo SQLite it is"]));
    let rows = [
        json!({"id": "none"}),
        json!({"id": "moderated", "tie": "moderator", "moderator": "c"}),
        json!({"id": "human", "tie": "human"}),
    ];
    let records = run(&sandbox, &rows.map(|it| vote(&["a", "b"], it)), 1)
        .await
        .into();
    assert_eq!(column(&records, "state"), json!(["done", "done", "held"]));
    assert_eq!(column(&records, "winner"), json!([null, "SQLite", null]));
    assert_eq!(
        column(&records, "decided_by"),
        json!([null, "moderator", null])
    );
    assert_eq!(column(&records[1]["ballots"], "voter"), json!(["a", "b"]));

    ask(&sandbox, &["decide", "human", "MySQL"], 2).await;
    let decided = ask(&sandbox, &["decide", "human", "go"], 0).await.remove(0);
    assert_eq!(
        (&decided["winner"], &decided["decided_by"]),
        (&json!("Go"), &json!("human"))
    );
    assert_eq!(column(&decided["dissents"], "voter"), json!(["b"]));
}

#[tokio::test]
async fn a_vote_keeps_to_its_budget_and_its_turns() {
    let sandbox = Sandbox::new(&voters(&["echo Go"; 3]));
    let limits = [
        json!({"id": "cost", "max_cost": 0.02}),
        json!({"id": "turns", "max_turns": 2}),
    ];
    let records = run(&sandbox, &limits.map(|it| vote(&["a", "b", "c"], it)), 0).await;
    for record in records {
        assert_eq!(
            (&record["totals"]["Go"], &record["cost"]),
            (&json!(2.0), &json!(0.02))
        );
    }
}

#[tokio::test]
async fn the_deadline_closes_a_vote_and_ends_its_hold() {
    let sandbox = Sandbox::new(&voters(&[AWAIT_GO]));
    let _up = sandbox.up(&[]).await;
    let rows = [
        json!({"deadline": "1s"}),
        json!({"id": "h", "deadline": "1s", "tie": "human"}),
    ];
    sandbox.submit_tasks(&rows.map(|it| vote(&["a"], it))).await;
    for id in ["v", "h"] {
        let record = ended(&sandbox, id).await;
        assert_eq!(
            (&record["deadlock"], &record["winner"]),
            (&json!("no_quorum"), &Value::Null)
        );
    }
}

#[tokio::test]
async fn options_come_from_an_earlier_task() {
    let proposer = agent(
        "proposer",
        "ideas",
        "printf '**Option A:** Tea\\n- Option B: Coffee'",
    );
    let sandbox = Sandbox::new(&(voters(&["echo Option B"]) + &proposer));
    let from = |id: &str| json!({"id": format!("on {id}"), "vote": "?", "voters": ["a"], "options_from": id});
    let rows = [
        from("ideas"),
        json!({"id": "ideas", "domain": "ideas", "prompt": "Propose."}),
        json!({"id": "failed", "domain": "nobody", "prompt": "Propose."}),
        from("failed"),
        from("missing"),
    ];
    let records = run(&sandbox, &rows, 1).await;
    assert_eq!(records[0]["winner"], "Coffee");
    for record in &records[3..] {
        assert_eq!(record["reason"]["code"], "dependency_failed", "{record}");
    }
}

#[tokio::test]
async fn a_bad_vote_is_refused_before_anyone_is_asked() {
    let sandbox = Sandbox::new(&voters(&["echo Go"]));
    for settings in [
        json!({"voters": ["a", "stranger"]}),
        json!({"options": ["Go", "go"]}),
        json!({"weights": {"a": -1}}),
        json!({"tie": "moderator"}),
        json!({"blind": false}),
    ] {
        run(&sandbox, &[vote(&["a"], settings)], 2).await;
    }
    assert_eq!(calls(&sandbox, "a"), 0);
}

#[tokio::test]
async fn ballots_stay_sealed_and_outlive_the_tally() {
    const SECRET: &str = "hush";
    let slow = format!("{AWAIT_GO}; echo Go");
    let sandbox = Sandbox::new(&voters(&["echo Go, hush", &slow]));
    let up = sandbox.up(&["--without", "tally"]).await;
    let mut tally = sandbox.spawn("tenderbus-tally", &[]);
    let watch = sandbox.spawn("tenderbus", &["watch", "--from-start", "--json"]);
    sandbox.submit_tasks(&[vote(&["a", "b"], json!({}))]).await;
    let open = record_when(&sandbox, "v", |record| record["cost"] == 0.01).await;
    until("the second voter", async || calls(&sandbox, "b") == 1).await;
    tally.kill();

    // A ballot's id can be worked out, and must still show nothing.
    let ballot = "errand/1.0/ballot-1";
    let mut seen = vec![open.to_string(), up.stderr(), sandbox.read("b.1")];
    for args in [
        &["status"][..],
        &["status", ballot],
        &["explain", "v"],
        &["explain", ballot],
    ] {
        let shown = sandbox.tenderbus(&[args, &["--json"]].concat()).await;
        seen.extend([shown.stdout, shown.stderr]);
    }
    seen.push(watch.stdout());
    assert!(!seen.concat().contains(SECRET), "{seen:?}");

    sandbox.write("go", "");
    let _tally = sandbox.spawn("tenderbus-tally", &[]);
    let record = ended(&sandbox, "v").await;
    assert_eq!(
        (&record["totals"]["Go"], &record["cost"]),
        (&json!(2.0), &json!(0.02))
    );
    assert_eq!((calls(&sandbox, "a"), calls(&sandbox, "b")), (1, 1));
    assert_eq!(record["ballots"][0]["task"], ballot);
    let unsealed = ask(&sandbox, &["status", ballot], 0).await.remove(0);
    assert!(unsealed["output"].as_str().unwrap().contains(SECRET));
    until("the event", async || {
        watch.stdout().contains("decision_reached")
    })
    .await;
}
