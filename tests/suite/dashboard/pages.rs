//! What the pages say, over plain HTTP.

use std::collections::BTreeSet;

use serde_json::json;
use tenderbus_tests::{ECHO, Provider, Reply, echo_tasks, shell_agent};

use super::{AWAIT_GO, RIVALS, after, market, page_with, send};

#[tokio::test]
async fn paging_shows_each_task_once_and_a_search_reaches_the_oldest() {
    let (sandbox, _up, api) = market(ECHO).await;
    let oldest = json!({"id": "oldest", "prompt": "The NEEDLE is here"});
    api.post("/v1/tasks?wait=true", oldest).await.is(200);
    sandbox.write("tasks.jsonl", echo_tasks("hay", 120));
    let submit = ["submit", "tasks.jsonl", "--wait"];
    sandbox.tenderbus(&submit).await.exited(0);

    let ids = async |first: &str| {
        let (mut ids, mut next) = (Vec::new(), Some(first.to_owned()));
        while let Some(path) = next {
            let page = api.get(&path).await.is(200).text;
            let links = page.split("href=\"/task?id=").skip(1);
            ids.extend(links.map(|it| it.split(['"', '&']).next().unwrap().to_owned()));
            next = after(&page, r#"rel="next" href=""#).map(|it| it.replace("&amp;", "&"));
        }
        ids
    };
    let all = ids("/tasks").await;
    assert_eq!((all.len(), BTreeSet::from_iter(&all).len()), (121, 121));
    assert_eq!(ids("/tasks?q=needle").await, ["oldest"]);
    assert_eq!(ids("/tasks?q=t12").await[0], "t12");
    api.get("/task?id=t12").await.is(200);
    api.get("/task?id=t12&batch=other").await.is(404);
    assert_eq!(
        ids("/tasks?batch=tasks.jsonl&state=done&kind=task")
            .await
            .len(),
        120
    );
    for path in ["/tasks?state=failed", "/tasks?kind=plan", "/tasks?q=absent"] {
        assert_eq!(ids(path).await, [""; 0], "{path}");
    }
    for path in [
        "/tasks?state=odd",
        "/tasks?from=x",
        "/task",
        "/task?id=oldest&alpha=NaN",
    ] {
        api.get(path).await.is(400);
    }
}

#[tokio::test]
async fn the_saving_counts_failed_attempts_follows_feedback_and_survives_a_restart() {
    let wrong = shell_agent(
        "wrong",
        "echo no",
        "price = { task = 0.004 }\nquality = 0.99",
    );
    let (sandbox, up, api) = market(&format!("{RIVALS}{wrong}")).await;
    for (id, agents, check) in [
        ("saves", ["cheap", "dear"], Some("p")),
        ("retried", ["wrong", "dear"], Some("p")),
        ("unchecked", ["cheap", "dear"], None),
    ] {
        let task = json!({"id": id, "prompt": "p", "domain": "text", "agents": agents,
            "equals": check, "weights": "cheap", "value": 0.02});
        api.post("/v1/tasks?wait=true", task).await.is(200);
    }
    let says = async |api: &tenderbus_tests::Api, texts: [&str; 2]| {
        let page = api.get("/").await.text;
        assert!(
            texts.iter().all(|text| page.contains(text)),
            "{texts:?} in {page}"
        );
    };
    says(
        &api,
        ["2 of 3 results", "$0.025 against the dearest agent's $0.04"],
    )
    .await;
    send(&api, "/task", &[("id", "unchecked"), ("say", "pass")])
        .await
        .is(200);
    says(&api, ["3 of 3 results", "agent's $0.06"]).await;
    for id in ["saves", "unchecked"] {
        send(&api, "/task", &[("id", id), ("say", "fail")])
            .await
            .is(200);
    }
    up.terminate().await.exited(0);
    let _up = sandbox.up(&[]).await;
    says(&sandbox.api().await, ["1 of 3 results", "−20%"]).await;
}

#[tokio::test]
async fn ballots_are_on_no_page_until_the_vote_closes() {
    let quick = shell_agent("quick", "echo tea, for my own reasons", "");
    let slow = shell_agent(
        "slow",
        &format!("{AWAIT_GO}; echo tea"),
        "price = { task = 1 }",
    );
    let (sandbox, _up, api) = market(&(quick + &slow)).await;
    let vote = json!({"id": "v", "vote": "Which?", "options": ["tea", "coffee"], "voters": ["quick", "slow"]});
    api.post("/v1/tasks", vote).await.is(202);
    let has_voted = async || {
        let agents = api.get("/v1/reputation").await.text;
        agents.contains("quick")
    };
    tenderbus_tests::until("the first ballot", has_voted).await;
    page_with(&api, "/task?id=v", "sealed").await;
    for path in ["/", "/votes", "/task?id=v", "/tasks?q=quick"] {
        let page = api.get(path).await.text;
        assert!(
            !page.contains("own reasons") && !page.contains("errand"),
            "{path}"
        );
    }
    sandbox.write("go", "");
    page_with(&api, "/task?id=v", "tea, for my own reasons").await;
}

#[tokio::test]
async fn risk_shows_the_operators_own_table_and_a_form_sent_twice_counts_once() {
    let tables = "[tables]\nceiling = [['>=777', '123']]\n";
    let (_sandbox, _up, api) = market(&format!("{tables}{RIVALS}")).await;
    let deposit = [("wallet", "team"), ("amount", "7.5"), ("nonce", "n")];
    let order = [("prompt", "once"), ("domain", "text"), ("nonce", "n")];
    for _ in 0..2 {
        let page = send(&api, "/risk", &deposit).await.is(200).text;
        assert!(
            ["&gt;=777", "$123", "$7.50"]
                .iter()
                .all(|it| page.contains(it)),
            "{page}"
        );
        send(&api, "/auction", &order).await.is(200);
    }
    assert_eq!(
        api.get("/v1/tasks").await.body["data"]
            .as_array()
            .unwrap()
            .len(),
        1
    );

    let order = [("prompt", "kept as typed"), ("max_cost", "lots")];
    let refused = send(&api, "/auction", &order).await.is(400).text;
    assert!(refused.contains("kept as typed") && refused.contains("max_cost = "));
    let plan = [
        ("text", "plan \"P\" budget $1\na = text $1 \"A\" needs b"),
        ("confirm", "yes"),
    ];
    assert!(
        send(&api, "/plans/new", &plan)
            .await
            .is(400)
            .text
            .contains("line 2")
    );
}

#[tokio::test]
async fn a_long_text_is_cut_on_its_page_and_whole_behind_a_link() {
    let (_sandbox, _up, api) = market(ECHO).await;
    let prompt = "<p>long</p>".repeat(100_000);
    let task = json!({"id": "t", "prompt": prompt});
    api.post("/v1/tasks?wait=true", task).await.is(200);
    let page = api.get("/task?id=t").await.is(200).text;
    assert!(page.len() < 100_000 && page.contains("Read all 1,100,000 bytes"));
    let whole = api.get("/text?id=t&part=output").await.is(200);
    assert!(whole.text == prompt && whole.header("content-type").starts_with("text/plain"));
}

#[tokio::test]
async fn an_invalid_draft_that_nothing_follows_up_can_be_sent_back_once() {
    let replies = ["No.", "plan \"Tea\" budget $2\na = text $1 \"Boil\""];
    let provider = Provider::start(move |it| Reply::says(replies[it.number])).await;
    let (_sandbox, _up, api) = market(&provider.agent("planner", "")).await;
    // This is all that a dashboard that has restarted finds of a draft.
    let first = json!({"id": "draft-1", "prompt": "Brew tea", "max_cost": 2});
    api.post("/v1/tasks?wait=true", first).await.is(200);
    let page = "/plans/draft?id=draft-1";
    page_with(&api, page, "Send it back to its planner").await;

    for _ in 0..2 {
        send(&api, "/plans/draft/again", &[("id", "draft-1")])
            .await
            .is(200);
        page_with(&api, page, "Drafted by planner").await;
    }
    let requests = provider.requests();
    assert_eq!(requests.len(), 2);
    assert!(requests[1].prompt().starts_with("Brew tea"));
}
