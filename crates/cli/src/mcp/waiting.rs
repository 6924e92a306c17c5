//! Waiting for a task for part of one call, and telling the client how it is going.

use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use tenderbus_client::{Client, Error};
use tenderbus_proto::{State, Target, Task};
use tokio::time::{Instant, sleep_until, timeout_at};

/// Clients commonly give up on a call after 60 seconds.
const LONGEST_WAIT: Duration = Duration::from_secs(50);
/// The pause between looks starts short, for quick work, and then grows.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LAST_PAUSE: Duration = Duration::from_millis(500);
/// Some clients restart their timeout at each notice of progress.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);

/// One call to a tool.
pub struct Call {
    context: RequestContext<RoleServer>,
    started: Instant,
    patience: Duration,
}

impl Call {
    pub fn new(context: RequestContext<RoleServer>, patience: impl Into<Duration>) -> Self {
        Self {
            context,
            started: Instant::now(),
            patience: LONGEST_WAIT.min(patience.into()),
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.context.ct.is_cancelled()
    }

    /// Awaits `step`, unless that outlasts the longest call.
    pub async fn within_limit<T>(&self, step: impl Future<Output = T>) -> Option<T> {
        timeout_at(self.started + LONGEST_WAIT, step).await.ok()
    }

    /// The record once it has settled, or as it is when the call runs out of time or is cancelled.
    pub async fn wait_for(&self, client: &Client, target: &Target) -> Result<Task, Error> {
        let (deadline, mut pause) = (self.started + self.patience, FIRST_PAUSE);
        let (mut told, mut told_at) = (String::new(), self.started);
        loop {
            let task = client.task(target.clone()).await?;
            let is_settled = task.state().is_final() || task.state() == State::Held;
            if is_settled || self.is_cancelled() || Instant::now() >= deadline {
                return Ok(task);
            }
            let standing = standing(&task);
            if standing != told || told_at.elapsed() >= LONGEST_SILENCE {
                self.tell(&standing).await;
                (told, told_at) = (standing, Instant::now());
            }
            let next_look = sleep_until(deadline.min(Instant::now() + pause));
            self.context.ct.run_until_cancelled(next_look).await;
            pause = LAST_PAUSE.min(pause * 2);
        }
    }

    /// Progress must grow with each notice, and a task has no measure of it but time.
    async fn tell(&self, message: &str) {
        if let Some(token) = self.context.meta.get_progress_token() {
            let notice =
                ProgressNotificationParam::new(token, self.started.elapsed().as_secs_f64());
            let _ = self
                .context
                .peer
                .notify_progress(notice.with_message(message))
                .await;
        }
    }
}

fn standing(task: &Task) -> String {
    let (id, state) = (&task.spec.id, task.state().name());
    match (&task.run, task.agent()) {
        (Some(run), _) => format!("{id}: {} steps have started", run.started.len()),
        (_, Some(agent)) if task.state() == State::Working => format!("{id}: {agent} is {state}"),
        _ => format!("{id}: {state}"),
    }
}
