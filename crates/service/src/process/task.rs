//! What agents and checks alike are told about their task.

use std::path::{Path, PathBuf};

use tenderbus_proto::Money;

use super::{Command, Runner};

/// A command from the config, to be run for one attempt at a task.
#[derive(Clone, Copy, Debug)]
pub struct TaskCommand<'a> {
    /// The program and its arguments.
    pub words: &'a [String],
    /// The config's folder.
    pub home: &'a Path,
    /// The copy of the task's workspace, if it has one.
    pub workspace: Option<&'a Path>,
    /// The task's id.
    pub id: &'a str,
    /// The task's domain.
    pub domain: &'a str,
    /// From 1.
    pub attempt: u32,
    /// The most that may be spent.
    pub max_cost: Option<Money>,
    /// Why the last attempt failed, or empty.
    pub previous_note: &'a str,
}

impl TaskCommand<'_> {
    /// The command, with its folder and variables set.
    pub fn build(&self, runner: &Runner) -> Command {
        let mut words = self.words.iter();
        let mut command = runner.command(self.program(words.next().map_or("", String::as_str)));
        command.args(words.map(|word| self.argument(word)));
        command.current_dir(self.workspace.unwrap_or(self.home));
        command.env("PWD", self.workspace.unwrap_or(self.home));
        command.env("TENDERBUS_CONFIG_DIR", self.home);

        let max_cost = self.max_cost.map(|cost| cost.dollars().to_string());
        let variables = [
            ("TENDERBUS_TASK_ID", self.id),
            ("TENDERBUS_DOMAIN", self.domain),
            ("TENDERBUS_ATTEMPT", &self.attempt.to_string()),
            ("TENDERBUS_MAX_COST", &max_cost.unwrap_or_default()),
            ("TENDERBUS_PREVIOUS_NOTE", self.previous_note),
        ];
        // The environment cannot hold a NUL.
        command.envs(variables.map(|(name, value)| (name, value.replace('\0', ""))));
        command
    }

    /// Made absolute, since platforms disagree on which folder a relative program is sought in.
    fn program(&self, word: &str) -> PathBuf {
        if !word.contains('/') {
            return word.into();
        }
        let in_workspace = self.workspace.map(|folder| folder.join(word));
        let in_workspace = in_workspace.filter(|path| path.exists());
        let path = in_workspace.unwrap_or_else(|| self.home.join(word));
        path.components().collect()
    }

    /// Lets `["python3", "agent.py"]` find a script beside the config when it runs in a workspace.
    fn argument(&self, word: &str) -> PathBuf {
        let beside_config = |workspace: &Path| {
            let path = self.home.join(word);
            let is_script = self.words.get(1).is_some_and(|first| first == word);
            (is_script && path.is_file() && !workspace.join(word).exists()).then_some(path)
        };
        let script = self.workspace.and_then(beside_config);
        script.unwrap_or_else(|| word.into())
    }
}
