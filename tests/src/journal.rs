//! Writes to a journal as a solicitor would.

use tenderbus_bus::{AppendError, JournalWriter};
use tenderbus_proto::PackedEntry;

/// Seals an entry and appends it.
pub async fn append(writer: &mut JournalWriter, entry: &PackedEntry) -> Result<u64, AppendError> {
    writer.append(&writer.sealer().seal(entry)).await
}
