//! A journal entry that stays encoded.
//!
//! Decoded, an entry takes ten times the memory, and most readers want few of its events. So each
//! event is encoded as it happens, and marked with what readers choose by.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Range;

use prost::encoding::{WireType, bytes, encode_key, encode_varint};

use crate::event::Change;
use crate::wire::append;
use crate::{
    Attempt, Bytes, DecodeError, Entry, EntryParts, Event, EventSort, Message, Outcome, TaskNumber,
};

/// The numbers of the fields of [`Entry`].
const EVENTS: u32 = 1;
const OUTCOMES: u32 = 2;
const SCOREBOARDS: u32 = 3;

/// The kinds of event that can be had without decoding the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// `ended` and `held`.
    Endings,
    /// `charged`, `funded` and `renewed`.
    Money,
}

/// An encoded [`Entry`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PackedEntry {
    bytes: Bytes,
    /// One for each event.
    marks: Vec<Mark>,
    /// The account of each run of events.
    accounts: Vec<Box<[u8]>>,
    scoreboards: Vec<Bytes>,
}

/// What is known of an event without decoding it.
#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    /// Its topic, if it is on one.
    pub topic: Option<Topic>,
    /// The parent of its task, or 0.
    pub parent: TaskNumber,
    /// Whether its task is a ballot or a tie-break.
    pub sealed: bool,
    /// Whether its task is an errand of any kind.
    pub is_errand: bool,
    account: u32,
    extent: Range<u32>,
}

/// A [`PackedEntry`] while it fills.
#[derive(Debug, Default)]
pub struct Packer {
    bytes: Vec<u8>,
    entry: PackedEntry,
    /// Tasks that are awarded together hold one allocation, so its address stands for its content.
    scoreboard_at: BTreeMap<usize, u32>,
}

impl Packer {
    /// The size of the entry so far.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// How many events it has so far.
    pub fn events(&self) -> u32 {
        self.entry.events()
    }

    /// Adds an event, and leaves it as it was.
    pub fn push_event(&mut self, event: &mut Event) {
        for attempt in event.attempts_mut() {
            self.share_scoreboard(attempt);
        }
        let mark = Mark {
            topic: event.change.as_ref().and_then(Topic::of),
            parent: event.parent,
            sealed: event.sealed,
            is_errand: event.is_errand,
            account: self.entry.run_of(event.name.account.as_bytes()),
            extent: self.push_field(EVENTS, event),
        };
        self.entry.marks.push(mark);
        event.take_scoreboards_from(&self.entry.scoreboards);
    }

    /// Adds what the reputation service is to learn.
    pub fn push_outcome(&mut self, outcome: &Outcome) {
        self.push_field(OUTCOMES, outcome);
    }

    /// Hands over the entry, and begins the next.
    pub fn finish(&mut self) -> PackedEntry {
        let bytes = Bytes::copy_from_slice(&self.bytes);
        self.bytes.clear();
        self.scoreboard_at.clear();
        PackedEntry {
            bytes,
            ..mem::take(&mut self.entry)
        }
    }

    fn push_field(&mut self, field: u32, message: &impl Message) -> Range<u32> {
        let size = message.encoded_len();
        encode_key(field, WireType::LengthDelimited, &mut self.bytes);
        encode_varint(size as u64, &mut self.bytes);
        let start = self.bytes.len();
        append(message, size, &mut self.bytes);
        start as u32..self.bytes.len() as u32
    }

    fn share_scoreboard(&mut self, attempt: &mut Attempt) {
        let board = mem::take(&mut attempt.scoreboard);
        if board.is_empty() {
            return;
        }
        let known = self.scoreboard_at.entry(board.as_ptr().addr());
        attempt.shared_scoreboard = *known.or_insert_with(|| {
            bytes::encode(SCOREBOARDS, &board, &mut self.bytes);
            self.entry.scoreboards.push(board);
            self.entry.scoreboards.len() as u32
        });
    }
}

impl PackedEntry {
    /// Finds the events in an encoded entry.
    pub fn scan(bytes: Bytes) -> Result<Self, DecodeError> {
        let parts = EntryParts::decode(bytes.clone())?;
        let mut entry = Self {
            bytes,
            scoreboards: parts.scoreboards,
            ..Self::default()
        };
        for event in parts.events {
            let start = (event.as_ptr().addr()).wrapping_sub(entry.bytes.as_ptr().addr());
            let extent = start as u32..start.wrapping_add(event.len()) as u32;
            let sort = EventSort::decode(event)?;
            let mark = Mark {
                topic: sort.topic(),
                parent: sort.parent,
                sealed: sort.sealed,
                is_errand: sort.is_errand,
                account: entry.run_of(&sort.name.account),
                extent,
            };
            entry.marks.push(mark);
        }
        Ok(entry)
    }

    /// The encoded entry.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// How many events it has.
    pub fn events(&self) -> u32 {
        self.marks.len() as u32
    }

    /// The whole entry, decoded.
    pub fn unpack(&self) -> Result<Entry, DecodeError> {
        Entry::unpack(self.bytes.clone())
    }

    /// The events on a topic, each with its place in the entry.
    pub fn on(&self, topic: Topic) -> impl DoubleEndedIterator<Item = (u32, Event)> {
        self.before(u32::MAX, topic)
    }

    /// Those of them that stand before `place`.
    pub fn before(
        &self,
        place: u32,
        topic: Topic,
    ) -> impl DoubleEndedIterator<Item = (u32, Event)> {
        let marks = self.marks.iter().zip(0..place.min(self.events()));
        let marks = marks.filter(move |(mark, _)| mark.topic == Some(topic));
        marks.filter_map(|(_, place)| Some((place, self.event(place)?)))
    }

    /// The event in that place.
    pub fn event(&self, place: u32) -> Option<Event> {
        let mut event = Event::decode(self.bytes_of(self.marks.get(place as usize)?)?).ok()?;
        event.take_scoreboards_from(&self.scoreboards);
        Some(event)
    }

    /// The events of an account that are `wanted`, still encoded and so without their scoreboards.
    pub fn select(&self, account: &str, wanted: impl Fn(&Mark) -> bool) -> Vec<Bytes> {
        let is_own = |mark: &Mark| {
            let owner = self.accounts.get(mark.account as usize);
            owner.is_some_and(|owner| **owner == *account.as_bytes())
        };
        let marks = self.marks.iter().filter(|it| wanted(it) && is_own(it));
        let events = marks.filter_map(|mark| self.bytes_of(mark));
        events.map(|event| self.bytes.slice_ref(event)).collect()
    }

    fn bytes_of(&self, Mark { extent, .. }: &Mark) -> Option<&[u8]> {
        self.bytes.get(extent.start as usize..extent.end as usize)
    }

    /// The run that the next event is in, if it is of that account.
    fn run_of(&mut self, account: &[u8]) -> u32 {
        if self.accounts.last().is_none_or(|last| **last != *account) {
            self.accounts.push(account.into());
        }
        self.accounts.len() as u32 - 1
    }
}

impl From<Entry> for PackedEntry {
    fn from(mut entry: Entry) -> Self {
        let mut packer = Packer::default();
        entry.events.iter_mut().for_each(|it| packer.push_event(it));
        entry.outcomes.iter().for_each(|it| packer.push_outcome(it));
        packer.finish()
    }
}

impl Entry {
    /// Decodes an entry, and gives each attempt its scoreboard back.
    pub fn unpack(bytes: Bytes) -> Result<Self, DecodeError> {
        let mut entry = Self::decode(bytes)?;
        let scoreboards = mem::take(&mut entry.scoreboards);
        for event in &mut entry.events {
            event.take_scoreboards_from(&scoreboards);
        }
        Ok(entry)
    }
}

impl Event {
    fn take_scoreboards_from(&mut self, scoreboards: &[Bytes]) {
        for attempt in self.attempts_mut() {
            let place = mem::take(&mut attempt.shared_scoreboard).checked_sub(1);
            if let Some(board) = place.and_then(|place| scoreboards.get(place as usize)) {
                attempt.scoreboard = board.clone();
            }
        }
    }
}

impl Topic {
    fn of(change: &Change) -> Option<Self> {
        match change {
            Change::Ended(_) | Change::Held(_) => Some(Self::Endings),
            Change::Charged(_) | Change::Funded(_) | Change::Renewed(_) => Some(Self::Money),
            _ => None,
        }
    }
}

impl EventSort {
    fn topic(&self) -> Option<Topic> {
        if self.ended.is_some() || self.held.is_some() {
            return Some(Topic::Endings);
        }
        let money = [&self.charged, &self.funded, &self.renewed];
        money.into_iter().flatten().next().map(|_| Topic::Money)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{Funded, Held, Task};

    fn event(kind: u8, board: &Bytes) -> Event {
        let attempt = || Attempt {
            scoreboard: board.clone(),
            ..Attempt::default()
        };
        let mut event = Event::default();
        event.name.account = format!("account {}", board.len());
        event.with(match kind {
            0 => Change::Awarded(attempt().into()),
            1 => Change::Ended(Box::new(Task {
                attempts: vec![attempt(), Attempt::default(), attempt()],
                ..Task::default()
            })),
            2 => Change::Held(Held::default()),
            3 => Change::Charged(Box::default()),
            4 => Change::Funded(Funded::default()),
            5 => Change::Renewed(Box::default()),
            _ => Change::IntakeRead(7),
        })
    }

    #[test]
    fn a_scoreboard_is_stored_once() {
        let board = Bytes::from(vec![7; 10_000]);
        let events = vec![event(0, &board), event(1, &board), event(1, &board)];
        let packed = PackedEntry::from(Entry {
            events,
            ..Entry::default()
        });
        assert!((10_000..11_000).contains(&packed.bytes().len()));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn an_entry_reads_back_whether_it_shares_scoreboards_or_not(
            picks in prop::collection::vec((0..7_u8, 0..3_usize), 0..20),
        ) {
            let boards = ["", "one", "two"].map(|it| Bytes::from(it.to_owned()));
            let entry = Entry {
                events: picks.iter().map(|&(kind, board)| event(kind, &boards[board])).collect(),
                outcomes: vec![Outcome::default()],
                ..Entry::default()
            };
            let packed = PackedEntry::from(entry.clone());
            prop_assert_eq!(&PackedEntry::scan(packed.bytes().clone())?, &packed);
            for read in [packed, PackedEntry::scan(entry.encode_to_vec().into())?] {
                prop_assert_eq!(&read.unpack()?, &entry);
                let own = entry.events.iter().filter(|it| it.name.account == "account 0");
                let selected = read.select("account 0", |_| true);
                prop_assert!(own.map(Message::encode_to_vec).eq(selected));
                for (topic, kinds) in [(Topic::Endings, 1..3), (Topic::Money, 3..6)] {
                    let all = (0..).zip(entry.events.clone()).zip(&picks);
                    let wanted = all.filter(|(_, pick)| kinds.contains(&pick.0)).map(|(it, _)| it);
                    prop_assert_eq!(Vec::from_iter(read.on(topic)), Vec::from_iter(wanted));
                }
            }
        }
    }
}
