//! The journal, leases, snapshots, chunks and intake, on a real broker.

use std::time::Duration;

use tenderbus_bus::{AppendError, Lease, Shape, Snapshot, Storage, shard_of, subject};
use tenderbus_proto::{Bytes, Entry, EntryOutcomes, Outcome, PackedEntry};
use tenderbus_service::broker::{Broker, BrokerError};
use tenderbus_tests::{PATIENCE, Sandbox, Signal, append, in_time, signal, until};
use tokio::time::{sleep, timeout};

async fn market() -> (Sandbox, Broker, Storage) {
    let sandbox = Sandbox::empty();
    let broker = sandbox.broker().await;
    let storage = Storage::open(broker.bus()).await.unwrap();
    (sandbox, broker, storage)
}

fn entry(label: impl ToString) -> PackedEntry {
    let outcome = Outcome {
        agent: label.to_string(),
        ..Outcome::default()
    };
    Entry {
        outcomes: vec![outcome],
        ..Entry::default()
    }
    .into()
}

/// Bytes that do not compress.
fn noise(size: usize, seed: u8) -> Bytes {
    let mut bytes = vec![0; size];
    blake3::Hasher::new()
        .update(&[seed])
        .finalize_xof()
        .fill(&mut bytes);
    bytes.into()
}

fn snapshot(through: u64, size: usize) -> Snapshot {
    Snapshot {
        version: 1,
        through,
        bytes: noise(size, through as u8),
    }
}

#[tokio::test]
async fn the_fence_deposes_a_writer_even_if_its_entry_is_the_same() {
    let (_sandbox, _broker, storage) = market().await;
    let journal = storage.journal(0);
    let mut old = journal.writer(0);
    assert_eq!(append(&mut old, &entry("first")).await.unwrap(), 1);
    assert_eq!(
        append(&mut journal.writer(1), &entry("same"))
            .await
            .unwrap(),
        2
    );

    for label in ["same", "other"] {
        assert!(matches!(
            append(&mut old, &entry(label)).await,
            Err(AppendError::Deposed)
        ));
    }
    assert!(matches!(
        append(&mut journal.writer(9), &entry("ahead")).await,
        Err(AppendError::Deposed)
    ));
    assert_eq!(journal.last_sequence().await.unwrap(), 2);
    assert_eq!(journal.read(1).await.unwrap(), Some(entry("first")));
    assert_eq!(journal.read::<Entry>(3).await.unwrap(), None);
}

#[tokio::test]
async fn an_append_that_timed_out_and_then_landed_counts_once() {
    let (_sandbox, broker, storage) = market().await;
    let mut writer = storage.journal(0).writer(0);
    signal(broker.pid().unwrap(), Signal::STOP);
    let wake = async {
        sleep(Duration::from_secs(3)).await;
        signal(broker.pid().unwrap(), Signal::CONT);
    };
    let late = entry("late");
    let (appended, ()) = tokio::join!(append(&mut writer, &late), wake);

    assert_eq!(appended.unwrap(), 1);
    assert_eq!(append(&mut writer, &entry("next")).await.unwrap(), 2);
}

#[tokio::test]
async fn writing_and_tailing_carry_on_through_kills_of_the_broker() {
    let (_sandbox, broker, storage) = market().await;
    let journal = storage.journal(0);
    let write = async {
        let mut writer = journal.writer(0);
        for number in 1..=300 {
            assert_eq!(append(&mut writer, &entry(number)).await.unwrap(), number);
        }
    };
    let read = async {
        let (mut tail, mut killed) = (journal.tail::<EntryOutcomes>(0), None);
        for number in 1..=300 {
            let (sequence, read) = tail.next().await.unwrap().unwrap();
            assert_eq!(
                (sequence, read.outcomes),
                (number, entry(number).unpack().unwrap().outcomes)
            );
            if number % 70 == 0 && killed != broker.pid() {
                killed = broker.pid();
                signal(killed.unwrap(), Signal::KILL);
            }
        }
    };
    in_time("the entries", futures::future::join(write, read)).await;
}

#[tokio::test]
async fn a_replay_larger_than_the_brokers_pending_limit_ends_at_the_last_entry() {
    let (_sandbox, _broker, storage) = market().await;
    let journal = storage.journal(0);
    let mut large = Entry::default();
    let task = tenderbus_proto::Task {
        unfilled: noise(900_000, 0),
        ..Default::default()
    };
    let change = Some(tenderbus_proto::event::Change::Ended(task.into()));
    large.events.push(tenderbus_proto::Event {
        change,
        ..Default::default()
    });
    let (mut writer, large) = (journal.writer(0), large.into());
    for _ in 0..90 {
        append(&mut writer, &large).await.unwrap();
    }

    let mut replay = journal.replay::<PackedEntry>(5).await.unwrap();
    append(&mut writer, &entry("too late")).await.unwrap();
    for number in 6..=90 {
        assert!(in_time("an entry", replay.next()).await.unwrap() == Some((number, large.clone())));
    }
    assert!(replay.next().await.unwrap().is_none());
}

#[tokio::test]
async fn a_lease_is_kept_while_renewed_and_passes_on_release() {
    let (_sandbox, _broker, storage) = market().await;
    let held = storage.acquire_lease(0).await.unwrap();
    let mut standby = Box::pin(storage.acquire_lease(0));
    assert!(
        timeout(Lease::LAPSE + Duration::from_secs(1), &mut standby)
            .await
            .is_err()
    );

    held.release().await;
    let second = in_time("the lease", standby).await.unwrap();
    let _seized = storage.seize_lease(0).await.unwrap();
    in_time("word of the loss", second.lost()).await;
}

#[tokio::test]
async fn the_lease_of_a_holder_that_is_cut_off_lapses() {
    let (sandbox, _broker, storage) = market().await;
    let bus = sandbox.bus().await;
    let _held = Storage::open(&bus)
        .await
        .unwrap()
        .acquire_lease(0)
        .await
        .unwrap();
    bus.close().await;
    in_time("the lease", storage.acquire_lease(0))
        .await
        .unwrap();
}

#[tokio::test]
async fn only_a_whole_and_later_snapshot_replaces_the_last() {
    let (sandbox, _broker, storage) = market().await;
    let snapshots = storage.snapshots(0);
    assert!(snapshots.load().await.unwrap().is_none());
    snapshots.save(snapshot(5, 3 << 20)).await.unwrap();
    snapshots.save(snapshot(4, 10)).await.unwrap();

    let before = stored_parts(&sandbox).await;
    let has_begun = until("a part", async || stored_parts(&sandbox).await > before);
    tokio::select! {
        _ = snapshots.save(snapshot(6, 64 << 20)) => panic!("the save was not interrupted"),
        () = has_begun => {}
    }
    assert!(snapshots.load().await.unwrap() == Some(snapshot(5, 3 << 20)));

    snapshots.save(snapshot(7, 10)).await.unwrap();
    assert_eq!(snapshots.through().await.unwrap(), 7);
    assert_eq!(stored_parts(&sandbox).await, 1);
}

async fn stored_parts(sandbox: &Sandbox) -> u64 {
    let bus = sandbox.bus().await;
    let info = bus.request_bytes(
        "$JS.API.STREAM.INFO.tenderbus_snapshots",
        Bytes::new(),
        PATIENCE,
    );
    let info: serde_json::Value = serde_json::from_slice(&info.await.unwrap()).unwrap();
    info["state"]["messages"].as_u64().unwrap() - 1
}

#[tokio::test]
async fn snapshots_that_race_leave_a_whole_one() {
    let (_sandbox, _broker, storage) = market().await;
    let snapshots = storage.checkpoints(0);
    let saves =
        (1..=4).map(|through| snapshots.save(snapshot(through, through as usize * 700_000)));
    futures::future::try_join_all(saves).await.unwrap();

    let kept = snapshots.load().await.unwrap().unwrap();
    assert!(kept == snapshot(kept.through, kept.through as usize * 700_000));
    assert!(storage.snapshots(0).load().await.unwrap().is_none());
}

#[tokio::test]
#[ignore = "slow: stores 300 MB"]
async fn a_snapshot_of_hundreds_of_megabytes_comes_back_whole() {
    let (_sandbox, _broker, storage) = market().await;
    let large = snapshot(1, 300 << 20);
    storage.snapshots(0).save(large.clone()).await.unwrap();
    assert!(storage.snapshots(0).load().await.unwrap() == Some(large));
}

#[tokio::test]
async fn a_chunk_belongs_to_its_account() {
    let (_sandbox, _broker, storage) = market().await;
    let (chunks, chunk) = (storage.chunks(), noise(512 << 10, 1));
    let hash = chunks.put("a.b", chunk.clone()).await.unwrap();
    assert_eq!(chunks.put("a.b", chunk.clone()).await.unwrap(), hash);

    assert!(chunks.get("a.b", &hash).await.unwrap() == Some(chunk));
    for (account, hash) in [("other", &hash[..]), ("*", &hash), ("a.b", b"short")] {
        assert!(chunks.get(account, hash).await.unwrap().is_none());
    }
}

#[tokio::test]
async fn a_shard_reads_and_purges_only_its_own_accounts_submissions() {
    let sandbox = Sandbox::empty();
    let shape = Shape {
        shards: 2,
        replicas: 1,
    };
    let broker = Broker::start(&sandbox.data(), 0, shape).await.unwrap();
    let storage = Storage::create(broker.bus(), Shape::default())
        .await
        .unwrap();
    assert_eq!(storage.shape(), shape);
    let ours = shard_of("default", 2);
    let foreign = ["a", "b", "c", "d"]
        .into_iter()
        .find(|account| shard_of(account, 2) != ours)
        .unwrap();
    for subject in [
        subject::SUBMIT,
        &subject::submit(foreign),
        subject::SUBMIT,
        subject::SUBMIT,
    ] {
        broker
            .bus()
            .request_bytes(subject, "{}".into(), PATIENCE)
            .await
            .unwrap();
    }

    let (mut reader, mut read) = (storage.intake().read(ours, 0), Vec::new());
    while read.len() < 3 {
        read.extend(
            reader
                .next()
                .await
                .unwrap()
                .iter()
                .map(|posted| posted.sequence),
        );
    }
    assert_eq!(read, [1, 3, 4]);
    reader.purge(3).await.unwrap();
    assert_eq!(storage.intake().waiting().await.unwrap(), 2);
    let left = storage.intake().read(1 - ours, 0).next().await.unwrap();
    assert_eq!((left.len(), left[0].account.as_str()), (1, foreign));
}

#[tokio::test]
async fn a_reader_keeps_its_consumer_from_one_full_pull_to_the_next() {
    const MESSAGES: usize = 9_000;
    let (_sandbox, broker, storage) = market().await;
    let (bus, intake) = (broker.bus(), storage.intake());
    for _ in 0..MESSAGES {
        bus.publish(subject::SUBMIT, &()).await.unwrap();
    }
    let stored = async || intake.waiting().await.unwrap() == MESSAGES as u64;
    until("the messages", stored).await;

    let (mut reader, mut read) = (intake.read(0, 0), 0);
    while read < MESSAGES {
        read += in_time("a run", reader.next()).await.unwrap().len();
    }
    let info = "$JS.API.STREAM.INFO.tenderbus_intake";
    let info = bus.request_bytes(info, Bytes::new(), PATIENCE).await;
    let info: serde_json::Value = serde_json::from_slice(&info.unwrap()).unwrap();
    assert_eq!(info["state"]["consumer_count"], 1);
}

#[tokio::test]
async fn a_folder_has_one_host_and_keeps_its_address() {
    let (sandbox, broker, storage) = market().await;
    let mut writer = storage.journal(0).writer(0);
    append(&mut writer, &entry("kept")).await.unwrap();
    let second = Broker::start(&sandbox.data(), 0, Shape::default()).await;
    assert!(matches!(second, Err(BrokerError::AlreadyHosted(_))));

    let outsider = sandbox.bus().await;
    broker.stop().await;
    until("the disconnection", async || !outsider.is_connected()).await;
    let _broker = sandbox.broker().await;
    let storage = in_time("the reconnection", Storage::open(&outsider))
        .await
        .unwrap();
    assert_eq!(
        storage.journal(0).read(1).await.unwrap(),
        Some(entry("kept"))
    );
}
