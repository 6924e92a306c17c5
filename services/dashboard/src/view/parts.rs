//! Small pieces that several pages use.

use maud::{Markup, Render, html};
use tenderbus_proto::limits::clip;
use tenderbus_proto::{Headline, State, Task, Timestamp};

use super::figures;
use crate::error::Error;
use crate::link;
use crate::viewer::Viewer;

/// A form that changes something.
pub fn form(viewer: &Viewer, action: &str, fields: Markup) -> Markup {
    html! {
        form method="post" action=(action) {
            @if let Some(session) = &viewer.session { (hidden("csrf", &session.csrf)) }
            (fields)
        }
    }
}

pub fn hidden(name: &str, value: &str) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

/// The fields by which a form names a task.
pub fn naming(task: &Task) -> Markup {
    html! { (hidden("id", &task.spec.id)) (hidden("batch", &task.batch)) }
}

/// A labelled line of text to fill in.
pub fn input(label: &str, name: &str, value: &str, hint: &str) -> Markup {
    html! { label { (label) input name=(name) value=(value) placeholder=(hint) autocomplete="off"; } }
}

/// A browser drops a line break that follows the tag, so one is put there.
pub fn textarea(label: &str, name: &str, value: &str, rows: usize) -> Markup {
    html! { label { (label) textarea name=(name) rows=(rows) required { "\n" (value) } } }
}

/// A page's title, what it is for, and what can be done from it.
pub fn heading(title: &str, purpose: impl Render, actions: Markup) -> Markup {
    html! {
        div.heading {
            div { h1 { (title) } p { (purpose) } }
            div.row { (actions) }
        }
    }
}

pub fn empty(title: &str, advice: Markup) -> Markup {
    html! { div.empty { strong { (title) } p { (advice) } } }
}

pub fn refusal(error: Option<&Error>) -> Markup {
    html! { @if let Some(error) = error { p.note.bad role="alert" { (error.message) } } }
}

/// A table that scrolls sideways by itself, by keyboard too, where the screen is narrow.
pub fn table(label: &str, content: Markup) -> Markup {
    html! { div.scroll role="region" aria-label=(label) tabindex="0" { table { (content) } } }
}

pub fn pill(tone: &str, text: &str) -> Markup {
    html! { span class={ "pill " (tone) } { (text) } }
}

pub fn tone(state: State) -> &'static str {
    match state {
        State::Queued | State::Cancelled => "idle",
        State::Bidding | State::Working | State::Reviewing => "busy",
        State::Held => "warn",
        State::Done => "good",
        State::Failed => "bad",
    }
}

/// How a task stands. A result that was passed says so.
pub fn state(task: &Task) -> Markup {
    match task.state() {
        State::Done if task.verified => pill("good", "verified"),
        State::Done if !task.attempts.is_empty() => pill("idle", "done, unverified"),
        state => pill(tone(state), state.name()),
    }
}

pub fn time(moment: Timestamp) -> Markup {
    html! { time datetime=(moment) title=(moment) { (figures::ago(moment)) } }
}

/// The start of a task's prompt, or what it has in place of one.
pub fn title(task: &Task) -> String {
    let prompt = &task.spec.prompt;
    let mut lines = prompt.text.lines().map(str::trim);
    match lines.find(|line| !line.is_empty()) {
        Some(line) => clip(line.to_owned(), 140),
        None if task.is_relayed() => "A request to the gateway".into(),
        None if prompt.size() == 0 => task.spec.id.clone(),
        None => format!("A prompt of {}", figures::counted(prompt.size(), "byte")),
    }
}

/// A table of plans, or of votes with their winners.
pub fn headlines(noun: &str, lines: &[Headline], are_votes: bool) -> Markup {
    let row = |line: &Headline| {
        // Inside the market, both are under review for as long as they run.
        let state = match line.state() {
            State::Reviewing => State::Working,
            state => state,
        };
        html! { tr {
            td.main {
                a href=(link::named(&line.id, &line.batch)) { (line.title) }
                small { (line.id) }
            }
            td { (pill(tone(state), state.name())) }
            @if are_votes {
                td.wrap.wide { (line.winner) @if line.winner.is_empty() && state == State::Done { "no decision" } }
            }
            td.number.wide { (figures::money(line.cost)) }
            td.number.wide { (time(line.submitted_at)) }
        } }
    };
    let content = html! {
        thead { tr {
            th { (noun) } th { "State" } @if are_votes { th.wide { "Winner" } }
            th.number.wide { "Cost" } th.number.wide { "Submitted" }
        } }
        tbody { @for line in lines { (row(line)) } }
    };
    table(noun, content)
}
