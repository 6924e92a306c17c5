//! A map from task numbers, which uses their being consecutive.

use std::collections::VecDeque;

use tenderbus_proto::TaskNumber;

/// Small, since one task that lingers keeps its whole page.
const PAGE: usize = 32;

type Page<T> = [Option<T>; PAGE];

/// An ordered map with the lookup of an array. Each task is looked up dozens of times.
#[derive(Clone, Debug)]
pub(crate) struct Numbered<T> {
    /// The first is not `None`, and no page is empty. Those at the end stay, or each new task
    /// would have to add again all that lie between it and one that lingers.
    pages: VecDeque<Option<Box<Page<T>>>>,
    /// How many pages' worth of numbers stand before the first; 0 if there is none.
    skipped: usize,
    len: usize,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self {
            pages: VecDeque::new(),
            skipped: 0,
            len: 0,
        }
    }
}

impl<T: PartialEq> PartialEq for Numbered<T> {
    fn eq(&self, other: &Self) -> bool {
        self.below(TaskNumber::MAX).eq(other.below(TaskNumber::MAX))
    }
}

fn page_and_place(number: TaskNumber) -> (usize, usize) {
    (number.0 as usize / PAGE, number.0 as usize % PAGE)
}

impl<T> Numbered<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn get(&self, number: TaskNumber) -> Option<&T> {
        let (page, place) = page_and_place(number);
        let page = self.pages.get(page.checked_sub(self.skipped)?)?;
        page.as_ref()?.get(place)?.as_ref()
    }

    pub fn get_mut(&mut self, number: TaskNumber) -> Option<&mut T> {
        let (page, place) = page_and_place(number);
        let page = self.pages.get_mut(page.checked_sub(self.skipped)?)?;
        page.as_mut()?.get_mut(place)?.as_mut()
    }

    pub fn insert(&mut self, number: TaskNumber, value: T) {
        let (page, place) = page_and_place(number);
        if self.pages.is_empty() {
            self.skipped = page;
        }
        while page < self.skipped {
            self.pages.push_front(None);
            self.skipped -= 1;
        }
        let page = page - self.skipped;
        self.pages
            .resize_with(self.pages.len().max(page + 1), || None);
        let page = self.pages.get_mut(page).map(Option::get_or_insert_default);
        if let Some(slot) = page.and_then(|page| page.get_mut(place)) {
            self.len += usize::from(slot.replace(value).is_none());
        }
    }

    pub fn remove(&mut self, number: TaskNumber) -> Option<T> {
        let (page, place) = page_and_place(number);
        let page = self.pages.get_mut(page.checked_sub(self.skipped)?)?;
        let value = page.as_mut()?.get_mut(place)?.take()?;
        self.len -= 1;
        // Tasks mostly leave in order, so the last place is the likeliest to be taken.
        page.take_if(|page| page.iter().rev().all(Option::is_none));
        while self.pages.pop_front_if(|page| page.is_none()).is_some() {
            self.skipped += 1;
        }
        if self.pages.is_empty() {
            self.skipped = 0;
        }
        Some(value)
    }

    /// What is numbered below `bound`, lowest first.
    pub fn below(&self, bound: TaskNumber) -> impl DoubleEndedIterator<Item = (TaskNumber, &T)> {
        let reach = (page_and_place(bound).0 + 1).saturating_sub(self.skipped);
        let pages = self.pages.iter().take(reach).enumerate();
        let pages = pages.filter_map(|(page, slots)| Some((page + self.skipped, slots.as_ref()?)));
        let all = pages.flat_map(|(page, slots)| {
            let number = move |place| TaskNumber((page * PAGE + place) as u64);
            let slots = slots.iter().enumerate();
            slots.filter_map(move |(place, slot)| Some((number(place), slot.as_ref()?)))
        });
        all.filter(move |(number, _)| *number < bound)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_way_to_the_newest_page_is_laid_once() {
        let mut map = Numbered::default();
        map.insert(TaskNumber(1), ());
        map.insert(TaskNumber(100 * PAGE as u64), ());
        map.remove(TaskNumber(100 * PAGE as u64));
        assert_eq!(map.pages.len(), 101);
        map.remove(TaskNumber(1));
        assert!(map.pages.is_empty());
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn it_agrees_with_a_b_tree(steps in prop::collection::vec((any::<bool>(), 0..24_u64), 0..80)) {
            let (mut ours, mut model) = (Numbered::default(), BTreeMap::new());
            for (value, (inserts, pick)) in steps.into_iter().enumerate() {
                let number = TaskNumber(pick * pick);
                if inserts {
                    ours.insert(number, value);
                    model.insert(number, value);
                } else {
                    prop_assert_eq!(ours.remove(number), model.remove(&number));
                }
                prop_assert_eq!((ours.len(), ours.get(number)), (model.len(), model.get(&number)));
                for bound in [number, TaskNumber::MAX] {
                    let expected = model.range(..bound).rev().map(|(&number, value)| (number, value));
                    prop_assert!(ours.below(bound).rev().eq(expected));
                }
            }
            let mut fresh = Numbered::default();
            model.into_iter().for_each(|(number, value)| fresh.insert(number, value));
            prop_assert_eq!(ours, fresh);
        }
    }
}
