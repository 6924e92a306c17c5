//! The `tenderbus-tally` binary.

use std::process::ExitCode;

use tenderbus_service::NoArgs;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    tenderbus_service::main(
        env!("CARGO_BIN_NAME"),
        env!("CARGO_PKG_DESCRIPTION"),
        async |context, _: NoArgs| tenderbus_tally::run(context).await,
    )
}
