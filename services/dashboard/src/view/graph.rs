//! A plan's steps as a picture that flows downwards.

use maud::{Markup, html};
use tenderbus_core::plan::Graph;
use tenderbus_proto::StepKind;

const NODE: (f64, f64) = (196.0, 74.0);
/// The room of an arrow that passes through a row, so that it crosses no step.
const LANE: f64 = 12.0;
const GAP: (f64, f64) = (20.0, 36.0);

/// What a step's box says.
pub struct Node {
    pub lines: [String; 3],
    pub tone: &'static str,
    pub href: Option<String>,
}

struct Arrow {
    from: usize,
    to: usize,
    /// Where it leaves the last row that has been laid out.
    tip: f64,
    path: String,
}

#[derive(Clone, Copy)]
enum Slot {
    Step(usize),
    Lane(usize),
}

#[derive(Default)]
struct Layout {
    /// Each step's place in the plan, its centre and its top. Rows are centred on 0.
    steps: Vec<(usize, f64, f64)>,
    arrows: Vec<Arrow>,
    width: f64,
    height: f64,
}

/// `nodes` are in the order of the graph's steps.
pub fn draw(graph: &Graph, nodes: &[Node]) -> Markup {
    let layout = Layout::of(graph, nodes.len());
    let (width, height) = (layout.width + 8.0, layout.height + 8.0);
    html! {
        svg.graph viewBox={ (-width / 2.0) " -4 " (width) " " (height) } width=(width) role="group" aria-label="The plan's steps, and which needs which" {
            marker #head markerWidth="7" markerHeight="7" refX="6" refY="3.5" orient="90" markerUnits="userSpaceOnUse" {
                path d="M0 0L7 3.5L0 7z" {}
            }
            @for arrow in &layout.arrows {
                path.arrow.review[graph.kind(arrow.to) == StepKind::Review] d=(arrow.path) marker-end="url(#head)" {}
            }
            @for &(place, centre, top) in &layout.steps {
                @if let Some(node) = nodes.get(place) {
                    g class={ "node " (node.tone) } transform={ "translate(" (centre - NODE.0 / 2.0) " " (top) ")" } {
                        @match &node.href {
                            Some(href) => a href=(href) { (card(node)) },
                            None => (card(node)),
                        }
                    }
                }
            }
        }
    }
}

fn card(node: &Node) -> Markup {
    let [title, role, standing] = &node.lines;
    html! {
        title { (title) }
        rect width=(NODE.0) height=(NODE.1) rx="10" {}
        // An inner picture cuts off what does not fit.
        svg x="12" width=(NODE.0 - 20.0) height=(NODE.1) {
            text.name y="23" { (fitted(title, 24)) }
            text y="42" { (fitted(role, 30)) }
            text.standing y="61" { (fitted(standing, 30)) }
        }
    }
}

fn fitted(text: &str, most: usize) -> String {
    match text.chars().nth(most) {
        Some(_) => text.chars().take(most - 1).chain(['…']).collect(),
        None => text.to_owned(),
    }
}

impl Layout {
    fn of(graph: &Graph, count: usize) -> Self {
        let (mut layout, mut depths) = (Self::default(), vec![0; count]);
        for to in graph.order() {
            let above = graph.inputs(to).iter().filter_map(|&it| depths.get(it));
            let depth = above.max().map_or(0, |deepest| deepest + 1);
            depths.get_mut(to).into_iter().for_each(|it| *it = depth);
            (layout.arrows).extend(graph.inputs(to).iter().map(|&from| Arrow {
                from,
                to,
                tip: 0.0,
                path: String::new(),
            }));
        }
        let depth = |place: usize| depths.get(place).copied().unwrap_or_default();
        for row in 0..=depths.iter().copied().max().unwrap_or_default() {
            let steps = (0..count).filter(|&it| depth(it) == row).map(Slot::Step);
            let passing = (layout.arrows.iter().enumerate())
                .filter(|(_, it)| depth(it.from) < row && row < depth(it.to));
            let slots = steps.chain(passing.map(|it| Slot::Lane(it.0))).collect();
            layout.add_row(slots, row as f64 * (NODE.1 + GAP.1));
        }
        layout
    }

    /// Puts each slot as near as it can be to the arrows that come into it.
    fn add_row(&mut self, mut slots: Vec<Slot>, top: f64) {
        slots.sort_by(|&one, &other| self.pull(one).total_cmp(&self.pull(other)));
        let width = slots.iter().map(|it| it.width() + GAP.0).sum::<f64>() - GAP.0;
        let (mut left, bottom, bend) = (-width / 2.0, top + NODE.1, top - GAP.1 / 2.0);
        for slot in slots {
            let x = left + slot.width() / 2.0;
            left += slot.width() + GAP.0;
            for (number, arrow) in self.arrows.iter_mut().enumerate() {
                if slot.takes(number, arrow) {
                    arrow.path += &format!("C{} {bend} {x} {bend} {x} {top}", arrow.tip);
                }
                match slot {
                    Slot::Lane(lane) if lane == number => arrow.path += &format!("V{bottom}"),
                    Slot::Step(step) if step == arrow.from => arrow.path = format!("M{x} {bottom}"),
                    _ => continue,
                }
                arrow.tip = x;
            }
            if let Slot::Step(place) = slot {
                self.steps.push((place, x, top));
            }
        }
        (self.width, self.height) = (self.width.max(width), bottom);
    }

    fn pull(&self, slot: Slot) -> f64 {
        let incoming = (self.arrows.iter().enumerate()).filter(|&(n, it)| slot.takes(n, it));
        let (sum, count) = incoming.fold((0.0, 0.0), |(sum, n), it| (sum + it.1.tip, n + 1.0));
        sum / f64::max(count, 1.0)
    }
}

impl Slot {
    fn width(self) -> f64 {
        match self {
            Self::Step(_) => NODE.0,
            Self::Lane(_) => LANE,
        }
    }

    fn takes(self, number: usize, arrow: &Arrow) -> bool {
        match self {
            Self::Step(place) => arrow.to == place,
            Self::Lane(lane) => lane == number,
        }
    }
}

#[cfg(test)]
mod tests {
    use tenderbus_formats::plan::PlanFile;

    use super::*;

    #[test]
    fn an_arrow_that_skips_a_row_passes_beside_its_steps() {
        let text = "plan \"P\" budget $3\nc = text $1 \"C\" needs a, b\n\
                    a = text $1 \"A\"\nb = text $1 \"B\" needs a";
        let plan = PlanFile::read(text).unwrap().task.plan.unwrap();
        let layout = Layout::of(&Graph::of(&plan), 3);
        assert_eq!(
            layout.steps,
            [(1, 0.0, 0.0), (2, -16.0, 110.0), (0, 0.0, 220.0)]
        );
        let long = layout.arrows.iter().find(|it| (it.from, it.to) == (1, 0));
        assert!(long.unwrap().path.contains("108 110V184"));
    }
}
