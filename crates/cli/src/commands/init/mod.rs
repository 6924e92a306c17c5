//! `tenderbus init`.

mod ollama;

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use tenderbus_service::Failure;
use tenderbus_service::config::json_schema;

use self::ollama::Ollama;
use crate::app::{App, Outcome};
use crate::terminal::Output;

const CONFIG: &str = include_str!("tenderbus.toml");
const TASKS: &str = include_str!("tasks.jsonl");

/// The first line of the config points editors to it.
const SCHEMA_FILE: &str = "tenderbus.schema.json";

/// Added when there is a model to do it. It has no check, so that the weakest model gets it done.
const MODEL_TASK: &str =
    r#"{"id": "t4", "domain": "text", "prompt": "In one sentence: what is an auction?"}"#;

pub async fn run(app: &App) -> Outcome {
    let config_path = &app.options.config;
    if config_path.exists() {
        let path = config_path.display();
        return Err(Failure::bad_input(format!(
            "{path} already exists; edit it, or name another with --config"
        )));
    }
    let ollama = Ollama::find().await;
    let models = ollama.as_ref().map_or(&[][..], |ollama| &ollama.models);
    let tasks = if models.is_empty() {
        TASKS.into()
    } else {
        format!("{TASKS}{MODEL_TASK}\n")
    };
    let tasks_path = config_path.with_file_name("tasks.jsonl");

    create(
        config_path,
        &CONFIG.replace("@LOCAL_MODEL@", &local_agent(ollama.as_ref())),
    )?;
    let schema_path = config_path.with_file_name(SCHEMA_FILE);
    if !schema_path.exists() {
        create(&schema_path, &format!("{:#}\n", json_schema()))?;
    }
    let has_own_tasks = tasks_path.exists();
    if !has_own_tasks {
        create(&tasks_path, &tasks)?;
    }

    let mut output = Output::new();
    if app.json {
        output.json(
            &serde_json::json!({ "config": config_path, "tasks": tasks_path, "models": models }),
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    let (config, tasks) = (config_path.display(), tasks_path.display());
    if has_own_tasks {
        output.line(format_args!(
            "Wrote {config}, and left your {tasks} as it is."
        ))?;
    } else {
        output.line(format_args!("Wrote {config} and {tasks}."))?;
    }
    match (&ollama, models.first()) {
        (_, Some(first)) => {
            output.line(format_args!(
                "Ollama has: {}. The agent \"local\" uses {first}.",
                models.join(", ")
            ))?;
        }
        (Some(_), None) => {
            output.line("Ollama has no chat model; pull one, and add it as the config shows.")?
        }
        (None, None) => output.line("No Ollama answered; the config shows how to add a model.")?,
    }
    let is_default = config_path == Path::new(tenderbus_service::config::DEFAULT_PATH);
    let flag = if is_default {
        String::new()
    } else {
        format!(" --config {config}")
    };
    output.line(format_args!("Next: tenderbus run {tasks}{flag}"))?;
    Ok(ExitCode::SUCCESS)
}

fn create(path: &Path, text: &str) -> Result<(), Failure> {
    let write = || -> io::Result<()> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::File::create_new(path)?.write_all(text.as_bytes())
    };
    write().map_err(|error| Failure::bad_input(format!("cannot write {}: {error}", path.display())))
}

/// The agent for Ollama's first model, or a commented one if there is none.
fn local_agent(ollama: Option<&Ollama>) -> String {
    // A JSON string is also a TOML one.
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let url = ollama.map_or("http://localhost:11434/v1".into(), Ollama::base_url);
    let model = ollama.and_then(|ollama| ollama.models.first());
    let lines = [
        "[[agent]]".to_owned(),
        r#"name = "local""#.into(),
        r#"domains = ["*"]"#.into(),
        format!("url = {}", quoted(&url)),
        format!(
            "model = {}",
            quoted(model.map_or("qwen3:4b", String::as_str))
        ),
        "price = { task = 0 }".into(),
    ];
    let mark = if model.is_some() { "" } else { "# " };
    let mut text: String = lines.iter().map(|line| format!("{mark}{line}\n")).collect();
    for other in ollama.iter().flat_map(|ollama| &ollama.models).skip(1) {
        text += &format!("# or: model = {}\n", quoted(other));
    }
    text
}
