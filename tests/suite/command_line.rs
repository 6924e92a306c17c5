//! The commands, as a user gives them.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use tenderbus_tests::{Process, Sandbox, UNHURRIED, eventually, until};

pub const ECHO: &str = "[[agent]]\nname = 'echo'\ndomains = ['*']\necho = true\nslots = 64\n";

/// Answers one request with `body`, and returns its address.
fn mock_ollama(body: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let head = BufReader::new(&stream).lines().map(Result::unwrap);
        let head: Vec<_> = head.take_while(|line| !line.is_empty()).collect();
        assert!(head[0].starts_with("GET /api/tags "));
        write!(
            stream,
            "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
    });
    address
}

async fn init(sandbox: &Sandbox, ollama: &str) -> tenderbus_tests::Finished {
    let mut command = sandbox.command("tenderbus", &["init"]);
    Process::start(command.env("OLLAMA_HOST", ollama))
        .finish()
        .await
}

#[tokio::test]
async fn the_sample_of_init_runs_as_written() {
    let sandbox = Sandbox::empty();
    let not_ollama = mock_ollama("not Ollama");
    init(&sandbox, &not_ollama).await.exited(0);
    let run = sandbox.tenderbus(&["run", "tasks.jsonl"]).await.exited(0);
    assert!(run.stdout.contains("3 done (3 verified)"), "{}", run.stdout);

    sandbox.write("tenderbus.toml", "# mine");
    init(&sandbox, &not_ollama).await.exited(2);
    assert_eq!(sandbox.read("tenderbus.toml"), "# mine");
}

#[tokio::test]
async fn init_lists_the_chat_models_of_ollama() {
    let sandbox = Sandbox::empty();
    let address = mock_ollama(
        r#"{"models": [{"name": "nomic-embed-text"}, {"name": "a:4b"}, {"name": "b"}]}"#,
    );
    let init = init(&sandbox, &address).await.exited(0);
    assert!(init.stdout.contains("Ollama has: a:4b, b."));
    let config = tenderbus_service::config::Config::load(sandbox.path("tenderbus.toml")).unwrap();
    let tenderbus_service::config::Worker::Model(local) = &config.agents[1].worker else {
        panic!("the second agent is no model");
    };
    assert_eq!(local.url.as_str(), format!("http://{address}/v1"));
    assert_eq!(local.model, "a:4b");
}

#[tokio::test]
async fn records_come_in_input_order_and_outlive_the_run() {
    let sandbox = Sandbox::new(ECHO);
    let rows = (0..3000).map(|n| format!("t{n},p{n},p{n}\n"));
    sandbox.write(
        "t.csv",
        format!("id,prompt,equals\n{}", rows.collect::<String>()),
    );
    let records = sandbox
        .tenderbus(&["run", "t.csv", "--json"])
        .await
        .exited(0)
        .json();
    assert_eq!(records.len(), 3000);
    for (n, record) in records.iter().enumerate() {
        assert_eq!(
            (&record["id"], &record["output"]),
            (&json!(format!("t{n}")), &json!(format!("p{n}")))
        );
        assert_eq!(
            (&record["state"], &record["verified"]),
            (&json!("done"), &json!(true))
        );
    }
    assert!(!sandbox.data().join("connection.json").exists());

    let one = sandbox
        .tenderbus(&["status", "t7", "--json"])
        .await
        .exited(0);
    assert_eq!(one.json(), [records[7].clone()]);
    assert_eq!(
        sandbox
            .tenderbus(&["status", "--json"])
            .await
            .exited(0)
            .json()
            .len(),
        3000
    );
    assert!(
        sandbox
            .tenderbus(&["status"])
            .await
            .exited(0)
            .stdout
            .contains("3,000")
    );
    sandbox.tenderbus(&["status", "nobody"]).await.exited(2);
}

#[tokio::test]
async fn a_file_with_bad_rows_is_refused_whole() {
    let sandbox = Sandbox::new(ECHO);
    let rows = r#"{"id": "good", "prompt": "p"}
{"prompt": "p", "check": {"regex": "("}}
{"prompt":
{"prompt": "p", "check": {"run": "missing"}}
"#;
    sandbox.write("t.jsonl", rows);
    for command in ["run", "submit"] {
        let refused = sandbox
            .tenderbus(&[command, "t.jsonl", "--json"])
            .await
            .exited(2);
        let is_named = |line: u32| refused.stderr.contains(&format!("t.jsonl:{line}:"));
        assert_eq!(
            [1, 2, 3, 4].map(is_named),
            [false, true, true, true],
            "{}",
            refused.stderr
        );
        assert_eq!(refused.stdout, "");
    }
    assert!(!sandbox.data().exists());

    sandbox.write("t.csv", "prompt,run\ngood,\np,missing\n");
    sandbox.tenderbus(&["run", "t.csv"]).await.exited(2);
    assert!(
        sandbox
            .tenderbus(&["status", "--json"])
            .await
            .exited(0)
            .json()
            .is_empty()
    );
}

#[tokio::test]
async fn a_bad_or_missing_config_is_bad_input() {
    let sandbox = Sandbox::empty();
    sandbox.write("t.csv", "prompt\np\n");
    assert!(
        sandbox
            .tenderbus(&["run", "t.csv"])
            .await
            .exited(2)
            .stderr
            .contains("tenderbus init")
    );
    sandbox.write("tenderbus.toml", format!("{ECHO}timeot = '1s'\n"));
    let refused = sandbox.tenderbus(&["up"]).await.exited(2);
    assert!(
        refused
            .stderr
            .contains(r#"tenderbus.toml:6: unknown key "timeot"; did you mean "timeout"?"#)
    );
}

#[tokio::test]
async fn with_no_market_clients_exit_3() {
    let sandbox = Sandbox::empty();
    let commands: [&[&str]; 3] = [&["submit", "--prompt", "p"], &["watch"], &["status"]];
    for process in commands.map(|args| sandbox.spawn("tenderbus", args)) {
        assert!(
            process
                .finish()
                .await
                .exited(3)
                .stderr
                .contains("tenderbus up")
        );
    }
}

#[tokio::test]
async fn a_misspelt_domain_fails_with_the_nearest() {
    let sandbox = Sandbox::new(&ECHO.replace('*', "research"));
    sandbox.write("t.csv", "domain,prompt\nreserch,p\n");
    let record = &sandbox
        .tenderbus(&["run", "t.csv", "--json"])
        .await
        .exited(1)
        .json()[0];
    assert_eq!(
        (&record["state"], &record["reason"]["code"]),
        (&json!("failed"), &json!("no_bids"))
    );
    assert!(
        record["reason"]["message"]
            .as_str()
            .unwrap()
            .contains("research")
    );
    assert_eq!(record["attempts"], json!([]));
}

#[tokio::test]
async fn prompts_and_results_arrive_intact_up_to_32_mib() {
    let sandbox = Sandbox::new(&format!(
        "[[agent]]\nname = 'cat'\ndomains = ['*']\ncommand = ['cat']\n{UNHURRIED}"
    ));
    let text =
        |size: usize| String::from_iter((0..size / 8).map(|n| format!("{:06x}é", n % 999_983)));
    let prompts = [text(3_000_000), text(32 << 20)];
    sandbox.write("t.csv", format!("prompt\n{}\n", prompts.join("\n")));
    let records = sandbox
        .tenderbus(&["run", "t.csv", "--json"])
        .await
        .exited(0)
        .json();
    assert_eq!(records.len(), 2);
    assert!(
        records
            .iter()
            .zip(&prompts)
            .all(|(record, prompt)| record["output"] == **prompt)
    );

    sandbox.write("t.csv", format!("prompt\n{}!\n", prompts[1]));
    let refused = sandbox.tenderbus(&["run", "t.csv"]).await.exited(2);
    assert!(
        refused
            .stderr
            .contains("33554433 bytes; the limit is 33554432")
    );
}

#[tokio::test]
async fn stdin_is_read_and_a_closed_pipe_is_no_panic() {
    let sandbox = Sandbox::new(ECHO);
    let tasks = sandbox.write("t", format!("prompt\n{}", "p\n".repeat(5000)));
    let binary = tenderbus_tests::binary("tenderbus");
    let script = [r#""$0" run - --json | head -n 1"#, binary.to_str().unwrap()];
    let mut pipeline = sandbox.program("sh", &["-c", script[0], script[1]]);
    let piped = Process::start(pipeline.stdin(File::open(tasks).unwrap()))
        .finish()
        .await
        .exited(0);
    assert_eq!(piped.json()[0]["output"], "p");
    assert!(
        !piped.stderr.contains("panic") && !piped.stderr.contains("error"),
        "{}",
        piped.stderr
    );
}

#[tokio::test]
async fn a_result_cannot_drive_the_terminal() {
    let sandbox = Sandbox::new(ECHO);
    sandbox.write("t.jsonl", r#"{"id": "\u001b[1m", "prompt": "a\u001b[2Jb"}"#);
    for args in [&["run", "t.jsonl"][..], &["status"]] {
        let shown = sandbox.tenderbus(args).await.exited(0).stdout;
        assert!(
            shown.contains("a[2Jb") && !shown.contains('\x1b'),
            "{shown:?}"
        );
    }
}

#[tokio::test]
async fn up_serves_the_other_commands() {
    let sandbox = Sandbox::new(ECHO);
    let up = sandbox.up(&[]).await;
    let mode = sandbox
        .data()
        .join("connection.json")
        .metadata()
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o600);
    sandbox.tenderbus(&["up"]).await.exited(2);
    let agents = sandbox
        .tenderbus(&["agents", "--json"])
        .await
        .exited(0)
        .json();
    assert_eq!(
        (&agents[0]["instances"], &agents[0]["free_slots"]),
        (&json!(1), &json!(64))
    );

    let submit = async |prompt| {
        sandbox
            .tenderbus(&[
                "submit", "--prompt", prompt, "--id", "a", "--wait", "--json",
            ])
            .await
    };
    let record = submit("hello").await.exited(0).json();
    assert_eq!(
        (&record[0]["output"], &record[0]["verified"]),
        (&json!("hello"), &json!(false))
    );
    assert_eq!(submit("hello").await.exited(0).json(), record);
    assert!(
        submit("other")
            .await
            .exited(2)
            .stderr
            .contains("other content")
    );
    let judged = sandbox
        .tenderbus(&["feedback", "a", "pass", "--json"])
        .await
        .exited(0);
    assert_eq!(judged.json()[0]["verified"], true);

    up.terminate().await.exited(0);
    assert!(!sandbox.data().join("connection.json").exists());
}

#[tokio::test]
async fn up_on_another_broker_takes_back_only_its_own_connection_file() {
    let (elsewhere, sandbox) = (Sandbox::empty(), Sandbox::new(ECHO));
    let broker = elsewhere.broker().await;
    let url = broker.connection().nats_url;
    let file = || sandbox.read(".tenderbus/connection.json");
    sandbox.up(&["--nats", &url]).await.kill();
    let up = sandbox.spawn("tenderbus", &["up", "--nats", &url]);
    up.logs("The market is up").await;
    up.terminate().await.exited(0);
    assert_eq!(file(), "");

    let mut theirs = broker.connection();
    theirs.external = true;
    theirs.write(&sandbox.data()).unwrap();
    let before = file();
    let other_login = elsewhere.tenderbus(&["access", "add", "solicitor"]).await;
    let other_login = other_login.exited(0).stdout;
    for flags in [
        ["--nats", other_login.trim(), "--http", "127.0.0.1:0"],
        ["--nats", &url, "--http", "no port"],
    ] {
        sandbox
            .tenderbus(&[&["up"][..], &flags].concat())
            .await
            .exited(2);
        assert_eq!(file(), before);
    }

    let up = sandbox.spawn("tenderbus", &["up", "--nats", &url]);
    up.logs("The market is up").await;
    let api = sandbox.api().await.with_key(&theirs.api_key);
    api.get("/v1/agents").await.is(200);
    up.terminate().await.exited(0);
    assert_eq!(file(), before);
}

#[tokio::test]
async fn a_running_market_takes_batches_and_shows_them_cancelled() {
    let sleeper = "[[agent]]\nname = 'sleeper'\ndomains = ['sleep']\ncommand = ['sleep', '600']\n";
    let sandbox = Sandbox::new(&format!("{}{sleeper}", ECHO.replace('*', "general")));
    let _up = sandbox.up(&[]).await;
    sandbox.write("t.csv", "id,prompt\nb,through the running market\n");
    sandbox.tenderbus(&["run", "t.csv"]).await.exited(0);
    let watch = sandbox.spawn("tenderbus", &["watch", "--json", "--from-start"]);
    sandbox.write("s.csv", "id,domain,prompt\nb,sleep,p\nc,sleep,p\n");
    sandbox.tenderbus(&["submit", "s.csv"]).await.exited(0);
    assert!(
        sandbox
            .tenderbus(&["cancel", "b"])
            .await
            .exited(2)
            .stderr
            .contains("--batch")
    );
    let cancel = sandbox
        .tenderbus(&["cancel", "--batch", "./s.csv", "--json"])
        .await
        .exited(0);
    assert_eq!(cancel.json(), [json!({"cancelled": 2})]);
    until("both to end", async || {
        watch.stdout().matches(r#""state":"cancelled""#).count() == 2
    })
    .await;
    let events = watch.terminate().await.exited(0).json();
    assert!(
        events
            .iter()
            .any(|event| event["event"] == "awarded" && event["agent"] == "echo")
    );
}

#[tokio::test]
async fn a_refused_bus_message_shows_in_status() {
    let sandbox = Sandbox::new(ECHO);
    let _up = sandbox.up(&[]).await;
    let bus = sandbox.bus().await;
    bus.publish_bytes("tenderbus.submit", r#"{"promt": "p"}"#.into())
        .await
        .unwrap();
    let status = async || {
        sandbox
            .tenderbus(&["status", "--json", "--state", "failed"])
            .await
            .exited(0)
            .json()
            .pop()
    };
    let record = eventually("its record", status).await;
    assert_eq!(record["reason"]["code"], "invalid");
    assert!(
        record["reason"]["message"]
            .as_str()
            .unwrap()
            .contains(r#"did you mean "prompt"?"#)
    );
}

#[tokio::test]
async fn bench_gives_every_figure_and_leaves_nothing_behind() {
    let sandbox = Sandbox::empty();
    let bench = sandbox
        .tenderbus(&["bench", "--tasks", "100", "--json"])
        .await;
    let figures = bench.exited(0).json().remove(0);
    for pointer in [
        "/batch_per_second",
        "/calls_per_second",
        "/http_per_second",
        "/alone/p50_ms",
        "/half_load/p99_ms",
    ] {
        let figure = figures.pointer(pointer).and_then(|it| it.as_f64());
        assert!(figure > Some(0.0), "{pointer} in {figures}");
    }
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 0);
}
