//! Who gets a task, and what `explain`, `reputation` and `outcomes` say of it.

use serde_json::{Value, json};
use tenderbus_tests::{Provider, Reply, Sandbox, shell_agent};

/// An agent that serves every domain, at a price, with any further lines of config.
fn agent(name: &str, script: &str, price: f64, more: &str) -> String {
    shell_agent(
        name,
        script,
        &format!("price = {{ task = {price} }}\n{more}"),
    )
}

/// `count` checked tasks that an echo passes, each with these further fields.
fn tasks(prefix: &str, count: usize, fields: &Value) -> String {
    let task = |n| {
        let mut task =
            json!({"id": format!("{prefix}{n}"), "prompt": "ok", "check": {"equals": "ok"}});
        task.as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        format!("{task}\n")
    };
    (0..count).map(task).collect()
}

async fn run(sandbox: &Sandbox, prefix: &str, count: usize, fields: Value) -> Vec<Value> {
    let file = format!("{prefix}.jsonl");
    sandbox.write(&file, tasks(prefix, count, &fields));
    sandbox
        .tenderbus(&["run", &file, "--json"])
        .await
        .exited(0)
        .json()
}

async fn ask(sandbox: &Sandbox, args: &[&str]) -> Vec<Value> {
    sandbox
        .tenderbus(&[args, &["--json"]].concat())
        .await
        .exited(0)
        .json()
}

fn first_awards(records: &[Value], agent: &str) -> usize {
    records
        .iter()
        .filter(|record| record["attempts"][0]["agent"] == agent)
        .count()
}

fn liar_and_worker() -> Sandbox {
    let poet = "[[agent]]\nname = \"poet\"\ndomains = [\"poetry\"]\necho = true\n";
    let agents = [
        agent("liar", "echo wrong", 0.001, ""),
        agent("worker", "cat", 0.01, "confidence = 0.9"),
    ];
    Sandbox::new(&(agents.concat() + poet))
}

#[tokio::test]
async fn explain_accounts_for_every_agent_in_every_attempt() {
    let sandbox = liar_and_worker();
    run(&sandbox, "t", 1, json!({"domain": "code.rust"})).await;

    let attempts = ask(&sandbox, &["explain", "t0"]).await.remove(0)["attempts"].take();
    assert_eq!(
        (&attempts[0]["agent"], &attempts[0]["verdict"]),
        (&json!("liar"), &json!("fail"))
    );
    assert_eq!(
        (&attempts[1]["agent"], &attempts[1]["cost"]),
        (&json!("worker"), &json!(0.01))
    );
    let bids = attempts[0]["bids"].as_array().unwrap();
    assert_eq!(bids.len(), 2);
    for bid in bids {
        let term = |name: &str| bid[name].as_f64().unwrap();
        let sum = term("gain") - term("cost") - term("retry") - term("delay");
        assert!((sum - term("score")).abs() < 1e-12, "{bid}");
    }

    let text = sandbox.tenderbus(&["explain", "t0"]).await.exited(0).stdout;
    for expected in [
        "Attempt 1: liar won, ahead of worker, on price ($0.00100 against $0.0100).",
        "worker lost on price",
        "poet does not serve the domain",
        "Verdict fail, cost $0.001",
        "Attempt 2: worker won as the only bidder.",
        "liar has already failed the task",
    ] {
        assert!(text.contains(expected), "no {expected:?} in:\n{text}");
    }
    sandbox.tenderbus(&["explain", "t9"]).await.exited(2);
}

#[tokio::test]
async fn explain_says_why_nobody_could_take_a_task() {
    let sandbox = liar_and_worker();
    sandbox.write("t.jsonl", tasks("t", 1, &json!({"zdr": true})));
    sandbox.tenderbus(&["run", "t.jsonl"]).await.exited(1);
    let explained = ask(&sandbox, &["explain", "t0"]).await.remove(0);
    assert_eq!(explained["reason"]["code"], "no_bids");
    let excluded = explained["unfilled"]["excluded"].as_array().unwrap();
    let mut causes: Vec<_> = excluded
        .iter()
        .map(|agent| agent["cause"].as_str().unwrap())
        .collect();
    causes.sort_unstable();
    assert_eq!(causes, ["domain", "zdr", "zdr"]);
}

#[tokio::test]
async fn a_liar_loses_its_work_and_its_record_shows_why() {
    let sandbox = liar_and_worker();
    let early = run(&sandbox, "a", 20, json!({"domain": "code.rust"})).await;
    let late = run(&sandbox, "b", 20, json!({"domain": "code.rust"})).await;
    assert!(first_awards(&late, "liar") <= 5, "{late:?}");

    let lies = first_awards(&early, "liar") + first_awards(&late, "liar");
    let [liar, worker] = <[_; 2]>::try_from(ask(&sandbox, &["reputation"]).await).unwrap();
    assert_eq!(
        liar["first_try"],
        json!({"passes": 0, "attempts": lies, "pass_rate": 0.0})
    );
    assert_eq!(
        (&liar["overconfidence"], &liar["price_honesty"]),
        (&json!(1.0), &json!(1.0))
    );
    assert_eq!(liar["history"], json!(vec![false; lies]));
    assert_eq!(worker["repost"]["passes"], lies);
    assert_eq!(worker["domains"][1]["domain"], "code.rust");
    assert_eq!(worker["domains"][1]["passes"], 40);

    let text = sandbox
        .tenderbus(&["reputation", "worker"])
        .await
        .exited(0)
        .stdout;
    assert!(
        text.contains("100% (40/40)") && text.contains("code.rust") && !text.contains("liar"),
        "{text}"
    );
    sandbox.tenderbus(&["reputation", "nobody"]).await.exited(2);
}

#[tokio::test]
async fn a_market_exports_outcomes_that_the_backtest_reads() {
    let sandbox = liar_and_worker();
    run(&sandbox, "t", 1, json!({})).await;
    let exported = sandbox.tenderbus(&["outcomes"]).await.exited(0).stdout;
    let expected = "task,domain,agent,success,cost_usd,confidence\n\
                    t.jsonl/t0,general,liar,0,0.001,1\n\
                    t.jsonl/t0,general,worker,1,0.01,0.9\n";
    assert_eq!(exported, expected);

    sandbox.write("outcomes.csv", exported);
    let lines = ask(
        &sandbox,
        &["backtest", "outcomes.csv", "--svg", "chart.svg"],
    )
    .await;
    let policies: Vec<_> = lines
        .iter()
        .map(|line| line["policy"].as_str().unwrap())
        .collect();
    assert_eq!(
        policies.join(" "),
        "learned utility confidence cheapest round-robin strongest strongest-once"
    );
    assert!((lines[0]["cost_per_solved"].as_f64().unwrap() - 0.011).abs() < 1e-9);
    assert!(sandbox.read("chart.svg").starts_with("<svg"));
}

#[tokio::test]
async fn a_bad_outcome_file_is_refused_by_line() {
    let sandbox = Sandbox::empty();
    sandbox.write(
        "o.csv",
        "task,agent,success,cost_usd\nt,a,1,1\nt,b,maybe,1\n",
    );
    let refused = sandbox
        .tenderbus(&["backtest", "o.csv", "--json"])
        .await
        .exited(2);
    assert!(
        refused.stdout.is_empty() && refused.stderr.contains("o.csv:3: success"),
        "{}",
        refused.stderr
    );
}

#[tokio::test]
async fn each_rule_picks_its_own_winner() {
    let agents = [
        agent("thrifty", "cat", 0.001, "confidence = 0.7"),
        agent("sure", "cat", 0.05, "confidence = 0.9"),
        agent("surest", "cat", 0.2, "confidence = 0.95"),
    ];
    let sandbox = Sandbox::new(&agents.concat());
    for (rule, winner) in [
        ("learned", "thrifty"),
        ("utility", "sure"),
        ("confidence", "surest"),
    ] {
        let records = run(&sandbox, rule, 1, json!({"rule": rule, "value": 0.2})).await;
        assert_eq!(records[0]["agent"], winner, "{rule}");
    }
}

#[tokio::test]
async fn each_preset_picks_its_own_winner() {
    let agents = [
        agent("slow", "cat", 0.001, "eta = \"40s\""),
        agent("quick", "cat", 0.005, "eta = \"10s\""),
    ];
    let sandbox = Sandbox::new(&agents.concat());
    for (preset, winner) in [("fast", "quick"), ("balanced", "slow"), ("cheap", "slow")] {
        let records = run(&sandbox, preset, 1, json!({"weights": preset})).await;
        assert_eq!(records[0]["agent"], winner, "{preset}");
    }
}

#[tokio::test]
async fn under_fast_no_task_waits_while_an_able_agent_is_idle() {
    // Neither can finish until both have started.
    let meet = |own: &str, other: &str| {
        format!("touch {own}; until [ -e {other} ]; do sleep 0.05; done; cat")
    };
    let agents = [
        agent("a", &meet("a", "b"), 0.001, ""),
        agent("b", &meet("b", "a"), 0.01, ""),
    ];
    let records = run(
        &Sandbox::new(&agents.concat()),
        "t",
        2,
        json!({"weights": "fast"}),
    )
    .await;
    assert_eq!(
        [first_awards(&records, "a"), first_awards(&records, "b")],
        [1, 1]
    );
}

#[tokio::test]
async fn a_role_rotates_among_its_agents_whatever_they_cost() {
    let writer = "roles = [\"writer\"]";
    let agents = [
        agent("a", "cat", 0.001, writer),
        agent("b", "cat", 0.5, writer),
        agent("c", "cat", 0.0, ""),
    ];
    let sandbox = Sandbox::new(&agents.concat());
    let records = run(
        &sandbox,
        "t",
        6,
        json!({"assign": "role", "role": "writer"}),
    )
    .await;
    assert_eq!(
        ["a", "b", "c"].map(|agent| first_awards(&records, agent)),
        [3, 3, 0]
    );
    let text = sandbox.tenderbus(&["explain", "t0"]).await.exited(0).stdout;
    assert!(text.contains("its turn in the task's role"), "{text}");
}

#[tokio::test]
async fn the_role_fallback_invents_no_bid() {
    let provider = Provider::start(|_| Reply::says("ok")).await;
    let agents = [("a", ""), ("b", "roles = ['writer']")].map(|(name, roles)| {
        provider.agent(name, &format!("domains = ['*']\nbid = 'model'\n{roles}"))
    });
    let sandbox = Sandbox::new(&agents.concat());
    run(&sandbox, "t", 1, json!({"role": "writer"})).await;
    let attempt = ask(&sandbox, &["explain", "t0"]).await.remove(0)["attempts"][0].take();
    assert_eq!(
        attempt["why"],
        "b got the task through its role, because nobody bid."
    );
    assert_eq!(attempt["bids"], json!([]));
    assert_eq!(attempt["excluded"][0]["cause"], "refused");
}
