//! The check commands of the config, and the workspaces that they run in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::config::{CheckConfig, Config};
use crate::process::{Command, Keep, Limits, Runner, TRY_AGAIN, TaskCommand};
use crate::workspace::{self, Checkout, Workspaces};
use tenderbus_proto::Task;
use tokio::sync::Semaphore;

use super::objection::Objection::{Broken, Fail};
use super::objection::{Judgement, Objection};

/// What a shell exits with when it cannot run a command, or cannot find it.
const NOT_EXECUTABLE: i32 = 126;
const NOT_FOUND: i32 = 127;

/// The `[check.NAME]` commands of one config.
pub struct Commands {
    home: PathBuf,
    runner: Runner,
    workspaces: Workspaces,
    named: BTreeMap<String, (CheckConfig, Semaphore)>,
}

/// A check command that is ready to run.
struct Prepared<'a> {
    name: &'a str,
    command: Command,
    limits: Limits,
}

impl Commands {
    /// Nothing is started yet.
    pub fn new(config: &Config) -> Self {
        let runner = Runner::new(config);
        let with_slots = |(name, check): (&String, &CheckConfig)| {
            (
                name.clone(),
                (check.clone(), Semaphore::new(check.slots as usize)),
            )
        };
        Self {
            home: config.folder.clone(),
            workspaces: Workspaces::new(config, runner.clone()),
            named: config.checks.iter().map(with_slots).collect(),
            runner,
        }
    }

    /// The slots of the command that `task` names, if it names a known one.
    pub fn slots(&self, task: &Task) -> Option<&Semaphore> {
        self.named.get(name(task)?).map(|(_, slots)| slots)
    }

    /// Applies the edits of a task with a workspace, and runs the command that the task names.
    pub async fn judge(&self, task: &Task, output: &str, diff: &str) -> Judgement {
        let checkout = match task.spec.workspace.as_str() {
            "" => None,
            name => Some(self.workspaces.checkout_before(name, diff).await?),
        };
        // The program is found before the edits are made, so that they cannot plant one.
        let folder = checkout.as_ref().map(Checkout::path);
        let check = name(task).map(|name| self.prepare(name, task, folder));
        if let Some(checkout) = &checkout {
            checkout.apply(diff).await?;
        }
        match check.transpose()? {
            Some(check) => self.run(check, output).await,
            None => Ok(()),
        }
    }

    fn prepare<'a>(
        &self,
        name: &'a str,
        task: &Task,
        workspace: Option<&Path>,
    ) -> Result<Prepared<'a>, Objection> {
        let unknown = || Broken(format!("the config here has no [check.{name}]"));
        let (check, _) = self.named.get(name).ok_or_else(unknown)?;
        let command = TaskCommand {
            words: &check.command,
            home: &self.home,
            workspace,
            id: &task.spec.id,
            domain: &task.spec.domain,
            attempt: task.attempts.len() as u32,
            max_cost: task.spec.terms.as_ref().and_then(|terms| terms.max_cost),
            previous_note: task.previous_note(),
        };
        Ok(Prepared {
            name,
            command: command.build(&self.runner),
            limits: Limits {
                timeout: check.timeout.into(),
                stdout: Keep::Tail,
            },
        })
    }

    async fn run(&self, check: Prepared<'_>, output: &str) -> Judgement {
        let Prepared {
            name,
            mut command,
            limits,
        } = check;
        let finished = self
            .runner
            .run(&mut command, output.as_bytes(), limits)
            .await;
        let finished = finished.map_err(|error| Broken(format!("{name}: {error}")))?;

        let (end, words) = (finished.end, finished.last_words());
        let in_full = format!("{name}: {end}\n{words}").trim_end().to_owned();
        match end.code() {
            Some(0) => Ok(()),
            Some(TRY_AGAIN | NOT_EXECUTABLE | NOT_FOUND) => Err(Broken(in_full)),
            Some(_) if !words.is_empty() => Err(Fail(format!("{name}: {words}"))),
            _ => Err(Fail(in_full)),
        }
    }
}

impl From<workspace::Error> for Objection {
    fn from(error: workspace::Error) -> Self {
        match error {
            workspace::Error::BadEdits(why) => Fail(why),
            other => Broken(other.to_string()),
        }
    }
}

fn name(task: &Task) -> Option<&str> {
    task.spec.check.as_ref()?.run.as_deref()
}
