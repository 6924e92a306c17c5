//! The solicitor as its own process.

use std::process::ExitCode;
use std::sync::Arc;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(clap::Args)]
struct Args {
    /// For a new market: how many of the broker's nodes keep each stream [default: the config's]
    #[arg(long, value_name = "N", env = "TENDERBUS_REPLICAS", value_parser = clap::value_parser!(u32).range(1..=5))]
    replicas: Option<u32>,
}

fn main() -> ExitCode {
    tenderbus_service::main(
        env!("CARGO_BIN_NAME"),
        env!("CARGO_PKG_DESCRIPTION"),
        async |mut context, Args { replicas }| {
            let market = &mut Arc::make_mut(&mut context.config).market;
            market.replicas = replicas.unwrap_or(market.replicas);
            tenderbus_solicitor::run(context).await
        },
    )
}
