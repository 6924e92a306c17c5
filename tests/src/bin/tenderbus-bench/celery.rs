//! Celery on Redis, which syncs its log before every reply.

use serde_json::Value;
use tenderbus_tests::{Process, Sandbox, free_port, repository};

use crate::Outcome;

/// One of these runs for each core. The solo pool spares each task the hop to a child process.
const WORKER: [&str; 9] = [
    "-m",
    "celery",
    "--app=celery_peer",
    "worker",
    "--pool=solo",
    "--loglevel=ERROR",
    "--without-gossip",
    "--without-mingle",
    "--without-heartbeat",
];

/// The figures that `celery_peer.py` prints.
pub async fn measure() -> Outcome<Value> {
    let (sandbox, port) = (Sandbox::empty(), free_port().to_string());
    sandbox.write("celery_peer.py", include_str!("celery_peer.py"));
    let settings =
        format!("bind 127.0.0.1\nport {port}\nsave \"\"\nappendonly yes\nappendfsync always\n");
    sandbox.write("redis.conf", settings);
    let redis = Process::start(&mut sandbox.program("redis-server", &["redis.conf"]));
    tenderbus_tests::until("Redis", async || redis.stdout().contains("Ready to accept")).await;

    let python = |arguments: &[&str]| {
        let program = repository().join("target/celery/bin/python");
        Process::start(sandbox.program(program, arguments).env("REDIS_PORT", &port))
    };
    let cores = std::thread::available_parallelism()?.get();
    let _workers = Vec::from_iter((0..cores).map(|_| python(&WORKER)));
    let client = python(&["celery_peer.py"]).finish().await;
    Ok(client.exited(0).json().remove(0))
}
