//! The bidder-agent service as a process of its own.

use std::process::ExitCode;

#[derive(clap::Args)]
struct Selection {
    /// An agent of the config to run; repeat it for more [default: all]
    #[arg(long = "agent", value_name = "NAME")]
    agents: Vec<String>,
    /// Run only the agents that are added on the dashboard
    #[arg(long, conflicts_with = "agents")]
    added: bool,
}

fn main() -> ExitCode {
    tenderbus_service::main(
        env!("CARGO_BIN_NAME"),
        env!("CARGO_PKG_DESCRIPTION"),
        async |context, selection: Selection| {
            if selection.added {
                return tenderbus_bidder_agent::run_added(context).await;
            }
            context.config.require_agents()?;
            tenderbus_bidder_agent::run(context, &selection.agents).await
        },
    )
}
