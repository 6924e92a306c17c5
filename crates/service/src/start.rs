//! The `main` of every service.

use std::io;
use std::pin::Pin;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, FromArgMatches};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::http::Endpoints;
use crate::{Context, Failure, Options, connect, logs, trace};

/// The status of a process that was told twice to stop, as a shell gives for an interrupt.
const INTERRUPTED: i32 = 130;

#[derive(clap::Parser)]
#[command(version)]
#[group(skip)]
struct Arguments<A: clap::Args> {
    #[command(flatten)]
    own: A,
    /// Serve /healthz, /readyz, /metrics and the service's own routes on HOST:PORT
    #[arg(long, value_name = "ADDR", env = "TENDERBUS_HTTP")]
    http: Option<String>,
    #[command(flatten)]
    options: Options,
}

/// Runs a service as its own process: reads the arguments and the config, waits for the broker,
/// and calls `run`, whose context is cancelled on SIGTERM or SIGINT.
///
/// Pass `env!("CARGO_BIN_NAME")` and `env!("CARGO_PKG_DESCRIPTION")`.
pub fn main<A: clap::Args + 'static, E: Into<Failure>>(
    name: &'static str,
    about: &'static str,
    run: impl AsyncFnOnce(Context, A) -> Result<(), E> + 'static,
) -> ExitCode {
    let matches = Arguments::<A>::command()
        .name(name)
        .about(about)
        .long_about(None)
        .get_matches();
    let arguments = Arguments::<A>::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let Arguments { own, http, options } = arguments;
    let run: Service =
        Box::new(|context| Box::pin(async move { run(context, own).await.map_err(Into::into) }));
    launch(name, http, options, run)
}

/// Boxed, so that what follows is compiled once and not for each binary.
type Service = Box<dyn FnOnce(Context) -> Pin<Box<dyn Future<Output = Result<(), Failure>>>>>;

fn launch(name: &'static str, http: Option<String>, options: Options, run: Service) -> ExitCode {
    logs::init(options.log_format, "info");
    let outcome = block_on(serve(name, http, options, run));
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

/// Does all of a process's work on a runtime of its own, and then sends the spans that are left.
pub fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(work);
    runtime.block_on(trace::flush());
    // A name lookup that is still blocked must not hold up the exit.
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    outcome
}

async fn serve(
    name: &'static str,
    http: Option<String>,
    options: Options,
    run: Service,
) -> Result<(), Failure> {
    let shutdown = on_signal()?;
    let config = Arc::new(Config::load_or_default(&options.config)?);
    let mut endpoints = None;
    if let Some(address) = http {
        let serving = Endpoints::serve(&address, None)
            .await
            .map_err(Failure::bad_input)?;
        tracing::info!(url = serving.url(), "serving health and metrics");
        endpoints = Some(serving);
    }
    let Some(bus) = shutdown
        .run_until_cancelled(connect(&options, name, None))
        .await
        .transpose()?
    else {
        return Ok(());
    };
    let context = Context {
        shutdown,
        ..Context::new(bus.clone(), config, options.data)
    }
    .for_service(name);
    if let Some(endpoints) = endpoints {
        endpoints.attach(&context);
    }
    tracing::info!(
        service = name,
        version = env!("CARGO_PKG_VERSION"),
        "started"
    );
    let outcome = run(context).await;
    bus.flush().await;
    outcome
}

/// A token that the first SIGTERM or SIGINT cancels. A second ends the process at once.
pub fn on_signal() -> io::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let shutdown = CancellationToken::new();
    let trigger = shutdown.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if trigger.is_cancelled() {
                std::process::exit(INTERRUPTED);
            }
            tracing::info!("draining; signal again to stop at once");
            trigger.cancel();
        }
    });
    Ok(shutdown)
}
