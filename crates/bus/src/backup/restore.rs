//! Filling an empty broker from a backup.

use std::collections::BTreeMap;
use std::io::{Read, Seek};

use async_nats::jetstream::stream::Config;

use super::archive::{Kind, Reader, Record};
use super::{BackupError, Contents};
use crate::shelf::{self, GATEWAY_SHELVES};
use crate::storage::{self, BUCKET, CHUNKS, INTAKE, RESTORING, SHAPE_KEY, journal_name};
use crate::stream::Stream;
use crate::{Bus, Shape, Snapshot, Storage, StorageError, intake, shard_of};

/// Where each shard stood.
#[derive(Default)]
struct Positions {
    journal_start: BTreeMap<u32, u64>,
    intake_read: BTreeMap<u32, u64>,
}

/// Checks a whole backup and then restores it, with this many replicas of each stream. No service
/// can open the market until it is whole, and a restore that was interrupted can be run again.
pub async fn restore(
    bus: &Bus,
    mut file: impl Read + Seek,
    replicas: usize,
) -> Result<Contents, BackupError> {
    let positions = survey(&mut file)?;
    let shape = Shape {
        shards: positions.journal_start.len() as u32,
        replicas,
    };
    let storage = Storage {
        bus: bus.clone(),
        shape,
    };
    clear(bus).await?;
    let mark = prepare(&storage, &positions).await?;

    file.rewind()?;
    let (mut archive, mut contents) = (Reader::new(file)?, Contents::default());
    let mut last = BTreeMap::new();
    while let Some(record) = archive.next()? {
        if record.kind() != Kind::Posted || !positions.has_read(&record) {
            contents.count(record.kind());
            store(&storage, record, &mut last).await?;
        }
    }
    let shape = serde_json::json!(shape).to_string();
    let opened = storage
        .stream(BUCKET)
        .put_after(SHAPE_KEY, mark, shape.into())
        .await?;
    opened.map(|_| contents).ok_or(BackupError::Overtaken)
}

fn survey(file: impl Read) -> Result<Positions, BackupError> {
    let (mut archive, mut positions) = (Reader::new(file)?, Positions::default());
    while let Some(record) = archive.next()? {
        match record.kind() {
            Kind::JournalStart => positions
                .journal_start
                .insert(record.shard, record.sequence),
            Kind::IntakeRead => positions.intake_read.insert(record.shard, record.sequence),
            _ => None,
        };
    }
    Ok(positions)
}

impl Positions {
    fn has_read(&self, posted: &Record) -> bool {
        let shard = shard_of(
            &intake::account_of(&posted.subject),
            self.journal_start.len() as u32,
        );
        self.intake_read
            .get(&shard)
            .is_some_and(|&read| posted.sequence <= read)
    }
}

/// A gateway's shelves have no bounds until a gateway starts and gives them its own.
fn stream_configs(shape: Shape) -> Vec<Config> {
    let mut configs = storage::stream_configs(shape);
    configs.extend(GATEWAY_SHELVES.map(|name| shelf::config(name, shape)));
    configs
}

/// Removes the streams of a market that has never been used, or was only partly restored.
async fn clear(bus: &Bus) -> Result<(), BackupError> {
    let bucket = Stream::new(bus, BUCKET);
    let is_partial = bucket.exists().await?
        && bucket
            .last_on(SHAPE_KEY)
            .await?
            .is_some_and(|shape| shape.payload == RESTORING);
    let mut streams = Vec::new();
    for config in stream_configs(Shape {
        shards: Shape::MAX_SHARDS,
        replicas: 1,
    }) {
        let stream = Stream::new(bus, &config.name);
        if stream.exists().await? {
            if !is_partial && stream.state().await?.messages > 0 {
                return Err(BackupError::NotEmpty);
            }
            streams.push(stream);
        }
    }
    // The bucket goes last, since it holds the mark of a partial restore.
    for stream in streams.iter().chain([&bucket]) {
        stream.delete().await?;
    }
    Ok(())
}

/// Creates streams whose numbering carries on from the old ones, and marks the market as partial.
async fn prepare(storage: &Storage, positions: &Positions) -> Result<u64, BackupError> {
    Stream::create(&storage.bus, storage::bucket_config(storage.shape)).await?;
    let mark = storage
        .stream(BUCKET)
        .put_after(SHAPE_KEY, 0, RESTORING.into())
        .await?;
    let mark = mark.ok_or(BackupError::NotEmpty)?;

    let journals = positions.journal_start.iter();
    let mut starts: BTreeMap<_, _> = journals
        .map(|(&shard, &first)| (journal_name(shard), first))
        .collect();
    starts.insert(
        INTAKE.to_owned(),
        positions
            .intake_read
            .values()
            .max()
            .map_or(1, |read| read + 1),
    );
    for config in stream_configs(storage.shape) {
        let first = starts.get(&config.name).copied().unwrap_or(1);
        create_from(&storage.bus, config, first).await?;
    }
    Ok(mark)
}

/// Creates a stream whose next message is numbered `first`.
///
/// Whenever nats-server 2.10 starts, it empties a stream that still begins at its configured first
/// sequence. The stream is therefore made to begin one earlier, with a message that is then removed.
async fn create_from(bus: &Bus, config: Config, first: u64) -> Result<(), StorageError> {
    let (stream, subject) = (
        Stream::new(bus, &config.name),
        config.subjects.first().cloned(),
    );
    let first_sequence = (first > 2).then(|| first - 1);
    Stream::create(
        bus,
        Config {
            first_sequence,
            ..config
        },
    )
    .await?;
    if let Some(subject) = subject.filter(|_| first > 1) {
        stream.put_after(&subject, 0, RESTORING.into()).await?;
        stream.purge_before(&subject, first).await?;
    }
    Ok(())
}

/// `last` holds the last sequence on each subject, which makes a retried write land only once.
async fn store(
    storage: &Storage,
    record: Record,
    last: &mut BTreeMap<String, u64>,
) -> Result<(), BackupError> {
    let (kind, shard) = (record.kind(), record.shard);
    let Record {
        sequence,
        version,
        subject,
        payload,
        ..
    } = record;
    let snapshot = |bytes| Snapshot {
        version,
        through: sequence,
        bytes,
    };
    match kind {
        Kind::Book => storage.snapshots(shard).save(snapshot(payload)).await?,
        Kind::Reputation => storage.checkpoints(shard).save(snapshot(payload)).await?,
        Kind::Announced => storage.announced(shard).save(snapshot(payload)).await?,
        Kind::Chunk => drop(storage.stream(CHUNKS).put(&subject, payload).await?),
        Kind::AddedAgent => drop(storage.stream(BUCKET).put(&subject, payload).await?),
        Kind::Shelved => {
            let name = shelf::name_in(&subject).ok_or(BackupError::Foreign)?;
            let shelf = storage.stream(&shelf::stream_name(name));
            shelf.put(&subject, payload).await?;
        }
        Kind::Entry | Kind::Posted => {
            let stream = if kind == Kind::Entry {
                storage.stream(&journal_name(shard))
            } else {
                storage.stream(INTAKE)
            };
            let last = last.entry(subject.clone()).or_default();
            *last = stream
                .put_after(&subject, *last, payload)
                .await?
                .ok_or(BackupError::Overtaken)?;
            if kind == Kind::Entry && *last != sequence {
                return Err(StorageError::Refused(format!(
                    "it numbered entry {sequence} as {last}"
                ))
                .into());
            }
        }
        Kind::JournalStart | Kind::IntakeRead => {}
    }
    Ok(())
}
