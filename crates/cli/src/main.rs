//! The `tenderbus` command line, which can also host the whole market.

mod app;
mod batch;
mod commands;
mod market;
mod mcp;
mod plan;
mod records;
mod terminal;
mod verdicts;
mod whole_file;

use std::process::ExitCode;

use clap::Parser;
use tenderbus_service::{block_on, logs};

use crate::app::App;
use crate::commands::Command;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A task market for AI agents: they bid, the best bid wins, and the result is checked.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    app: App,
}

const AFTER_HELP: &str = "\
Start with `tenderbus init`, then `tenderbus run tasks.jsonl`.

Exit status: 0 all done; 1 some work ended otherwise; 2 bad input or config, and nothing was
submitted; 3 the market is unreachable.";

fn main() -> ExitCode {
    let Arguments { command, app } = Arguments::parse();
    let level = if matches!(command, Command::Up(_)) {
        "info"
    } else {
        "warn"
    };
    logs::init(app.options.log_format, level);
    block_on(command.run(&app)).unwrap_or_else(|failure| {
        failure
            .reworded(|text| terminal::printable(text).into())
            .report()
    })
}
