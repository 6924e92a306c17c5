//! Plans, through the command line.

mod connectors;
mod drafts;
mod failures;
mod views;

use serde_json::{Value, json};
use tenderbus_tests::{Finished, Sandbox, assert_mentions, shell_agent};

const ECHO: &str = "[[agent]]\nname = 'echo'\ndomains = ['*']\necho = true\nslots = 1024\n";
const HEADER: &str = "plan \"Test\" budget $20\n";
/// Keeps its brief in a file, notes the call, and answers with its step's name.
const WRITE: &str = r#"s=$(echo "${TENDERBUS_TASK_ID#*/}" | tr / +); cat > "$s.brief"; echo "$s" >> calls; echo "text of $s""#;

fn agent(name: &str, domain: &str, script: &str, more: &str) -> String {
    shell_agent(name, script, more).replace("['*']", &format!("['{domain}']"))
}

fn wallets(balances: &[(&str, u32)]) -> String {
    let table = |(name, balance): &(&str, u32)| {
        format!("[[wallet]]\nname = '{name}'\nbalance = {balance}\n")
    };
    balances.iter().map(table).collect()
}

async fn run(sandbox: &Sandbox, flags: &[&str]) -> Finished {
    sandbox
        .tenderbus(&[&["run", "p.plan", "--json"], flags].concat())
        .await
}

async fn run_steps(sandbox: &Sandbox, steps: &str, status: i32) -> Value {
    sandbox.write("p.plan", format!("{HEADER}{steps}"));
    run(sandbox, &[]).await.exited(status).json().remove(0)
}

/// Each wallet's name, and what it holds and has spent.
async fn money(sandbox: &Sandbox) -> Vec<(String, f64, f64)> {
    let row = |it: &Value| {
        (
            it["name"].as_str().unwrap().to_owned(),
            it["held"].as_f64().unwrap(),
            it["spent"].as_f64().unwrap(),
        )
    };
    sandbox
        .tenderbus(&["wallet", "--json"])
        .await
        .exited(0)
        .json()
        .iter()
        .map(row)
        .collect()
}

fn states(plan: &Value) -> String {
    let steps = plan["steps"].as_object().unwrap().iter();
    let states: Vec<_> = steps
        .map(|(name, it)| format!("{name}:{}", it["state"].as_str().unwrap()))
        .collect();
    states.join(" ")
}

fn market_entry_agents(split: &str) -> Sandbox {
    let price = "price = { task = 0.25 }";
    let sandbox = Sandbox::new(
        &[
            agent("writer", "text", WRITE, price),
            agent("planner", "plan", "cat > split.brief; cat split", price),
            agent(
                "critic",
                "review",
                "cat > review.brief; echo APPROVE",
                price,
            ),
        ]
        .concat(),
    );
    sandbox.write("split", split);
    sandbox
}

async fn run_market_entry(sandbox: &Sandbox) -> Value {
    sandbox.write(
        "p.plan",
        sandbox
            .tenderbus(&["plan", "template", "market-entry"])
            .await
            .stdout,
    );
    run(sandbox, &[]).await.exited(0).json().remove(0)
}

#[tokio::test]
async fn each_brief_holds_the_real_output_of_its_inputs() {
    let part = |name, needs: &[&str]| json!({"name": name, "domain": "text", "amount": 1, "title": "Part", "needs": needs});
    let sandbox = market_entry_agents(
        &json!({"plan": "Split", "steps": [part("a", &[]), part("b", &["a"])]}).to_string(),
    );
    let plan = run_market_entry(&sandbox).await;

    assert_eq!(
        states(&plan),
        "outline:done risks:done sizing.split:done sizing/a:done sizing/b:done sizing:done audit:done final:done"
    );
    assert_eq!(plan["output"].as_str().unwrap().trim(), "text of final");
    assert_eq!(
        (&plan["cost"], &plan["steps"]["risks"]["cost"]),
        (&json!(2.0), &json!(0.25))
    );
    assert_eq!(
        (
            &plan["steps"]["audit"]["agent"],
            &plan["steps"]["audit"]["cost"]
        ),
        (&json!("critic"), &json!(0.25))
    );
    for (step, inputs) in [
        ("outline", &[][..]),
        ("risks", &["outline"]),
        ("split", &["outline"]),
        ("sizing+b", &["outline", "sizing+a"]),
        ("sizing", &["sizing+a", "sizing+b"]),
        ("review", &["outline", "risks"]),
        ("final", &["risks", "sizing"]),
    ] {
        let brief = sandbox.read(&format!("{step}.brief"));
        let held: Vec<_> = brief
            .lines()
            .filter_map(|line| line.strip_prefix("text of "))
            .collect();
        assert_eq!(held, inputs, "{brief}");
        assert!(brief.contains("- final: Final brief"), "{brief}");
    }
    assert_eq!(sandbox.record("p").await, plan);
}

#[tokio::test]
async fn a_subcontract_whose_split_overspends_stays_one_task() {
    let sandbox = market_entry_agents("plan \"Split\" budget $99\na = text $2.76 \"A\"");
    let plan = run_market_entry(&sandbox).await;
    assert_eq!(
        states(&plan),
        "outline:done risks:done sizing.split:done sizing:done audit:done final:done"
    );
    assert!(sandbox.read("sizing.brief").contains("text of outline"));
}

#[tokio::test]
async fn a_vote_takes_its_options_from_a_step_and_hands_on_the_winner() {
    let lister = agent(
        "lister",
        "list",
        "printf 'Option A: Postgres\\nOption B: SQLite'",
        "",
    );
    let voters = ["x", "y"]
        .map(|name| agent(name, "none", "echo SQLite", ""))
        .concat();
    let sandbox = Sandbox::new(&(lister + &voters + &agent("writer", "text", WRITE, "")));
    let steps = "o = list $1 \"O\"\nv = vote $1 \"Which?\" of o\nvoters x, y\nw = text $1 \"Why\" needs v\ns = subcontract $1.99 \"Small\"";
    let plan = run_steps(&sandbox, steps, 0).await;
    assert_eq!(plan["steps"]["v"]["winner"], "SQLite");
    assert!(sandbox.read("w.brief").contains("\nSQLite\n"));
    assert_eq!(
        plan["output"],
        "## Why\n\ntext of w\n\n## Small\n\ntext of s"
    );
}

#[tokio::test]
async fn roles_rotate_across_waves_and_max_turns_caps_the_whole_plan() {
    let sandbox = Sandbox::new(
        &["x", "y"]
            .map(|name| shell_agent(name, "echo ok", "roles = ['r']"))
            .concat(),
    );
    let steps = "by r\nmax_turns 3\na = t $0 \"A\"\nb = t $0 \"B\" needs a\nc = t $0 \"C\" needs b\nd = t $0 \"D\" needs c";
    let plan = run_steps(&sandbox, steps, 1).await;
    assert_eq!(
        ["a", "b", "c"].map(|it| &plan["steps"][it]["agent"]),
        ["x", "y", "x"]
    );
    assert_mentions(&plan["steps"]["d"]["reason"], "max_turns");
}

#[tokio::test]
async fn briefs_do_not_grow_with_the_plan() {
    let leaves = (1..1_000).map(|it| format!("s{it} = text $0.01 \"Leaf\" needs root\n"));
    let steps = format!("root = text $0 \"Root\"\n{}", leaves.collect::<String>());
    let plan = run_steps(&Sandbox::new(ECHO), &steps, 0).await;
    let briefs = plan["steps"]
        .as_object()
        .unwrap()
        .values()
        .map(|it| it["output"].as_str().unwrap().len());
    assert_eq!(briefs.filter(|&size| size < 600).count(), 1_000);
}

#[tokio::test]
async fn an_output_that_is_stored_in_chunks_is_handed_on_whole() {
    let big = agent("big", "big", "head -c 700000 /dev/zero | tr '\\0' '~'", "");
    let sandbox = Sandbox::new(&(big + &agent("count", "count", "tr -cd '~' | wc -c", "")));
    let plan = run_steps(&sandbox, "a = big $0 \"A\"\nb = count $0 \"B\" needs a", 0).await;
    assert_eq!(
        plan["steps"]["b"]["output"].as_str().unwrap().trim(),
        "700000"
    );
}
