//! The single-node stack, as `make up` starts it.

use tenderbus_tests::{History, Stack, docker, echo_tasks, repository, until};

use super::{done, totals};
use crate::dashboard::{page_with, send};

#[tokio::test]
#[ignore = "needs Docker: make test-docker"]
async fn the_stack_does_tasks_from_the_host_and_keeps_them_through_down() {
    let stack = Stack::up("single", None).await;
    stack.healthy().await;
    let tasks = repository().join("deploy/market/tasks.jsonl");
    let submitted = stack
        .host
        .tenderbus(&["submit", tasks.to_str().unwrap(), "--wait", "--json"])
        .await;
    let outputs: Vec<_> = submitted
        .exited(0)
        .json()
        .iter()
        .map(|record| record["output"].as_str().unwrap().trim().to_owned())
        .collect();
    assert_eq!(outputs, ["hello", "51", "a slow job"]);
    let chat =
        serde_json::json!({"model": "echo", "messages": [{"role": "user", "content": "hi"}]});
    assert_eq!(
        stack.host.api().await.chat(chat).await.is(200).content(),
        "hi"
    );

    for container in stack.containers("").await {
        assert_eq!(
            docker(&["inspect", "--format", "{{.Config.User}}", &container])
                .await
                .trim(),
            "65532:65532"
        );
        let ports = docker(&["port", &container]).await;
        assert!(
            ports.lines().all(|port| port.contains("-> 127.0.0.1:")),
            "{ports}"
        );
    }
    let url = stack
        .host
        .tenderbus(&["access", "add", "account.acme"])
        .await
        .exited(0)
        .stdout;
    stack
        .host
        .tenderbus(&["submit", "--nats", url.trim(), "--prompt", "hi", "--wait"])
        .await
        .exited(0);

    stack.compose(&["down"]).await;
    stack.compose(&["up", "--detach"]).await;
    stack.healthy().await;
    let record = stack
        .host
        .tenderbus(&["status", "product", "--json"])
        .await
        .exited(0)
        .json();
    assert_eq!(record[0]["verified"], true);
    an_agent_is_added_on_the_dashboard(&stack).await;
}

async fn an_agent_is_added_on_the_dashboard(stack: &Stack) {
    let pages = stack.dashboard().await;
    page_with(&pages, "/task?id=product", "verified").await;
    let fields = [
        ("name", "newcomer"),
        ("domains", "rare"),
        ("model", "m"),
        ("url", "http://127.0.0.1:9/v1"),
    ];
    send(&pages, "/agents/add", &fields).await.is(200);
    until("the added agent is online", async || {
        let agents = stack.host.tenderbus(&["agents", "--json"]).await.json();
        (agents.iter()).any(|it| it["name"] == "newcomer" && it["instances"] == 1)
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Docker: make test-docker"]
async fn a_pool_goes_to_zero_and_back_under_load_and_loses_nothing() {
    let stack = Stack::up("single", None).await;
    stack.healthy().await;
    stack.host.write("tasks.jsonl", echo_tasks("work", 400));
    stack
        .host
        .tenderbus(&["submit", "tasks.jsonl"])
        .await
        .exited(0);
    let bus = stack.host.bus().await;
    done(&bus, 5).await;

    stack.scale("worker", 0).await;
    let idle = totals(&bus).await;
    assert!(idle.queued > 0 && idle.working == 0, "{idle:?}");
    stack.scale("worker", 4).await;
    done(&bus, 400).await;

    History::read(&bus).await.assert_each_done_once(400);
    let records = stack.host.tenderbus(&["status", "--json"]).await.json();
    assert!(
        records
            .iter()
            .all(|record| record["attempts"].as_array().unwrap().len() == 1)
    );
}

#[tokio::test]
#[ignore = "needs Docker: make test-docker"]
async fn the_stack_runs_a_plan_whose_briefs_hold_their_inputs() {
    let config = "[[agent]]\nname = 'echo'\ndomains = ['text']\necho = true\n\
        [[agent]]\nname = 'calculator'\ndomains = ['review']\ncommand = ['sh', '-c', 'echo APPROVE']\n\
        [[agent]]\nname = 'local'\ndomains = ['unused']\necho = true\n\
        [[agent]]\nname = 'worker'\ndomains = ['plan']\n\
        command = ['sh', '-c', 'printf \"$0\"', 'plan \"S\" budget $2\\na = text $1 \"A\"']\n";
    let stack = Stack::up("single", Some(config)).await;
    stack.healthy().await;
    let host = &stack.host;
    host.write(
        "p.plan",
        host.tenderbus(&["plan", "template", "market-entry"])
            .await
            .stdout,
    );
    let submitted = host
        .tenderbus(&["submit", "p.plan", "--wait", "--json"])
        .await;
    let plan = submitted.exited(0).json().remove(0);
    // An echo's output is its brief.
    let output = |step: &str| plan["steps"][step]["output"].as_str().unwrap();
    for (step, input) in [
        ("risks", "outline"),
        ("sizing/a", "outline"),
        ("sizing", "sizing/a"),
        ("final", "risks"),
        ("final", "sizing"),
    ] {
        assert!(output(step).contains(output(input)), "{step} lacks {input}");
    }
    assert_eq!(plan["steps"]["risks"]["verified"], true);
}
