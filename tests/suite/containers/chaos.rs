//! 20,000 tasks on the three-node stack, while each kind of part meets each kind of fault.

use std::collections::BTreeSet;

use futures::StreamExt;
use serde_json::Value;
use tenderbus_bus::Bus;
use tenderbus_proto::event::Change;
use tenderbus_proto::{Bytes, Money, Timestamp};
use tenderbus_tests::{History, Stack, docker, echo_tasks, eventually, plain_client};

use super::{done, overview, totals};

const TASKS: u64 = 20_000;

/// How many tasks must get done while a part is out.
const MEANWHILE: u64 = 400;

/// The work is slow enough that it lasts through every fault.
const CONFIG: &str = r#"
[[agent]]
name = "worker"
domains = ["work"]
command = ["sh", "-c", "echo $TENDERBUS_TASK_ID; exec sleep 0.1"]
price = { task = 0.001 }
slots = 6

[market]
payer = "team"

[[wallet]]
name = "team"
balance = 25
"#;

#[derive(Clone, Copy, Debug)]
enum Part {
    /// The one that owns the shard.
    Solicitor,
    Bidder,
    /// The one that leads the journal's stream.
    BrokerNode,
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    Killed,
    Paused,
    CutOff,
}

/// A compose service, and one of its containers.
struct Victim(String, String);

#[tokio::test]
#[ignore = "needs Docker: make chaos"]
async fn nothing_is_lost_or_settled_twice() {
    let stack = three_nodes().await;
    stack
        .host
        .write("tasks.jsonl", echo_tasks("work", TASKS as usize));
    stack
        .host
        .tenderbus(&["submit", "tasks.jsonl"])
        .await
        .exited(0);
    let bus = stack.host.bus().await;

    let mut outages = Vec::new();
    for fault in [Fault::Killed, Fault::Paused, Fault::CutOff] {
        for part in [Part::Solicitor, Part::Bidder, Part::BrokerNode] {
            let victim = choose(&stack, &bus, part).await;
            let before = totals(&bus).await.done;
            assert!(
                before + MEANWHILE < TASKS,
                "the tasks ran out before the faults did"
            );
            println!("{part:?} {fault:?} with {before} done");
            let began = Timestamp::now();
            inflict(&stack, &victim, fault).await;
            done(&bus, totals(&bus).await.done + MEANWHILE).await;
            mend(&stack, &victim, fault).await;
            stack.healthy().await;
            eventually("three current replicas", async || {
                journal_leader(&bus).await
            })
            .await;
            outages.push((part, fault, began..Timestamp::now()));
        }
    }
    done(&bus, TASKS).await;

    let history = History::read(&bus).await;
    history.assert_each_done_once(TASKS as usize);
    assert_each_paid_once(&bus).await;
    assert!(writers_in_turn(&stack).await >= 4);
    let awards = history
        .events
        .iter()
        .filter(|event| matches!(event.change, Some(Change::Awarded(_))));
    let awards: Vec<_> = awards.map(|event| event.at).collect();
    for (part, fault, outage) in outages {
        let gaps = awards.windows(2).filter(|pair| outage.contains(&pair[1]));
        let longest = gaps.map(|pair| pair[1] - pair[0]).max().unwrap();
        println!("{part:?} {fault:?}: the longest wait between awards was {longest}");
    }
    println!(
        "{TASKS} tasks were each done once, in {} awards",
        awards.len()
    );
}

async fn three_nodes() -> Stack {
    let idle =
        |name| format!("[[agent]]\nname = \"{name}\"\ndomains = [\"{name}\"]\necho = true\n");
    let config = ["echo", "calculator", "local"].map(idle).concat() + CONFIG;
    let stack = Stack::new("cluster", Some(&config));
    stack
        .compose(&[
            "up",
            "--detach",
            "--scale",
            "echo=0",
            "--scale",
            "calculator=0",
        ])
        .await;
    stack.healthy().await;
    print!(
        "{}",
        docker(&[
            "exec",
            &stack.containers("nats").await[0],
            "nats-server",
            "--version"
        ])
        .await
    );
    stack
}

/// 20,000 tasks at $0.001 come to $20 of the wallet's $25.
async fn assert_each_paid_once(bus: &Bus) {
    let overview = overview(bus).await;
    let wallet = &overview.wallets[0];
    let earned = overview.earnings.iter().map(|it| it.amount).sum();
    assert_eq!(
        [wallet.available, wallet.held, wallet.spent, earned],
        [5, 0, 20, 20].map(Money::from_whole_dollars)
    );
}

async fn choose(stack: &Stack, bus: &Bus, part: Part) -> Victim {
    let service = match part {
        Part::Solicitor => {
            return Victim(
                "solicitor".into(),
                eventually("an owner", async || owner(stack).await).await,
            );
        }
        Part::Bidder => "worker".to_owned(),
        Part::BrokerNode => eventually("a leader", async || journal_leader(bus).await).await,
    };
    let container = stack.containers(&service).await.remove(0);
    Victim(service, container)
}

async fn owner(stack: &Stack) -> Option<String> {
    for container in stack.containers("solicitor").await {
        let metrics = docker(&[
            "exec",
            &container,
            "tenderbus",
            "probe",
            "http://127.0.0.1:9464/metrics",
        ])
        .await;
        if metrics.contains("tenderbus_unfinished_tasks{shard=\"0\"") {
            return Some(container);
        }
    }
    None
}

async fn journal_leader(bus: &Bus) -> Option<String> {
    let info = bus.request_bytes(
        "$JS.API.STREAM.INFO.tenderbus_journal_0",
        Bytes::new(),
        std::time::Duration::from_secs(2),
    );
    let info: Value = serde_json::from_slice(&info.await.ok()?).ok()?;
    let replicas = info["cluster"]["replicas"].as_array()?;
    let is_whole = replicas.len() == 2 && replicas.iter().all(|replica| replica["current"] == true);
    info["cluster"]["leader"]
        .as_str()
        .filter(|_| is_whole)
        .map(str::to_owned)
}

async fn inflict(stack: &Stack, Victim(_, container): &Victim, fault: Fault) {
    match fault {
        Fault::Killed => docker(&["kill", container]).await,
        Fault::Paused => docker(&["pause", container]).await,
        Fault::CutOff => docker(&["network", "disconnect", &stack.network(), container]).await,
    };
}

async fn mend(stack: &Stack, Victim(service, container): &Victim, fault: Fault) {
    match fault {
        Fault::Killed => docker(&["start", container]).await,
        Fault::Paused => docker(&["unpause", container]).await,
        Fault::CutOff => {
            docker(&[
                "network",
                "connect",
                "--alias",
                service,
                &stack.network(),
                container,
            ])
            .await
        }
    };
}

/// Counts the journal's writers, and fails if one wrote again after another had taken over.
async fn writers_in_turn(stack: &Stack) -> usize {
    let (client, _) = plain_client(&stack.host.connection().await.nats_url).await;
    let journal = async_nats::jetstream::new(client)
        .get_stream("tenderbus_journal_0")
        .await
        .unwrap();
    let entries = futures::stream::iter(1..=journal.cached_info().state.last_sequence);
    let writer_of = async |sequence| {
        journal
            .get_raw_message(sequence)
            .await
            .unwrap()
            .payload
            .slice(1..9)
    };
    let mut writers: Vec<_> = entries.map(writer_of).buffered(32).collect().await;
    writers.dedup();
    assert_eq!(
        writers.iter().collect::<BTreeSet<_>>().len(),
        writers.len(),
        "a deposed solicitor wrote"
    );
    writers.len()
}
