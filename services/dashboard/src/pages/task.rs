//! One task: how far it has come, every auction that it went through, and its result.

use std::time::Duration;

use axum::extract::Query;
use maud::{Markup, html};
use serde::Deserialize;
use tenderbus_client::Error::Refused;
use tenderbus_core::domain;
use tenderbus_formats::overview::agent_state;
use tenderbus_proto::{Attempt, Check, ReviewNote, State, Target, Task, TaskKind, Verdict};

use super::{bids, plan, rulings, stages, votes};
use crate::account::TICK;
use crate::error::{Error, Result};
use crate::link;
use crate::view::figures::{money, span};
use crate::view::frame::{Page, Section};
use crate::view::parts;
use crate::view::text::{self, Part};
use crate::view::weights::Sliders;
use crate::viewer::Viewer;

/// How often a task that is under way is looked at.
const BRISK: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, Deserialize)]
pub struct Asked {
    id: String,
    #[serde(default)]
    batch: String,
    part: Option<Part>,
    #[serde(flatten)]
    sliders: Sliders,
    #[serde(flatten)]
    plan: plan::Choice,
}

impl Asked {
    async fn find(&self, viewer: &Viewer) -> Result<Task> {
        let client = viewer.client();
        match client.task(Target::in_batch(&self.id, &self.batch)).await {
            // As at the command line, an id that only one batch has needs no batch.
            Err(absent @ Refused(_)) if self.batch.is_empty() => {
                Ok(client.task(Target::id(&self.id)).await.or(Err(absent))?)
            }
            found => Ok(found?),
        }
    }
}

pub async fn show(viewer: Viewer, asked: Asked) -> Result<Page> {
    let task = asked.find(&viewer).await?;
    let (section, content) = match task.kind() {
        TaskKind::Work => (Section::Market, work(&viewer, &task, &asked.sliders).await?),
        TaskKind::Plan => (
            Section::Plans,
            plan::show(&viewer, &task, &asked.plan).await?,
        ),
        TaskKind::Vote => (Section::Votes, votes::show(&viewer, &task).await?),
    };
    let body = html! { (heading(&viewer, &task)) (reason(&task)) (content) };
    let refresh = match task.state() {
        state if state.is_final() => None,
        State::Held => Some(TICK),
        _ => Some(BRISK),
    };
    Ok(Page::new(section, &task.spec.id, body).every(refresh))
}

/// The whole of a prompt, a result or a diff, as plain text.
pub async fn text(viewer: Viewer, Query(asked): Query<Asked>) -> Result<String> {
    let task = asked.find(&viewer).await?;
    let body = asked.part.and_then(|part| part.of(&task));
    let body = body.ok_or_else(|| Error::invalid("The task has no such text."))?;
    Ok(viewer.client().text(body).await?)
}

fn heading(viewer: &Viewer, task: &Task) -> Markup {
    let spec = &task.spec;
    let step = spec.step.as_ref();
    let plan = step.and_then(|step| spec.id.strip_suffix(&step.name)?.strip_suffix('/'));
    let facts = html! {
        span #state { (parts::state(task)) } " " code { (spec.id) }
        @if task.kind() == TaskKind::Work { " · " (spec.domain) }
        @if !task.batch.is_empty() { " · batch " a href=(link::to("/tasks", &[("batch", &task.batch)])) { (task.batch) } }
        @if let Some(plan) = plan { " · a step of " a href=(link::named(plan, &task.batch)) { (plan) } }
        @if !spec.parent.is_empty() { " · a child of " (spec.parent) }
        " · cost " (money(task.cost))
        @if !task.payer.is_empty() { " from " (task.payer) }
        " · " (parts::time(task.submitted_at))
    };
    parts::heading(&parts::title(task), facts, rulings::cancel(viewer, task))
}

/// Why a task is held, failed or cancelled.
pub fn reason(task: &Task) -> Markup {
    html! {
        @if let Some(reason) = &task.reason {
            p class={ "note " (parts::tone(task.state())) } {
                strong { (reason.code().name().replace('_', " ")) } ": " (reason.message)
                @if task.state() == State::Held {
                    span.muted { " (expires in " (span(task.deadline - tenderbus_proto::Timestamp::now())) ")" }
                }
            }
        }
    }
}

async fn work(viewer: &Viewer, task: &Task, sliders: &Sliders) -> Result<Markup> {
    let texts = text::show(viewer, task, &[Part::Prompt, Part::Output, Part::Diff]).await?;
    if task.is_conducted() {
        let remark = "This step pays for reviews. Their notes are with the step that they judge.";
        return Ok(html! { section.card.stack { p { (remark) } (texts) } });
    }
    let auctions = bids::Auctions::of(task, sliders)?;
    Ok(html! {
        (stages::show(task, auctions.latest()))
        @if task.state() == State::Queued { (wait(viewer, task)) }
        section.card.stack #result {
            (texts)
            @if task.output.is_none() && !task.is_relayed() { p.muted { "There is no result" @if !task.state().is_final() { " yet" } "." } }
            @if task.is_relayed() { p.muted { "The market keeps neither the request nor its answer." } }
            (terms(task))
            (rulings::buttons(viewer, task, &link::task(task)))
        }
        div.split {
            div.stack {
                @for (place, attempt) in task.attempts.iter().enumerate() {
                    section.card.flush.attempt {
                        header { h2 { "Auction " (place + 1) } }
                        (auctions.table(place))
                        footer.stack { (outcome(task, attempt)) }
                    }
                }
                @if !task.unfilled.is_empty() {
                    section.card.flush { header { h2 { "No winner" } } (auctions.table(task.attempts.len())) }
                }
            }
            (auctions.sliders(task))
        }
    })
}

/// Who could take a waiting task, and how each stands.
fn wait(viewer: &Viewer, task: &Task) -> Markup {
    let serving: Vec<_> = (viewer.overview.agents.iter())
        .filter(|it| domain::specificity(&it.profile.domains, &task.spec.domain).is_some())
        .map(|it| {
            format!(
                "{} is {}",
                it.profile.name,
                agent_state(it).replace('_', " ")
            )
        })
        .collect();
    html! {
        p.note.idle {
            @if serving.is_empty() { "No known agent serves " (task.spec.domain) "." }
            @else { "It is waiting for an agent. Of those that serve " (task.spec.domain) ", " (serving.join(", ")) "." }
        }
    }
}

/// What came of an attempt.
pub fn outcome(task: &Task, attempt: &Attempt) -> Markup {
    let tone = match attempt.verdict() {
        Verdict::Pass => "good",
        Verdict::Fail => "bad",
        Verdict::Lost => "warn",
        Verdict::Pending | Verdict::Unchecked => "idle",
    };
    html! {
        p {
            (parts::pill(tone, attempt.verdict().name())) " " strong { (attempt.agent) }
            @if let Some(took) = attempt.took { " took " (span(took)) " and" }
            " has been paid " (money(attempt.cost))
            @if attempt.estimated { ", as an estimate" }
            @if !attempt.overrun.is_zero() { ", of which " (money(attempt.overrun)) " is an overrun" }
            "."
            @if attempt.escrowed && !attempt.hold.is_zero() { " " (money(attempt.hold)) " is held in escrow." }
            @if let Some(settled) = attempt.settlement.filter(|it| it.row > 0) {
                " " a href={ "/risk#settlement-" (settled.row) } { "Row " (settled.row) } " of the settlement table applied."
            }
        }
        @if let Some(appraisal) = &attempt.appraisal {
            blockquote { small { "Its model's reasons for the bid " (appraisal.complexity) } (appraisal.rationale) }
        }
        @if !attempt.note.is_empty() { blockquote { (attempt.note) } }
        @for note in &attempt.reviews { (review(task, note)) }
    }
}

fn review(task: &Task, note: &ReviewNote) -> Markup {
    html! {
        blockquote {
            small {
                a href=(link::named(&note.errand, "")) { (note.reviewer) }
                " on draft " (note.round.saturating_add(1)) ": " (note.verdict_name())
                @if task.spec.review.as_ref().is_some_and(|it| it.tiers > 1) { ", in tier " (note.tier) }
            }
            (note.note)
        }
    }
}

/// What a result has to pass.
fn terms(task: &Task) -> Markup {
    let none = Check::default();
    let check = task.spec.check.as_ref().unwrap_or(&none);
    let equals = check.equals.as_ref().map(|body| match body.blob {
        Some(_) => "a long text",
        None => &body.text,
    });
    let singles = [
        ("Must equal", equals),
        ("Must match", check.regex.as_deref()),
        ("Must fit", check.schema.as_deref()),
        ("Must pass", check.run.as_deref()),
        (
            "Reviewed for",
            task.spec.review.as_ref().map(|it| &*it.criteria),
        ),
    ];
    let given = singles
        .into_iter()
        .filter_map(|(name, it)| Some((name, it?)));
    let all = given.chain(
        check
            .contains
            .iter()
            .map(|it| ("Must contain", it.as_str())),
    );
    html! {
        dl.facts {
            @for (name, value) in all.filter(|it| !it.1.is_empty()) {
                div { dt { (name) } dd { code { (tenderbus_proto::limits::clip(value.into(), 400)) } } }
            }
            @for file in &task.spec.files { div { dt { "Attachment" } dd { (file.name) } } }
        }
    }
}
