//! Moves large bodies to and from the market in chunks, over any subject that takes a `Call`.

use tenderbus_bus::{Bus, blob};
use tenderbus_proto::answer::Reply;
use tenderbus_proto::chunk::Action;
use tenderbus_proto::{Blob, Body, Bytes, Chunk, call};

use crate::Error;
use crate::request::ask;

/// `text` as a body: inline if it is short, and otherwise stored.
pub async fn store(bus: &Bus, subject: &str, text: String) -> Result<Body, Error> {
    blob::store_text(text, |chunk| transfer(bus, subject, Action::Put(chunk))).await
}

/// Stores `bytes`, whatever their size.
pub async fn store_blob(bus: &Bus, subject: &str, bytes: Bytes) -> Result<Blob, Error> {
    blob::store(bytes, |chunk| transfer(bus, subject, Action::Put(chunk))).await
}

/// The text of `body`, wherever it is kept.
pub async fn load(bus: &Bus, subject: &str, body: &Body) -> Result<String, Error> {
    blob::load_text(body, |hash| transfer(bus, subject, Action::Get(hash))).await
}

/// The bytes of `blob`.
pub async fn load_blob(bus: &Bus, subject: &str, blob: &Blob) -> Result<Vec<u8>, Error> {
    blob::load(blob, |hash| transfer(bus, subject, Action::Get(hash))).await
}

async fn transfer(bus: &Bus, subject: &str, action: Action) -> Result<Bytes, Error> {
    let action = Some(action);
    match ask(bus, subject, call::Request::Chunk(Chunk { action })).await? {
        Reply::Chunk(bytes) => Ok(bytes),
        _ => Err(Error::Unexpected),
    }
}
