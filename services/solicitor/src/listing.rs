//! Lists an account's tasks a page at a time: the unfinished from memory, and then the finished
//! from the journal.

use std::time::Duration;

use tenderbus_core::book::Position;
use tenderbus_core::market::Market;
use tenderbus_proto::limits::FULL_MESSAGE;
use tenderbus_proto::{List, Message, Page, Records, Refusal, Task, TaskNumber, Topic};
use tokio::time::Instant;

use crate::shard::Shard;

/// How long one page may search the journal before it reports how far it got.
const SEARCH_TIME: Duration = Duration::from_secs(1);
/// `Page.live_below` once every unfinished task has been listed.
const NONE_LIVE: TaskNumber = TaskNumber(0);

/// A page while it fills.
struct Filling {
    tasks: Vec<Task>,
    size: usize,
    limit: usize,
    next: Page,
}

impl Filling {
    fn is_full(&self) -> bool {
        self.size >= FULL_MESSAGE || self.tasks.len() >= self.limit
    }

    fn push(&mut self, task: Task) {
        self.size += task.encoded_len();
        self.tasks.push(task);
    }
}

pub async fn page(shard: &Shard, account: &str, list: &List) -> Result<Records, Refusal> {
    let mut filling = Filling {
        tasks: Vec::new(),
        size: 0,
        limit: if list.limit == 0 {
            usize::MAX
        } else {
            list.limit as usize
        },
        next: list.page.unwrap_or(Page {
            live_below: TaskNumber::MAX,
            entry: 0,
            event: 0,
        }),
    };
    if filling.next.live_below != NONE_LIVE {
        shard
            .ask(|market, _| {
                fill_live(market, account, list, &mut filling);
                Ok(())
            })
            .await?;
        // A task that ended before it could be listed as unfinished is in the journal by now.
        filling.next.entry = shard.progress.borrow().head + 1;
    }
    let has_more = filling.next.live_below != NONE_LIVE
        || list.admits_finished() && fill_finished(shard, account, list, &mut filling).await?;
    Ok(Records {
        next: has_more.then_some(filling.next),
        tasks: filling.tasks,
    })
}

fn fill_live(market: &Market, account: &str, list: &List, filling: &mut Filling) {
    let (tasks, scanned_to) = market.list_live(account, list, filling.next.live_below);
    for task in tasks {
        filling.next.live_below = task.number;
        filling.push(task);
        if filling.is_full() {
            return;
        }
    }
    filling.next.live_below = scanned_to.unwrap_or(NONE_LIVE);
}

/// Reads the journal backwards, and says whether any of it is left.
async fn fill_finished(
    shard: &Shard,
    account: &str,
    list: &List,
    filling: &mut Filling,
) -> Result<bool, Refusal> {
    // With no time at all, the cursor would never move.
    let patience = list.patience.map_or(SEARCH_TIME, Duration::from);
    let deadline = Instant::now() + patience.clamp(Duration::from_millis(5), SEARCH_TIME);
    while !filling.is_full() && Instant::now() < deadline {
        if filling.next.event == 0 {
            (filling.next.entry, filling.next.event) =
                (filling.next.entry.saturating_sub(1), u32::MAX);
        }
        let Page {
            entry: sequence,
            event: before,
            ..
        } = filling.next;
        let entry = if sequence == 0 {
            None
        } else {
            shard.archive.entry(sequence).await?
        };
        let Some(entry) = entry else { return Ok(false) };
        let endings = entry.before(before, Topic::Endings).rev();
        let records = endings.filter_map(|(place, event)| Some((event.into_record()?, place)));
        // Collected, so that nothing is decoded under the lock.
        let wanted: Vec<_> = records
            .filter(|(it, _)| it.account == account && list.admits(it, it.state()))
            .collect();
        filling.next.event = 0;
        let take_current = |market: &Market| {
            for (record, event) in wanted {
                if market.is_current(
                    &record,
                    Position {
                        entry: sequence,
                        event,
                    },
                ) {
                    filling.push(*record);
                }
                if filling.is_full() {
                    filling.next.event = event;
                    break;
                }
            }
        };
        shard.peek(take_current).await;
    }
    Ok(true)
}
