//! Command agents and check commands, as real processes.

use serde_json::{Value, json};
use tenderbus_tests::{Sandbox, assert_mentions, attempts, is_alive, shell_agent, until};

/// Starts a grandchild, and says which.
const LINGERS: &str = "sleep 600 & echo $! > pid; wait";

fn sandbox(script: &str, more: &str) -> Sandbox {
    Sandbox::new(&shell_agent("a", script, more))
}

fn with_check(script: &str, more: &str) -> Sandbox {
    sandbox(
        "cat",
        &format!("[check.c]\ncommand = ['sh', '-c', '''{script} ''']\n{more}"),
    )
}

fn task() -> Value {
    json!({"id": "t", "prompt": "p"})
}

fn checked(prompt: &str) -> Value {
    json!({"id": prompt, "prompt": prompt, "check": {"run": "c"}})
}

#[tokio::test]
async fn a_command_is_told_of_its_task_and_of_the_last_failure() {
    let tell = r#"echo "$TENDERBUS_TASK_ID $TENDERBUS_DOMAIN $TENDERBUS_ATTEMPT $TENDERBUS_MAX_COST $TENDERBUS_PREVIOUS_NOTE $(cat) $(cat here)""#;
    let first = shell_agent("first", "echo oops >&2; exit 3", "price = { task = 0.001 }");
    let sandbox = Sandbox::new(&(first + &shell_agent("second", tell, "price = { task = 0.1 }")));
    sandbox.write("here", "home");
    let task =
        json!({"id": "$(id)", "domain": "a.b", "prompt": "p", "max_cost": 1, "rule": "utility"});
    let record = sandbox.run_one(task).await;
    assert_eq!(record["output"], "$(id) a.b 2 0.1 exit 3: oops p home\n");
    assert_eq!(record["cost"], 0.101);
}

#[tokio::test]
async fn commands_see_no_secret_but_their_own_key() {
    let config = [
        shell_agent("a", "env", "api_key_env = 'KEY_A'\nprice = { task = 0 }"),
        shell_agent("b", "true", "api_key_env = 'KEY_B'\nprice = { task = 0 }"),
        "[check.c]\ncommand = ['sh', '-c', 'env > seen']\n".into(),
        "[webhook]\nurl_env = 'HOOK'".into(),
    ];
    let sandbox = Sandbox::new(&config.concat());
    let secrets = [
        ("KEY_A", "hush-a"),
        ("KEY_B", "hush-b"),
        ("TENDERBUS_API_KEY", "hush-c"),
        ("HOOK", "http://127.0.0.1:1/hush-d"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "key=hush-e"),
    ];
    let task = json!({"prompt": "p", "agent": "a", "check": {"run": "c"}});
    let records = sandbox.run_with(&[task], &secrets).await.exited(0).json();
    let lines = records[0]["output"].as_str().unwrap().lines();
    let secret: Vec<_> = lines
        .filter(|it| it.contains("hush-") || it.contains("nats://"))
        .collect();
    assert_eq!(secret, ["KEY_A=hush-a"]);
    let seen = sandbox.read("seen");
    assert!(seen.contains("TENDERBUS_TASK_ID") && !seen.contains("hush-"));
}

#[tokio::test]
async fn exit_0_is_no_success_with_nothing_to_show_or_with_an_error() {
    let pointers = "result = { output = '/result', error = '/is_error' }";
    for (script, more, note) in [
        ("true", "", "output is empty"),
        (r"printf '\377'", "", "not UTF-8"),
        (
            r#"echo '{"is_error": true, "result": "success"}'"#,
            pointers,
            "reported an error",
        ),
        (r#"echo '{"is_error": false}'"#, pointers, "no /result"),
        ("echo done", pointers, "no JSON"),
        ("yes", "", "limit of 32 MiB"),
    ] {
        let record = sandbox(script, more).run_one(task()).await;
        assert_eq!(attempts(&record), ["a:fail"]);
        assert_mentions(&record["attempts"][0]["note"], note);
    }
}

#[tokio::test]
async fn a_reported_cost_is_charged_whether_or_not_the_command_succeeds() {
    let more = "price = { reported = true, max = 2 }\nresult = { output = '/result', cost = '/usd', error = '/error' }";
    let prints = |json: Value| json!({"prompt": format!("{{\"progress\": 1}}\n{json}\n")});
    let records = sandbox("cat", more)
        .run_all([
            prints(json!({"result": "ok", "usd": 0.25, "error": null})),
            prints(json!({"error": "stuck", "usd": 0.5})),
            prints(json!({"result": "ok"})),
        ])
        .await;
    let seen = records.map(|it| json!([it["output"], it["cost"], it["attempts"][0]["estimated"]]));
    assert_eq!(
        json!(seen),
        json!([["ok", 0.25, null], [null, 0.5, null], ["ok", 2.0, true]])
    );
}

#[tokio::test]
async fn exit_75_is_a_lost_attempt_and_costs_nothing() {
    let sandbox = sandbox(
        "test -e tried && cat || { touch tried; exit 75; }",
        "price = { task = 0.5 }",
    );
    let record = sandbox.run_one(json!({"prompt": "p", "reposts": 0})).await;
    assert_eq!(attempts(&record), ["a:lost", "a:unchecked"]);
    assert_eq!(record["cost"], 0.5);
}

#[tokio::test]
async fn a_missing_program_is_named_and_not_waited_for() {
    let sandbox = Sandbox::new("[[agent]]\nname = 'a'\ndomains = ['*']\ncommand = ['./absent']");
    let record = sandbox.run_one(task()).await;
    assert_eq!(record["reason"]["code"], "unavailable");
    assert_mentions(&record["reason"], "absent");
}

#[tokio::test]
async fn a_tool_that_a_shell_cannot_find_is_a_failed_attempt() {
    let record = sandbox("./absent", "").run_one(task()).await;
    assert_eq!(attempts(&record), ["a:fail"]);
    assert_mentions(&record["attempts"][0]["note"], "exit 127");
}

#[tokio::test]
async fn large_prompts_results_and_expected_values_arrive_intact() {
    let text: String = (0..400_000).map(|n| format!("{n}é ")).collect();
    let task = json!({"prompt": text, "check": {"equals": text, "run": "c"}});
    let sandbox = with_check("cat > seen", "");
    let record = sandbox.run_one(task).await;
    assert_eq!(attempts(&record), ["a:pass"]);
    assert!(record["output"] == text && sandbox.read("seen") == text);
}

#[tokio::test]
async fn attachments_reach_a_command_as_files_that_do_not_stay() {
    let sandbox = sandbox(
        r#"cmp "$TENDERBUS_FILES/scan.png" scan.png && printf %s "$TENDERBUS_FILES""#,
        "accepts = ['image']",
    );
    sandbox.write("scan.png", b"\x89PNG\r\n\x1a\n\0\xff");
    let record = sandbox
        .run_one(json!({"prompt": "p", "files": ["scan.png"]}))
        .await;
    let folder = std::path::Path::new(record["output"].as_str().unwrap());
    until("the folder to go", async || !folder.exists()).await;
}

#[tokio::test]
async fn a_timeout_fails_the_attempt_and_ends_the_process_group() {
    let sandbox = sandbox(LINGERS, "timeout = '3s'");
    let record = sandbox.run_one(task()).await;
    assert_eq!(attempts(&record), ["a:fail"]);
    assert_mentions(&record, "timed out after 3s");
    let grandchild = sandbox.pid_in("pid").await;
    until("the grandchild to end", async || !is_alive(grandchild)).await;
}

#[tokio::test]
async fn cancel_ends_the_process_group_of_an_agent_or_a_check() {
    for (sandbox, task) in [
        (sandbox(LINGERS, ""), task()),
        (with_check(LINGERS, ""), checked("t")),
    ] {
        let _market = sandbox.up(&[]).await;
        sandbox.submit_tasks(&[task]).await;
        let grandchild = sandbox.pid_in("pid").await;
        sandbox.tenderbus(&["cancel", "t"]).await.exited(0);
        until("the grandchild to end", async || !is_alive(grandchild)).await;
        assert_eq!(sandbox.settled("t").await["state"], "cancelled");
    }
}

#[tokio::test]
async fn no_command_outlives_a_killed_host() {
    let sandbox = sandbox(LINGERS, "");
    let mut market = sandbox.up(&[]).await;
    sandbox.submit_tasks(&[task()]).await;
    let grandchild = sandbox.pid_in("pid").await;
    market.kill();
    until("the grandchild to end", async || !is_alive(grandchild)).await;
}

#[tokio::test]
async fn a_check_command_passes_fails_or_times_out() {
    let script = "case $(cat) in good) ;; bad) echo 2 failed; exit 1;; *) sleep 600;; esac";
    let records = with_check(script, "timeout = '5s'")
        .run_all(["good", "bad", "slow"].map(checked))
        .await;
    let seen = records.map(|it| json!([it["attempts"][0]["verdict"], it["attempts"][0]["note"]]));
    let expected = json!([
        ["pass", null],
        ["fail", "c: 2 failed"],
        ["fail", "c: timed out after 5s"]
    ]);
    assert_eq!(json!(seen), expected);
}

#[tokio::test]
async fn a_broken_check_is_tried_again_and_then_holds_the_task() {
    let script = "name=$(cat); echo >> $name; case $name in gone) ./absent;; *) [ $(wc -l < $name) = 2 ] || exit 75;; esac";
    let sandbox = with_check(script, "");
    let [flaky, gone] = sandbox.run_all(["flaky", "gone"].map(checked)).await;
    assert_eq!(attempts(&flaky), ["a:pass"]);
    assert_eq!(
        (&gone["state"], sandbox.read("gone").len()),
        (&json!("held"), 3)
    );
    assert_mentions(&gone["reason"], "exit 127");
}

#[tokio::test]
async fn a_check_keeps_to_its_slots_and_a_slow_one_runs_once() {
    let sandbox = with_check(
        "mkdir lock && sleep 2 && echo >> runs && rmdir lock",
        "slots = 1",
    );
    for record in sandbox.run_all(["1", "2", "3"].map(checked)).await {
        assert_eq!(attempts(&record), ["a:pass"]);
    }
    assert_eq!(sandbox.read("runs").len(), 3);
}
