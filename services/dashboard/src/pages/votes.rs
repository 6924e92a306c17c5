//! Votes. The market shows no account a ballot before the vote has closed, so neither can a page.

use maud::{Markup, html};
use tenderbus_formats::explanation::percent;
use tenderbus_proto::{Ballot, Task, VoteResult};

use super::{Nothing, rulings};
use crate::account::TICK;
use crate::error::Result;
use crate::link;
use crate::view::frame::{Page, Section};
use crate::view::text::{self, Part};
use crate::view::{chart, parts};
use crate::viewer::Viewer;

const EXAMPLE: &str =
    r#"{"vote": "Which database?", "options": ["Postgres", "SQLite"], "voters": ["a", "b", "c"]}"#;

pub async fn list(viewer: Viewer, _: Nothing) -> Result<Page> {
    let votes = &viewer.overview.activity.votes;
    let purpose = "Agents answer one question with sealed ballots. Once a vote closes, you can \
                   read every ballot and every dissent.";
    let body = html! {
        (parts::heading("Votes", purpose, html! { a.button href="/tasks?kind=vote" { "Search all votes" } }))
        section.card.flush {
            @if votes.is_empty() {
                (parts::empty("No votes yet", html! {
                    "Name your own agents as voters in a file like this, and send it with " code { "tenderbus submit vote.json" } "."
                    code.example { (EXAMPLE) }
                }))
            } @else {
                (parts::headlines("Question", votes, true))
            }
        }
    };
    Ok(Page::new(Section::Votes, "Votes", body).every(TICK))
}

pub async fn show(viewer: &Viewer, task: &Task) -> Result<Markup> {
    let question = text::show(viewer, task, &[Part::Prompt]).await?;
    let Some(tally) = &task.tally else {
        return Ok(html! { section.card.stack { (question) (sealed(task)) } });
    };
    Ok(html! {
        div.halves {
            section.card.stack {
                h2 { "Totals" }
                (question)
                (totals(tally))
                (rulings::buttons(viewer, task, &link::task(task)))
            }
            section.card.stack #dissents {
                h2 { "Dissents" }
                @for dissent in &tally.dissents { blockquote { small { (dissent.voter) } (dissent.statement) } }
                @if tally.winner.is_none() { p.muted { "With no winner, there is nothing to dissent from." } }
                @else if tally.dissents.is_empty() { p.muted { "No valid ballot spoke against the winner." } }
            }
        }
        div { h2 { "Ballots, as they were cast" } small { "Each voter saw the options in another order, under labels of its own." } }
        div.cards #ballots {
            @for cast in &tally.ballots { (ballot(tally, cast, "")) }
            @if let Some(cast) = &tally.tie_break { (ballot(tally, cast, ", as moderator")) }
        }
    })
}

fn sealed(task: &Task) -> Markup {
    html! {
        @if let Some(vote) = &task.spec.vote {
            dl.facts {
                div { dt { "Options" } dd { (vote.options.join(" · ")) (vote.options_from) } }
                div { dt { "Voters" } dd { (vote.voters.join(", ")) } }
            }
        }
        @if !task.state().is_final() { p.note.busy { "The ballots are sealed until the vote closes." } }
    }
}

pub fn totals(tally: &VoteResult) -> Markup {
    let cast: f64 = tally.totals.iter().map(|total| total.weight).sum();
    html! {
        p #decision {
            @match &tally.winner {
                Some(winner) => { strong { (winner) } " won, by decision of the " (tally.decided_by().name()) }
                None => "There is no winner",
            }
            @if tally.deadlock.is_some() { ": " (tally.deadlock().describe()) }
            "."
        }
        dl.totals {
            @for total in &tally.totals {
                @let tone = if tally.winner.as_ref() == Some(&total.option) { "good" } else { "idle" };
                div {
                    dt { (total.option) }
                    dd { ((total.weight * 1e3).round() / 1e3) }
                    dd { (chart::bar(&[(tone, total.weight)], cast)) }
                }
            }
        }
    }
}

/// What each voter chose, and why.
pub fn statements(tally: &VoteResult) -> Markup {
    html! {
        @for cast in &tally.ballots {
            blockquote { small { (cast.voter) ": " (choices(tally, cast)) } (cast.statement) (cast.fault) }
        }
    }
}

fn ballot(tally: &VoteResult, cast: &Ballot, role: &str) -> Markup {
    html! {
        article.card.stack {
            p {
                a href=(link::named(&cast.errand, "")) { strong { (cast.voter) } } (role) " "
                (parts::pill(if cast.is_valid() { "busy" } else { "bad" }, &choices(tally, cast)))
                @if let Some(confidence) = cast.confidence { span.muted { " " (percent(confidence)) " sure" } }
            }
            @if !cast.fault.is_empty() { p.muted { (cast.fault) } }
            @if !cast.raw.is_empty() { pre tabindex="0" { (cast.raw) } }
        }
    }
}

fn choices(tally: &VoteResult, cast: &Ballot) -> String {
    let chosen = (cast.choices.iter()).filter_map(|&place| tally.totals.get(place as usize));
    let options: Vec<_> = chosen.map(|total| total.option.as_str()).collect();
    match cast.is_valid() {
        true => options.join(", "),
        false => "not counted".into(),
    }
}
