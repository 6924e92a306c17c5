//! Markets that earlier releases stored, from `tests/fixtures`. Each must open whole, and finish
//! the work that was under way.

mod record;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tenderbus_bus::Storage;
use tenderbus_tests::{Api, Process, Provider, Reply, Request, Sandbox, repository, until};

/// Stands for the model server's URL in a fixture's config.
const PROVIDER: &str = "PROVIDER";
/// Stands for each password of a fixture's broker, and for its operator's key.
const NO_SECRET: &str = "no-secret";

/// What a market shows of the work that has ended or is held.
const VIEWS: [&[&str]; 11] = [
    &["status", "checked"],
    &["status", "reposted"],
    &["status", "hopeless"],
    &["status", "reviewed"],
    &["status", "large"],
    &["status", "escrowed"],
    &["status", "decided"],
    &["status", "tied"],
    &["status", "written"],
    &["status", "row-1"],
    &["key", "list"],
];

fn fixtures() -> PathBuf {
    repository().join("tests/fixtures")
}

fn releases() -> Vec<PathBuf> {
    let releases = fs::read_dir(fixtures()).unwrap();
    let releases: Vec<_> = releases.map(|entry| entry.unwrap().path()).collect();
    assert!(!releases.is_empty());
    releases
}

/// A model that calls a tool if it is offered one, and otherwise counts the messages. It is also
/// the webhook.
fn model(request: &Request) -> Reply {
    match request.body["messages"].as_array().map_or(0, Vec::len) {
        1 if request.body["tools"].is_array() => {
            let call = json!({"id": "call_0", "function": {"name": "look", "arguments": "{}"}});
            let choice = json!({"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"});
            Reply::json(200, json!({"choices": [choice]}))
        }
        count => Reply::says(&format!("{count} messages")),
    }
}

fn large_text() -> String {
    "large ".repeat(100_000)
}

/// Each view, with a long text given as its hash.
async fn views(sandbox: &Sandbox) -> Value {
    let mut views = serde_json::Map::new();
    for view in VIEWS {
        let shown = sandbox.tenderbus(&[view, &["--json"]].concat()).await;
        let mut first = shown.json().remove(0);
        if let Some(long) = first["output"].as_str().filter(|it| it.len() > 10_000) {
            first["output"] = blake3::hash(long.as_bytes()).to_string().into();
        }
        views.insert(view.join(" "), first);
    }
    views.into()
}

async fn tar(sandbox: &Sandbox, args: &[&str], archive: &Path) {
    let (mode, rest) = args.split_first().unwrap();
    let mut tar = sandbox.program("tar", &[mode]);
    let tar = Process::start(tar.arg(archive).args(rest));
    tar.finish().await.exited(0);
}

/// A later release may show more than was recorded, but nothing less and nothing else.
fn assert_shows(shown: &Value, recorded: &Value, place: &str) {
    match (shown, recorded) {
        (Value::Object(_), Value::Object(fields)) => {
            for (name, field) in fields {
                assert_shows(&shown[name], field, &format!("{place}/{name}"));
            }
        }
        (Value::Array(shown), Value::Array(items)) if shown.len() == items.len() => {
            for (shown, item) in shown.iter().zip(items) {
                assert_shows(shown, item, place);
            }
        }
        _ => assert_eq!(shown, recorded, "{place}"),
    }
}

struct Reopened {
    sandbox: Sandbox,
    provider: Provider,
    recorded: Value,
}

impl Reopened {
    async fn new(release: &Path) -> Self {
        let read = |name| fs::read_to_string(release.join(name)).unwrap();
        let provider = Provider::start(model).await;
        Self {
            sandbox: Sandbox::new(&read("tenderbus.toml").replace(PROVIDER, provider.url())),
            recorded: serde_json::from_str(&read("recorded.json")).unwrap(),
            provider,
        }
    }

    /// Damage to a checkpoint would be made good from the journal, and so go unseen.
    async fn has_every_snapshot(&self) {
        let broker = self.sandbox.broker().await;
        let storage = Storage::open(broker.bus()).await.unwrap();
        let last = storage.journal(0).last_sequence().await.unwrap();
        let book = storage.snapshots(0).load().await.unwrap().unwrap();
        assert!(0 < book.through && book.through < last);
        assert!(storage.announced(0).through().await.unwrap() > 0);
        let saved = storage.checkpoints(0).load().await.unwrap().unwrap();
        let records = tenderbus_core::reputation::Reputation::from_checkpoint;
        assert!(records(saved.version, &saved.bytes).is_some_and(|it| it.agents().count() > 0));
        broker.stop().await;
    }

    /// Nothing can go on before the agents start, so all must be as it was left.
    async fn shows_what_it_showed(&self) {
        let sandbox = &self.sandbox;
        assert_shows(&views(sandbox).await, &self.recorded["views"], "");
        let records = sandbox.tenderbus(&["reputation", "--json"]).await.json();
        assert_shows(&records.into(), &self.recorded["reputation"], "reputation");
    }

    async fn finishes_its_work(&self) {
        let sandbox = &self.sandbox;
        let say = async |args: &[&str]| sandbox.tenderbus(args).await.exited(0);
        say(&["approve", "escrowed"]).await;
        say(&["decide", "tied", "Go"]).await;
        for id in [
            "working",
            "queued",
            "published",
            "open-vote",
            "open-plan",
            "row-2",
        ] {
            let record = sandbox.settled(id).await;
            assert_eq!(record["state"], "done", "{record}");
        }
        assert!(sandbox.record("queued").await["output"] == large_text().to_uppercase());
        assert_eq!(sandbox.record("open-vote").await["totals"]["Go"], 2.0);
        let plan = sandbox.record("open-plan").await;
        assert!(plan["output"].as_str().unwrap().contains("FIRST STEP"));

        // Eleven cents for the work that was left, and five from the escrow. Nothing is paid again.
        let spent = self.recorded["spent"].as_f64().unwrap() + 0.16;
        let wallets = say(&["wallet", "--json"]).await.json();
        let team = wallets.iter().find(|it| it["name"] == "team").unwrap();
        let cents = |dollars: f64| (dollars * 100.0).round();
        let balances = ["available", "held", "spent"].map(|it| cents(team[it].as_f64().unwrap()));
        assert_eq!(balances, [15.0 - spent, 0.0, spent].map(cents));

        let announced = || {
            let requests = self.provider.requests().into_iter();
            let mut votes: Vec<_> = requests.map(|it| it.body["id"].to_string()).collect();
            votes.sort();
            votes
        };
        until("the webhook", async || announced().len() >= 2).await;
        assert_eq!(announced(), [r#""open-vote""#, r#""tied""#]);
    }

    async fn gateway(&self) -> Api {
        let key = self.recorded["key"].as_str().unwrap();
        let api = self.sandbox.api().await.with_key(key);
        api.get("/v1/models").await.is(200);
        api
    }

    async fn continues_its_conversations(&self) {
        let api = self.gateway().await;
        let follow_up = api.chat(self.recorded["follow_up"].clone()).await.is(200);
        let route = &follow_up.body["orchestration"]["tool_loop_route"];
        assert_eq!(route, "emitting_agent");

        let response = &self.recorded["response"];
        let id = response["id"].as_str().unwrap();
        assert_eq!(
            api.get(&format!("/v1/responses/{id}")).await.body,
            *response
        );
        let next = json!({"model": "model", "input": "And?", "previous_response_id": id});
        let next = api.post("/v1/responses", next).await.is(200).body;
        assert_eq!(next["output"][0]["content"][0]["text"], "3 messages");
    }

    /// Returns the market, still running.
    async fn goes_on(&self) -> [Process; 2] {
        self.has_every_snapshot().await;
        let up = self.sandbox.up(&["--without", "bidder-agent"]).await;
        self.shows_what_it_showed().await;
        self.sandbox.write("go", "");
        let agents = self.sandbox.spawn("tenderbus-bidder-agent", &[]);
        self.finishes_its_work().await;
        [agents, up]
    }
}

async fn unpacked(release: &Path) -> Reopened {
    let market = Reopened::new(release).await;
    tar(&market.sandbox, &["-xzf"], &release.join("data.tar.gz")).await;
    let roster = fs::read(release.join("users.json")).unwrap();
    market.sandbox.write(".tenderbus/access/users.json", roster);
    market
}

#[tokio::test]
async fn the_data_folder_of_each_release_opens_and_goes_on() {
    for release in releases() {
        let market = unpacked(&release).await;
        let _running = market.goes_on().await;
        market.continues_its_conversations().await;
        assert_eq!(market.sandbox.connection().await.api_key, NO_SECRET);
    }
}

#[tokio::test]
async fn the_backup_of_each_release_restores_and_goes_on() {
    for release in releases() {
        let market = Reopened::new(&release).await;
        tar(&market.sandbox, &["-xzf"], &release.join("backup.tar.gz")).await;
        let restore = market.sandbox.tenderbus(&["restore", "market.backup"]);
        restore.await.exited(0);
        let _running = market.goes_on().await;
        market.gateway().await;
    }
}

#[tokio::test]
async fn a_backup_holds_stored_responses_and_tool_loops() {
    let release = releases().remove(0);
    let (old, new) = (unpacked(&release).await, Reopened::new(&release).await);
    let file = new.sandbox.path("market.backup");
    let backup = ["backup", file.to_str().unwrap()];
    old.sandbox.tenderbus(&backup).await.exited(0);
    let restore = ["restore", "market.backup"];
    new.sandbox.tenderbus(&restore).await.exited(0);
    let _up = new.sandbox.up(&[]).await;
    new.continues_its_conversations().await;
}
