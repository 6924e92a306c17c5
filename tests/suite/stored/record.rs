//! Records a fixture with the binaries under test: `make fixture`.

use std::fs;

use serde_json::{Value, json};
use tenderbus_bus::{Storage, subject};
use tenderbus_tests::{PATIENCE, Provider, Sandbox, until};

use super::{NO_SECRET, PROVIDER, fixtures, large_text, model, tar, views};

const CONFIG: &str = include_str!("tenderbus.toml");

/// Added to `[market]` while recording, so that no task of the fixture ever runs out of time.
const NO_HURRY: &str = "deadline = '36500d'\nhold = '36500d'\n";

#[tokio::test]
#[ignore = "writes to tests/fixtures: make fixture"]
async fn this_release() {
    let provider = Provider::start(model).await;
    let config = CONFIG.replace(PROVIDER, provider.url()) + NO_HURRY;
    let sandbox = Sandbox::new(&format!("{config}retention = '1s'\n"));

    // Retention asks for a snapshot, and with no reputation service it removes nothing.
    let up = sandbox.up(&["--without", "reputation"]).await;
    hold_and_finish_tasks(&sandbox).await;
    let storage = Storage::open(&sandbox.bus().await).await.unwrap();
    let last = storage.journal(0).last_sequence().await.unwrap();
    until("a snapshot", async || {
        storage.snapshots(0).through().await.unwrap() >= last
    })
    .await;
    up.terminate().await.exited(0);

    sandbox.write("tenderbus.toml", config);
    let up = sandbox.up(&["--without", "solicitor,bidder-agent"]).await;
    let solicitor = sandbox.spawn("tenderbus-solicitor", &[]);
    let mut agents = sandbox.spawn("tenderbus-bidder-agent", &[]);
    finish_more(&sandbox).await;
    let mut recorded = converse(&sandbox).await;
    begin_work(&sandbox).await;
    recorded["views"] = views(&sandbox).await;
    recorded["reputation"] = ask(&sandbox, &["reputation"]).await.into();
    let wallets = ask(&sandbox, &["wallet"]).await;
    recorded["spent"] = wallets.iter().find(|it| it["name"] == "team").unwrap()["spent"].clone();

    solicitor.terminate().await.exited(0);
    agents.kill();
    let unread = json!({"id": "published", "domain": "echo", "prompt": "x"}).to_string();
    let bus = sandbox.bus().await;
    let published = bus.request_bytes(subject::SUBMIT, unread.into(), PATIENCE);
    published.await.unwrap();
    up.terminate().await.exited(0);
    save(&sandbox, &recorded).await;
}

async fn ask(sandbox: &Sandbox, args: &[&str]) -> Vec<Value> {
    let finished = sandbox.tenderbus(&[args, &["--json"]].concat()).await;
    finished.exited(0).json()
}

async fn submit(sandbox: &Sandbox, task: &Value) {
    let api = sandbox.api().await;
    api.post("/v1/tasks", task.clone()).await.is(202);
}

async fn settle(sandbox: &Sandbox, tasks: &[(Value, &str)]) {
    for (task, state) in tasks {
        submit(sandbox, task).await;
        let record = sandbox.settled(task["id"].as_str().unwrap()).await;
        assert_eq!(record["state"], *state, "{record}");
    }
}

fn vote(id: &str, voters: [&str; 2]) -> Value {
    json!({"id": id, "vote": "Which?", "options": ["Go", "Rust"], "voters": voters, "tie": "human"})
}

fn plan(id: &str, second_domain: &str) -> Value {
    let first = json!({"name": "a", "domain": "echo", "amount": 1, "title": "First step"});
    let second = json!({"name": "b", "domain": second_domain, "amount": 1, "title": "Second", "needs": ["a"]});
    json!({"id": id, "plan": "Plan", "budget": 2, "steps": [first, second]})
}

/// What the snapshot holds.
async fn hold_and_finish_tasks(sandbox: &Sandbox) {
    let task = |id, domain, wanted| json!({"id": id, "domain": domain, "prompt": "x", "check": {"equals": wanted}});
    let escrowed =
        json!({"id": "escrowed", "domain": "contract", "prompt": "x", "auto_approve": false});
    ask(sandbox, &["wallet", "fund", "team", "5"]).await;
    let tasks = [
        (task("checked", "echo", "x"), "done"),
        (task("reposted", "tricky", "x"), "done"),
        (task("hopeless", "tricky", "y"), "failed"),
        (escrowed, "held"),
        (vote("tied", ["gopher", "crab"]), "held"),
    ];
    settle(sandbox, &tasks).await;
}

/// What only the journal holds.
async fn finish_more(sandbox: &Sandbox) {
    let tasks = [
        json!({"id": "reviewed", "domain": "echo", "prompt": "x", "review": true}),
        json!({"id": "large", "domain": "echo", "prompt": large_text()}),
        vote("decided", ["gopher", "echo"]),
        plan("written", "echo"),
    ];
    settle(sandbox, &tasks.map(|task| (task, "done"))).await;
}

/// Makes a key, and under it a tool call and a stored response.
async fn converse(sandbox: &Sandbox) -> Value {
    let api = sandbox.key(&["desk", "--wallet", "requests", "--rpm", "600"]);
    let api = api.await;
    let question = json!({"role": "user", "content": "Look."});
    let tools = json!([{"type": "function", "function": {"name": "look"}}]);
    let mut chat = json!({"model": "auto:chat", "messages": [question], "tools": tools});
    let call = api.chat(chat.clone()).await.is(200).body;
    let result = json!({"role": "tool", "tool_call_id": "call_0", "content": "Seen."});
    chat["messages"] = json!([question, call["choices"][0]["message"], result]);
    let stored = api.post(
        "/v1/responses",
        json!({"model": "model", "input": "Hello."}),
    );
    let stored = stored.await.is(200);
    api.ended(stored.task()).await;
    json!({"key": api.key, "follow_up": chat, "response": stored.body})
}

/// Leaves tasks of each kind waiting for the agent `late`.
async fn begin_work(sandbox: &Sandbox) {
    let late = |id, prompt: &str| json!({"id": id, "domain": "late", "prompt": prompt});
    let tasks = [
        late("working", "x"),
        late("queued", &large_text()),
        vote("open-vote", ["gopher", "late"]),
        plan("open-plan", "late"),
    ];
    for task in &tasks {
        submit(sandbox, task).await;
    }
    sandbox.write("rows.csv", "id,domain,prompt\nrow-1,echo,x\nrow-2,late,y\n");
    ask(sandbox, &["submit", "rows.csv", "--budget", "1"]).await;
    until("all that can be done", async || {
        let has_paid = async |id| sandbox.record(id).await["cost"] == 0.01;
        has_paid("open-vote").await && has_paid("open-plan").await && has_paid("row-1").await
    })
    .await;
    assert_eq!(sandbox.record("working").await["state"], "working");
}

/// The roster of the broker's users, with no secret left in it.
fn harmless_roster(sandbox: &Sandbox) -> Value {
    let roster = sandbox.read(".tenderbus/access/users.json");
    let mut roster: Value = serde_json::from_str(&roster).unwrap();
    (roster["api_key"], roster["route_password"]) = (NO_SECRET.into(), NO_SECRET.into());
    roster["address"] = "".into();
    let passwords = roster["passwords"].as_object_mut().unwrap();
    passwords.values_mut().for_each(|it| *it = NO_SECRET.into());
    roster
}

async fn save(sandbox: &Sandbox, recorded: &Value) {
    let release = fixtures().join(env!("CARGO_PKG_VERSION"));
    fs::create_dir(&release).expect("a release keeps the fixture that it has");
    fs::write(release.join("tenderbus.toml"), CONFIG).unwrap();
    fs::write(release.join("recorded.json"), format!("{recorded:#}\n")).unwrap();
    fs::write(
        release.join("users.json"),
        format!("{:#}\n", harmless_roster(sandbox)),
    )
    .unwrap();
    ask(sandbox, &["backup", "market.backup"]).await;
    for (archive, path) in [
        ("data.tar.gz", ".tenderbus/broker/jetstream"),
        ("backup.tar.gz", "market.backup"),
    ] {
        let args = ["-czf", "--numeric-owner", path];
        tar(sandbox, &args, &release.join(archive)).await;
    }
}
