//! `tenderbus schema` and `completions`: what editors and shells need to know of tenderbus.

use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;
use tenderbus_service::config::json_schema;

use crate::Arguments;
use crate::app::{App, Outcome};
use crate::terminal::Output;

pub fn schema(app: &App) -> Outcome {
    let schema = json_schema();
    print(&if app.json {
        schema.to_string()
    } else {
        format!("{schema:#}")
    })
}

pub fn completions(shell: Shell) -> Outcome {
    // The generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "tenderbus", &mut script);
    print(String::from_utf8(script)?.trim_end())
}

fn print(text: &str) -> Outcome {
    let mut output = Output::new();
    output.line(text)?;
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}
