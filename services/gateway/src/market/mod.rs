//! The market itself, as JSON and as gRPC. What both do beyond calling the client is here.

mod footprint;
pub mod grpc;
pub mod json;

use std::time::Duration;

use tenderbus_client::{News, Submission, Update, Updates};
use tenderbus_proto::{Follow, Money, Overview, State, Target, Task, TaskSpec};

use crate::door::Caller;
use crate::error::{Error, Result};
use crate::grant;

/// How long a request that has had its answer is given to end, before it is shown as it is.
const SETTLING: (u32, Duration) = (100, Duration::from_millis(10));

impl Caller {
    /// Submits tasks on the key's terms. If it refuses any, none is submitted.
    fn submit_all(&self, mut submission: Submission) -> Result<Updates> {
        for spec in &mut submission.tasks {
            grant::apply(&self.key, spec)?;
        }
        submission.trace.clone_from(&self.trace);
        Ok(self.client().submit_all(submission))
    }

    /// One task's record once it is durable or, if `wait`, once it has ended or is held.
    async fn submit(&self, mut spec: TaskSpec, wait: bool) -> Result<Task> {
        if spec.id.is_empty() {
            spec.id = uuid::Uuid::new_v4().to_string();
        }
        let target = Target::in_batch(&spec.id, "");
        if !self.trace.is_empty() {
            self.submit_traced(spec, wait).await?;
            return self.task(target).await;
        }
        grant::apply(&self.key, &mut spec)?;
        if wait {
            let task = self.until_shutdown(self.client().run(spec)).await??;
            return self.with_texts(task).await;
        }
        match self.client().submit_for_record(spec).await? {
            Some(task) => Ok(task),
            None => self.task(target).await,
        }
    }

    /// The next news of a submission. Its records may be thousands, so their texts are not fetched.
    async fn news(&self, updates: &mut Updates) -> Result<Option<Vec<Update>>> {
        Ok(self.until_shutdown(updates.next()).await?.transpose()?)
    }

    /// An answer reaches its caller a moment before the market has booked it, and a caller that
    /// asks at once should not see that.
    async fn task(&self, target: Target) -> Result<Task> {
        let (tries, pause) = SETTLING;
        let mut task = self.client().task(target.clone()).await?;
        for _ in 0..tries {
            let is_open = task
                .spec
                .relay
                .as_ref()
                .and_then(|it| self.gateway.switchboard.is_open(it));
            if is_open != Some(false) || task.state() != State::Working {
                break;
            }
            tokio::time::sleep(pause).await;
            task = self.client().task(target.clone()).await?;
        }
        self.with_texts(task).await
    }

    /// Only a submission can carry a trace.
    async fn submit_traced(&self, spec: TaskSpec, wait: bool) -> Result<()> {
        let mut updates = self.submit_all(Submission {
            tasks: vec![spec],
            wait,
            ..Submission::default()
        })?;
        while let Some(update) = self.until_shutdown(updates.next_one()).await? {
            if let News::Accepted(receipt) = update?.news
                && let Some(refusal) = receipt.refusal
            {
                return Err(tenderbus_client::Error::Refused(refusal).into());
            }
        }
        Ok(())
    }

    async fn feedback(&self, target: Target, passed: bool) -> Result<Task> {
        self.task(target.clone()).await?;
        self.with_texts(self.client().feedback(target, passed).await?)
            .await
    }

    async fn with_texts(&self, mut task: Task) -> Result<Task> {
        self.client().fetch_texts(&mut task).await?;
        Ok(task)
    }

    /// A key that could fill its own wallet would have no budget.
    async fn fund(&self, wallet: String, amount: Money, key: Option<String>) -> Result<Overview> {
        if !self.key.is_operator {
            return Err(Error::forbidden(
                "only the operator's key may fund a wallet",
            ));
        }
        let key = key.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        Ok(self.client().deposit_once(wallet, amount, key).await?)
    }

    /// Where following begins: after the entry that is named, or else now.
    async fn follow_from(&self, after: Option<u64>) -> Result<Follow> {
        let after = match after {
            Some(after) => after,
            None => self.client().overview().await?.position,
        };
        Ok(Follow {
            after,
            ..Follow::default()
        })
    }
}
