//! A plan as a flow from left to right, with a place for each node and a route for each arrow.

use std::collections::BTreeSet;

use tenderbus_core::plan::Graph;
use tenderbus_proto::{Plan, Step, StepKind};

const MARGIN: usize = 40;
const GAP: usize = 48;
const STEP_SIZE: (usize, usize) = (190, 76);
const MARK_SIZE: (usize, usize) = (36, 36);
const ROW: usize = STEP_SIZE.1 + GAP;

#[derive(Clone, Copy, Debug)]
pub(super) enum Figure<'a> {
    Start,
    Step(&'a Step),
    /// Waits for all the arrows that lead to it, and then takes all that lead from it.
    Gateway,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Node<'a> {
    pub figure: Figure<'a>,
    pub x: usize,
    pub y: usize,
    pub width: usize,
    pub height: usize,
    column: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Arrow {
    pub from: usize,
    pub to: usize,
    pub points: Vec<(usize, usize)>,
}

#[derive(Debug, Default)]
pub(super) struct Layout<'a> {
    pub nodes: Vec<Node<'a>>,
    pub arrows: Vec<Arrow>,
    pub width: usize,
    pub height: usize,
}

impl<'a> Layout<'a> {
    /// A step's reviews stand between it and its readers, since they gate it.
    pub fn of(plan: &'a Plan) -> Self {
        let graph = Graph::of(plan);
        let mut layout = Self::default();
        layout.add(Figure::Start, BTreeSet::new());
        let roots = (0..plan.steps.len()).filter(|&it| graph.inputs(it).is_empty());
        let start = layout.fork(roots.count());
        // For each step, the node after which its output may be used.
        let mut gates = vec![start; plan.steps.len()];
        for place in graph
            .order()
            .into_iter()
            .filter(|&it| graph.kind(it) != StepKind::Review)
        {
            let inputs = graph
                .inputs(place)
                .iter()
                .filter_map(|&input| gates.get(input).copied());
            let mut after: BTreeSet<_> = inputs.collect();
            after.extend(after.is_empty().then_some(start));
            let chain: Vec<_> = [place].into_iter().chain(graph.reviews(place)).collect();
            for step in chain.iter().filter_map(|&it| plan.steps.get(it)) {
                after = [layout.add(Figure::Step(step), after)].into();
            }
            let readers = chain.iter().flat_map(|&link| graph.readers(link));
            let readers: BTreeSet<_> = readers.filter(|it| !chain.contains(it)).collect();
            let exit = layout.fork(readers.len());
            for link in chain {
                gates
                    .get_mut(link)
                    .into_iter()
                    .for_each(|gate| *gate = exit);
            }
        }
        let mut ends: BTreeSet<_> = (0..layout.nodes.len()).collect();
        layout
            .arrows
            .iter()
            .for_each(|arrow| _ = ends.remove(&arrow.from));
        layout.add(Figure::End, ends);
        layout.place();
        layout
    }

    /// The node from which that many ways lead on from the last one. Not every BPMN engine takes
    /// several arrows out of a task.
    fn fork(&mut self, ways: usize) -> usize {
        let last = self.nodes.len() - 1;
        if ways > 1 {
            self.add(Figure::Gateway, [last].into())
        } else {
            last
        }
    }

    fn add(&mut self, figure: Figure<'a>, mut after: BTreeSet<usize>) -> usize {
        if after.len() > 1 && !matches!(figure, Figure::Gateway) {
            after = [self.add(Figure::Gateway, after)].into();
        }
        let columns = after
            .iter()
            .filter_map(|&it| self.nodes.get(it))
            .map(|it| it.column + 1);
        let (column, to) = (columns.max().unwrap_or(0), self.nodes.len());
        let (width, height) = if matches!(figure, Figure::Step(_)) {
            STEP_SIZE
        } else {
            MARK_SIZE
        };
        self.nodes.push(Node {
            figure,
            x: 0,
            y: 0,
            width,
            height,
            column,
        });
        self.arrows.extend(after.into_iter().map(|from| Arrow {
            from,
            to,
            points: Vec::new(),
        }));
        to
    }

    fn place(&mut self) {
        let mut by_column: Vec<_> = self.nodes.iter_mut().collect();
        by_column.sort_by_key(|node| node.column);
        let (mut left, mut spans) = (MARGIN, Vec::new());
        for column in by_column.chunk_by_mut(|a, b| a.column == b.column) {
            let width = column.iter().map(|node| node.width).max().unwrap_or(0);
            for (row, node) in column.iter_mut().enumerate() {
                node.x = left + (width - node.width) / 2;
                node.y = MARGIN + row * ROW + (ROW - node.height) / 2;
            }
            self.height = self.height.max(2 * MARGIN + column.len() * ROW);
            spans.push((left - GAP / 2, left + width + GAP / 2));
            left += width + GAP;
        }
        self.width = left - GAP + MARGIN;
        for arrow in &mut self.arrows {
            if let (Some(from), Some(to)) = (self.nodes.get(arrow.from), self.nodes.get(arrow.to)) {
                arrow.points = route(from, to, &spans);
            }
        }
    }
}

/// Keeps to the gaps between columns and between rows, so that no arrow crosses a node.
fn route(from: &Node, to: &Node, spans: &[(usize, usize)]) -> Vec<(usize, usize)> {
    let span = |node: &Node| spans.get(node.column).copied().unwrap_or_default();
    let (start, end) = (from.y + from.height / 2, to.y + to.height / 2);
    let (out, into) = (span(from).1, span(to).0);
    let lane = if out == into { start } else { start + ROW / 2 };
    let mut points = vec![
        (from.x + from.width, start),
        (out, start),
        (out, lane),
        (into, lane),
        (into, end),
        (to.x, end),
    ];
    points.dedup();
    points
}

/// `text` as XML content, or as an attribute's value.
pub(super) fn escape(text: &str) -> String {
    let is_illegal =
        |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{fffe}' | '\u{ffff}');
    let marks = [
        ("&", "&amp;"),
        ("<", "&lt;"),
        (">", "&gt;"),
        ("\"", "&quot;"),
    ];
    let legal = text.replace(is_illegal, " ");
    marks
        .into_iter()
        .fold(legal, |text, (mark, entity)| text.replace(mark, entity))
}
