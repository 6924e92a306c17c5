//! A plan as a picture.

use tenderbus_proto::{Plan, Step, StepKind};

use super::layout::{Figure, Layout, Node, escape};
use super::text::{amount, sort};

const INK: &str = "#334155";
/// About as many characters as fit a step's box.
const LINE: usize = 25;

pub(super) fn write(title: &str, plan: &Plan) -> String {
    let Layout {
        nodes,
        arrows,
        width,
        height,
    } = Layout::of(plan);
    let mut body = String::new();
    for arrow in arrows {
        let points: Vec<_> = arrow
            .points
            .iter()
            .map(|(x, y)| format!("{x},{y}"))
            .collect();
        let points = points.join(" ");
        body += &format!(
            "  <polyline points=\"{points}\" fill=\"none\" stroke=\"{INK}\" marker-end=\"url(#head)\"/>\n"
        );
    }
    body.extend(nodes.iter().map(shape));
    let heading = escape(&format!("{title}, budget {}", amount(plan.budget)));
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" role="img">
  <title>{heading}</title>
  <marker id="head" markerWidth="8" markerHeight="8" refX="8" refY="4" orient="auto"><path d="M0 0L8 4L0 8z" fill="{INK}"/></marker>
  <rect width="{width}" height="{height}" fill="white"/>
  <text x="40" y="34" font-size="16" font-weight="bold">{heading}</text>
{body}</svg>
"#
    )
}

fn shape(node: &Node) -> String {
    let (x, y, radius) = (
        node.x + node.width / 2,
        node.y + node.height / 2,
        node.width / 2,
    );
    let circle = |stroke: u32| {
        format!(
            "  <circle cx=\"{x}\" cy=\"{y}\" r=\"{radius}\" fill=\"white\" stroke=\"{INK}\" stroke-width=\"{stroke}\"/>\n"
        )
    };
    match node.figure {
        Figure::Start => circle(1),
        Figure::End => circle(3),
        Figure::Gateway => format!(
            "  <path transform=\"translate({x} {y})\" d=\"M-{radius} 0L0 -{radius}L{radius} 0L0 {radius}zM-7 0H7M0 -7V7\" fill=\"white\" stroke=\"{INK}\"/>\n"
        ),
        Figure::Step(step) => card(node, step),
    }
}

fn card(node: &Node, step: &Step) -> String {
    let Node {
        x,
        y,
        width,
        height,
        ..
    } = node;
    let fill = match step.kind() {
        StepKind::Work => "#e0f2fe",
        StepKind::Review => "#fef3c7",
        StepKind::Assemble => "#dcfce7",
        StepKind::Subcontract => "#ede9fe",
        StepKind::Vote => "#ffe4e6",
    };
    let terms = format!("{} {}", amount(step.amount), sort(step));
    let [name, title, terms] = [&step.name, &step.title, &terms].map(|text| escape(&fitted(text)));
    format!(
        "  <g transform=\"translate({x} {y})\"><title>{}</title>\
         <rect width=\"{width}\" height=\"{height}\" rx=\"8\" fill=\"{fill}\" stroke=\"{INK}\"/>\
         <text x=\"10\" y=\"22\" font-weight=\"bold\">{name}</text><text x=\"10\" y=\"42\">{title}</text>\
         <text x=\"10\" y=\"62\" fill=\"{INK}\">{terms}</text></g>\n",
        escape(&step.title)
    )
}

fn fitted(text: &str) -> String {
    match text.chars().nth(LINE) {
        Some(_) => text.chars().take(LINE - 1).chain(['…']).collect(),
        None => text.to_owned(),
    }
}
