//! Cuts a queue of items into messages that fit the broker's payload limit.

use std::collections::VecDeque;

use tenderbus_proto::Message;
use tenderbus_proto::limits::{FRAMING, FULL_MESSAGE};

/// Takes one message's worth of items off the front of a queue: none only if it is empty.
pub fn take_batch<M: Message>(queue: &mut VecDeque<M>) -> Vec<M> {
    let mut size = 0;
    let fits = |item: &&M| {
        let has_room = size < FULL_MESSAGE;
        size += item.encoded_len() + FRAMING;
        has_room
    };
    match queue.iter().take_while(fits).count() {
        all if all == queue.len() => std::mem::take(queue).into(),
        count => queue.drain(..count).collect(),
    }
}

/// Groups items, in order, into one message's worth each.
pub fn batches<M: Message>(items: impl IntoIterator<Item = M>) -> impl Iterator<Item = Vec<M>> {
    let mut queue = VecDeque::from_iter(items);
    std::iter::from_fn(move || Some(take_batch(&mut queue)).filter(|batch| !batch.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_item_that_crosses_the_limit_closes_the_batch() {
        let items = vec!["x".repeat(FULL_MESSAGE / 3); 7];
        let sizes: Vec<_> = batches(items.clone()).map(|batch| batch.len()).collect();
        assert_eq!(sizes, [3, 3, 1]);

        let mut queue = VecDeque::from(items);
        assert_eq!((take_batch(&mut queue).len(), queue.len()), (3, 4));
    }

    #[test]
    fn empty_items_still_take_room() {
        assert!(batches(vec![String::new(); FULL_MESSAGE]).count() > 1);
    }
}
