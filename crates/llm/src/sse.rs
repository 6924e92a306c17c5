//! Cuts a byte stream into the data of its server-sent events.

use std::mem;

/// Holds bytes until their event is whole, so that a character split by the network survives.
#[derive(Debug, Default)]
pub(crate) struct Events {
    line: Vec<u8>,
    data: Vec<u8>,
    after_return: bool,
}

impl Events {
    /// The data of each event that `bytes` completes.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut events = Vec::new();
        for &byte in bytes {
            let after_return = mem::replace(&mut self.after_return, byte == b'\r');
            match byte {
                b'\n' if after_return => {}
                b'\n' | b'\r' => events.extend(self.end_line()),
                _ => self.line.push(byte),
            }
        }
        events
    }

    /// The data of a last event that the server did not close with a blank line.
    pub fn finish(mut self) -> Option<Vec<u8>> {
        self.end_line().or_else(|| self.end_line())
    }

    /// How many bytes are waiting for their event to end.
    pub fn pending(&self) -> usize {
        self.line.len() + self.data.len()
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        if self.line.is_empty() {
            return Some(mem::take(&mut self.data)).filter(|data| !data.is_empty());
        }
        if let Some(value) = self.line.strip_prefix(b"data:") {
            if !self.data.is_empty() {
                self.data.push(b'\n');
            }
            self.data.extend(value.strip_prefix(b" ").unwrap_or(value));
        }
        self.line.clear();
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Events;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn events_are_the_same_however_the_bytes_arrive(
            size in 1..40_usize,
            newline in "\n|\r\n|\r",
        ) {
            let stream = ": keep-alive\n\nevent: x\ndata: né\ndata:😀\n\n\ndata: [DONE]";
            let mut events = Events::default();
            let mut found = Vec::new();
            for piece in stream.replace('\n', &newline).as_bytes().chunks(size) {
                found.extend(events.push(piece));
            }
            found.extend(events.finish());
            prop_assert_eq!(found, ["né\n😀".as_bytes(), b"[DONE]"]);
        }
    }
}
