//! The gateway as a process of its own.

use std::process::ExitCode;

use tenderbus_service::http::Endpoints;
use tenderbus_service::{Connection, Context, Failure};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(clap::Args)]
struct Args {
    /// The operator's key [default: the api_key of DIR/connection.json]
    #[arg(
        long,
        value_name = "KEY",
        env = "TENDERBUS_API_KEY",
        hide_env_values = true
    )]
    api_key: Option<String>,
}

fn main() -> ExitCode {
    tenderbus_service::main(env!("CARGO_BIN_NAME"), env!("CARGO_PKG_DESCRIPTION"), serve)
}

async fn serve(context: Context, args: Args) -> Result<(), Failure> {
    let key = match args.api_key {
        Some(key) => key,
        None => {
            Connection::read(&context.data_dir)?
                .unwrap_or_default()
                .api_key
        }
    };
    // No token matches an empty key, so with none `/metrics` stays shut.
    context.site.guard(&key);
    if context.site.url().is_none() {
        Endpoints::serve("127.0.0.1:0", None)
            .await?
            .attach(&context);
    }
    tenderbus_gateway::run(context).await
}
