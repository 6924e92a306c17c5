//! Stores and fetches the chunks of large bodies, for callers who have no rights on the stream.

use futures::StreamExt;
use tenderbus_bus::{Bus, Chunks, StorageError, blob, subject};
use tenderbus_proto::answer::Reply;
use tenderbus_proto::call::Request;
use tenderbus_proto::chunk::Action;
use tenderbus_proto::limits::CHUNK;
use tenderbus_proto::{Body, Call, Chunk, Refusal, RefusalKind};

use crate::calls::{respond, unknown_request};
use crate::shard::unavailable;

/// Bounds the memory that bidders' transfers take.
const AT_ONCE: usize = 64;

pub async fn transfer(chunks: &Chunks, account: &str, chunk: Chunk) -> Result<Reply, Refusal> {
    let bytes = match chunk.action.ok_or_else(unknown_request)? {
        Action::Put(bytes) if bytes.len() > CHUNK => {
            return Err(Refusal::new(
                RefusalKind::Invalid,
                format!("a chunk has at most {CHUNK} bytes"),
            ));
        }
        Action::Put(bytes) => Some(chunks.put(account, bytes).await.map_err(unavailable)?),
        Action::Get(hash) => chunks.get(account, &hash).await.map_err(unavailable)?,
    };
    bytes
        .map(Reply::Chunk)
        .ok_or_else(|| Refusal::new(RefusalKind::NotFound, "there is no such chunk"))
}

/// `text` as a body: inline if it is short, and otherwise stored.
pub async fn store(chunks: &Chunks, account: &str, text: String) -> Result<Body, Refusal> {
    let storing = blob::store_text(text, |chunk| chunks.put(account, chunk));
    storing.await.map_err(unavailable)
}

/// The text of `body`, wherever it is kept.
pub async fn load(chunks: &Chunks, account: &str, body: Body) -> Result<String, Refusal> {
    (chunks.text(account, &body).await).map_err(|error| match error {
        StorageError::Missing => Refusal::new(RefusalKind::NotFound, error),
        other => unavailable(other),
    })
}

/// This needs no shard, so standbys share the work.
pub async fn serve_bidders(bus: &Bus, chunks: Chunks) -> Result<(), StorageError> {
    let inbox = bus.subscribe_shared::<Call>(subject::ALL_CHUNKS).await?;
    let calls = futures::stream::unfold(inbox, |mut inbox| async {
        Some((inbox.next().await?, inbox))
    });
    let chunks = &chunks;
    let serving = calls.for_each_concurrent(AT_ONCE, |call| async move {
        let reply = match (subject::account_of(&call.subject), call.message.request) {
            (Some(account), Some(Request::Chunk(chunk))) => transfer(chunks, &account, chunk).await,
            _ => Err(unknown_request()),
        };
        respond(bus, call.reply, reply).await;
    });
    serving.await;
    Ok(())
}
