//! Other people's programs in the market: bidders of their own, A2A agents and MCP clients.

mod a2a;
mod bidders;
mod mcp;

use tenderbus_tests::{Sandbox, until};

/// Waits until a script has written this line to the file `events`.
async fn event(sandbox: &Sandbox, line: &str) {
    until(line, async || count(sandbox, line) > 0).await;
}

fn count(sandbox: &Sandbox, line: &str) -> usize {
    sandbox
        .read("events")
        .lines()
        .filter(|it| *it == line)
        .count()
}
