//! A plan as a BPMN 2.0 process, with its diagram.

use tenderbus_proto::Plan;

use super::layout::{Figure, Layout, Node, escape};
use super::text::{amount, sort};

pub(super) fn write(title: &str, plan: &Plan) -> String {
    let layout = Layout::of(plan);
    let (mut process, mut diagram) = (String::new(), String::new());
    for (id, node) in layout.nodes.iter().enumerate() {
        let Node {
            x,
            y,
            width,
            height,
            ..
        } = node;
        process += &element(&layout, id, node.figure);
        diagram += &format!(
            "      <bpmndi:BPMNShape id=\"shape{id}\" bpmnElement=\"node{id}\">\
             <dc:Bounds x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\"/></bpmndi:BPMNShape>\n"
        );
    }
    for (id, arrow) in layout.arrows.iter().enumerate() {
        let (from, to) = (arrow.from, arrow.to);
        let point = |(x, y): &(usize, usize)| format!("<di:waypoint x=\"{x}\" y=\"{y}\"/>");
        let points: String = arrow.points.iter().map(point).collect();
        process += &format!(
            "    <sequenceFlow id=\"flow{id}\" sourceRef=\"node{from}\" targetRef=\"node{to}\"/>\n"
        );
        diagram += &format!(
            "      <bpmndi:BPMNEdge id=\"edge{id}\" bpmnElement=\"flow{id}\">{points}</bpmndi:BPMNEdge>\n"
        );
    }
    let (title, budget) = (escape(title), amount(plan.budget));
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL"
    xmlns:bpmndi="http://www.omg.org/spec/BPMN/20100524/DI"
    xmlns:dc="http://www.omg.org/spec/DD/20100524/DC"
    xmlns:di="http://www.omg.org/spec/DD/20100524/DI"
    id="definitions" targetNamespace="urn:tenderbus:plan" exporter="tenderbus">
  <process id="plan" name="{title}" isExecutable="true">
    <documentation>Budget: {budget}</documentation>
{process}  </process>
  <bpmndi:BPMNDiagram id="diagram">
    <bpmndi:BPMNPlane id="plane" bpmnElement="plan">
{diagram}    </bpmndi:BPMNPlane>
  </bpmndi:BPMNDiagram>
</definitions>
"#
    )
}

fn element(layout: &Layout, id: usize, figure: Figure) -> String {
    let (tag, name, about) = match figure {
        Figure::Start => ("startEvent", "", String::new()),
        Figure::Gateway => ("parallelGateway", "", String::new()),
        Figure::End => ("endEvent", "", String::new()),
        Figure::Step(step) => {
            let about = format!(
                "{} = {} {}\n{}",
                step.name,
                sort(step),
                amount(step.amount),
                step.details.brief
            );
            (
                "task",
                step.title.as_str(),
                format!(
                    "<documentation>{}</documentation>",
                    escape(about.trim_end())
                ),
            )
        }
    };
    let flows = || layout.arrows.iter().enumerate();
    let incoming = flows()
        .filter(|(_, it)| it.to == id)
        .map(|(flow, _)| format!("<incoming>flow{flow}</incoming>"));
    let outgoing = flows()
        .filter(|(_, it)| it.from == id)
        .map(|(flow, _)| format!("<outgoing>flow{flow}</outgoing>"));
    let (name, flows) = (escape(name), incoming.chain(outgoing).collect::<String>());
    format!("    <{tag} id=\"node{id}\" name=\"{name}\">{about}{flows}</{tag}>\n")
}
