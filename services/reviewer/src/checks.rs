//! Runs all of a task's checks, the cheap ones first.

use std::sync::Arc;
use std::time::Duration;

use tenderbus_bus::Chunks;
use tenderbus_proto::{Body, Task};
use tenderbus_service::check::Objection::Broken;
use tenderbus_service::check::{Commands, Judgement, Matcher, Objection};
use tenderbus_service::config::Config;
use tokio::sync::Semaphore;

/// The pauses before a broken check is tried again. After the last try the task is held.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

/// How many checks without a command run at once. This bounds the large bodies in memory.
const COMMON_SLOTS: usize = 8;

pub(crate) struct Checks {
    matcher: Arc<Matcher>,
    commands: Commands,
    chunks: Chunks,
    common_slots: Semaphore,
}

impl Checks {
    pub fn new(config: &Config, chunks: Chunks) -> Self {
        Self {
            matcher: Arc::default(),
            commands: Commands::new(config),
            chunks,
            common_slots: Semaphore::new(COMMON_SLOTS),
        }
    }

    /// The judgement, if it needs no stored body, compilation, command or workspace.
    pub fn at_once(&self, task: &Task) -> Option<Judgement> {
        let check = task.spec.check.as_ref()?;
        let (output, equals) = (task.output.as_ref()?, check.equals.as_ref());
        let is_inline = output.blob.is_none() && equals.is_none_or(|it| it.blob.is_none());
        if !is_inline || !self.matcher.is_ready_for(check) {
            return None;
        }
        let judgement = self
            .matcher
            .judge(check, equals.map(|it| &*it.text), &output.text);
        let has_more = check.run.is_some() || !task.spec.workspace.is_empty();
        (judgement.is_err() || !has_more).then_some(judgement)
    }

    pub async fn run(&self, task: &Task) -> Judgement {
        for pause in RETRY_PAUSES {
            match self.run_once(task).await {
                Err(Broken(_)) => tokio::time::sleep(pause).await,
                judgement => return judgement,
            }
        }
        self.run_once(task).await
    }

    async fn run_once(&self, task: &Task) -> Judgement {
        let slots = self.commands.slots(task).unwrap_or(&self.common_slots);
        let _slot = slots.acquire().await;
        let output = self.text(task, task.output.as_ref()).await?;
        let output = Arc::new(output.unwrap_or_default());
        if let Some(check) = task.spec.check.clone() {
            let equals = self.text(task, check.equals.as_ref()).await?;
            let (matcher, output) = (Arc::clone(&self.matcher), Arc::clone(&output));
            let judge = move || matcher.judge(&check, equals.as_deref(), &output);
            let judgement = tokio::task::spawn_blocking(judge).await;
            judgement.map_err(|_| Broken("the check crashed".into()))??;
        }
        let diff = self.text(task, task.diff.as_deref()).await?;
        self.commands
            .judge(task, &output, &diff.unwrap_or_default())
            .await
    }

    async fn text(&self, task: &Task, body: Option<&Body>) -> Result<Option<String>, Objection> {
        let Some(body) = body else { return Ok(None) };
        let text = self.chunks.text(&task.account, body).await;
        text.map(Some).map_err(|error| Broken(error.to_string()))
    }
}
