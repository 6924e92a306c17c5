//! `tenderbus probe`: the health check of an image that has no curl.

use std::process::ExitCode;
use std::time::Duration;

use tenderbus_service::{Failure, http};

use crate::app::Outcome;
use crate::terminal::Output;

const PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// Such as http://127.0.0.1:9464/readyz
    url: String,
}

pub async fn run(Args { url }: Args) -> Outcome {
    let client = http::client().no_proxy().timeout(PATIENCE).build()?;
    let response = client.get(url).send().await.map_err(Failure::unreachable)?;
    let is_well = response.status().is_success();
    let mut output = Output::new();
    output.line(response.text().await?.trim_end())?;
    output.flush()?;
    Ok(if is_well {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
