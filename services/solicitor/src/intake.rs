//! Feeds the market the tasks that plain NATS clients publish on `tenderbus.submit`.

use std::sync::Arc;
use std::time::Duration;

use tenderbus_bus::{Chunks, IntakeReader, Posted, StorageError, blob};
use tenderbus_core::market::Published;
use tenderbus_formats::task_from_json;
use tenderbus_proto::limits::{MAX_BODY, MAX_INLINE};
use tenderbus_proto::{Blob, Bytes, Message, TaskSpec};
use tokio::time::{Instant, sleep, timeout_at};

use crate::shard::Shard;

/// The pause before trying a full backlog or a full broker again.
const PAUSE: Duration = Duration::from_millis(200);
/// A purge is a synced write of its own, so one serves all the messages of this long.
const PURGE_DELAY: Duration = Duration::from_secs(1);
/// The broker syncs each published task by itself, and the journal's syncs compete with those. So
/// while tasks stream in, those of this long are admitted together. A lone one does not wait.
const GATHERING: Duration = Duration::from_millis(25);
/// So many bytes are worth their syncs.
const GATHERED: usize = 256 << 10;

pub async fn serve(shard: Arc<Shard>, mut reader: IntakeReader) -> Result<(), StorageError> {
    let (mut admitted_through, mut purge_at) = (0, None);
    let mut gather_until = Instant::now();
    loop {
        let posted = match purge_at {
            None => Some(reader.next().await?),
            Some(due) if Instant::now() >= due => None,
            Some(due) => timeout_at(due, reader.next()).await.ok().transpose()?,
        };
        let Some(mut posted) = posted else {
            purge_at = None;
            if let Err(error) = reader.purge(admitted_through).await {
                tracing::warn!("cannot remove admitted tasks from the intake stream: {error}");
            }
            continue;
        };
        gather(&mut reader, &mut posted, gather_until).await?;
        if posted.len() > 1 {
            gather_until = Instant::now() + GATHERING;
        }
        let mut messages = Vec::with_capacity(posted.len());
        for posted in posted {
            messages.push(read(&shard.chunks, posted).await);
        }
        admit(&shard, &messages).await;
        admitted_through = messages
            .last()
            .map_or(admitted_through, |last| last.sequence);
        purge_at.get_or_insert(Instant::now() + PURGE_DELAY);
    }
}

async fn gather(
    reader: &mut IntakeReader,
    posted: &mut Vec<Posted>,
    until: Instant,
) -> Result<(), StorageError> {
    while Instant::now() < until
        && posted.iter().map(|it| it.payload.len()).sum::<usize>() < GATHERED
        && let Ok(more) = timeout_at(until, reader.next()).await
    {
        posted.extend(more?);
    }
    Ok(())
}

/// Returns once every message is in the journal.
async fn admit(shard: &Shard, mut messages: &[Published]) {
    loop {
        let taken = shard
            .ask(|market, now| Ok(market.on_published(messages, now)))
            .await;
        messages = messages.get(taken.unwrap_or(0)..).unwrap_or_default();
        if messages.is_empty() {
            return;
        }
        sleep(PAUSE).await;
    }
}

async fn read(chunks: &Chunks, posted: Posted) -> Published {
    let mut task = parse(&posted.payload);
    let bodies = task.iter_mut().flat_map(TaskSpec::bodies_mut);
    for body in bodies.filter(|body| (MAX_INLINE + 1..=MAX_BODY).contains(&body.text.len())) {
        let text = Bytes::from(std::mem::take(&mut body.text));
        body.blob = Some(store(chunks, &posted.account, &text).await.into());
    }
    Published {
        sequence: posted.sequence,
        trace: posted.header("traceparent").unwrap_or_default().to_owned(),
        account: posted.account,
        task,
        spare_id: uuid::Uuid::new_v4().to_string(),
    }
}

/// Much text decodes as protobuf with nothing in it, so only a prompt shows that it was meant so.
fn parse(payload: &[u8]) -> Result<TaskSpec, String> {
    task_from_json(payload).or_else(|fault| {
        let decoded = TaskSpec::decode(payload)
            .ok()
            .filter(|spec| spec.prompt.size() > 0);
        decoded.ok_or_else(|| fault.to_string())
    })
}

/// The message has been acknowledged to its sender, so a full broker is waited out.
async fn store(chunks: &Chunks, account: &str, text: &Bytes) -> Blob {
    loop {
        match blob::store(text.clone(), |chunk| chunks.put(account, chunk)).await {
            Ok(blob) => return blob,
            Err(_) => sleep(PAUSE).await,
        }
    }
}
