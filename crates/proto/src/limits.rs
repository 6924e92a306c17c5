//! The size limits of the protocol.

/// The longest prompt or result, in bytes.
pub const MAX_BODY: usize = 32 << 20;

/// The longest text that travels inside a message. Longer ones are stored in chunks.
pub const MAX_INLINE: usize = 32 << 10;

/// The size of a stored chunk: half of a default broker's payload limit.
pub const CHUNK: usize = 512 << 10;

/// The size at which a batched message is closed. The item that crosses it still goes in, and
/// the whole stays below a default broker's payload limit of 1 MiB.
pub const FULL_MESSAGE: usize = 384 << 10;

/// The most that a repeated field adds to each item: its tag and its length.
pub const FRAMING: usize = 6;

/// The longest note on an attempt, in bytes.
pub const MAX_NOTE: usize = 4 << 10;

/// The most files in an input folder.
pub const MAX_DOCUMENTS: usize = 5_000;

/// The longest task id, in bytes.
pub const MAX_ID: usize = 200;

/// The longest name of an agent, account, role, check or wallet, in bytes.
pub const MAX_NAME: usize = 64;

/// Cuts `text` to at most `limit` bytes, and marks the cut.
pub fn clip(mut text: String, limit: usize) -> String {
    const MARK: &str = "…";
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit.saturating_sub(MARK.len())));
        text.push_str(MARK);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::clip;

    #[test]
    fn clipping_keeps_whole_characters_and_shows_the_cut() {
        assert_eq!(clip("short".into(), 5), "short");
        assert_eq!(clip("ééééé".into(), 8), "éé…");
    }
}
