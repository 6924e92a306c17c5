//! How far back the tasks that still have a record began, and so how old a body they may name.
//!
//! A task can outlive the retention many times over, and its record then names a prompt that is
//! older still. The journal could say so only if all of it were read.

use tenderbus_bus::Snapshot;
use tenderbus_proto::Timestamp;

const FORMAT: u32 = 1;

/// Every task that ends after the entry `after` was submitted at `since` or later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Horizon {
    pub after: u64,
    pub since: Timestamp,
}

/// Horizons in the order of their entries.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Horizons(Vec<Horizon>);

impl Horizons {
    /// Starting with none is safe: no body goes until the journal is trimmed past the first.
    pub fn restore(saved: Option<Snapshot>) -> Self {
        let bytes = saved.filter(|it| it.version == FORMAT).map(|it| it.bytes);
        let bytes = bytes.unwrap_or_default();
        let numbers = bytes.as_chunks().0.as_chunks().0.iter();
        let horizon = |&[after, since]: &[[u8; 8]; 2]| Horizon {
            after: u64::from_le_bytes(after),
            since: Timestamp::from_unix_micros(u64::from_le_bytes(since)),
        };
        Self(numbers.map(horizon).collect())
    }

    pub fn snapshot(&self) -> Snapshot {
        let numbers = (self.0.iter()).flat_map(|it| [it.after, it.since.unix_micros()]);
        Snapshot {
            version: FORMAT,
            through: self.0.last().map_or(0, |last| last.after),
            bytes: numbers.flat_map(u64::to_le_bytes).collect(),
        }
    }

    pub fn add(&mut self, horizon: Horizon) {
        self.0.retain(|earlier| earlier.after < horizon.after);
        self.0.push(horizon);
    }

    /// The horizon of a journal that starts at the entry `first`. Those before it are forgotten.
    pub fn advance(&mut self, first: u64) -> Option<Timestamp> {
        let latest = self.0.iter().rposition(|it| it.after < first)?;
        self.0.drain(..latest);
        self.0.first().map(|it| it.since)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_task_keeps_its_prompt_for_as_long_as_its_record() {
        let day = |number: u64| Timestamp::from_unix_micros(number * 86_400_000_000);
        // One entry a day. The task is submitted on day 2, and ends in entry 90.
        let mut horizons = Horizons::default();
        for after in 1..=120 {
            let since = day(if (2..90).contains(&after) { 2 } else { after });
            horizons.add(Horizon { after, since });
        }
        let mut restored = Horizons::restore(Some(horizons.snapshot()));
        assert_eq!(restored, horizons);

        assert_eq!(restored.advance(1), None);
        assert_eq!(restored.advance(90), Some(day(2)));
        assert_eq!(restored.advance(91), Some(day(90)));
        assert_eq!(restored.0.len(), 31);
    }
}
