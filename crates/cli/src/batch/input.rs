//! What the user asked to have done: a file and the flags that shape its rows.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tenderbus_client::{Client, Submission};
use tenderbus_core::admission;
use tenderbus_formats::table::column_name;
use tenderbus_formats::task_file::{Recipe, TaskFile};
use tenderbus_formats::{Fault, Field, Template, decode};
use tenderbus_proto::{Catalog, Money, Redo};
use tenderbus_service::Failure;

use super::out::OutFile;
use super::{attachments, default_name};
use crate::app::{App, dollars};
use crate::market::Market;
use crate::plan;
use crate::terminal::note;

/// The flags of `run` and `submit`.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct InputArgs {
    /// The batch's name [default: the file's path]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    batch: Option<String>,
    /// Do every failed row of the batch again
    #[arg(long)]
    retry: bool,
    /// Do every row of the batch again
    #[arg(long, conflicts_with = "retry")]
    fresh: bool,
    /// Make each prompt from its row, as in 'Sum up: {{text}}'
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    template: Option<String>,
    /// Read the template from a file
    #[arg(long, value_name = "FILE", conflicts_with = "template")]
    template_file: Option<PathBuf>,
    /// The column that holds the ids (with --prompt: the id itself)
    #[arg(long, value_name = "COLUMN")]
    id: Option<String>,
    /// A column that holds paths of files to attach (with --prompt: the path itself)
    #[arg(long, visible_alias = "files", value_name = "COLUMN")]
    attach: Vec<String>,
    /// A JSON Schema that each result must fit
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// The domain of rows that give none
    #[arg(long)]
    domain: Option<String>,
    /// The time that the rows have, such as 16h [default: 24h]
    #[arg(long, value_name = "DURATION")]
    deadline: Option<String>,
    /// Any other field, for rows that do not give it, such as max_cost=0.05
    #[arg(long, value_name = "FIELD=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// The most that the whole batch may spend, reruns included
    #[arg(long, value_name = "DOLLARS", value_parser = dollars)]
    budget: Option<Money>,
    /// Do only the first N rows, and write only those to --out
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// Write the results to a .csv, .tsv or .jsonl file, or their patches to a folder; a plan's, to any file
    #[arg(long, value_name = "PATH")]
    pub out: Option<PathBuf>,
    /// For a plan: a folder of text and PDF files that its steps may read
    #[arg(long, value_name = "FOLDER")]
    input: Option<PathBuf>,
    /// Forecast cost and time, and submit nothing
    #[arg(long)]
    pub dry_run: bool,
}

fn assignment(text: &str) -> Result<(String, String), Fault> {
    let parts = text
        .split_once('=')
        .map(|(name, value)| (column_name(name), value.to_owned()));
    parts.ok_or_else(|| Fault::new("write FIELD=VALUE, such as max_cost=0.05"))
}

/// Rows that have been read, and what is to become of them.
pub struct Input {
    /// Empty outside a batch.
    pub batch: String,
    pub file: TaskFile,
    pub redo: Redo,
    pub budget: Option<Money>,
    pub out: Option<OutFile>,
    /// What messages call the input.
    name: String,
    /// Where attachments are sought.
    pub folder: PathBuf,
    limit: usize,
}

impl InputArgs {
    /// Reads the plan in the `bytes` of the file at `path`.
    pub fn read_plan(self, app: &App, path: &Path, bytes: &[u8]) -> Result<plan::Job, Failure> {
        let for_rows = [
            self.template.is_some(),
            self.template_file.is_some(),
            self.schema.is_some(),
            self.domain.is_some(),
            self.limit.is_some(),
            !self.attach.is_empty(),
        ];
        if for_rows.contains(&true) {
            return Err(Failure::bad_input(
                "--template, --schema, --domain, --limit and --attach are for rows of tasks, not for a plan",
            ));
        }
        let mut file = plan::parse(path, bytes)?;
        for (name, text) in self.recipe()?.defaults {
            let terms = file.task.terms.get_or_insert_default();
            tenderbus_formats::terms::set(terms, &Field::plain(&name, &text))
                .map_err(Failure::bad_input)?;
        }
        if self.id.is_some() || file.task.id.is_empty() {
            let stem = path.file_stem().filter(|stem| *stem != "-");
            let stem = stem.map_or("plan".into(), |stem| stem.to_string_lossy().into());
            file.task.id = self.id.clone().unwrap_or(stem);
        }
        let Input { redo, budget, .. } = self.input(TaskFile::default());
        let batch = self.batch.unwrap_or_else(|| default_name(app, path));
        Ok(plan::Job {
            file,
            path: path.into(),
            submission: Submission {
                batch,
                redo,
                budget,
                trace: traceparent(),
                ..Submission::default()
            },
            input: self.input,
            out: self.out,
            is_dry: self.dry_run,
        })
    }

    /// Reads the tasks in the `bytes` of the file at `path`.
    pub async fn read_file(self, app: &App, path: &Path, bytes: Vec<u8>) -> Result<Input, Failure> {
        self.refuse_folder()?;
        let recipe = Recipe {
            template: self.template()?,
            id_column: self.id.as_deref().map(column_name),
            file_columns: self.attach.iter().map(|name| column_name(name)).collect(),
            keep_cells: self.out.as_deref().is_some_and(OutFile::is_table),
            ..self.recipe()?
        };
        let file = TaskFile::read(path, &bytes, &recipe);
        for name in &file.shadowed {
            note(format_args!(
                "note: beside a template, the column {name:?} is data; --set {name}=... sets that field"
            ));
        }
        for name in &file.unused {
            note(format_args!(
                "note: the column {name:?} is no field of a task, so no agent sees it; --template can use it"
            ));
        }
        let out = self
            .out
            .as_deref()
            .map(|out| OutFile::new(out, Some(path), &bytes));
        let input = Input {
            batch: self
                .batch
                .clone()
                .unwrap_or_else(|| default_name(app, path)),
            out: out.transpose()?,
            name: if path == Path::new("-") {
                "stdin".into()
            } else {
                path.display().to_string()
            },
            folder: path.parent().unwrap_or(path).into(),
            ..self.input(file)
        };
        input.unless_broken(app).await
    }

    /// Makes the one task of `--prompt`.
    pub async fn read_prompt(self, app: &App, prompt: &str) -> Result<Input, Failure> {
        self.refuse_folder()?;
        if self.budget.is_some() && self.batch.is_none() {
            return Err(Failure::bad_input(
                "--budget caps a batch; name one with --batch, or use --set max_cost=DOLLARS",
            ));
        }
        let id = self
            .id
            .clone()
            .unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let files = serde_json::to_string(&self.attach)?;
        let fields = [("id", id.as_str()), ("prompt", prompt), ("files", &files)];
        let file = TaskFile::single(
            &fields.map(|(name, text)| Field::plain(name, text)),
            &self.recipe()?,
        );
        let out = self.out.as_deref().map(|out| OutFile::new(out, None, &[]));
        Input {
            out: out.transpose()?,
            ..self.input(file)
        }
        .unless_broken(app)
        .await
    }

    fn refuse_folder(&self) -> Result<(), Failure> {
        let refusal = |_| {
            Err(Failure::bad_input(
                "--input is for a plan; a task takes files with --attach",
            ))
        };
        self.input.as_ref().map_or(Ok(()), refusal)
    }

    fn input(&self, file: TaskFile) -> Input {
        Input {
            batch: self.batch.clone().unwrap_or_default(),
            file,
            redo: match (self.fresh, self.retry) {
                (true, _) => Redo::All,
                (_, true) => Redo::Failed,
                _ => Redo::Untried,
            },
            budget: self.budget,
            out: None,
            name: "--prompt".into(),
            folder: PathBuf::new(),
            limit: self.limit.map_or(usize::MAX, |rows| rows as usize),
        }
    }

    fn recipe(&self) -> Result<Recipe, Failure> {
        let schema = self.schema.as_deref().map(read_text).transpose()?;
        let flags = [
            ("schema", schema),
            ("domain", self.domain.clone()),
            ("deadline", self.deadline.clone()),
        ];
        let given = flags
            .into_iter()
            .filter_map(|(name, text)| Some((name.to_owned(), text?)));
        let recipe = Recipe {
            defaults: given.chain(self.set.clone()).collect(),
            ..Recipe::default()
        };
        recipe.check_defaults().map_err(Failure::bad_input)?;
        Ok(recipe)
    }

    fn template(&self) -> Result<Option<Template>, Failure> {
        let in_file = self.template_file.as_deref().map(read_text).transpose()?;
        let text = in_file
            .as_deref()
            .map(str::trim_end)
            .or(self.template.as_deref());
        text.map(Template::parse)
            .transpose()
            .map_err(Failure::bad_input)
    }
}

impl Input {
    /// Refuses the whole file unless the market would take every row.
    pub fn validate(&mut self, catalog: &Catalog) -> Result<(), Failure> {
        self.file
            .examine(|task, _| admission::validate(task, catalog));
        self.file.verdict(&self.name).map_err(Failure::bad_input)
    }

    /// Drops the rows beyond `--limit`.
    pub fn apply_limit(&mut self) {
        self.file.tasks.truncate(self.limit);
        self.file.origins.truncate(self.limit);
    }

    /// Stores the attachments, and hands over the tasks.
    pub async fn take_submission(
        &mut self,
        client: &Client,
        wait: bool,
    ) -> Result<Submission, Failure> {
        self.apply_limit();
        attachments::upload(client, &mut self.file, &self.folder).await?;
        Ok(Submission {
            batch: self.batch.clone(),
            tasks: std::mem::take(&mut self.file.tasks),
            redo: self.redo,
            budget: self.budget,
            wait,
            trace: traceparent(),
        })
    }

    /// A file that is already known to be bad is refused without waiting for a market, and still
    /// with all of its faults at once.
    async fn unless_broken(mut self, app: &App) -> Result<Self, Failure> {
        self.file
            .examine(|task, origin| attachments::describe(task, origin, &self.folder));
        if self.file.is_sound() {
            let has_workspace = self
                .file
                .tasks
                .iter()
                .any(|task| !task.workspace.is_empty());
            if let Some(out) = self
                .out
                .as_ref()
                .filter(|out| out.is_for_patches() && !has_workspace)
            {
                return Err(Failure::bad_input(format!(
                    "--out {} is a folder, for patches, and no row has a workspace; name a .csv or .jsonl file",
                    out.path.display()
                )));
            }
            return Ok(self);
        }
        let overview = match Market::join_if_running(app).await {
            Some(market) => market.client.overview().await.ok(),
            None => None,
        };
        let catalog = match overview {
            Some(overview) => overview.catalog,
            None => app.config()?.catalog(),
        };
        self.validate(&catalog).map(|()| self)
    }
}

/// The trace that this command runs in, or empty.
fn traceparent() -> String {
    std::env::var("TRACEPARENT").unwrap_or_default()
}

/// The file at `path`, or stdin if that is `-`.
pub fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    let mut piped = Vec::new();
    let bytes = if path == Path::new("-") {
        io::stdin().read_to_end(&mut piped).map(|_| piped)
    } else {
        fs::read(path)
    };
    bytes.map_err(|error| Failure::bad_input(format!("cannot read {}: {error}", path.display())))
}

fn read_text(path: &Path) -> Result<String, Failure> {
    let fault = |problem: &dyn std::fmt::Display| {
        Failure::bad_input(format!("{}: {problem}", path.display()))
    };
    let text = String::from(decode(&read(path)?).map_err(|problem| fault(&problem))?);
    if text.trim().is_empty() {
        Err(fault(&"the file is empty"))
    } else {
        Ok(text)
    }
}
