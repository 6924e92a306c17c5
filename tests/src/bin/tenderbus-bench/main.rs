//! Measures the release binaries beside their peers, all with a sync before every acknowledgement.
//!
//! `make bench` runs every part, and `docs/performance.md` says what each figure means.

mod celery;
mod commands;
mod dashboard;
mod doors;
mod echo;
mod figure;
mod gateway;
mod growth;
mod grpc;
mod plan;
mod publish;
mod queue;
mod scale;
mod vote;

use std::error::Error;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PARTS: [&str; 7] = [
    "doors",
    "publish",
    "commands",
    "scale",
    "growth",
    "gateway",
    "dashboard",
];

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

#[tokio::main]
async fn main() -> Outcome<()> {
    let mut parts = Vec::from_iter(std::env::args().skip(1));
    if parts.is_empty() {
        parts.extend(PARTS.map(String::from));
    }
    for part in parts {
        println!("\n# {part}");
        match part.as_str() {
            "doors" => doors::compare().await?,
            "publish" => publish::compare().await?,
            "commands" => commands::compare().await?,
            "scale" => scale::measure().await?,
            "growth" => growth::measure().await?,
            "gateway" => gateway::compare().await?,
            part if part.starts_with("dashboard") => dashboard::measure(part).await?,
            _ => return Err(format!("the parts are {}", PARTS.join(", ")).into()),
        }
    }
    Ok(())
}
