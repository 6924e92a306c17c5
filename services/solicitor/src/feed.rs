//! Lets a caller read its account's events from a cursor, and wait for more.

use std::time::Duration;

use tenderbus_core::market::Caller;
use tenderbus_proto::event::Change;
use tenderbus_proto::limits::FULL_MESSAGE;
use tenderbus_proto::{Body, Event, Feed, Follow, Message, Refusal, Task};
use tokio::time::{Instant, timeout_at};

use crate::shard::Shard;

/// How long a caller is kept waiting for events, or while others' events are skipped.
const PATIENCE: Duration = Duration::from_secs(1);

pub async fn follow(
    shard: &Shard,
    caller: Caller<'_>,
    account: &str,
    follow: Follow,
) -> Result<Feed, Refusal> {
    let deadline = Instant::now() + PATIENCE;
    let mut progress = shard.progress.subscribe();
    let mut feed = Feed {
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
        let own = entry
            .events
            .iter()
            .filter(|event| event.name.account == account && caller.sees(event));
        let events: Vec<_> = own.filter_map(|event| select(event, &follow)).collect();
        size += events.iter().map(Event::encoded_len).sum::<usize>();
        // An entry goes whole or not at all, since the cursor counts entries.
        if size > 2 * FULL_MESSAGE && !feed.events.is_empty() {
            break;
        }
        feed.events.extend(events);
        feed.through += 1;
    }
    Ok(feed)
}

/// The event as a follower gets it, if it is one that the follower asks for.
fn select(event: &Event, follow: &Follow) -> Option<Event> {
    match event.change.as_ref()? {
        Change::Charged(_) | Change::Funded(_) | Change::Renewed(_) if follow.money_only => {
            Some(event.clone())
        }
        _ if follow.money_only => None,
        Change::Ended(record) if follow.endings_only => {
            let ended = Change::Ended(summary(record).into());
            Some(
                Event {
                    at: event.at,
                    task: event.task,
                    parent: event.parent,
                    ..Event::default()
                }
                .with(ended),
            )
        }
        Change::Held(_) => Some(event.clone()),
        _ => (!follow.endings_only).then(|| event.clone()),
    }
}

/// A record without what its submitter already has, or has no use for.
fn summary(record: &Task) -> Task {
    let mut task = record.clone();
    task.drop_scoreboards();
    (task.spec.prompt, task.spec.check) = (Body::default(), None);
    task
}
