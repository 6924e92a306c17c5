//! A plan's steps by their places, with the edges between them.

use std::collections::BTreeMap;

use tenderbus_proto::{Plan, Step, StepKind};

/// The edges of a plan. A name that stands for no step makes no edge.
#[derive(Clone, Debug)]
pub struct Graph<'a> {
    steps: &'a [Step],
    places: BTreeMap<&'a str, usize>,
    inputs: Vec<Vec<usize>>,
    readers: Vec<Vec<usize>>,
}

impl<'a> Graph<'a> {
    /// The graph of `plan`, which need not be sound.
    pub fn of(plan: &'a Plan) -> Self {
        let steps = plan.steps.as_slice();
        let named = steps.iter().enumerate().rev();
        let places: BTreeMap<_, _> = named.map(|(place, it)| (it.name.as_str(), place)).collect();
        let place_of = |name: &String| places.get(name.as_str()).copied();
        let resolve = |step: &Step| step.needs.iter().filter_map(place_of).collect();
        let inputs: Vec<Vec<usize>> = steps.iter().map(resolve).collect();
        let mut readers = vec![Vec::new(); steps.len()];
        for (reader, inputs) in inputs.iter().enumerate() {
            for &input in inputs {
                readers
                    .get_mut(input)
                    .into_iter()
                    .for_each(|it| it.push(reader));
            }
        }
        Self {
            steps,
            places,
            inputs,
            readers,
        }
    }

    /// The place of the first step of that name.
    pub fn place(&self, name: &str) -> Option<usize> {
        self.places.get(name).copied()
    }

    /// The steps that a step needs.
    pub fn inputs(&self, place: usize) -> &[usize] {
        self.inputs.get(place).map_or(&[], Vec::as_slice)
    }

    /// The steps that need a step, its reviews among them.
    pub fn readers(&self, place: usize) -> &[usize] {
        self.readers.get(place).map_or(&[], Vec::as_slice)
    }

    /// The reviews of a step, which read it in this order.
    pub fn reviews(&self, place: usize) -> impl Iterator<Item = usize> {
        let readers = self.readers(place).iter().copied();
        readers.filter(|&reader| self.kind(reader) == StepKind::Review)
    }

    /// What kind of step it is.
    pub fn kind(&self, place: usize) -> StepKind {
        self.steps.get(place).map(Step::kind).unwrap_or_default()
    }

    /// The domain that a step is auctioned in: its own, or else that of its first input.
    pub fn domain(&self, place: usize) -> &'a str {
        let upstream = std::iter::successors(Some(place), |&it| self.inputs(it).first().copied());
        let mut steps = upstream
            .take(self.steps.len())
            .filter_map(|it| self.steps.get(it));
        let source = steps.find(|it| matches!(it.kind(), StepKind::Work | StepKind::Subcontract));
        let work = source.filter(|step| step.kind() == StepKind::Work);
        work.map_or(super::TEXT, |step| &step.domain)
    }

    /// Each step after all its inputs. Steps in or behind a cycle are left out.
    pub fn order(&self) -> Vec<usize> {
        let mut unmet: Vec<_> = self.inputs.iter().map(Vec::len).collect();
        let mut order: Vec<_> = (0..unmet.len())
            .filter(|&it| self.inputs(it).is_empty())
            .collect();
        let mut next = 0;
        while let Some(&done) = order.get(next) {
            next += 1;
            for &reader in self.readers(done) {
                let Some(unmet) = unmet.get_mut(reader) else {
                    continue;
                };
                *unmet -= 1;
                order.extend((*unmet == 0).then_some(reader));
            }
        }
        order
    }

    /// Steps of which each needs the next, and the last the first; if there are any.
    pub fn cycle(&self) -> Option<Vec<usize>> {
        let mut ordered = self.order();
        ordered.sort_unstable();
        let is_stuck = |place: &usize| ordered.binary_search(place).is_err();
        let mut path = vec![(0..self.steps.len()).find(is_stuck)?];
        loop {
            let next = self.inputs(*path.last()?).iter().copied().find(is_stuck)?;
            match path.iter().position(|&seen| seen == next) {
                Some(start) => return Some(path.split_off(start)),
                None => path.push(next),
            }
        }
    }

    /// The plan's output, given each step's: its last assembly, or else its leaves under their
    /// titles. A step with no output is left out.
    pub fn output<T: AsRef<str>>(&self, output_of: impl Fn(usize) -> Option<T>) -> Option<String> {
        let mut places = 0..self.steps.len();
        if let Some(assembly) = places.rfind(|&it| self.kind(it) == StepKind::Assemble) {
            return output_of(assembly).map(|text| text.as_ref().to_owned());
        }
        let is_review = |&place: &usize| self.kind(place) == StepKind::Review;
        let is_leaf = |place: usize| {
            let mut readers = self.readers(place).iter();
            !is_review(&place) && readers.all(|it| is_review(it) && self.readers(*it).is_empty())
        };
        let section = |(place, step): (usize, &Step)| {
            let text = is_leaf(place).then(|| output_of(place))??;
            Some(format!("## {}\n\n{}", step.title, text.as_ref().trim_end()))
        };
        let sections: Vec<_> = self.steps.iter().enumerate().filter_map(section).collect();
        (!sections.is_empty()).then(|| sections.join("\n\n"))
    }
}
