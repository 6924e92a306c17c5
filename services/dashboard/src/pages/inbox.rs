//! Held work and undecided votes, each beside what can be said of it.

use maud::{Markup, html};
use serde::Deserialize;
use tenderbus_proto::{Task, TaskKind};

use super::tasks::{self, Search};
use super::{rulings, task, votes};
use crate::account::TICK;
use crate::error::Result;
use crate::link;
use crate::view::figures::count;
use crate::view::frame::{Page, Section};
use crate::view::parts;
use crate::view::text::{self, Part};
use crate::viewer::Viewer;

const PAGE_SIZE: u32 = 10;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Place {
    from: String,
}

pub async fn show(viewer: Viewer, place: Place) -> Result<Page> {
    let here = link::to("/inbox", &[("from", &place.from)]);
    let found = Search::held(place.from).run(&viewer, PAGE_SIZE).await?;
    let cards = found.tasks.iter().map(|task| card(&viewer, task, &here));
    let cards = futures::future::try_join_all(cards).await?;
    let held = viewer.overview.totals.held;
    let purpose = "Work and votes that wait for your decision. Approving releases the escrow; \
                   rejecting refunds it.";
    let body = html! {
        (parts::heading("Inbox", purpose, html! {}))
        @for card in &cards { (card) }
        @if held == 0 {
            div.card { (parts::empty("Nothing is waiting for you", html! {
                "Work is held when its reviewers cannot agree, when its pay is above the agent's ceiling, or when you ask to approve it. "
                a href="/auction?preset=approval" { "Try one" } "."
            })) }
        } @else if (cards.len() as u64) < held {
            div.row {
                span.muted { (cards.len()) " of " (count(held)) " shown" }
                a.button href="/inbox" { "Newest" }
                @if let Some(next) = found.next {
                    a.button rel="next" href=(link::to("/inbox", &[("from", &tasks::write_cursor(next))])) { "Older" }
                }
            }
        }
    };
    // Cards must not move under a pointer that is on its way to a button.
    Ok(Page::new(Section::Inbox, "Inbox", body).every((held == 0).then_some(TICK)))
}

async fn card(viewer: &Viewer, task: &Task, here: &str) -> Result<Markup> {
    let texts = text::show(viewer, task, &[Part::Prompt, Part::Output, Part::Diff]).await?;
    Ok(html! {
        article.card.stack.held {
            div {
                h2 { a href=(link::task(task)) { (parts::title(task)) } }
                small { (task.spec.id) " · " (parts::time(task.submitted_at)) }
            }
            (task::reason(task))
            @if task.kind() == TaskKind::Plan {
                p.muted { "It goes on once you have settled its held steps, which are in this inbox too." }
            } @else {
                div.halves {
                    div.stack {
                        @match &task.tally { Some(tally) => (votes::totals(tally)), None => (texts) }
                    }
                    div.stack {
                        @if let Some(tally) = &task.tally { (votes::statements(tally)) }
                        @for attempt in &task.attempts { (task::outcome(task, attempt)) }
                        (rulings::buttons(viewer, task, here))
                    }
                }
            }
        }
    })
}
