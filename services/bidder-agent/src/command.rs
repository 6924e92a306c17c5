//! An agent that runs a program.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::Arc;

use futures::future::OptionFuture;
use serde_json::Value;
use tenderbus_client::bidder::{Delivery, File, Job, Meter, Outcome, Setback};
use tenderbus_proto::limits::MAX_BODY;
use tenderbus_proto::{Award, Ending, Money};
use tenderbus_service::config::{AgentConfig, CommandConfig, ResultPointers};
use tenderbus_service::process::{
    Command, End, Finished, Folder, Keep, Limits, NotRun, TRY_AGAIN, TaskCommand,
};
use tenderbus_service::workspace::{self, Checkout};

use crate::brief;
use crate::tools::Shelf;
use crate::workshop::Workshop;

/// Linux refuses to start a program with a variable of more than 128 KiB.
const MAX_VARIABLE: usize = 100 << 10;

pub(crate) struct Program {
    pub config: CommandConfig,
    pub key: Option<String>,
    pub workshop: Arc<Workshop>,
}

impl Program {
    pub async fn work(&self, agent: &AgentConfig, mut job: Job, meter: &mut Meter) -> Outcome {
        let files_read = Shelf::unpack(&mut job.files)?;
        let outcome = self.attempt(agent, job, meter).await;
        let outcome = outcome.map(|delivery| Delivery {
            files_read,
            ..delivery
        });
        outcome.map_err(|mut setback| {
            if let Some(key) = &self.key {
                setback.note = setback.note.replace(key, "[key]");
            }
            setback
        })
    }

    async fn attempt(&self, agent: &AgentConfig, job: Job, meter: &mut Meter) -> Outcome {
        let checkout = self.checkout(&job).await?;
        let mut command = self.command(agent, &job.award, checkout.as_ref().map(Checkout::path));
        let files = self.lay_out(job.files).await.map_err(|error| {
            Setback::new(
                Ending::TryAgain,
                format!("cannot write the attachments: {error}"),
            )
        })?;
        command.env(
            "TENDERBUS_FILES",
            files.as_ref().map_or(Path::new(""), Folder::path),
        );

        let issuing = job.children.map(|it| self.workshop.delegation.issue(it));
        let pass = OptionFuture::from(issuing)
            .await
            .transpose()
            .map_err(|error| {
                Setback::new(
                    Ending::TryAgain,
                    format!("cannot listen on loopback: {error}"),
                )
            })?;
        command.envs(pass.iter().flat_map(|pass| pass.variables()));

        let prompt = brief::prompt(job.prompt, job.rework.as_ref());
        let limits = Limits {
            timeout: agent.timeout.into(),
            stdout: Keep::UpTo(MAX_BODY),
        };
        let finished = self
            .workshop
            .runner
            .run(&mut command, prompt.as_bytes(), limits)
            .await;
        let output = read(
            finished.map_err(not_run)?,
            self.config.result.as_ref(),
            meter,
        )?;
        let is_blank = output.trim().is_empty();
        match checkout {
            None if is_blank => Err(Setback::failed("it exited 0, but its output is empty")),
            None => Ok(output.into()),
            Some(checkout) => Ok(Delivery {
                diff: Some(checkout.diff().await.map_err(workspace_setback)?),
                output: if is_blank {
                    "See the diff.".into()
                } else {
                    output
                },
                ..Delivery::default()
            }),
        }
    }

    async fn checkout(&self, job: &Job) -> Result<Option<Checkout>, Setback> {
        if job.award.workspace.is_empty() {
            return Ok(None);
        }
        let edits = job.rework.as_ref().and_then(|it| it.diff.as_deref());
        let checkout = self
            .workshop
            .workspaces
            .checkout(&job.award.workspace, edits);
        checkout.await.map(Some).map_err(workspace_setback)
    }

    fn command(&self, agent: &AgentConfig, award: &Award, workspace: Option<&Path>) -> Command {
        let task = TaskCommand {
            words: &self.config.command,
            home: &self.workshop.home,
            workspace,
            id: &award.name.id,
            domain: &award.domain,
            attempt: award.attempt,
            max_cost: award.max_cost,
            previous_note: &award.previous_note,
        };
        let mut command = task.build(&self.workshop.runner);
        let texts = [
            (
                "TENDERBUS_SYSTEM",
                agent.system.as_deref().unwrap_or_default(),
            ),
            ("TENDERBUS_SCHEMA", &award.schema),
        ];
        command.envs(
            texts
                .into_iter()
                .filter(|(_, text)| text.len() <= MAX_VARIABLE),
        );
        command.envs(self.config.api_key_env.as_ref().zip(self.key.as_ref()));
        command
    }

    /// Writes the attachments to a folder of their own.
    async fn lay_out(&self, files: Vec<File>) -> io::Result<Option<Folder>> {
        if files.is_empty() {
            return Ok(None);
        }
        let folder = self.workshop.runner.folder().await?;
        let mut taken = BTreeSet::new();
        for file in files {
            let name = file_name(&file.name, &mut taken);
            tokio::fs::write(folder.path().join(name), file.bytes).await?;
        }
        Ok(Some(folder))
    }
}

/// A name that stays inside its folder, and that no earlier file has.
fn file_name(wanted: &str, taken: &mut BTreeSet<String>) -> String {
    const LONGEST: usize = 200;
    let end = wanted.get(wanted.ceil_char_boundary(wanted.len().saturating_sub(LONGEST))..);
    let safe = end
        .unwrap_or_default()
        .replace(|c: char| c == '/' || c.is_control(), "_");
    let mut name = safe.clone();
    let mut copies = 1;
    while matches!(&*name, "" | "." | "..") || !taken.insert(name.clone()) {
        copies += 1;
        name = format!("{copies}-{safe}");
    }
    name
}

/// The output of a command that succeeded. A cost that it reports is noted in any case.
fn read(
    finished: Finished,
    pointers: Option<&ResultPointers>,
    meter: &mut Meter,
) -> Result<String, Setback> {
    let report = pointers.and_then(|_| last_json(&finished.stdout));
    let part = |pointer: &Option<String>| report.as_ref()?.pointer(pointer.as_ref()?);
    let no_pointers = ResultPointers::default();
    let ResultPointers {
        output,
        cost,
        error,
    } = pointers.unwrap_or(&no_pointers);
    if let Some(cost) = part(cost).and_then(dollars) {
        meter.report(cost);
    }

    let complaint = match finished.end {
        end if end.code() != Some(0) => end.to_string(),
        _ if pointers.is_some() && report.is_none() => "it printed no JSON".into(),
        _ if part(error).is_some_and(marks_error) => "it reported an error".into(),
        _ => match (output, part(output)) {
            (None, _) => {
                let text = String::from_utf8(finished.stdout);
                return text.map_err(|_| Setback::failed("its output is not UTF-8"));
            }
            (Some(pointer), None | Some(Value::Null)) => format!("its JSON has no {pointer}"),
            (_, Some(Value::String(text))) => return Ok(text.clone()),
            (_, Some(other)) => return Ok(other.to_string()),
        },
    };
    let ending = match (finished.end, finished.end.code()) {
        // With no code it was killed from outside, which says nothing about its skill.
        (End::Exited(_), Some(TRY_AGAIN) | None) => Ending::TryAgain,
        _ => Ending::Failed,
    };
    let note = format!("{complaint}: {}", finished.last_words());
    Err(Setback::new(ending, note.trim_end_matches([':', ' '])))
}

/// All of the output, or its last line for a program that streams JSON Lines.
fn last_json(stdout: &[u8]) -> Option<Value> {
    let last_line = stdout.trim_ascii().rsplit(|&byte| byte == b'\n').next()?;
    [stdout, last_line]
        .into_iter()
        .find_map(|json| serde_json::from_slice(json).ok())
}

fn dollars(value: &Value) -> Option<Money> {
    let amount = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
    Money::from_dollars(amount).ok()
}

fn marks_error(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(code) => code.as_f64() != Some(0.0),
        Value::String(message) => !message.is_empty(),
        Value::Array(errors) => !errors.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

fn not_run(error: NotRun) -> Setback {
    let ending = if error.is_lasting() {
        Ending::Broken
    } else {
        Ending::TryAgain
    };
    Setback::new(ending, error)
}

fn workspace_setback(error: workspace::Error) -> Setback {
    match error {
        workspace::Error::BadEdits(why) => Setback::failed(why),
        // The task is tried again, and the agent's circuit stays closed for its other tasks.
        other => Setback::new(Ending::Rejected, other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attachments_stay_in_their_folder_and_apart() {
        let mut taken = BTreeSet::new();
        let names = ["a.png", "a.png", "../b", "..", "c\0"].map(|it| file_name(it, &mut taken));
        assert_eq!(names, ["a.png", "2-a.png", ".._b", "2-..", "c_"]);
    }
}
