//! Reads a command's output within bounds.

use tokio::io::{AsyncRead, AsyncReadExt};

/// Two of these and a heading fit in a note.
const TAIL: usize = 1800;
pub(super) const READ_SIZE: usize = 8 << 10;

/// What is kept of an output.
#[derive(Clone, Copy, Debug)]
pub enum Keep {
    /// All of it. A command that prints more than this many bytes is killed.
    UpTo(usize),
    /// Its last lines, however long it is.
    Tail,
}

pub(super) struct Overflow(pub usize);

pub(super) async fn read(
    pipe: Option<impl AsyncRead + Unpin>,
    kept: &mut Vec<u8>,
    keep: Keep,
) -> Result<(), Overflow> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    loop {
        kept.reserve(READ_SIZE);
        if !matches!(pipe.read_buf(kept).await, Ok(1..)) {
            return Ok(());
        }
        match keep {
            Keep::UpTo(limit) if kept.len() > limit => return Err(Overflow(limit)),
            Keep::UpTo(_) => {}
            Keep::Tail => keep_tail(kept),
        }
    }
}

/// Drops all but what [`tail`] needs.
pub(super) fn keep_tail(kept: &mut Vec<u8>) {
    kept.drain(..kept.len().saturating_sub(2 * TAIL));
}

/// The end of `bytes` as text, with a mark if there was more.
pub(super) fn tail(bytes: &[u8]) -> String {
    let bytes = bytes.trim_ascii();
    let (cut, tail) = bytes.split_at(bytes.len().saturating_sub(TAIL));
    let mark = if cut.is_empty() { "" } else { "…" };
    format!("{mark}{}", String::from_utf8_lossy(tail))
}
