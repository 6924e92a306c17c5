//! Tools: real MCP servers and the input folder, called by a scripted model.

use std::fs;

use tenderbus_tests::{Process, Provider, Reply, Request, free_port, python, repository, until};

use super::*;

fn calls(tool: &Value, arguments: &Value) -> Reply {
    let call = json!({"index": 0, "id": "call_0", "function": {"name": tool, "arguments": arguments.to_string()}});
    let choice = json!({"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"});
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 10});
    Reply::begins("")
        .event(json!({"choices": [choice], "usage": usage}))
        .event("[DONE]")
}

/// Calls its last tool once, and answers with the result.
fn reads(request: &Request, arguments: &Value) -> Reply {
    let last = request.body["messages"].as_array().unwrap().last().unwrap();
    match request.body["tools"].as_array() {
        Some(tools) if last["role"] == "user" => {
            calls(&tools.last().unwrap()["function"]["name"], arguments)
        }
        _ => Reply::says(&format!("Found: {}", request.prompt())),
    }
}

fn desk(request: &Request) -> Reply {
    match (request.body["model"].as_str().unwrap(), request.prompt()) {
        ("partner", brief) if brief.contains("weigh the lawsuit") => {
            Reply::says("Memo, second version")
        }
        ("partner", _) => Reply::says("Memo, first version"),
        ("red-team", brief) if brief.contains("second version") => Reply::says("APPROVE"),
        ("red-team", _) => Reply::says("REVISE: weigh the lawsuit"),
        _ => reads(request, &json!({})),
    }
}

async fn with_template(config: &str) -> Sandbox {
    let sandbox = Sandbox::new(config);
    sandbox.write(
        "p.plan",
        sandbox
            .tenderbus(&["plan", "template", "due-diligence"])
            .await
            .stdout,
    );
    sandbox
}

#[tokio::test]
async fn the_due_diligence_desk_runs_on_three_mcp_servers_and_three_wallets() {
    let (provider, port) = (Provider::start(desk).await, free_port());
    let example = repository().join("examples/due-diligence");
    let server = example.join("server.py").display().to_string();
    let url = provider
        .agent("any", "")
        .lines()
        .find(|it| it.starts_with("url"))
        .unwrap()
        .to_owned();
    let mut config = fs::read_to_string(example.join("tenderbus.toml"))
        .unwrap()
        .replace(r#"url = "http://localhost:11434/v1""#, &url)
        .replace(
            r#"command = ["python3", "server.py", "legal"]"#,
            &format!("url = 'http://127.0.0.1:{port}/mcp'"),
        )
        .replace(
            r#""python3", "server.py""#,
            &format!("{:?}, {server:?}", python()),
        );
    for name in ["commercial", "financial", "legal", "partner", "red-team"] {
        config = config.replacen("qwen3:4b", name, 1);
    }
    let sandbox = with_template(&config).await;
    let _legal =
        Process::start(&mut sandbox.program(python(), &[&server, "legal", &port.to_string()]));
    until("the HTTP server", async || {
        std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
    })
    .await;

    let plan = run(&sandbox, &[]).await.exited(0).json().remove(0);
    assert_eq!(
        (&plan["output"], &plan["objections"]),
        (&json!("Memo, second version"), &json!([]))
    );
    let requests = provider.requests();
    let partner: Vec<_> = requests
        .iter()
        .filter(|it| it.body["model"] == "partner")
        .collect();
    assert_eq!(partner.len(), 2);
    for fact in ["61% of revenue", "7 months", "former contractor"] {
        assert!(
            partner[0].prompt().contains(fact),
            "{}",
            partner[0].prompt()
        );
    }
    // The partner's two calls are the first wallet's, and the red team's the last one's.
    let spent = [("commercial", 1.5), ("financial", 0.5), ("legal", 1.5)];
    assert_eq!(
        money(&sandbox).await,
        spent.map(|(name, spent)| (name.to_owned(), 0.0, spent))
    );
}

#[tokio::test]
async fn an_input_folder_is_all_that_the_desk_needs() {
    let provider = Provider::start(
        |request| match request.prompt().contains("Look for claims") {
            true => Reply::says("APPROVE"),
            false => reads(request, &json!({"path": "scans/invoice.pdf"})),
        },
    )
    .await;
    let sandbox = with_template(&(provider.agent("one", "") + &provider.agent("two", ""))).await;
    sandbox.write(
        "room/scans/invoice.pdf",
        fs::read(repository().join("examples/invoices/scans/INV-1010.pdf")).unwrap(),
    );
    sandbox.write("room/notes.txt", "Nobody opens this.");
    sandbox.write("room/logo.png", b"\x89PNG\0");
    let plan = run(&sandbox, &["--input", "room", "--out", "memo.md"])
        .await
        .exited(0)
        .json()
        .remove(0);
    assert_eq!(
        plan["files"],
        json!({"read": ["scans/invoice.pdf"], "unread": ["logo.png", "notes.txt"]})
    );
    let memo = sandbox.read("memo.md");
    assert!(
        memo.contains("INV-1010") && memo.contains("- notes.txt"),
        "{memo}"
    );
}

#[tokio::test]
async fn an_input_folder_leaves_out_the_markets_data_and_config() {
    let sandbox = Sandbox::new(&agent("a", "text", "echo done", ""));
    sandbox.write("p.plan", format!("{HEADER}a = text $1 \"A\""));
    run(&sandbox, &["--data", "state"]).await.exited(0);
    let again = run(&sandbox, &["--data", "state", "--input", ".", "--fresh"]).await;
    assert_eq!(
        again.exited(0).json()[0]["files"],
        json!({"read": ["p.plan"], "unread": []})
    );
    run(&sandbox, &["--data", "state", "--input", "state"])
        .await
        .exited(2);
}

/// Runs one step, with a model that reads a document of 8,000 bytes over and over.
async fn reread(agent_lines: &str, amount: &str) -> Value {
    let provider = Provider::start(|_| calls(&json!("read_file"), &json!({"path": "a.txt"}))).await;
    let sandbox = Sandbox::new(&provider.agent("m", agent_lines));
    sandbox.write("room/a.txt", "-".repeat(8_000));
    sandbox.write("p.plan", format!("{HEADER}a = text ${amount} \"A\""));
    run(&sandbox, &["--input", "room"])
        .await
        .exited(1)
        .json()
        .remove(0)["steps"]["a"]
        .take()
}

#[tokio::test]
async fn a_tool_loop_ends_at_its_rounds_its_window_and_its_hold() {
    assert_mentions(&reread("", "1").await["reason"], "after 25 rounds");
    assert_mentions(
        &reread("context_tokens = 3000", "1").await["reason"],
        "overflows its context window of 3000",
    );
    let step = reread("price = { input = 1, output = 1 }", "0.02").await;
    assert_mentions(&step["reason"], "held for this attempt");
    assert!(
        (0.01..=0.02).contains(&step["cost"].as_f64().unwrap()),
        "{step}"
    );
}

#[tokio::test]
async fn a_connector_that_cannot_start_is_named_and_no_model_is_called() {
    let provider = Provider::start(|_| Reply::says("guess")).await;
    let connector = "[connector.crm]\ncommand = ['sh', '-c', 'exit 1']\n";
    let sandbox = Sandbox::new(&(provider.agent("m", "mcp = ['crm']") + connector));
    let plan = run_steps(
        &sandbox,
        "a = text $1 \"A\"\nuse crm\nb = text $1 \"B\"\nuse erp",
        1,
    )
    .await;
    assert_mentions(&plan["steps"]["a"], r#"the connector \"crm\" failed"#);
    assert_mentions(&plan["steps"]["b"]["reason"], "erp");
    assert!(provider.requests().is_empty());
}

#[tokio::test]
async fn servers_of_either_revision_are_spoken_to_in_their_own_way_and_let_go() {
    let provider = Provider::start(|request| reads(request, &json!({}))).await;
    let server = repository().join("tests/python/mcp_server.py");
    for (era, found) in [
        ("handshake", "handshake"),
        ("discovery", "discovery"),
        ("mute", "Hi"),
    ] {
        let connector = format!(
            "[connector.c]\ncommand = [{:?}, {server:?}, '{era}']",
            python()
        );
        let sandbox = Sandbox::new(&(provider.agent("m", "mcp = ['c']") + &connector));
        let record = sandbox.run_one(json!({"prompt": "Hi"})).await;
        assert_eq!(record["output"], format!("Found: {found}"), "{record}");
        assert!(sandbox.path("closed").exists(), "{era}");
    }
    let parameters = &provider.requests()[0].body["tools"][0]["function"]["parameters"];
    assert_eq!(parameters["properties"], json!({}));
}

#[tokio::test]
async fn a_connector_that_needs_a_person_opens_the_circuit_at_once() {
    let refusal = |_: &Request| Reply::json(401, json!({})).header("www-authenticate", "Bearer");
    let provider = Provider::start(refusal).await;
    let agent = provider.agent("m", "mcp = ['c']");
    let url = agent.lines().find(|it| it.starts_with("url")).unwrap();
    for server in [url, "command = ['./missing']"] {
        let sandbox = Sandbox::new(&format!("{agent}[connector.c]\n{server}"));
        let record = sandbox.run_one(json!({"prompt": "Hi"})).await;
        assert_eq!(tenderbus_tests::attempts(&record), ["m:lost"], "{record}");
        assert_mentions(&record["reason"], "connector");
    }
}
