//! A large body as its size and the hashes of its chunks, whichever way those travel.

use bytes::Bytes;
use tenderbus_proto::limits::{CHUNK, MAX_BODY, MAX_INLINE};
use tenderbus_proto::{Blob, Body};

/// The reference that storing `bytes` would give.
pub fn of(bytes: &[u8]) -> Blob {
    let hash = |chunk| Bytes::copy_from_slice(blake3::hash(chunk).as_bytes());
    Blob {
        size: bytes.len() as u64,
        chunks: bytes.chunks(CHUNK).map(hash).collect(),
    }
}

/// Stores `bytes` with `put`, which returns the hash of each chunk.
pub async fn store<E, F>(mut bytes: Bytes, put: impl Fn(Bytes) -> F) -> Result<Blob, E>
where
    F: Future<Output = Result<Bytes, E>>,
{
    let (size, mut chunks) = (bytes.len() as u64, Vec::new());
    while !bytes.is_empty() {
        chunks.push(put(bytes.split_to(bytes.len().min(CHUNK))).await?);
    }
    Ok(Blob { size, chunks })
}

/// `text` as a body: inline if it is short, and otherwise stored with `put`.
pub async fn store_text<E, F>(text: String, put: impl Fn(Bytes) -> F) -> Result<Body, E>
where
    F: Future<Output = Result<Bytes, E>>,
{
    if text.len() <= MAX_INLINE {
        return Ok(text.into());
    }
    Ok(Body {
        blob: Some(store(text.into(), put).await?.into()),
        ..Body::default()
    })
}

/// The bytes of `blob`, whose chunks `get` fetches by their hashes.
pub async fn load<E, F>(blob: &Blob, get: impl Fn(Bytes) -> F) -> Result<Vec<u8>, E>
where
    F: Future<Output = Result<Bytes, E>>,
{
    // The size is only its sender's word.
    let mut bytes = Vec::with_capacity((blob.size as usize).min(MAX_BODY));
    for hash in &blob.chunks {
        bytes.extend_from_slice(&get(hash.clone()).await?);
    }
    Ok(bytes)
}

/// The text of `body`, wherever it is kept.
pub async fn load_text<E, F>(body: &Body, get: impl Fn(Bytes) -> F) -> Result<String, E>
where
    F: Future<Output = Result<Bytes, E>>,
{
    match &body.blob {
        Some(blob) => Ok(String::from_utf8_lossy(&load(blob, get).await?).into_owned()),
        None => Ok(body.text.clone()),
    }
}
