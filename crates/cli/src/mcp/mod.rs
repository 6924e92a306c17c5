//! `tenderbus mcp`: the market as an MCP server on stdio.
//!
//! The assistant on the other end is trusted with a budget and nothing else. All that it submits
//! goes into one batch, whose budget the market itself enforces, so no number or order of calls
//! gets past it.

mod allowance;
mod arguments;
mod files;
mod report;
mod server;
mod venue;
mod waiting;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tenderbus_proto::Money;
use tenderbus_service::{Failure, on_signal};

use self::allowance::Allowance;
use self::files::Files;
use self::server::Server;
use self::venue::Venue;
use crate::app::{App, Outcome, dollars};

#[derive(clap::Args)]
pub struct Args {
    /// The most that the assistant may spend in a day (UTC), over all its sessions
    #[arg(long, value_name = "DOLLARS", default_value = "1", value_parser = dollars)]
    budget: Money,
    /// Put its work in this batch, with one budget for good rather than one each day
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    batch: Option<String>,
    /// Let it attach the files under this folder, apart from hidden ones [default: none]
    #[arg(long, value_name = "DIR")]
    files: Option<PathBuf>,
}

/// Why a tool call failed, in words that tell a model what to do next.
type Refusal = String;

pub async fn run(app: &App, args: Args) -> Outcome {
    let allowance = Allowance::new(args.budget, args.batch);
    let files = Files::new(args.files.as_deref(), app.private_paths())?;
    let venue = Arc::new(Venue::new(app.clone(), allowance.clone()));
    let server = Server::new(Arc::clone(&venue), allowance, files);
    let interrupt = on_signal()?;
    let served = interrupt.run_until_cancelled(serve(server)).await;
    venue.close(&interrupt).await;
    served.unwrap_or(Ok(ExitCode::SUCCESS))
}

/// Serves until stdin is closed.
async fn serve(server: Server) -> Outcome {
    match server.serve(rmcp::transport::stdio()).await {
        Ok(session) => drop(session.waiting().await?),
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(error) => return Err(Failure::bad_input(format!("stdin is not MCP: {error}"))),
    }
    Ok(ExitCode::SUCCESS)
}
