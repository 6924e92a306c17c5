//! `tenderbus doctor`, `schema` and `completions`.

use std::os::unix::fs::PermissionsExt;
use std::{fs, str};

use serde_json::{Value, json};
use tenderbus_service::broker::find_server;
use tenderbus_service::config::Config;
use tenderbus_tests::{ECHO, Process, Provider, Reply, Sandbox, eventually, free_port, repository};

const KEY: &str = "sk-never-shown";

#[track_caller]
fn assert_finds(findings: &[Value], subject: &str, status: &str, words: &str) {
    let (part, name) = subject.split_once(' ').unwrap_or((subject, ""));
    let is_it = |it: &&Value| it["part"] == part && it["name"].as_str().unwrap_or("") == name;
    let finding = findings.iter().find(is_it).expect(subject);
    assert!(
        finding["status"] == status && finding.to_string().contains(words),
        "{finding}"
    );
    assert_eq!(finding["fix"].is_null(), status == "ok", "{finding}");
}

#[tokio::test]
async fn each_model_agent_is_tried_and_none_is_asked_anything() {
    let provider = Provider::start(|request| match (&*request.path, &*request.authorization) {
        (_, "Bearer sk-never-shown") => Reply::json(401, json!({"error": {"message": KEY}})),
        (_, "Bearer narrow") => Reply::json(403, json!({"error": "no such scope"})),
        ("/v1/models", _) => Reply::json(200, json!({"data": [{"id": "present:latest"}]})),
        ("/v1/models/alias", _) => Reply::json(200, json!({"id": "dated"})),
        _ => Reply::json(404, json!({})),
    })
    .await;
    let keyed =
        |name: &str| provider.agent(name, &format!("api_key_env = '{name}'\nprice.task = 1"));
    let config = [
        provider.agent("present", ""),
        provider.agent("alias", ""),
        provider.agent("presnet", ""),
        provider.agent("bare", "").replace("/v1", ""),
        format!(
            "[[agent]]\nname = 'down'\ndomains = ['*']\nmodel = 'm'\nurl = 'http://127.0.0.1:{}/v1?key={KEY}'\n",
            free_port()
        ),
        ["WRONG", "NARROW", "UNSET"].map(keyed).concat(),
    ];
    let sandbox = Sandbox::new(&config.concat());
    let mut command = sandbox.command("tenderbus", &["doctor", "--json"]);
    command.env("WRONG", KEY).env("NARROW", "narrow");
    let doctor = Process::start(&mut command).finish().await.exited(1);
    for (subject, status, words) in [
        ("config", "ok", "8 agents"),
        ("broker", "ok", "nats-server 2."),
        ("agent present", "ok", "has the model"),
        ("agent alias", "ok", "has the model"),
        ("agent presnet", "fail", "present:latest"),
        ("agent bare", "fail", "add /v1"),
        ("agent down", "fail", "cannot reach"),
        ("agent WRONG", "fail", "refused the API key"),
        ("agent NARROW", "warn", "HTTP 403"),
        ("agent UNSET", "fail", "UNSET is not set"),
    ] {
        assert_finds(&doctor.json(), subject, status, words);
    }
    assert!(!doctor.stdout.contains(KEY) && !doctor.stderr.contains(KEY));
    assert!(provider.requests().iter().all(|it| it.body.is_null()));
    assert!(!sandbox.data().exists());
}

#[tokio::test]
async fn an_a2a_agent_is_asked_only_for_its_card() {
    let remote = Provider::start(|request| match &*request.path {
        "/good/.well-known/agent-card.json" => Reply::json(200, json!({
            "name": "n", "description": "d", "version": "1", "capabilities": {}, "skills": [],
            "defaultInputModes": ["text/plain"], "defaultOutputModes": ["text/plain"],
            "supportedInterfaces": [{"url": "/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
        })),
        _ => Reply::json(404, json!({})),
    })
    .await;
    let agent = |name: &str| {
        let table = remote.agent(name, "").replace("url =", "a2a =");
        table
            .replace("/v1", &format!("/{name}"))
            .replace("model =", "system =")
    };
    let sandbox = Sandbox::new(&["good", "bad"].map(agent).concat());
    let findings = sandbox
        .tenderbus(&["doctor", "--json"])
        .await
        .exited(1)
        .json();
    assert_finds(&findings, "agent good", "ok", "speaks A2A");
    assert_finds(&findings, "agent bad", "fail", "404");
    assert!(remote.requests().iter().all(|it| it.body.is_null()));
}

#[tokio::test]
async fn programs_are_found_and_not_run() {
    let python = tenderbus_tests::python();
    let server = repository().join("examples/due-diligence/server.py");
    let sandbox = Sandbox::new(&format!(
        r#"
        agent = [{{ name = "a", domains = ["*"], command = ["touch", "ran"] }}]
        check.in-copy.command = ["./test.sh"]
        check.absent.command = ["no-such-program"]
        check.script.command = ["sh", "gone.sh"]
        check.plain.command = ["./tenderbus.toml"]
        check.joined.command = ["make test"]
        workspace.good.repo = "repo"
        workspace.bad = {{ repo = "repo", ref = "nowhere" }}
        connector.room.command = [{python:?}, {server:?}, "legal"]
        connector.dead.command = ["false"]
        webhook.url_env = "NO_SUCH_URL"
        "#
    ));
    let script = sandbox.write("repo/test.sh", "");
    fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
    let commit = "cd repo && git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a";
    assert!(
        sandbox
            .program("sh", &["-c", commit])
            .status()
            .unwrap()
            .success()
    );
    let findings = sandbox
        .tenderbus(&["doctor", "--json"])
        .await
        .exited(1)
        .json();
    for (subject, status, words) in [
        ("agent a", "ok", "/touch"),
        ("check in-copy", "ok", "is there"),
        ("check absent", "fail", "not on PATH"),
        ("check script", "fail", "gone.sh"),
        ("check plain", "fail", "chmod +x"),
        ("check joined", "fail", "each word"),
        ("workspace good", "ok", "checked out"),
        ("workspace bad", "fail", "nowhere"),
        ("connector room", "ok", "tool"),
        ("connector dead", "fail", "`command`"),
        ("webhook", "fail", "NO_SUCH_URL"),
    ] {
        assert_finds(&findings, subject, status, words);
    }
    assert!(!sandbox.path("ran").exists());
}

#[tokio::test]
async fn a_running_market_is_asked_whether_it_syncs() {
    let sandbox = Sandbox::new(ECHO);
    let _up = sandbox.up(&[]).await;
    let findings = sandbox
        .tenderbus(&["doctor", "--json"])
        .await
        .exited(0)
        .json();
    assert_finds(&findings, "sync", "ok", "every write");
    assert_finds(&findings, "market", "ok", "1 shard");
}

#[tokio::test]
async fn a_broker_that_does_not_sync_fails() {
    let (sandbox, port) = (Sandbox::new(ECHO), free_port());
    sandbox.write(
        "nats.conf",
        format!(
            "listen: \"127.0.0.1:{port}\"\njetstream {{ store_dir: store }}\nsystem_account: S\naccounts {{\n\
             S {{ users: [{{user: system, password: {KEY}}}] }}\n\
             M {{ jetstream: enabled, users: [{{user: market, password: {KEY}}}] }}\n}}"
        ),
    );
    let doctor = async |user: &str| {
        let url = format!("nats://{user}:{KEY}@127.0.0.1:{port}");
        let doctor = sandbox
            .tenderbus(&["doctor", "--json", "--nats", &url])
            .await;
        assert!(!doctor.stdout.contains(KEY) && !doctor.stderr.contains(KEY));
        doctor
    };
    assert_finds(
        &doctor("market").await.exited(3).json(),
        "broker",
        "fail",
        "cannot reach",
    );

    let server = find_server().await.unwrap();
    let _broker = Process::start(&mut sandbox.program(server, &["-c", "nats.conf"]));
    let is_up = async || Some(doctor("market").await).filter(|it| it.status == Some(0));
    let findings = eventually("the broker", is_up).await.json();
    assert_finds(&findings, "sync", "warn", "system account");
    assert_finds(&findings, "market", "warn", "tenderbus up");
    assert_finds(
        &doctor("system").await.exited(3).json(),
        "sync",
        "fail",
        "sync_interval: always",
    );
}

#[tokio::test]
async fn a_bad_config_and_a_missing_server_are_both_reported() {
    let sandbox = Sandbox::new("[market]\nrepost = 1");
    let mut command = sandbox.command("tenderbus", &["doctor"]);
    command.env("TENDERBUS_NATS_SERVER", sandbox.path("none"));
    let doctor = Process::start(&mut command).finish().await.exited(2);
    for words in [
        "FAIL  config: tenderbus.toml:2:",
        "nats-server/releases",
        "2 failures",
    ] {
        assert!(doctor.stdout.contains(words), "{}", doctor.stdout);
    }
}

#[tokio::test]
async fn every_config_in_the_repository_and_its_docs_fits_the_schema() {
    let sandbox = Sandbox::empty();
    let schema = sandbox
        .tenderbus(&["schema", "--json"])
        .await
        .exited(0)
        .json()
        .remove(0);
    let mut init = sandbox.command("tenderbus", &["init"]);
    init.env("OLLAMA_HOST", format!("127.0.0.1:{}", free_port()));
    Process::start(&mut init).finish().await.exited(0);
    let mut configs = vec![sandbox.read("tenderbus.toml")];
    let pointed_to = configs[0]
        .lines()
        .next()
        .unwrap()
        .strip_prefix("#:schema ")
        .unwrap();
    assert_eq!(sandbox.read(pointed_to).parse::<Value>().unwrap(), schema);

    let mut find = sandbox.program(
        "find",
        &["README.md", "docs", "examples", "deploy", "-type", "f"],
    );
    let listed = find.current_dir(repository()).output().unwrap().stdout;
    for name in str::from_utf8(&listed).unwrap().lines() {
        let text = || fs::read_to_string(repository().join(name)).unwrap();
        if name.ends_with(".toml") {
            Config::load(repository().join(name)).unwrap();
            configs.push(text());
        } else if name.ends_with(".md") {
            let text = text();
            let blocks = text
                .split("```toml\n")
                .skip(1)
                .map(|it| it.split("```").next().unwrap());
            // The others show a few keys out of their table.
            let whole = blocks.filter(|it| Config::parse(it, name.as_ref()).is_ok());
            configs.extend(whole.map(String::from));
        }
    }
    assert!(configs.len() > 20);
    let validator = jsonschema::validator_for(&schema).unwrap();
    for config in configs {
        let verdict = validator
            .validate(&toml::from_str(&config).unwrap())
            .map_err(|it| it.to_string());
        assert_eq!(verdict, Ok(()), "{config}");
    }
}

#[tokio::test]
async fn bash_completes_commands_and_flags() {
    let sandbox = Sandbox::empty();
    let script = sandbox
        .tenderbus(&["completions", "bash"])
        .await
        .exited(0)
        .stdout;
    sandbox.write("completions", script);
    for (typed, expected) in [("doc", "doctor\n"), ("run --dry", "--dry-run\n")] {
        let tab = format!(
            ". ./completions; COMP_WORDS=(tenderbus {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _tenderbus tenderbus ${{COMP_WORDS[COMP_CWORD]}}; echo ${{COMPREPLY[@]}}"
        );
        let bash = Process::start(&mut sandbox.program("bash", &["-c", &tab]));
        assert_eq!(bash.finish().await.stdout, expected);
    }
}
