//! Agents that are added on the dashboard, with each service under its own broker user.

use serde_json::{Value, json};
use tenderbus_bus::Storage;
use tenderbus_tests::{Api, Process, Provider, Reply, Sandbox, free_port, until};

use super::{page_with, send};

async fn login(sandbox: &Sandbox, user: &str) -> String {
    let added = sandbox.tenderbus(&["access", "add", user]).await;
    added.exited(0).stdout.trim().to_owned()
}

async fn online(api: &Api) -> Vec<Value> {
    let agents = api.get("/v1/agents").await.body;
    let agents = agents["data"].as_array().unwrap().iter();
    let online = agents.filter(|agent| agent["instances"] != 0);
    online.map(|agent| agent["name"].clone()).collect()
}

async fn store_what_no_form_would(sandbox: &Sandbox, url: &str) {
    let bucket = Storage::open(&sandbox.bus().await)
        .await
        .unwrap()
        .added_agents();
    for (name, key, value) in [
        ("command", "command", json!(["true"])),
        ("leak", "api_key_env", json!("KEY")),
        ("both", "server", json!({"like": "paid", "url": url})),
        ("paid", "slots", json!(2)),
    ] {
        let mut agent = json!({"name": name, "domains": ["*"], "model": "m", "slots": 1,
            "server": {"url": url}, "price": [1, 1]});
        agent[key] = value;
        let record = json!({"format": 1, "name": name, "agent": agent});
        bucket.put(name, record.to_string().into()).await.unwrap();
    }
}

#[tokio::test]
async fn neither_a_form_nor_a_record_can_run_a_command_or_send_a_key_elsewhere() {
    let [ours, theirs] = [(); 2].map(|()| Provider::start(|_| Reply::says("done")));
    let (ours, theirs) = (ours.await, theirs.await);
    let sandbox = Sandbox::new(&ours.agent("paid", "api_key_env = 'KEY'\nprice = { task = 1 }"));
    let _up = sandbox.up(&["--without", "bidder-agent,dashboard"]).await;
    let (api, address) = (sandbox.api().await, format!("127.0.0.1:{}", free_port()));
    let arguments = [
        "--http",
        &address,
        "--nats",
        &login(&sandbox, "dashboard").await,
    ];
    let _dashboard = sandbox.spawn("tenderbus-dashboard", &arguments);
    let pages = Api::new(format!("http://{address}"), api.key.clone());
    pages.until_it_serves("/readyz").await;

    let add = async |name: &str, more: &[(&str, &str)]| {
        let usual = [
            ("name", name),
            ("domains", "*"),
            ("model", "m"),
            ("input", "1"),
            ("output", "1"),
        ];
        send(&pages, "/agents/add", &[&usual, more].concat()).await
    };
    for more in [
        ("like", "paid"),
        ("api_key_env", "KEY"),
        ("command", "true"),
    ] {
        add("refused", &[("url", theirs.url()), more]).await.is(400);
    }
    add("shared", &[("like", "paid")]).await.is(200);
    add("keyless", &[("url", theirs.url())]).await.is(200);
    add("keyless", &[("url", theirs.url())]).await.is(409);
    page_with(&pages, "/agents", "with <code>KEY</code> set").await;

    store_what_no_form_would(&sandbox, theirs.url()).await;
    let arguments = ["--added", "--nats", &login(&sandbox, "added").await];
    let mut command = sandbox.command("tenderbus-bidder-agent", &arguments);
    let bidder = Process::start(command.env("KEY", "sesame"));
    bidder.logs("the config already has an agent").await;
    until("both agents", async || online(&api).await.len() >= 2).await;
    for agent in ["shared", "keyless"] {
        let task = json!({"prompt": "p", "agent": agent});
        assert_eq!(
            api.post("/v1/tasks?wait=true", task).await.body["state"],
            "done"
        );
    }
    assert_eq!(online(&api).await.len(), 2);
    assert_eq!(bidder.stderr().matches("record is refused").count(), 3);
    assert_eq!(ours.requests()[0].authorization, "Bearer sesame");
    assert_eq!(theirs.requests()[0].authorization, "");
    bidder.terminate().await.exited(0);
}

#[tokio::test]
async fn an_added_agent_comes_back_with_a_backup() {
    let provider = Provider::start(|_| Reply::says("done")).await;
    let (old, _up, api) = super::market("").await;
    let fields = [
        ("name", "kept"),
        ("domains", "*"),
        ("model", "m"),
        ("url", provider.url()),
    ];
    send(&api, "/agents/add", &fields).await.is(200);
    let new = Sandbox::new("");
    let file = new.path("market.backup");
    old.tenderbus(&["backup", file.to_str().unwrap()])
        .await
        .exited(0);
    new.tenderbus(&["restore", "market.backup"]).await.exited(0);
    let _restored = new.up(&[]).await;
    let api = new.api().await;
    until("the agent", async || online(&api).await == ["kept"]).await;
}

#[tokio::test]
async fn an_agent_that_is_removed_while_no_bidder_runs_leaves_the_pages_and_frees_its_name() {
    let provider = Provider::start(|_| Reply::says("done")).await;
    let sandbox = Sandbox::new("");
    let _up = sandbox.up(&["--without", "bidder-agent"]).await;
    let api = sandbox.api().await;
    let fields = [
        ("name", "passerby"),
        ("domains", "*"),
        ("model", "m"),
        ("url", provider.url()),
    ];
    send(&api, "/agents/add", &fields).await.is(200);
    let bidder = sandbox.spawn("tenderbus-bidder-agent", &["--added"]);
    until("the agent", async || online(&api).await == ["passerby"]).await;
    bidder.terminate().await.exited(0);
    until("it to leave", async || online(&api).await.is_empty()).await;
    page_with(&api, "/auction", "passerby").await;

    send(&api, "/agents/remove", &fields[..1]).await.is(200);
    for path in ["/agents", "/auction", "/risk"] {
        assert!(
            !api.get(path).await.is(200).text.contains("passerby"),
            "{path}"
        );
    }
    send(&api, "/agents/add", &fields).await.is(200);
    send(&api, "/agents/add", &fields).await.is(409);
}
