//! One row's fields, made into a task by a recipe.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use tenderbus_proto::{Message, TaskSpec};
use xxhash_rust::xxh3::xxh3_64;

use super::Recipe;
use crate::{Fault, Field, task, template, vote};

/// Fields whose names are also everyday column titles. Under a template such a column is data: an
/// invoice's `value` or `deadline` must not steer the auction.
const EVERYDAY_NAMES: [&str; 13] = [
    "agent", "assign", "auction", "deadline", "parent", "payer", "priority", "prompt", "review",
    "role", "rule", "value", "weights",
];

type Read = Result<(TaskSpec, Vec<PathBuf>), Fault>;

pub(super) struct RowReader<'r> {
    recipe: &'r Recipe,
    field_names: Vec<&'static str>,
    template_columns: BTreeSet<&'r str>,
    /// How often each content has been seen in a row with no id.
    repeats: HashMap<u64, u32>,
    valid_schemas: HashSet<String>,
    shadowed: BTreeSet<String>,
}

impl<'r> RowReader<'r> {
    pub fn new(recipe: &'r Recipe) -> Self {
        Self {
            recipe,
            field_names: task::names(),
            template_columns: recipe.template.iter().flat_map(|t| t.columns()).collect(),
            repeats: HashMap::new(),
            valid_schemas: HashSet::new(),
            shadowed: BTreeSet::new(),
        }
    }

    pub fn into_shadowed(self) -> Vec<String> {
        self.shadowed.into_iter().collect()
    }

    /// The row's task, with a derived id if it has none, and the paths of its attachments.
    pub fn task_with_id(&mut self, row: &[Field<'_>]) -> Read {
        let (mut task, files) = self.task(row)?;
        if task.id.is_empty() {
            task.id = self.derived_id(row, &task, &files)?;
        }
        Ok((task, files))
    }

    pub fn task(&mut self, row: &[Field<'_>]) -> Read {
        if self.recipe.template.is_none() && vote::is_vote(row) {
            return Ok((vote::from_fields(row, &self.recipe.defaults)?, Vec::new()));
        }
        let mut task = TaskSpec::default();
        self.set_defaults(&mut task, row)?;
        self.set_own_fields(&mut task, row)?;
        let files = self.files(row)?;
        if let Some(template) = &self.recipe.template {
            task.prompt = template.render(row)?.into();
            if self.template_columns.is_empty() && files.is_empty() {
                return Err(Fault::new(
                    "the template uses nothing of this row; name a column in it, as in {{text}}",
                ));
            }
        }
        if let Some(name) = &self.recipe.id_column {
            let id = template::column(row, name)?;
            if id.is_absent() {
                return Err(id.fault("is empty, and this column holds the ids"));
            }
            task::set(&mut task, &id.renamed("id"))?;
        }
        task::check_prompt(&task)?;
        if let Some(schema) = task::schema_of(&task).filter(|s| !self.valid_schemas.contains(*s)) {
            crate::schema::check(schema)?;
            self.valid_schemas.insert(schema.into());
        }
        Ok((task, files))
    }

    fn set_defaults(&mut self, task: &mut TaskSpec, row: &[Field<'_>]) -> Result<(), Fault> {
        let names_agents = |name: &str| matches!(name, "agent" | "agents");
        for (name, text) in &self.recipe.defaults {
            let mut given = row.iter().filter(|field| !field.is_absent());
            // Any other field of the row replaces its default by being set later.
            if !(names_agents(name)
                && given.any(|f| names_agents(f.name()) && self.is_setting(f.name())))
            {
                task::set(task, &Field::plain(name, text))?;
            }
        }
        Ok(())
    }

    fn set_own_fields(&mut self, task: &mut TaskSpec, row: &[Field<'_>]) -> Result<(), Fault> {
        for field in row {
            if self.is_setting(field.name()) {
                task::set(task, field)?;
            }
        }
        Ok(())
    }

    /// Whether the column of that name sets one of the task's fields.
    fn is_setting(&mut self, name: &str) -> bool {
        let recipe = self.recipe;
        let mut special = recipe.id_column.iter().chain(&recipe.file_columns);
        if name == "files" || special.any(|column| *column == crate::table::column_name(name)) {
            return name == "prompt" && recipe.template.is_none();
        }
        if recipe.template.is_none() || name == "id" {
            return true;
        }
        if !self.field_names.contains(&name) || self.template_columns.contains(name) {
            return false;
        }
        let is_everyday = EVERYDAY_NAMES.contains(&name);
        if is_everyday && !self.shadowed.contains(name) {
            self.shadowed.insert(name.into());
        }
        !is_everyday
    }

    fn files(&self, row: &[Field<'_>]) -> Result<Vec<PathBuf>, Fault> {
        let own = row.iter().filter(|field| field.name() == "files").map(Ok);
        let named = self
            .recipe
            .file_columns
            .iter()
            .filter(|name| *name != "files");
        let mut paths = Vec::new();
        for field in own.chain(named.map(|name| template::column(row, name))) {
            let field = field?;
            if field.is_list() && !field.is_absent() {
                for item in field.items() {
                    paths.push(item.word()?.into());
                }
            } else {
                let cell = field.as_cell();
                let listed = cell.split([';', '\n']).map(str::trim);
                paths.extend(listed.filter(|path| !path.is_empty()).map(PathBuf::from));
            }
        }
        Ok(paths)
    }

    /// An id from what the row itself says, so that it stays the same when the row moves, or when
    /// the template's wording or a default changes. Ids are stored: this must not change.
    fn derived_id(
        &mut self,
        row: &[Field<'_>],
        task: &TaskSpec,
        files: &[PathBuf],
    ) -> Result<String, Fault> {
        let mut content = if self.recipe.template.is_none() && self.recipe.defaults.is_empty() {
            task.encode_to_vec()
        } else {
            let mut own = TaskSpec::default();
            self.set_own_fields(&mut own, row)?;
            own.encode_to_vec()
        };
        for name in &self.template_columns {
            content.push(0);
            content.extend(template::cell(row, name)?.as_bytes());
        }
        for path in files {
            content.push(0);
            content.extend(path.as_os_str().as_encoded_bytes());
        }
        let hash = xxh3_64(&content) >> 16;
        let count = self.repeats.entry(hash).or_default();
        *count += 1;
        Ok(match count {
            1 => format!("r{hash:012x}"),
            count => format!("r{hash:012x}-{count}"),
        })
    }
}
