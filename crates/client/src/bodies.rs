//! Moves large bodies to and from the market in chunks, over any subject that takes a `Call`.

use tenderbus_bus::Bus;
use tenderbus_proto::answer::Reply;
use tenderbus_proto::chunk::Action;
use tenderbus_proto::limits::{CHUNK, MAX_INLINE};
use tenderbus_proto::{Blob, Body, Bytes, Chunk, call};

use crate::Error;
use crate::request::ask;

/// `text` as a body: inline if it is short, and otherwise stored.
pub async fn store(bus: &Bus, subject: &str, text: String) -> Result<Body, Error> {
    if text.len() <= MAX_INLINE {
        return Ok(text.into());
    }
    Ok(Body {
        blob: Some(Box::new(store_blob(bus, subject, text.into()).await?)),
        ..Body::default()
    })
}

/// Stores `bytes`, whatever their size.
pub async fn store_blob(bus: &Bus, subject: &str, bytes: Bytes) -> Result<Blob, Error> {
    let mut chunks = Vec::new();
    for piece in bytes.chunks(CHUNK) {
        chunks.push(transfer(bus, subject, Action::Put(bytes.slice_ref(piece))).await?);
    }
    let size = bytes.len() as u64;
    Ok(Blob { size, chunks })
}

/// The text of `body`, wherever it is kept.
pub async fn load(bus: &Bus, subject: &str, body: &Body) -> Result<String, Error> {
    let Some(blob) = &body.blob else {
        return Ok(body.text.clone());
    };
    Ok(String::from_utf8_lossy(&load_blob(bus, subject, blob).await?).into_owned())
}

/// The bytes of `blob`.
pub async fn load_blob(bus: &Bus, subject: &str, blob: &Blob) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    for hash in &blob.chunks {
        bytes.extend_from_slice(&transfer(bus, subject, Action::Get(hash.clone())).await?);
    }
    Ok(bytes)
}

async fn transfer(bus: &Bus, subject: &str, action: Action) -> Result<Bytes, Error> {
    let action = Some(action);
    match ask(bus, subject, call::Request::Chunk(Chunk { action })).await? {
        Reply::Chunk(bytes) => Ok(bytes),
        _ => Err(Error::Unexpected),
    }
}
