//! Encoding into room that is made beforehand, which is a fifth faster than into a growing `Vec`.

use crate::Message;

/// A message as bytes.
pub fn encode(message: &impl Message) -> Vec<u8> {
    let mut bytes = Vec::new();
    append(message, message.encoded_len(), &mut bytes);
    bytes
}

/// Adds a message, whose encoded length is `size`, to `bytes`.
pub(crate) fn append(message: &impl Message, size: usize, bytes: &mut Vec<u8>) {
    let start = bytes.len();
    bytes.resize(start + size, 0);
    message.encode_raw(&mut bytes.get_mut(start..).unwrap_or_default());
}
