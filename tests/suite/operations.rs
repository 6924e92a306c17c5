//! Health, metrics, logs, traces, backups and retention.

use serde_json::{Value, json};
use tenderbus_bus::{Storage, subject};
use tenderbus_proto::Timestamp;
use tenderbus_tests::{
    ECHO, History, PATIENCE, Process, Sandbox, echo_tasks, eventually, shell_agent, until,
};

async fn get(url: &str, path: &str, key: &str) -> (u16, String) {
    let client = tenderbus_service::http::client()
        .no_proxy()
        .build()
        .unwrap();
    let response = client
        .get(format!("{url}{path}"))
        .bearer_auth(key)
        .send()
        .await
        .unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

/// The lines that are whole so far.
fn json_lines(text: &str) -> Vec<Value> {
    let lines = text
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'));
    lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[tokio::test]
async fn every_service_is_alive_at_once_and_ready_only_with_its_broker() {
    let sandbox = Sandbox::new(ECHO);
    let mut services = Vec::new();
    for name in [
        "solicitor",
        "bidder-agent",
        "reviewer",
        "tally",
        "reputation",
    ] {
        let service = sandbox.spawn(
            &format!("tenderbus-{name}"),
            &["--http", "127.0.0.1:0", "--log-format", "json"],
        );
        let url = eventually(name, async || {
            Some(
                json_lines(&service.stderr()).first()?["url"]
                    .as_str()?
                    .to_owned(),
            )
        })
        .await;
        assert_eq!(get(&url, "/healthz", "").await.0, 200);
        assert_eq!(
            get(&url, "/readyz", "").await,
            (503, "waiting for the broker\n".into())
        );
        services.push((service, url));
    }

    let broker = sandbox.broker().await;
    for (_, url) in &services {
        until("readiness", async || get(url, "/readyz", "").await.0 == 200).await;
        assert!(
            get(url, "/metrics", "")
                .await
                .1
                .contains("tenderbus_ready 1")
        );
    }
    broker.stop().await;
    for (service, url) in services {
        until("unreadiness", async || {
            get(&url, "/readyz", "").await.0 == 503
        })
        .await;
        let log = service.terminate().await.exited(0).stderr;
        assert!(
            json_lines(&log)
                .iter()
                .all(|line| line["message"].is_string())
        );
    }
}

#[tokio::test]
async fn metrics_show_the_backlog_of_a_domain_and_the_busy_slots_of_a_pool() {
    let sandbox = Sandbox::new(&shell_agent("slow", "sleep 600", "slots = 2"));
    let _up = sandbox.up(&[]).await;
    sandbox.write("tasks.jsonl", echo_tasks("code.python", 7));
    sandbox
        .tenderbus(&["submit", "tasks.jsonl"])
        .await
        .exited(0);

    let connection = sandbox.connection().await;
    let url = connection.http_url.unwrap();
    assert_eq!(
        (
            get(&url, "/metrics", "wrong").await.0,
            get(&url, "/readyz", "").await.0
        ),
        (401, 200)
    );
    let wanted = [
        r#"tenderbus_backlog_tasks{shard="0",domain="code.python"} 5"#,
        r#"tenderbus_pool_busy_slots{shard="0",agent="slow"} 2"#,
    ];
    until("the gauges", async || {
        let (_, metrics) = get(&url, "/metrics", &connection.api_key).await;
        wanted.iter().all(|line| metrics.contains(line))
    })
    .await;
}

#[tokio::test]
async fn a_trace_follows_a_task_from_its_publisher_through_three_services() {
    let sandbox = Sandbox::new(&shell_agent("cat", "cat", ""));
    let collector = sandbox.python("collector.py", &[]);
    let port = eventually("the collector", async || {
        json_lines(&collector.stdout()).first()?.as_u64()
    })
    .await;
    let _broker = sandbox.broker().await;
    let _services = ["solicitor", "bidder-agent", "reviewer"].map(|name| {
        let mut command = sandbox.command(&format!("tenderbus-{name}"), &[]);
        command
            .env(
                "OTEL_EXPORTER_OTLP_ENDPOINT",
                format!("http://127.0.0.1:{port}/"),
            )
            .env("NO_PROXY", "127.0.0.1");
        Process::start(command.env("OTEL_EXPORTER_OTLP_HEADERS", "x-key=a%20b"))
    });
    let (trace, parent) = ("0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331");
    let task = json!({"id": "traced", "prompt": "private", "check": {"contains": "private"}});
    let traceparent = format!("00-{trace}-{parent}-01");
    sandbox
        .python(
            "publish.py",
            &[&task.to_string(), "traceparent", &traceparent],
        )
        .finish()
        .await
        .exited(0);

    let spans = eventually("three spans", async || {
        Some(json_lines(&collector.stdout()).split_off(1)).filter(|spans| spans.len() >= 3)
    })
    .await;
    let of = |service: &str| {
        spans
            .iter()
            .find(|span| span["service"] == service)
            .unwrap()
    };
    let whole = of("tenderbus-solicitor");
    assert_eq!(
        [
            &whole["parent"],
            &whole["tenderbus.id"],
            &whole["path"],
            &whole["key"]
        ],
        [parent, "traced", "/v1/traces", "a b"]
    );
    for step in [of("tenderbus-bidder-agent"), of("tenderbus-reviewer")] {
        assert_eq!(
            (&step["trace"], &step["parent"]),
            (&json!(trace), &whole["span"])
        );
    }
    assert!(whole["trace"] == trace && !collector.stdout().contains("private"));
}

#[tokio::test]
async fn a_task_joins_its_callers_trace_through_the_gateway_and_the_command_line() {
    let sandbox = Sandbox::new(ECHO);
    let collector = sandbox.python("collector.py", &[]);
    let lines = || json_lines(&collector.stdout());
    let port = eventually("the collector", async || lines().first()?.as_u64()).await;
    let mut up = sandbox.command("tenderbus", &["up"]);
    let endpoint = format!("http://127.0.0.1:{port}");
    let up = up.env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint);
    let _up = Process::start(up.env("NO_PROXY", "127.0.0.1"));
    let api = sandbox.api().await;

    let trace = |number: usize| format!("{:032x}", number + 1);
    let traceparent = |number| format!("00-{}-b7ad6b7169203331-01", trace(number));
    let task = json!({"prompt": "x"});
    let chat = json!({"model": "echo", "messages": [{"role": "user", "content": "x"}]});
    let requests = [
        ("/v1/chat/completions", chat, 200),
        ("/v1/batches", json!({"tasks": [task]}), 202),
        ("/v1/tasks", task.clone(), 202),
        ("/v1/tasks?wait=true", task, 200),
    ];
    for (number, (path, body, status)) in requests.iter().enumerate() {
        let request = api
            .posting(path, body)
            .header("traceparent", traceparent(number));
        tenderbus_tests::Answer::to(request).await.is(*status);
    }
    sandbox.write("p.plan", "plan \"P\" budget $1\na = text $1 \"A\"");
    let commands = [&["submit", "--prompt", "x"][..], &["submit", "p.plan"]];
    for (number, arguments) in (requests.len()..).zip(commands) {
        let mut submit = sandbox.command("tenderbus", arguments);
        let submit = Process::start(submit.env("TRACEPARENT", traceparent(number)));
        submit.finish().await.exited(0);
    }

    for trace in (0..requests.len() + commands.len()).map(trace) {
        let is_in = |span: &Value| span["name"] == "task" && span["trace"] == trace;
        until(&trace, async || lines().iter().any(is_in)).await;
    }
}

async fn publish(sandbox: &Sandbox, id: &str) {
    let task = json!({"id": id, "prompt": id}).to_string();
    sandbox
        .bus()
        .await
        .request_bytes(subject::SUBMIT, task.into(), PATIENCE)
        .await
        .unwrap();
}

#[tokio::test]
async fn a_backup_of_a_running_market_restores_whole() {
    let (old, new) = (Sandbox::new(ECHO), Sandbox::new(ECHO));
    let _up = old.up(&["--without", "solicitor"]).await;
    let solicitor = old.spawn("tenderbus-solicitor", &[]);
    let large = "large ".repeat(200_000);
    old.submit_tasks(&[json!({"id": "large", "prompt": large})])
        .await;
    publish(&old, "read").await;
    History::await_endings(&old.bus().await, 2).await;
    solicitor.terminate().await;
    publish(&old, "unread").await;

    let file = old.path("market.backup");
    let file = file.to_str().unwrap();
    old.tenderbus(&["backup", file]).await.exited(0);
    let bytes = std::fs::read(file).unwrap();
    new.write("cut.backup", &bytes[..bytes.len() - 40]);
    new.tenderbus(&["restore", "cut.backup"]).await.exited(2);
    assert_eq!(
        new.tenderbus(&["restore", file, "--json"])
            .await
            .exited(0)
            .json()[0]["waiting"],
        1
    );
    assert!(
        new.tenderbus(&["restore", file])
            .await
            .exited(2)
            .stderr
            .contains("already holds a market")
    );

    let _restored = new.up(&[]).await;
    publish(&new, "later").await;
    History::await_endings(&new.bus().await, 4).await;
    History::read(&new.bus().await)
        .await
        .assert_each_done_once(4);
    assert!(new.record("large").await["output"] == large.as_str());
}

#[tokio::test]
async fn a_backup_that_is_made_under_load_holds_every_acknowledged_task() {
    let (old, new) = (Sandbox::new(ECHO), Sandbox::new(ECHO));
    let _up = old.up(&[]).await;
    old.write("tasks.jsonl", echo_tasks("general", 3_000));
    old.tenderbus(&["submit", "tasks.jsonl"]).await.exited(0);
    old.tenderbus(&["backup", new.path("market.backup").to_str().unwrap()])
        .await
        .exited(0);

    new.tenderbus(&["restore", "market.backup"]).await.exited(0);
    let _restored = new.up(&[]).await;
    History::await_endings(&new.bus().await, 3_000).await;
    History::read(&new.bus().await)
        .await
        .assert_each_done_once(3_000);
}

#[tokio::test]
async fn retention_forgets_old_records_and_keeps_unfinished_work_and_reputation() {
    let absent = "[[agent]]\nname = 'absent'\ndomains = ['*']\necho = true\n";
    let sandbox = Sandbox::new(&format!("[market]\nretention = '1s'\n{ECHO}{absent}"));
    let up = sandbox.up(&["--without", "bidder-agent"]).await;
    let _echo = sandbox.spawn("tenderbus-bidder-agent", &["--agent", "echo"]);
    let large = "waits ".repeat(20_000);
    let old = json!({"id": "old", "prompt": "x", "agent": "echo", "check": {"equals": "x"}});
    sandbox
        .submit_tasks(&[
            old,
            json!({"id": "waits", "prompt": large, "agent": "absent"}),
        ])
        .await;
    until("the record to go", async || {
        sandbox.tenderbus(&["status", "old"]).await.status == Some(2)
    })
    .await;
    let journal = Storage::open(&sandbox.bus().await)
        .await
        .unwrap()
        .journal(0);
    until("the trim", async || {
        journal.first_sequence().await.unwrap() > 2
    })
    .await;
    up.terminate().await.exited(0);

    let new = Sandbox::new(&format!("{ECHO}{absent}"));
    sandbox
        .tenderbus(&["backup", new.path("market.backup").to_str().unwrap()])
        .await
        .exited(0);
    new.tenderbus(&["restore", "market.backup"]).await.exited(0);
    let _restored = new.up(&[]).await;
    assert!(new.settled("waits").await["output"] == large.as_str());
    new.tenderbus(&["status", "old"]).await.exited(2);
    assert!(
        new.tenderbus(&["reputation", "--json"])
            .await
            .exited(0)
            .stdout
            .contains("\"echo\"")
    );
}

#[tokio::test]
async fn only_the_old_chunks_of_the_named_accounts_expire() {
    let sandbox = Sandbox::empty();
    let broker = sandbox.broker().await;
    let chunks = Storage::open(broker.bus()).await.unwrap().chunks();
    let put = async |account, text: &'static str| {
        (account, chunks.put(account, text.into()).await.unwrap())
    };
    let stored = [
        put("a", "old").await,
        put("b", "old").await,
        put("a", "renewed").await,
    ];
    let cutoff = Timestamp::now();
    put("a", "renewed").await;

    chunks
        .expire(&["a".to_owned()].into(), cutoff)
        .await
        .unwrap();
    for ((account, hash), is_kept) in stored.iter().zip([false, true, true]) {
        assert_eq!(chunks.get(account, hash).await.unwrap().is_some(), is_kept);
    }
}
