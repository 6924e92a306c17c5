//! How throughput grows with a pool. It prints the figures, and asserts only that nothing is lost.

use std::time::Instant;

use tenderbus_tests::{Stack, echo_tasks};

/// At 200 ms each, this is 20 s of work for each instance.
const TASKS_PER_INSTANCE: usize = 100;

async fn rate(stack: &Stack, instances: usize) -> f64 {
    let (file, tasks) = (format!("{instances}.jsonl"), instances * TASKS_PER_INSTANCE);
    stack.scale("worker", instances).await;
    stack.healthy().await;
    stack.host.write(&file, echo_tasks("work", tasks));
    let started = Instant::now();
    let finished = stack
        .host
        .tenderbus(&["submit", &file, "--wait", "--json"])
        .await;
    let rate = tasks as f64 / started.elapsed().as_secs_f64();
    assert_eq!(finished.exited(0).json().len(), tasks);
    rate
}

#[tokio::test]
#[ignore = "needs Docker: make scaling"]
async fn from_one_instance_to_sixteen() {
    let stack = Stack::up("single", None).await;
    let (one, sixteen) = (rate(&stack, 1).await, rate(&stack, 16).await);
    println!(
        "1 instance: {one:.2} tasks/s; 16: {sixteen:.1} tasks/s; {:.1} times",
        sixteen / one
    );
}
