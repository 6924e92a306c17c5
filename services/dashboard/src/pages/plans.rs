//! The latest plans, and the form on which one is read, edited and confirmed.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;
use tenderbus_formats::Problem;
use tenderbus_formats::plan::{PlanFile, TEMPLATES};
use tenderbus_proto::{Money, TaskSpec};

use super::steps::Steps;
use super::{Nothing, draft};
use crate::account::TICK;
use crate::error::{Error, Result};
use crate::link;
use crate::view::figures::{counted, money};
use crate::view::frame::{Page, Section};
use crate::view::parts;
use crate::viewer::{Posted, Viewer, id_for};

const PROBLEMS_SHOWN: usize = 20;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Written {
    template: String,
    text: String,
    nonce: String,
    /// Set if the plan is to run, and not just to be checked.
    confirm: String,
}

pub async fn show(viewer: Viewer, _: Nothing) -> Result<Page> {
    let plans = &viewer.overview.activity.plans;
    let purpose = "A plan is a graph of steps that different agents do, review and assemble. \
                   Nothing runs, and no money is reserved, until you confirm it.";
    let body = html! {
        (parts::heading("Plans", purpose, html! { a.button href="/tasks?kind=plan" { "Search all plans" } }))
        div.halves {
            section.card.stack data-still { h2 { "Draft one from a goal" } (draft::form(&viewer)) }
            section.card.stack {
                h2 { "Or start from a template" }
                @for (name, text) in TEMPLATES { (template_link(name, text)) }
            }
        }
        section.card.flush #plans {
            header { h2 { "Latest plans" } }
            @if plans.is_empty() { (parts::empty("No plans yet", html! { "Draft one above, or start from a template." })) }
            @else { (parts::headlines("Plan", plans, false)) }
        }
    };
    Ok(Page::new(Section::Plans, "Plans", body).every(TICK))
}

fn template_link(name: &str, text: &str) -> Markup {
    let summary = text.lines().next().and_then(|it| it.strip_prefix("# "));
    let file = PlanFile::read(text).unwrap_or_default();
    html! {
        a.option href={ "/plans/new?template=" (name) } { strong { (file.title()) } small { (summary.unwrap_or_default().replace('`', "")) } }
    }
}

pub async fn template(viewer: Viewer, asked: Written) -> Result<Page> {
    let found = TEMPLATES.iter().find(|it| it.0 == asked.template);
    let unknown = || Error::new(StatusCode::NOT_FOUND, "There is no such template.");
    Ok(editor(&viewer, found.ok_or_else(unknown)?.1, "", None))
}

pub async fn confirm(Posted(viewer, written): Posted<Written>) -> Response {
    let text = written.text.replace("\r\n", "\n");
    let again = |error| editor(&viewer, &text, "", error).respond(&viewer);
    let (mut spec, problems) = read(&viewer, &text);
    if written.confirm.is_empty() {
        return again(None);
    }
    if !problems.is_empty() {
        return again(Some(&Error::invalid(
            "The plan has errors, so nothing was reserved.",
        )));
    }
    if spec.id.is_empty() {
        spec.id = id_for("plan", &written.nonce, &spec);
    }
    let url = link::named(&spec.id, "");
    match viewer.submit(spec).await {
        Ok(()) => Redirect::to(&url).into_response(),
        Err(error) => again(Some(&error)),
    }
}

/// The plan, if its text can be read, and all that is wrong with it in this market.
fn read(viewer: &Viewer, text: &str) -> (TaskSpec, Vec<Problem>) {
    match PlanFile::read(text) {
        Ok(file) => {
            let problems = file.check(Some(&viewer.overview.catalog)).err();
            (file.task, problems.unwrap_or_default())
        }
        Err(problems) => (TaskSpec::default(), problems),
    }
}

/// A plan's text beside its picture. `origin` says where the text came from.
pub fn editor(viewer: &Viewer, text: &str, origin: &str, error: Option<&Error>) -> Page {
    let (spec, problems) = read(viewer, text);
    let steps = spec.plan.iter().flat_map(|plan| &plan.steps);
    let (count, total) = (
        steps.clone().count(),
        steps.map(|it| it.amount).sum::<Money>(),
    );
    let fields = html! { div.stack {
        (parts::hidden("nonce", &viewer.nonce))
        div.source { (parts::textarea("The plan", "text", text, text.lines().count().clamp(10, 30) + 2)) }
        @if !problems.is_empty() {
            ul.note.bad role="alert" { @for problem in problems.iter().take(PROBLEMS_SHOWN) { li { (problem) } } }
        }
        div.row {
            button { "Check it again" }
            button.primary #confirm name="confirm" value="yes" { "Confirm and run" }
        }
    } };
    let purpose = html! {
        (origin) " Read it, and change what you like. Nothing has run. "
        @if count > 0 { "As it stands, confirming reserves " (money(total)) " for " (counted(count as u64, "step")) "." }
    };
    let body = html! {
        (parts::heading("Confirm a plan", purpose, html! {}))
        (parts::refusal(error))
        div.halves {
            section.card { (parts::form(viewer, "/plans/new", fields)) }
            @if let Some(plan) = &spec.plan { section.card { (Steps::written(&plan.steps).picture()) } }
        }
    };
    Page::new(Section::Plans, "Confirm a plan", body).refusing(error)
}
