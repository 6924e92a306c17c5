//! A plan that has been confirmed, as a live graph or in the plan language.

use maud::{Markup, html};
use serde::Deserialize;
use tenderbus_formats::Field;
use tenderbus_formats::plan::{PlanFile, View};
use tenderbus_proto::Task;

use super::steps::{MOST_DRAWN, Steps};
use crate::error::Result;
use crate::link;
use crate::view::chart;
use crate::view::figures::money;
use crate::view::text::{self, Part};
use crate::viewer::Viewer;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Choice {
    /// `plan` for its text.
    view: String,
    /// How many steps to skip.
    skip: String,
}

pub async fn show(viewer: &Viewer, task: &Task, choice: &Choice) -> Result<Markup> {
    let plan = task.spec.plan.as_deref().cloned().unwrap_or_default();
    let url = |view: &str, skip: usize| {
        let skip = Some(skip).filter(|&it| it > 0).map(|it| it.to_string());
        let skip = skip.unwrap_or_default();
        let query = [
            ("id", &*task.spec.id),
            ("batch", &task.batch),
            ("view", view),
            ("skip", &skip),
        ];
        link::to("/task", &query)
    };
    let skip = Field::plain("skip", &choice.skip);
    let count = plan.steps.len();
    let skip = if skip.is_absent() {
        0
    } else {
        skip.whole(0, count as u32)? as usize
    };
    let is_text = choice.view == "plan";
    let content = if is_text {
        let mut file = PlanFile::default();
        file.task = task.spec.clone();
        html! { section.card { pre #source tabindex="0" { (file.show(View::Text)) } } }
    } else {
        let steps =
            Steps::running(viewer, task, plan.steps.iter().skip(skip).take(MOST_DRAWN)).await?;
        html! { div.halves.plan {
            @if count <= MOST_DRAWN { section.card.side { (steps.picture()) } }
            section.card.flush #steps {
                (steps.list())
                @if count > MOST_DRAWN { footer.row {
                    span.muted { "Steps " (skip + 1) " to " (count.min(skip + MOST_DRAWN)) " of " (count) }
                    @if skip > 0 { a.button href=(url("", skip.saturating_sub(MOST_DRAWN))) { "Earlier" } }
                    @if skip + MOST_DRAWN < count { a.button rel="next" href=(url("", skip + MOST_DRAWN)) { "Later" } }
                } }
            }
        } }
    };
    let output = text::show(viewer, task, &[Part::Output]).await?;
    let used = [("busy", task.cost.dollars()), ("warn", task.held.dollars())];
    Ok(html! {
        div.between {
            nav.segments aria-label="View" {
                a href=(url("", 0)) aria-current=[(!is_text).then_some("true")] { "View as graph" }
                a href=(url("plan", 0)) aria-current=[is_text.then_some("true")] { "View as plan" }
            }
            div.budget {
                small { span.key.busy {} (money(task.cost)) " spent, " span.key.warn {} (money(task.held)) " in escrow, of " (money(plan.budget)) }
                (chart::bar(&used, plan.budget.dollars()))
            }
        }
        (content)
        @if task.output.is_some() { section.card #result { (output) } }
    })
}
