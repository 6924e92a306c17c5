//! `kill -9` of each part in the middle of a batch, and other rough treatment.

use std::collections::BTreeSet;

use serde_json::json;
use tenderbus_bus::subject;
use tenderbus_proto::{Bytes, Timestamp};
use tenderbus_tests::{
    ECHO, History, Process, Sandbox, Signal, echo_tasks, eventually, is_alive, plain_client,
    shell_agent, signal, until,
};

const TASKS: usize = 10_000;
const SERVICES: [&str; 4] = ["solicitor", "bidder-agent", "reviewer", "reputation"];

fn start(sandbox: &Sandbox, service: &str) -> Process {
    sandbox.spawn(&format!("tenderbus-{service}"), &[])
}

async fn submit(sandbox: &Sandbox, tasks: usize) {
    sandbox.write("tasks.jsonl", echo_tasks("general", tasks));
    sandbox
        .tenderbus(&["submit", "tasks.jsonl"])
        .await
        .exited(0);
}

/// Kills `run` when half of the tasks are done, and runs it again.
async fn run_twice(sandbox: &Sandbox, tasks: usize) {
    sandbox.write("tasks.jsonl", echo_tasks("general", tasks));
    let run = || sandbox.spawn("tenderbus", &["run", "tasks.jsonl", "--json"]);
    let mut first = run();
    let broker = eventually("the broker", async || {
        first
            .broker_pid()
            .filter(|_| sandbox.path(".tenderbus/connection.json").exists())
    })
    .await;
    History::await_endings(&sandbox.bus().await, tasks / 2).await;
    first.kill();
    let killed_at = Timestamp::now();
    until("the broker to die", async || !is_alive(broker)).await;

    assert_eq!(run().finish().await.exited(0).json().len(), tasks);
    let history = History::read(sandbox.broker().await.bus()).await;
    history.assert_each_done_once(tasks);
    assert!(history.has_ending_after(killed_at));
}

#[tokio::test]
async fn a_killed_run_takes_its_broker_along_and_resumes() {
    run_twice(&Sandbox::new(ECHO), TASKS).await;
}

#[tokio::test]
async fn a_killed_run_repeats_only_the_work_that_was_in_hand() {
    let (tasks, slots) = (300, 4);
    let script = "echo $TENDERBUS_TASK_ID >> worked; sleep 0.02; cat";
    let sandbox = Sandbox::new(&shell_agent("logger", script, &format!("slots = {slots}")));
    run_twice(&sandbox, tasks).await;
    let worked = sandbox.read("worked");
    assert_eq!(worked.lines().collect::<BTreeSet<_>>().len(), tasks);
    assert!(worked.lines().count() <= tasks + slots);
}

#[tokio::test]
async fn each_service_and_the_broker_is_killed_in_one_batch() {
    let sandbox = Sandbox::new(ECHO);
    let up = sandbox.up(&["--without", &SERVICES.join(",")]).await;
    let mut services = SERVICES.map(|service| start(&sandbox, service));
    let bus = sandbox.bus().await;
    submit(&sandbox, TASKS).await;

    for (turn, (name, process)) in SERVICES.iter().zip(&mut services).enumerate() {
        History::await_endings(&bus, 1_000 * (turn + 1)).await;
        process.kill();
        *process = start(&sandbox, name);
    }
    History::await_endings(&bus, 5_000).await;
    signal(up.broker_pid().unwrap(), Signal::KILL);
    let last_kill = Timestamp::now();

    History::await_endings(&bus, TASKS).await;
    let history = History::read(&bus).await;
    history.assert_each_done_once(TASKS);
    assert!(history.has_ending_after(last_kill));
    assert!(services.iter_mut().all(Process::is_running));
}

#[tokio::test]
async fn a_standby_takes_over_from_a_draining_and_then_a_paused_solicitor() {
    let sandbox = Sandbox::new(ECHO);
    let _up = sandbox.up(&["--without", "solicitor"]).await;
    let first = start(&sandbox, "solicitor");
    first.logs("owns the shard").await;
    let (mut second, bus) = (start(&sandbox, "solicitor"), sandbox.bus().await);
    submit(&sandbox, TASKS).await;

    History::await_endings(&bus, 1_000).await;
    first.terminate().await.exited(0);
    second.logs("owns the shard").await;
    History::await_endings(&bus, 3_000).await;
    second.signal(Signal::STOP);
    let third = start(&sandbox, "solicitor");
    third.logs("owns the shard").await;
    History::await_endings(&bus, 5_000).await;
    second.signal(Signal::CONT);

    second.logs("standing by").await;
    History::await_endings(&bus, TASKS).await;
    History::read(&bus).await.assert_each_done_once(TASKS);
}

#[tokio::test]
async fn services_may_start_first_and_outlast_a_killed_host() {
    let sandbox = Sandbox::new(ECHO);
    let _services = SERVICES.map(|service| start(&sandbox, service));
    let without = ["--without", &SERVICES.join(",")];
    sandbox.up(&without).await.kill();
    let _up = sandbox.up(&without).await;
    sandbox
        .submit_tasks(&[json!({"id": "t", "prompt": "x", "check": {"equals": "x"}})])
        .await;
    assert_eq!(sandbox.settled("t").await["verified"], true);
}

#[tokio::test]
async fn a_task_from_nats_py_waits_for_a_solicitor_through_a_crash() {
    let sandbox = Sandbox::new(ECHO);
    let mut up = sandbox.up(&["--without", "solicitor"]).await;
    let task = json!({"id": "py", "prompt": "hello", "check": {"equals": "hello"}}).to_string();
    let ack = sandbox
        .python("publish.py", &[&task])
        .finish()
        .await
        .exited(0)
        .json();
    assert_eq!(ack[0]["seq"], 1);

    up.kill();
    let _up = sandbox.up(&["--without", "solicitor"]).await;
    let _solicitor = start(&sandbox, "solicitor");
    History::await_endings(&sandbox.bus().await, 1).await;
    assert_eq!(sandbox.record("py").await["verified"], true);
}

#[tokio::test]
async fn rubbish_on_any_subject_harms_no_service() {
    let sandbox = Sandbox::new(ECHO);
    let mut up = sandbox.up(&[]).await;
    let (client, _) = plain_client(&sandbox.connection().await.nats_url).await;
    let mut heartbeats = sandbox
        .bus()
        .await
        .subscribe::<tenderbus_proto::Heartbeat>(subject::ALL_HEARTBEATS)
        .await
        .unwrap();
    let instance = heartbeats.next().await.unwrap().message.instance;
    let fixed = [
        subject::SUBMIT,
        subject::LOCATE,
        subject::ROLLCALL,
        subject::RECALL,
        "tenderbus.call.0.%zz",
        "tenderbus.submit.*",
    ];
    let named = [
        subject::submit("other"),
        subject::call(0, "default"),
        subject::errand(0, "default"),
        subject::standings(0, "default"),
        subject::child(0, "echo"),
        subject::chunk("echo", "default"),
        subject::heartbeat("echo"),
        subject::orders("echo", &instance),
        subject::report("echo", 0),
        subject::jobs("reviewer"),
        subject::jobs("tally"),
        subject::findings("reviewer", 0),
        subject::reputation(0),
    ];
    let nested = [0x0b].repeat(100_000);
    let payloads: [&[u8]; 6] = [
        b"",
        b"\xff\xff\xff",
        b"{\"prompt\": ",
        b"\x12\x00\x1a\x00\x22\x00",
        b"\x0a\xff\xff\xff\xff\x0f",
        &nested,
    ];
    for subject in fixed.map(str::to_owned).into_iter().chain(named) {
        for payload in payloads {
            let sent = client.publish_with_reply(
                subject.clone(),
                client.new_inbox(),
                Bytes::copy_from_slice(payload),
            );
            sent.await.unwrap();
        }
    }

    let task = json!({"id": "after", "prompt": "x", "check": {"equals": "x"}});
    client
        .request(subject::SUBMIT, task.to_string().into())
        .await
        .unwrap();
    sandbox.submit_tasks(&[task]).await;
    until("both tasks", async || {
        let done = sandbox
            .tenderbus(&["status", "--state", "done", "--json"])
            .await;
        done.exited(0).json().len() == 2
    })
    .await;
    assert!(
        up.is_running() && !up.stderr().contains("panicked"),
        "{}",
        up.stderr()
    );
}
