//! The backup file: a line that names the format, records behind their lengths, and a zero length
//! followed by the BLAKE3 hash of all the records.

use std::io::{self, Read, Write};

use bytes::Bytes;
use prost::Message;

use super::{BackupError, Contents};

const MAGIC: &[u8; 19] = b"tenderbus backup 2\n";
/// Format 1 differs only in having no shelves but that of the keys.
const OLDER: &[u8; 19] = b"tenderbus backup 1\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub(super) enum Kind {
    /// A stored journal entry, with its `shard` and `sequence`.
    Entry = 1,
    /// A `shard`'s snapshot, in format `version`, through `sequence`.
    Book = 2,
    /// The same for its reputation records.
    Reputation = 3,
    /// A message of the intake, with its `subject` and `sequence`.
    Posted = 4,
    /// A message of the chunk stream, with its `subject`.
    Chunk = 5,
    /// One for each `shard`: its journal starts at `sequence`.
    JournalStart = 6,
    /// One for each `shard`: its journal has dealt with the intake up to `sequence`.
    IntakeRead = 7,
    /// Like `Book`, for how far its decisions have been announced.
    Announced = 8,
    /// An API key, a tool call or a part of a stored response, with its `subject`.
    Shelved = 9,
    /// The record of an added agent, with its `subject`.
    AddedAgent = 10,
}

#[derive(Clone, Message)]
pub(super) struct Record {
    #[prost(enumeration = "Kind", tag = "1")]
    pub kind: i32,
    #[prost(uint32, tag = "2")]
    pub shard: u32,
    #[prost(uint64, tag = "3")]
    pub sequence: u64,
    #[prost(uint32, tag = "4")]
    pub version: u32,
    #[prost(string, tag = "5")]
    pub subject: String,
    #[prost(bytes = "bytes", tag = "6")]
    pub payload: Bytes,
}

impl Record {
    pub fn new(kind: Kind, shard: u32, sequence: u64) -> Self {
        Self {
            kind: kind.into(),
            shard,
            sequence,
            ..Self::default()
        }
    }
}

impl Contents {
    pub(super) fn count(&mut self, kind: Kind) {
        self.entries += u64::from(kind == Kind::Entry);
        self.chunks += u64::from(kind == Kind::Chunk);
        self.waiting += u64::from(kind == Kind::Posted);
    }
}

pub(super) struct Writer<W> {
    file: W,
    hasher: blake3::Hasher,
    contents: Contents,
}

impl<W: Write> Writer<W> {
    pub fn new(mut file: W) -> io::Result<Self> {
        file.write_all(MAGIC)?;
        Ok(Self {
            file,
            hasher: blake3::Hasher::new(),
            contents: Contents::default(),
        })
    }

    pub fn write(&mut self, record: &Record) -> io::Result<()> {
        let bytes = record.encode_to_vec();
        self.contents.count(record.kind());
        self.hasher.update(&bytes);
        self.file.write_all(&(bytes.len() as u64).to_le_bytes())?;
        self.file.write_all(&bytes)
    }

    pub fn finish(mut self) -> io::Result<Contents> {
        self.file.write_all(&0_u64.to_le_bytes())?;
        self.file.write_all(self.hasher.finalize().as_bytes())?;
        self.file.flush()?;
        Ok(self.contents)
    }
}

pub(super) struct Reader<R> {
    file: R,
    hasher: blake3::Hasher,
}

impl<R: Read> Reader<R> {
    pub fn new(file: R) -> Result<Self, BackupError> {
        let mut reader = Self {
            file,
            hasher: blake3::Hasher::new(),
        };
        let magic = reader.take(MAGIC.len() as u64)?;
        match magic == MAGIC || magic == OLDER {
            true => Ok(reader),
            false => Err(BackupError::Foreign),
        }
    }

    /// The next record. The end is reported only if the whole file was sound.
    pub fn next(&mut self) -> Result<Option<Record>, BackupError> {
        let length = self.take(8)?.try_into().map_err(|_| BackupError::Damaged)?;
        match u64::from_le_bytes(length) {
            0 if self.take(33)? == self.hasher.finalize().as_bytes() => Ok(None),
            0 => Err(BackupError::Damaged),
            length => {
                let bytes = self.take(length)?;
                self.hasher.update(&bytes);
                Record::decode(Bytes::from(bytes))
                    .map(Some)
                    .map_err(|_| BackupError::Damaged)
            }
        }
    }

    /// Up to `length` bytes. A damaged length allocates no more than the file holds.
    fn take(&mut self, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.file.by_ref().take(length).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count_records(file: &[u8]) -> Result<usize, BackupError> {
        let mut reader = Reader::new(file)?;
        std::iter::from_fn(|| reader.next().transpose())
            .try_fold(0, |count, record| record.map(|_| count + 1))
    }

    #[test]
    fn any_cut_or_changed_byte_is_noticed() {
        let mut file = Vec::new();
        let mut writer = Writer::new(&mut file).unwrap();
        for sequence in 1..=2 {
            writer
                .write(&Record {
                    payload: "entry".into(),
                    ..Record::new(Kind::Entry, 0, sequence)
                })
                .unwrap();
        }
        writer.finish().unwrap();
        assert_eq!(count_records(&file).unwrap(), 2);

        for place in 0..file.len() {
            assert!(count_records(&file[..place]).is_err(), "cut at {place}");
            let mut changed = file.clone();
            changed[place] ^= 0x40;
            assert!(count_records(&changed).is_err(), "changed at {place}");
        }
    }
}
