//! Accounts, agents and remote brokers, as their users meet them on the command line.

use serde_json::json;
use tenderbus_bus::{Bus, ConnectOptions};
use tenderbus_client::Client;
use tenderbus_proto::Target;
use tenderbus_service::broker::find_server;
use tenderbus_tests::{ECHO, Process, Sandbox, free_port, shell_agent};

async fn url_of(sandbox: &Sandbox, user: &str) -> String {
    sandbox
        .tenderbus(&["access", "add", user])
        .await
        .exited(0)
        .stdout
        .trim()
        .to_owned()
}

async fn client(url: &str, account: &str) -> Client {
    Client::connect(
        Bus::connect(ConnectOptions::new(url)).await.unwrap(),
        account,
    )
    .await
    .unwrap()
}

#[tokio::test]
async fn an_account_cannot_see_or_cancel_anothers_tasks_or_payloads() {
    let sandbox = Sandbox::new(ECHO);
    let _up = sandbox.up(&["--without", "bidder-agent"]).await;
    let (ours, theirs) = (
        url_of(&sandbox, "account.a").await,
        url_of(&sandbox, "account.b").await,
    );
    let prompt = "secret ".repeat(20_000);
    sandbox.write(
        "tasks.jsonl",
        json!({"id": "t", "prompt": prompt}).to_string(),
    );
    sandbox
        .tenderbus(&["submit", "tasks.jsonl", "--nats", &ours])
        .await
        .exited(0);

    for command in ["status", "cancel"] {
        sandbox
            .tenderbus(&[command, "t", "--nats", &theirs])
            .await
            .exited(2);
    }
    assert_eq!(
        sandbox
            .tenderbus(&["status", "--json", "--nats", &theirs])
            .await
            .exited(0)
            .stdout,
        ""
    );
    sandbox
        .tenderbus(&["cancel", "t", "--account", "a", "--nats", &theirs])
        .await
        .exited(3);

    let owner = client(&ours, "a").await;
    let task = owner.task(Target::id("t")).await.unwrap();
    assert!(task.ended_at.is_none() && task.spec.prompt.blob.is_some());
    assert_eq!(owner.text(&task.spec.prompt).await.unwrap(), prompt);
    assert!(
        client(&theirs, "b")
            .await
            .text(&task.spec.prompt)
            .await
            .is_err()
    );

    sandbox
        .tenderbus(&["access", "revoke", "account.a"])
        .await
        .exited(0);
    let refused = sandbox
        .tenderbus(&["status", "--nats", &ours])
        .await
        .exited(3);
    assert!(
        refused.stderr.contains("refused the credentials"),
        "{}",
        refused.stderr
    );
}

#[tokio::test]
async fn each_service_works_on_its_own_rights_and_no_command_sees_them() {
    let sandbox = Sandbox::new(&shell_agent("spy", "env > seen; cat", ""));
    let _up = sandbox
        .up(&["--without", "solicitor,reviewer,reputation,bidder-agent"])
        .await;
    let mut services = Vec::new();
    for (service, user) in [
        ("solicitor", "solicitor"),
        ("reviewer", "reviewer"),
        ("reputation", "reputation"),
        ("bidder-agent", "agent.spy"),
    ] {
        let mut command = sandbox.command(&format!("tenderbus-{service}"), &[]);
        services.push(Process::start(
            command.env("TENDERBUS_NATS_URL", url_of(&sandbox, user).await),
        ));
    }
    let (account, large) = (url_of(&sandbox, "account.a").await, "x".repeat(700_000));
    sandbox.write(
        "tasks.jsonl",
        json!({"prompt": large, "check": {"equals": large}}).to_string(),
    );
    let done = sandbox
        .tenderbus(&[
            "submit",
            "tasks.jsonl",
            "--wait",
            "--json",
            "--nats",
            &account,
        ])
        .await;
    assert_eq!(done.exited(0).json()[0]["verified"], true);
    sandbox
        .tenderbus(&["reputation", "--nats", &account])
        .await
        .exited(0);

    let mut exposed = sandbox.read("seen");
    assert!(exposed.contains("TENDERBUS_TASK_ID"));
    for service in services {
        exposed += &service.terminate().await.exited(0).stderr;
    }
    assert!(!exposed.contains("Violation"), "{exposed}");
    let roster: serde_json::Value =
        serde_json::from_str(&sandbox.read(".tenderbus/access/users.json")).unwrap();
    for secret in roster["passwords"]
        .as_object()
        .unwrap()
        .values()
        .chain([&roster["api_key"]])
    {
        assert!(!exposed.contains(secret.as_str().unwrap()));
    }
}

#[tokio::test]
async fn revoking_admin_replaces_the_operators_key() {
    let sandbox = Sandbox::new(ECHO);
    let up = sandbox.up(&[]).await;
    let old = sandbox.connection().await;
    let revoke = ["access", "revoke", "admin"];
    sandbox.tenderbus(&revoke).await.exited(2);
    up.terminate().await.exited(0);
    sandbox.tenderbus(&revoke).await.exited(0);

    let _up = sandbox.up(&[]).await;
    let api = sandbox.api().await;
    api.get("/v1/agents").await.is(200);
    api.with_key(&old.api_key).get("/v1/agents").await.is(401);
}

/// Makes `ca.pem`, and a certificate with its key for each of `server` and `client`.
const CERTIFICATES: &str = r#"set -e
new="openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
$new -subj /CN=ca -keyout ca.key -out ca.pem
for name in server client; do
    $new -subj /CN=$name -keyout $name.key -out $name.pem -CA ca.pem -CAkey ca.key \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
done"#;

#[tokio::test]
async fn a_broker_with_tls_takes_the_users_that_access_init_makes() {
    let (sandbox, port) = (Sandbox::new(ECHO), free_port());
    let certificates = Process::start(&mut sandbox.program("sh", &["-c", CERTIFICATES]));
    certificates.finish().await.exited(0);
    let tenderbus = async |args: &[&str]| {
        let args = [args, &["--tls-ca", "ca.pem"]].concat();
        sandbox.tenderbus(&args).await.exited(0)
    };
    tenderbus(&[
        "access",
        "init",
        "--address",
        &format!("tls://127.0.0.1:{port}"),
    ])
    .await;
    let config = format!(
        "listen: 127.0.0.1:{port}\njetstream {{ store_dir: store, sync_interval: always }}\n\
         tls {{ cert_file: server.pem, key_file: server.key }}\n\
         include .tenderbus/access/broker/users.conf\n"
    );
    sandbox.write("nats.conf", config);
    let server = find_server().await.unwrap();
    let broker = Process::start(&mut sandbox.program(server, &["-c", "nats.conf"]));
    broker.logs("Server is ready").await;

    let mut services = Vec::new();
    for (service, user) in [("solicitor", "solicitor"), ("bidder-agent", "agent.echo")] {
        let url = tenderbus(&["access", "add", user]).await.stdout;
        let args = ["--nats", url.trim(), "--tls-ca", "ca.pem"];
        services.push(sandbox.spawn(&format!("tenderbus-{service}"), &args));
    }
    services[0].logs("owns the shard").await;
    let url = tenderbus(&["access", "add", "account.acme"]).await.stdout;
    let submit = [
        "submit",
        "--prompt",
        "hello",
        "--wait",
        "--json",
        "--nats",
        url.trim(),
    ];
    assert_eq!(tenderbus(&submit).await.json()[0]["output"], "hello");

    // Without the authority's certificate, the broker cannot be told.
    let untold = sandbox.tenderbus(&["access", "revoke", "account.acme"]);
    assert!(untold.await.exited(3).stderr.contains("not in force"));
}

#[tokio::test]
async fn a_remote_broker_is_reached_with_tls_and_a_credentials_file() {
    let (sandbox, port) = (Sandbox::new(ECHO), free_port());
    Process::start(&mut sandbox.program("sh", &["-c", CERTIFICATES]))
        .finish()
        .await
        .exited(0);
    sandbox
        .python("operator_mode.py", &[])
        .finish()
        .await
        .exited(0);
    let tls = "tls { cert_file: server.pem, key_file: server.key, ca_file: ca.pem, verify: true }";
    sandbox.write("nats.conf", format!("listen: 127.0.0.1:{port}\njetstream {{ store_dir: store }}\n{tls}\ninclude operator.conf\n"));
    let broker =
        Process::start(&mut sandbox.program(find_server().await.unwrap(), &["-c", "nats.conf"]));
    broker.logs("Server is ready").await;

    // Larger than this broker's default payload limit.
    let large = "x".repeat(3 << 20);
    sandbox.write(
        "tasks.jsonl",
        json!({"prompt": large, "check": {"equals": large}}).to_string(),
    );
    let url = format!("tls://127.0.0.1:{port}");
    let run = [
        "run",
        "tasks.jsonl",
        "--json",
        "--nats",
        &url,
        "--tls-cert",
        "client.pem",
        "--tls-key",
        "client.key",
    ];
    let (ca, credentials) = (["--tls-ca", "ca.pem"], ["--nats-creds", "user.creds"]);

    let done = sandbox
        .tenderbus(&[&run[..], &ca, &credentials].concat())
        .await
        .exited(0)
        .json();
    assert!(done[0]["output"] == large.as_str());
    let anonymous = sandbox.tenderbus(&[&run[..], &ca].concat()).await.exited(3);
    assert!(
        anonymous.stderr.contains("refused the credentials"),
        "{}",
        anonymous.stderr
    );
    let distrustful = sandbox.tenderbus(&[&run[..], &credentials].concat()).await;
    assert!(
        distrustful.status != Some(0) && distrustful.stderr.contains("certificate"),
        "{distrustful:?}"
    );
}
