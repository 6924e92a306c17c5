//! The compose stacks of `deploy/`, each under a project name and on ports of its own.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Duration;

use crate::{Api, Process, Sandbox, binary, free_port, repository, until};

/// The image that `make test-image` builds.
pub const IMAGE: (&str, &str) = ("tenderbus", "test");

const DASHBOARD_PORT: &str = "TENDERBUS_DASHBOARD_PORT";

/// A running stack. Dropping it removes its containers and volumes.
pub struct Stack {
    /// A folder from which `tenderbus` reaches the stack.
    pub host: Sandbox,
    project: String,
    settings: Vec<(&'static str, String)>,
}

/// Runs `docker` and returns what it prints.
pub async fn docker(args: &[&str]) -> String {
    Process::start(Command::new("docker").args(args))
        .finish()
        .await
        .exited(0)
        .stdout
}

impl Stack {
    /// Starts the `single` or `cluster` stack, with the sample market unless `config` replaces it.
    pub async fn up(kind: &str, config: Option<&str>) -> Self {
        let stack = Self::new(kind, config);
        stack.compose(&["up", "--detach"]).await;
        stack
    }

    /// A stack that has yet to be started.
    pub fn new(kind: &str, config: Option<&str>) -> Self {
        let (host, port) = (Sandbox::empty(), free_port());
        let project = format!("tenderbus-test-{}-{port}", std::process::id());
        let mut settings = vec![
            ("COMPOSE_PROJECT_NAME", project.clone()),
            ("COMPOSE_HTTP_TIMEOUT", "600".to_owned()),
            ("TENDERBUS_STACK", kind.to_owned()),
            ("TENDERBUS_IMAGE", format!("{}:{}", IMAGE.0, IMAGE.1)),
            ("TENDERBUS_BIN", binary("tenderbus").display().to_string()),
            ("TENDERBUS_DATA", host.data().display().to_string()),
            ("TENDERBUS_PORT", port.to_string()),
            ("TENDERBUS_API_PORT", free_port().to_string()),
            (DASHBOARD_PORT, free_port().to_string()),
            ("TENDERBUS_PORT_2", free_port().to_string()),
            ("TENDERBUS_PORT_3", free_port().to_string()),
        ];
        if let Some(config) = config {
            for path in [
                host.write("market/tenderbus.toml", config),
                host.path("market"),
            ] {
                fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
            }
            settings.push((
                "TENDERBUS_MARKET",
                host.path("market").display().to_string(),
            ));
        }
        Self {
            host,
            project,
            settings,
        }
    }

    /// The dashboard, on the port that the stack publishes, with the operator's key.
    pub async fn dashboard(&self) -> Api {
        let port = self.settings.iter().find(|it| it.0 == DASHBOARD_PORT);
        let url = format!("http://127.0.0.1:{}", port.unwrap().1);
        Api::new(url, self.host.api().await.key)
    }

    /// Runs `scripts/compose`, and returns what it prints.
    pub async fn compose(&self, args: &[&str]) -> String {
        // Some storage drivers take many seconds for each container.
        let compose = Process::start(&mut self.command(args));
        compose
            .finish_within(Duration::from_secs(900))
            .await
            .exited(0)
            .stdout
    }

    /// The ids of a service's running containers, or with `""` of all.
    pub async fn containers(&self, service: &str) -> Vec<String> {
        let project = format!("label=com.docker.compose.project={}", self.project);
        let equals = if service.is_empty() { "" } else { "=" };
        let service = format!("label=com.docker.compose.service{equals}{service}");
        let listed = docker(&["ps", "--quiet", "--filter", &project, "--filter", &service]).await;
        listed.lines().map(str::to_owned).collect()
    }

    /// The name of the stack's network.
    pub fn network(&self) -> String {
        format!("{}_default", self.project)
    }

    /// Waits until every container passes its health check.
    pub async fn healthy(&self) {
        for container in self.containers("").await {
            let inspect = [
                "inspect",
                "--format",
                "{{.State.Health.Status}}",
                &container,
            ];
            until("a healthy container", async || {
                docker(&inspect).await.trim() == "healthy"
            })
            .await;
        }
    }

    /// Scales an agent's service, and waits until the market counts that many instances.
    pub async fn scale(&self, agent: &str, count: usize) {
        self.compose(&["up", "--detach", "--scale", &format!("{agent}={count}")])
            .await;
        until("the pool's size", async || {
            let agents = self.host.tenderbus(&["agents", "--json"]).await.json();
            agents
                .iter()
                .any(|pool| pool["name"] == agent && pool["instances"] == count)
        })
        .await;
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self
            .host
            .program(repository().join("scripts/compose"), args);
        command.envs(self.settings.iter().cloned());
        command
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self
                .command(&["logs", "--no-color", "--tail", "25"])
                .status();
        }
        // A paused container cannot be removed.
        let _ = self.command(&["unpause"]).output();
        let _ = self
            .command(&["down", "--volumes", "--timeout", "0"])
            .output();
    }
}
