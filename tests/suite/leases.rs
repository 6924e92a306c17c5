//! Bidders that are slow, paused, stopped or deaf, and bidders that outlast the market.

use std::time::Duration;

use serde_json::json;
use tenderbus_bus::{Bus, subject};
use tenderbus_proto::{Bid, Heartbeat, Offer, Orders, Profile, Report, bid};
use tenderbus_tests::{Process, Sandbox, Signal, attempts, is_alive, shell_agent, until};
use tokio::sync::watch;

/// Notes its run, and answers with its attempt's number once there is a file called `go`.
const GATED: &str = "echo $$ > pid$TENDERBUS_ATTEMPT; echo >> runs; until [ -e go ]; do sleep 0.05; done; printf $TENDERBUS_ATTEMPT";

/// A market without bidders that has been given the task `t`, and one worker that has begun it.
async fn at_work(market: &str) -> (Sandbox, Process, Process) {
    let more = format!("price = {{ task = 0.5 }}\n[market]\n{market}");
    let sandbox = Sandbox::new(&shell_agent("a", GATED, &more));
    let market = sandbox.up(&["--without", "bidder-agent"]).await;
    let worker = sandbox.spawn("tenderbus-bidder-agent", &[]);
    sandbox
        .submit_tasks(&[json!({"id": "t", "prompt": "p"})])
        .await;
    sandbox.pid_in("pid1").await;
    (sandbox, market, worker)
}

#[tokio::test]
async fn a_job_that_outlasts_its_lease_runs_once() {
    let sandbox = Sandbox::new(&shell_agent(
        "a",
        "echo >> runs; sleep 9; cat",
        "[market]\nlease = '5s'",
    ));
    assert_eq!(
        attempts(&sandbox.run_one(json!({"prompt": "p"})).await),
        ["a:unchecked"]
    );
    assert_eq!(sandbox.read("runs").len(), 1);
}

#[tokio::test]
async fn a_paused_workers_late_result_is_refused() {
    let (sandbox, _market, mut paused) = at_work("lease = '5s'").await;
    paused.signal(Signal::STOP);
    let mut second = sandbox.spawn("tenderbus-bidder-agent", &["--agent", "a"]);
    sandbox.pid_in("pid2").await;

    // The first command ends while its worker is still paused, so its result is there to be sent.
    second.signal(Signal::STOP);
    sandbox.write("go", "");
    let first_command = sandbox.pid_in("pid1").await;
    until("the first command to end", async || {
        !is_alive(first_command)
    })
    .await;
    let mut reports = sandbox
        .bus()
        .await
        .subscribe::<Report>(subject::all_reports(0))
        .await
        .unwrap();
    paused.signal(Signal::CONT);
    let late = async { while reports.next().await.unwrap().message.results.is_empty() {} };
    let _ = tokio::time::timeout(Duration::from_secs(1), late).await;
    second.signal(Signal::CONT);

    let record = sandbox.settled("t").await;
    assert_eq!(
        (&record["state"], &record["cost"]),
        (&json!("done"), &json!(0.5))
    );
    assert_eq!(attempts(&record)[0], "a:lost");
    assert_ne!(record["output"], "1");
}

#[tokio::test]
async fn sigterm_hands_work_back_without_waiting_out_the_lease() {
    let (sandbox, _market, worker) = at_work("lease = '1h'\ndrain_grace = '1s'").await;
    let command = sandbox.pid_in("pid1").await;
    worker.terminate().await.exited(0);
    until("the command to end", async || !is_alive(command)).await;

    sandbox.write("go", "");
    let _next = sandbox.spawn("tenderbus-bidder-agent", &[]);
    let record = sandbox.settled("t").await;
    assert_eq!(
        (&record["state"], &record["cost"]),
        (&json!("done"), &json!(0.5))
    );
}

#[tokio::test]
async fn a_draining_worker_finishes_what_it_has_and_takes_no_more() {
    let (sandbox, _market, mut worker) = at_work("drain_grace = '1h'").await;
    worker.signal(Signal::TERM);
    worker.logs("draining").await;
    sandbox
        .submit_tasks(&[json!({"id": "later", "prompt": "p"})])
        .await;
    sandbox.write("go", "");
    worker.finish().await.exited(0);
    assert_eq!(attempts(&sandbox.settled("t").await), ["a:unchecked"]);
    assert_eq!(sandbox.read("runs").len(), 1);
}

#[tokio::test]
async fn work_that_ends_while_the_market_is_down_is_not_repeated() {
    let (sandbox, mut market, _worker) = at_work("lease = '1m'").await;
    market.kill();
    sandbox.write("go", "");
    let command = sandbox.pid_in("pid1").await;
    until("the command to end", async || !is_alive(command)).await;

    let _market = sandbox.up(&["--without", "bidder-agent"]).await;
    assert_eq!(attempts(&sandbox.settled("t").await), ["a:unchecked"]);
    assert_eq!(sandbox.read("runs").len(), 1);
}

/// Sends heartbeats and bids nothing on every lot, but only counts its awards.
async fn play_deaf(bus: Bus, awards: watch::Sender<Vec<u64>>) {
    let mut orders = bus
        .subscribe::<Orders>(subject::orders("deaf", "i"))
        .await
        .unwrap();
    let heartbeat = Heartbeat {
        instance: "i".into(),
        profile: Profile {
            name: "deaf".into(),
            domains: vec!["*".into()],
            ..Profile::default()
        },
        slots: 1,
        ..Heartbeat::default()
    };
    loop {
        bus.publish(subject::heartbeat("deaf"), &heartbeat)
            .await
            .unwrap();
        let Ok(Some(orders)) =
            tokio::time::timeout(Duration::from_millis(300), orders.next()).await
        else {
            continue;
        };
        let Orders {
            lots, awards: won, ..
        } = orders.message;
        awards.send_modify(|tasks| tasks.extend(won.iter().map(|it| it.ticket.task.0)));
        let offer = Offer {
            confidence: 1.0,
            ..Offer::default()
        };
        let bid = |round| Bid {
            round,
            answer: Some(bid::Answer::Offer(offer.clone())),
            ..Bid::default()
        };
        let report = Report {
            instance: "i".into(),
            bids: lots.iter().map(|lot| bid(lot.round)).collect(),
            ..Report::default()
        };
        bus.publish(subject::report("deaf", 0), &report)
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn a_deaf_bidders_award_lapses_and_it_stops_winning() {
    let more = "price = { task = 0.01 }\n[market]\ncircuit_pause = '1h'\nbid_window = '1m'";
    let sandbox = Sandbox::new(&shell_agent("sound", "cat", more));
    let _market = sandbox.up(&[]).await;
    let (awards, won) = watch::channel(Vec::new());
    let deaf = tokio::spawn(play_deaf(sandbox.bus().await, awards));
    until("it to join", async || {
        sandbox.tenderbus(&["agents"]).await.stdout.contains("deaf")
    })
    .await;

    for id in ["first", "second"] {
        sandbox
            .submit_tasks(&[json!({"id": id, "prompt": "p", "rule": "utility"})])
            .await;
        assert_eq!(attempts(&sandbox.settled(id).await), ["sound:unchecked"]);
    }
    deaf.abort();
    let mut won = won.borrow().clone();
    won.dedup();
    assert_eq!(won, [1]);
}
