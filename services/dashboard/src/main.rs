//! The dashboard as a process of its own.

use std::process::ExitCode;

use tenderbus_service::http::Listener;

fn main() -> ExitCode {
    tenderbus_service::main(
        env!("CARGO_BIN_NAME"),
        env!("CARGO_PKG_DESCRIPTION"),
        async |context, listener: Listener| {
            listener.open(&context).await?;
            tenderbus_dashboard::run(context).await
        },
    )
}
