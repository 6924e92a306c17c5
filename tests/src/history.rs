//! What a market's journal says happened.

use std::collections::BTreeMap;

use tenderbus_bus::{Bus, Storage};
use tenderbus_proto::event::Change;
use tenderbus_proto::{Entry, Event, State, Timestamp};

use crate::in_time;

/// The events of shard 0, from its first entry.
pub struct History {
    /// In order.
    pub events: Vec<Event>,
}

impl History {
    /// Reads the journal to its end.
    pub async fn read(bus: &Bus) -> Self {
        in_time("the journal", async {
            let journal = Storage::open(bus).await.unwrap().journal(0);
            let (mut entries, mut events) = (journal.replay::<Entry>(0).await.unwrap(), Vec::new());
            while let Some((_, entry)) = entries.next().await.unwrap() {
                events.extend(entry.events);
            }
            Self { events }
        })
        .await
    }

    /// Returns as soon as the journal shows that this many tasks have ended.
    pub async fn await_endings(bus: &Bus, mut wanted: usize) {
        let mut entries = in_time("the market", Storage::open(bus))
            .await
            .unwrap()
            .journal(0)
            .tail::<Entry>(0);
        while wanted > 0 {
            let (_, entry) = in_time("an entry", entries.next()).await.unwrap().unwrap();
            let endings = entry
                .events
                .iter()
                .filter(|event| matches!(event.change, Some(Change::Ended(_))));
            wanted = wanted.saturating_sub(endings.count());
        }
    }

    /// Whether a task ended after this moment, which shows that a fault then was in the middle.
    pub fn has_ending_after(&self, moment: Timestamp) -> bool {
        self.events
            .iter()
            .any(|event| event.at > moment && matches!(event.change, Some(Change::Ended(_))))
    }

    /// Fails the test unless there were this many tasks, each admitted once and done once, and
    /// none was awarded again after its result was in.
    pub fn assert_each_done_once(&self, tasks: usize) {
        let mut stories = BTreeMap::<_, String>::new();
        for event in &self.events {
            let letter = match &event.change {
                Some(Change::Submitted(_)) => 'S',
                Some(Change::Awarded(_)) => 'a',
                Some(Change::Delivered(_)) => 'r',
                Some(Change::Ended(task)) if task.state() == State::Done => 'D',
                Some(Change::Ended(task)) => {
                    panic!("{} ended with {:?}", task.spec.id, task.reason)
                }
                _ => continue,
            };
            stories
                .entry((&event.name.batch, &event.name.id))
                .or_default()
                .push(letter);
        }
        for (name, story) in &stories {
            let after_awards = story
                .strip_prefix("Sa")
                .map(|rest| rest.trim_start_matches('a'));
            assert!(
                matches!(after_awards, Some("rD" | "D")),
                "{name:?}: {story}"
            );
        }
        assert_eq!(stories.len(), tasks);
    }
}
