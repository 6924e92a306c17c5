//! Making a backup while the market runs.
//!
//! The order keeps the copy consistent. A published task moves from the intake to the journal, a
//! snapshot needs the journal after it, and an entry needs the chunks that were stored before it.
//! So each is copied before what it depends on or moves into.

use std::io::Write;

use prost::Message;
use tenderbus_proto::event::Change;
use tenderbus_proto::{Entry, SnapshotPart};

use super::archive::{Kind, Record, Writer};
use super::{BackupError, Contents};
use crate::shelf::{self, GATEWAY_SHELVES};
use crate::storage::{ADDED_AGENTS, BUCKET, CHUNKS, INTAKE, KEYS_STREAM, journal_name};
use crate::stream::Stream;
use crate::{Snapshot, Storage, StorageError, intake, journal, subject};

/// Writes a backup that holds everything that was acknowledged before it began.
pub async fn save(storage: &Storage, file: impl Write) -> Result<Contents, BackupError> {
    let mut archive = Writer::new(file)?;
    let intake = storage.stream(INTAKE);
    copy_stream(
        &intake,
        intake.state().await?.last_sequence,
        Kind::Posted,
        &mut archive,
    )
    .await?;
    for shard in 0..storage.shards() {
        copy_shard(storage, shard, &mut archive).await?;
    }
    let keys = storage.stream(KEYS_STREAM);
    copy_stream(&keys, u64::MAX, Kind::Shelved, &mut archive).await?;
    for name in GATEWAY_SHELVES {
        let shelf = storage.stream(&shelf::stream_name(name));
        if shelf.exists().await? {
            let last = shelf.state().await?.last_sequence;
            copy_stream(&shelf, last, Kind::Shelved, &mut archive).await?;
        }
    }
    let bucket = storage.stream(BUCKET);
    copy_stream(&bucket, u64::MAX, Kind::AddedAgent, &mut archive).await?;
    // A chunk that is stored again moves to the end, so this reads to the end, wherever that gets to.
    copy_stream(&storage.stream(CHUNKS), u64::MAX, Kind::Chunk, &mut archive).await?;
    Ok(archive.finish()?)
}

async fn copy_stream(
    stream: &Stream,
    last: u64,
    kind: Kind,
    archive: &mut Writer<impl Write>,
) -> Result<(), BackupError> {
    let filter = match kind {
        Kind::AddedAgent => format!("{ADDED_AGENTS}.>"),
        _ => ">".to_owned(),
    };
    let mut after = 0;
    while after < last
        && let Some(stored) = stream.next_on(&filter, after).await?
    {
        after = stored.sequence;
        // A sender may have left a wildcard in an account's name, and no fence can stand on that.
        let subject = match kind {
            Kind::Posted => subject::submit(&intake::account_of(&stored.subject)),
            _ => stored.subject.to_string(),
        };
        archive.write(&Record {
            subject,
            payload: stored.payload,
            ..Record::new(kind, 0, after)
        })?;
    }
    Ok(())
}

async fn copy_shard(
    storage: &Storage,
    shard: u32,
    archive: &mut Writer<impl Write>,
) -> Result<(), BackupError> {
    // Read first: retention never trims past a snapshot, so those that are read next reach this far.
    let first = storage.journal(shard).first_sequence().await?;
    archive.write(&Record::new(Kind::JournalStart, shard, first))?;
    let book = storage.snapshots(shard).load().await?;
    let mut intake_read = book.as_ref().map_or(Ok(0), intake_read_in)?;
    for (kind, saved) in [
        (Kind::Book, book),
        (Kind::Announced, storage.announced(shard).load().await?),
        (Kind::Reputation, storage.checkpoints(shard).load().await?),
    ] {
        if let Some(Snapshot {
            version,
            through,
            bytes,
        }) = saved
        {
            archive.write(&Record {
                version,
                payload: bytes,
                ..Record::new(kind, shard, through)
            })?;
        }
    }

    let stream = storage.stream(&journal_name(shard));
    for sequence in first..=stream.state().await?.last_sequence {
        let stored = stream.at(sequence).await?.ok_or(BackupError::Overtaken)?;
        for event in journal::decode::<Entry>(sequence, &stored.payload)?.events {
            if let Some(Change::IntakeRead(read)) = event.change {
                intake_read = intake_read.max(read);
            }
        }
        let subject = subject::journal(shard);
        archive.write(&Record {
            subject,
            payload: stored.payload,
            ..Record::new(Kind::Entry, shard, sequence)
        })?;
    }
    Ok(archive.write(&Record::new(Kind::IntakeRead, shard, intake_read))?)
}

fn intake_read_in(book: &Snapshot) -> Result<u64, StorageError> {
    let head = SnapshotPart::decode_length_delimited(book.bytes.clone())
        .ok()
        .and_then(|part| part.head);
    head.map(|head| head.intake_read)
        .ok_or_else(|| StorageError::Damaged("the head of a snapshot".into()))
}
