//! Money, failures, holds, cancelling and crashes.

use tenderbus_tests::until;

use super::*;

const PRICE: &str = "price = { task = 1 }\nslots = 4";

/// `writer` always works, `flaky` once the file `fixed` exists, and `slow` once `go` does.
fn workshop(balance: u32) -> Sandbox {
    Sandbox::new(
        &[
            agent("writer", "text", WRITE, PRICE),
            agent(
                "flaky",
                "flaky",
                "test -e fixed && echo ok",
                "price = { task = 0 }",
            ),
            agent(
                "slow",
                "slow",
                "echo $$ > pid; until test -e go; do sleep 0.05; done; echo late",
                "",
            ),
            wallets(&[("a", balance), ("b", 2)]),
        ]
        .concat(),
    )
}

fn wallet_a(held: f64, spent: f64) -> (String, f64, f64) {
    ("a".into(), held, spent)
}

#[tokio::test]
async fn one_short_wallet_refuses_the_whole_plan() {
    let sandbox = workshop(100);
    sandbox.write(
        "p.plan",
        format!("{HEADER}x = text $2 \"X\"\npay a\ny = text $3 \"Y\"\npay b"),
    );
    let refusal = run(&sandbox, &[]).await.exited(2).stderr;
    assert!(
        refusal.contains("$3.00 of the wallet \"b\", which has $2.00"),
        "{refusal}"
    );
    assert_eq!(money(&sandbox).await[0], wallet_a(0.0, 0.0));
    assert_eq!(sandbox.read("calls"), "");

    sandbox.write("p.plan", format!("{HEADER}x = text $2 \"X\"\npay c"));
    let refusal = run(&sandbox, &[]).await.exited(2).stderr;
    assert!(
        refusal.contains("p.plan:2: step \"x\": there is no wallet named \"c\""),
        "{refusal}"
    );
}

#[tokio::test]
async fn a_failure_fails_its_dependents_and_frees_their_money_while_other_branches_go_on() {
    let sandbox = workshop(10);
    let _up = sandbox.up(&[]).await;
    let steps = "pay a\nx = flaky $2 \"X\"\ny = text $2 \"Y\" needs x\nz = text $2 \"Z\" needs y\ns = slow $3 \"S\"\nt = text $1 \"T\" needs s";
    sandbox.write("p.plan", format!("{HEADER}{steps}"));
    sandbox.tenderbus(&["submit", "p.plan"]).await.exited(0);
    until("the failed branch's money", async || {
        money(&sandbox).await[0] == wallet_a(4.0, 0.0)
    })
    .await;
    sandbox.write("go", "");

    let plan = sandbox.settled("p").await;
    assert_eq!(states(&plan), "x:failed y:failed z:failed s:done t:done");
    for reason in [
        &plan["reason"],
        &plan["steps"]["y"]["reason"],
        &plan["steps"]["z"]["reason"],
    ] {
        assert_eq!(reason["code"], "dependency_failed");
        assert!(
            reason["message"]
                .as_str()
                .unwrap()
                .starts_with("step \"x\""),
            "{reason}"
        );
    }
    assert_eq!(money(&sandbox).await[0], wallet_a(0.0, 1.0));
}

#[tokio::test]
async fn a_retry_neither_redoes_nor_reserves_for_finished_steps() {
    // After the first run, the wallet could not reserve the whole plan again.
    let sandbox = workshop(4);
    let steps = "pay a\nw = text $2 \"W\"\nx = flaky $0 \"X\" needs w\ny = text $2 \"Y\" needs x";
    assert_eq!(
        states(&run_steps(&sandbox, steps, 1).await),
        "w:done x:failed y:failed"
    );
    sandbox.write("fixed", "");
    run(&sandbox, &[]).await.exited(1);
    let plan = run(&sandbox, &["--retry"]).await.exited(0).json().remove(0);
    assert_eq!(
        (sandbox.read("calls").as_str(), &plan["cost"]),
        ("w\ny\n", &json!(2.0))
    );
    assert_eq!(money(&sandbox).await[0], wallet_a(0.0, 2.0));

    sandbox
        .tenderbus(&["wallet", "fund", "a", "10"])
        .await
        .exited(0);
    run_steps(&sandbox, &format!("{steps}\ndo Otherwise."), 0).await;
    assert_eq!(sandbox.read("calls"), "w\ny\ny\n");
    run(&sandbox, &["--fresh"]).await.exited(0);
    assert_eq!(sandbox.read("calls"), "w\ny\ny\nw\ny\n");
}

const SLOW_CHAIN: &str =
    "pay a\nw = text $2 \"W\"\ns = slow $2 \"S\" needs w\nt = text $2 \"T\" needs s, w";

#[tokio::test]
async fn cancelling_a_plan_stops_its_steps_and_frees_all_that_is_unspent() {
    let sandbox = workshop(10);
    let _up = sandbox.up(&[]).await;
    sandbox.write("p.plan", format!("{HEADER}{SLOW_CHAIN}"));
    sandbox.tenderbus(&["submit", "p.plan"]).await.exited(0);
    sandbox.pid_in("pid").await;
    assert_eq!(
        states(&sandbox.record("p").await),
        "w:done s:working t:queued"
    );
    sandbox.tenderbus(&["cancel", "p"]).await.exited(0);
    let plan = sandbox.settled("p").await;
    assert_eq!(
        (states(&plan).as_str(), &plan["state"]),
        ("w:done s:cancelled t:cancelled", &json!("cancelled"))
    );
    assert_eq!(money(&sandbox).await[0], wallet_a(0.0, 1.0));
}

#[tokio::test]
async fn a_plan_resumes_after_kill_9_under_run_and_under_up() {
    for is_service in [false, true] {
        let sandbox = workshop(10);
        sandbox.write("p.plan", format!("{HEADER}{SLOW_CHAIN}"));
        let mut host = match is_service {
            true => sandbox.up(&[]).await,
            false => sandbox.spawn("tenderbus", &["run", "p.plan"]),
        };
        if is_service {
            sandbox.tenderbus(&["submit", "p.plan"]).await.exited(0);
        }
        sandbox.pid_in("pid").await;
        host.kill();
        host.finish().await;
        sandbox.write("go", "");
        let plan = if is_service {
            let _up = sandbox.up(&[]).await;
            sandbox.settled("p").await
        } else {
            run(&sandbox, &[]).await.exited(0).json().remove(0)
        };
        assert_eq!(states(&plan), "w:done s:done t:done");
        assert_eq!(sandbox.read("calls"), "w\nt\n");
        assert!(sandbox.read("t.brief").contains("text of w"));
        assert_eq!(money(&sandbox).await[0], wallet_a(0.0, 2.0));
    }
}

#[tokio::test]
async fn an_unresolved_review_holds_the_plan_until_its_owner_rules() {
    let critic = agent("critic", "review", "echo 'REVISE: no sources'", "");
    let sandbox = Sandbox::new(&(agent("writer", "text", WRITE, "") + &critic));
    let steps = "w = text $1 \"W\"\nr = review $1 \"R\" of w\nt = assemble $1 \"T\" of w";
    sandbox.write("p.plan", format!("{HEADER}{steps}"));
    let plan = run(&sandbox, &["--out", "result.md"])
        .await
        .exited(1)
        .json()
        .remove(0);
    assert_eq!(states(&plan), "w:held r:reviewing t:queued");
    assert_eq!(
        (&plan["state"], &plan["reason"]["code"]),
        (&json!("held"), &json!("review_unresolved"))
    );
    let result = sandbox.read("result.md");
    assert!(
        result.contains("text of w")
            && result.contains("## Unresolved objections\n\n- critic on w:"),
        "{result}"
    );

    sandbox.tenderbus(&["approve", "p"]).await.exited(0);
    let plan = run(&sandbox, &[]).await.exited(0).json().remove(0);
    assert_eq!(states(&plan), "w:done r:done t:done");
    assert_mentions(&plan["objections"], "no sources");
}

#[tokio::test]
async fn a_held_plan_that_has_let_go_of_large_outputs_reads_them_again() {
    let bulky = "echo bulky >> calls; yes filler | head -n 300000; echo last line";
    let agents = [
        agent("bulky", "bulk", bulky, ""),
        agent("writer", "text", WRITE, ""),
        agent("critic", "review", "echo 'REVISE: no sources'", ""),
    ];
    let sandbox = Sandbox::new(&agents.concat());
    let steps = "b = bulk $1 \"B\"\nw = text $1 \"W\"\nr = review $1 \"R\" of w\n\
                 t = assemble $1 \"T\" of w, b";
    sandbox.write("p.plan", format!("{HEADER}{steps}"));
    let _up = sandbox.up(&[]).await;
    let held = run(&sandbox, &[]).await.exited(1).json().remove(0);
    assert_eq!(states(&held), "b:done w:held r:reviewing t:queued");

    sandbox.tenderbus(&["approve", "p"]).await.exited(0);
    let plan = sandbox.settled("p").await;
    assert_eq!(states(&plan), "b:done w:done r:done t:done");
    assert!(sandbox.read("t.brief").contains("filler\nlast line"));
    assert_eq!(sandbox.read("calls").matches("bulky").count(), 1);
}
