//! The reviewer service as a process of its own.

use std::process::ExitCode;

use tenderbus_service::NoArgs;

fn main() -> ExitCode {
    tenderbus_service::main(
        env!("CARGO_BIN_NAME"),
        env!("CARGO_PKG_DESCRIPTION"),
        async |context, _: NoArgs| tenderbus_reviewer::run(context).await,
    )
}
