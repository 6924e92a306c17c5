//! Lets a caller read its account's events from a cursor, and wait for more.

use std::time::Duration;

use tenderbus_core::market::Caller;
use tenderbus_proto::limits::{FRAMING, FULL_MESSAGE};
use tenderbus_proto::{Follow, Mark, PackedFeed, Refusal, Topic};
use tokio::time::{Instant, timeout_at};

use crate::shard::Shard;

/// How long a caller is kept waiting for events, or while others' events are skipped.
const PATIENCE: Duration = Duration::from_secs(1);

/// The events are passed on as the journal has them, which costs no decoding.
pub async fn follow(
    shard: &Shard,
    caller: Caller<'_>,
    account: &str,
    follow: Follow,
) -> Result<PackedFeed, Refusal> {
    let deadline = Instant::now() + PATIENCE;
    let mut progress = shard.progress.subscribe();
    let mut feed = PackedFeed {
        events: Vec::new(),
        through: follow.after,
    };
    let mut size = 0;
    while Instant::now() < deadline {
        if progress.borrow().head <= feed.through {
            let more = progress.wait_for(|progress| progress.head > feed.through);
            if !feed.events.is_empty() || timeout_at(deadline, more).await.is_err() {
                break;
            }
        }
        let Some(entry) = shard.archive.entry(feed.through + 1).await? else {
            feed.through = (shard.archive.first().await? - 1).max(feed.through + 1);
            continue;
        };
        let events = entry.select(account, |it| is_asked_for(it, &follow) && caller.sees(it));
        size += events
            .iter()
            .map(|event| event.len() + FRAMING)
            .sum::<usize>();
        // An entry goes whole or not at all, since the cursor counts entries.
        if size > 2 * FULL_MESSAGE && !feed.events.is_empty() {
            break;
        }
        feed.events.extend(events);
        feed.through += 1;
    }
    Ok(feed)
}

fn is_asked_for(mark: &Mark, follow: &Follow) -> bool {
    match (follow.money_only, follow.endings_only) {
        (true, _) => mark.topic == Some(Topic::Money),
        (_, true) => mark.topic == Some(Topic::Endings),
        _ => true,
    }
}
