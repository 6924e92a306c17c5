//! Saved records. They only spare a replay, so trouble with one never stops the service.

use tenderbus_bus::{Snapshot, Snapshots};
use tenderbus_core::reputation::Reputation;
use tenderbus_proto::Message;

/// The latest checkpoint, or no records if there is none that can be used.
pub(crate) async fn load(store: &Snapshots) -> Reputation {
    let saved = store.load().await.unwrap_or_else(|error| {
        tracing::warn!("rebuilding reputation from the journal: {error}");
        None
    });
    saved
        .and_then(|saved| Reputation::from_checkpoint(saved.version, &saved.bytes))
        .unwrap_or_default()
}

/// Stores the records as they are now. The future borrows nothing, so the fold can go on meanwhile.
pub(crate) fn save(store: &Snapshots, reputation: &Reputation) -> impl Future<Output = ()> + use<> {
    let store = store.clone();
    let snapshot = Snapshot {
        version: Reputation::FORMAT,
        through: reputation.through(),
        bytes: reputation.standings().encode_to_vec().into(),
    };
    async move {
        if let Err(error) = store.save(snapshot).await {
            tracing::warn!("cannot save a checkpoint of reputation: {error}");
        }
    }
}
