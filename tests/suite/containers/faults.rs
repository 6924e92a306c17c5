//! `tenderbus up` in a container, whose disk can be filled and whose processes can be frozen.

use serde_json::Value;
use tenderbus_tests::{ECHO, Finished, IMAGE, in_time, until};
use testcontainers::core::{ExecCommand, Mount, WaitFor};
use testcontainers::runners::AsyncRunner;
use testcontainers::{ContainerAsync, GenericImage, ImageExt};

const DISK_BYTES: i64 = 48 << 20;

struct Machine(ContainerAsync<GenericImage>);

impl Machine {
    async fn start() -> Self {
        let disk = Mount::tmpfs_mount("/tmp")
            .with_size_bytes(DISK_BYTES)
            .with_mode(0o1777);
        let container = GenericImage::new(IMAGE.0, IMAGE.1)
            .with_wait_for(WaitFor::message_on_stderr("The market is up"))
            .with_network("none")
            .with_mount(disk)
            .with_working_dir("/tmp")
            .with_env_var("CONFIG", ECHO)
            .with_cmd([
                "sh",
                "-c",
                r#"echo "$CONFIG" > tenderbus.toml; exec tenderbus up"#,
            ]);
        Self(container.start().await.unwrap())
    }

    async fn sh(&self, script: &str) -> Finished {
        in_time(script, async {
            let mut exec = self
                .0
                .exec(ExecCommand::new(["sh", "-c", script]))
                .await
                .unwrap();
            let stdout = String::from_utf8(exec.stdout_to_vec().await.unwrap()).unwrap();
            let stderr = String::from_utf8(exec.stderr_to_vec().await.unwrap()).unwrap();
            let status =
                tenderbus_tests::eventually(script, async || exec.exit_code().await.unwrap()).await;
            Finished {
                status: Some(status as i32),
                stdout,
                stderr,
            }
        })
        .await
    }

    /// Submits 200 checked tasks that do not compress away.
    async fn submit(&self, batch: &str) -> Finished {
        let tasks = r#"awk 'BEGIN { for (i = 0; i < 200; i++) { p = rand() rand() rand();
            printf "{\"id\": \"t%d\", \"prompt\": \"%s\", \"check\": {\"equals\": \"%s\"}}\n", i, p, p } }'"#;
        self.sh(&format!("{tasks} | tenderbus submit - --batch {batch}"))
            .await
    }

    async fn finishes(&self, batch: &str) {
        let status = format!("tenderbus status --json --batch {batch}");
        let is_verified = |record: &&Value| record["verified"] == true;
        until(batch, async || {
            self.sh(&status)
                .await
                .json()
                .iter()
                .filter(is_verified)
                .count()
                == 200
        })
        .await;
    }
}

#[tokio::test]
#[ignore = "needs Docker: make test-docker"]
async fn a_full_disk_refuses_submissions_and_loses_nothing_acknowledged() {
    let machine = Machine::start().await;
    machine.submit("before").await.exited(0);
    assert!(
        machine
            .sh("cat /dev/zero > ballast")
            .await
            .stderr
            .contains("No space left")
    );

    let refused = machine.submit("during").await.exited(3);
    assert!(
        refused.stderr.contains("full") || refused.stderr.contains("no space"),
        "{}",
        refused.stderr
    );

    machine.sh("rm ballast").await.exited(0);
    until("room", async || {
        machine.submit("during").await.status == Some(0)
    })
    .await;
    machine.finishes("before").await;
    machine.finishes("during").await;
}

#[tokio::test]
#[ignore = "needs Docker: make test-docker"]
async fn a_machine_that_is_frozen_for_longer_than_every_lease_carries_on() {
    let machine = Machine::start().await;
    machine.submit("frozen").await.exited(0);
    machine.0.pause().await.unwrap();
    tokio::time::sleep(std::time::Duration::from_secs(12)).await;
    machine.0.unpause().await.unwrap();

    machine.submit("thawed").await.exited(0);
    machine.finishes("frozen").await;
    machine.finishes("thawed").await;
}
