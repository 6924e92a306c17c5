//! What surrounds every page, and the files that it loads.

use std::sync::LazyLock;
use std::time::Duration;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use super::{figures, parts};
use crate::error::Error;
use crate::viewer::Viewer;

/// Each file's path, media type and content. They hold no data, and the sign-in page needs them.
pub const ASSETS: [(&str, &str, &str); 3] = [
    (
        "/assets/style.css",
        "text/css",
        include_str!("../../assets/style.css"),
    ),
    (
        "/assets/live.js",
        "text/javascript",
        include_str!("../../assets/live.js"),
    ),
    (
        "/assets/icon.svg",
        "image/svg+xml",
        include_str!("../../assets/icon.svg"),
    ),
];

/// Changes with the files, so that browsers may keep them.
static EDITION: LazyLock<String> = LazyLock::new(|| {
    let hash = blake3::hash(ASSETS.map(|it| it.2).concat().as_bytes());
    format!("{:.8}", hash.to_hex())
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Market,
    Auction,
    Agents,
    Plans,
    Votes,
    Inbox,
    Risk,
}

const SECTIONS: [(Section, &str, &str); 7] = [
    (Section::Market, "/", "Market"),
    (Section::Auction, "/auction", "Run an auction"),
    (Section::Agents, "/agents", "Agents"),
    (Section::Plans, "/plans", "Plans"),
    (Section::Votes, "/votes", "Votes"),
    (Section::Inbox, "/inbox", "Inbox"),
    (Section::Risk, "/risk", "Risk"),
];

pub struct Page {
    section: Section,
    title: String,
    body: Markup,
    status: StatusCode,
    /// How often at most it is rendered again; absent if it stays as it is.
    pub refresh: Option<Duration>,
}

impl Page {
    pub fn new(section: Section, title: impl Into<String>, body: Markup) -> Self {
        Self {
            section,
            title: title.into(),
            body,
            status: StatusCode::OK,
            refresh: None,
        }
    }

    pub fn every(self, refresh: impl Into<Option<Duration>>) -> Self {
        let refresh = refresh.into();
        Self { refresh, ..self }
    }

    /// For a form that is shown again, with what was wrong with it.
    pub fn refusing(self, error: Option<&Error>) -> Self {
        let status = error.map_or(self.status, |error| error.status);
        Self { status, ..self }
    }

    pub fn respond(&self, viewer: &Viewer) -> Response {
        let whole = document(&self.title, &changing_part(viewer, self));
        (self.status, whole).into_response()
    }
}

/// The element that an event replaces.
pub fn changing_part(viewer: &Viewer, page: &Page) -> Markup {
    let held = viewer.overview.totals.held;
    html! {
        div #page data-live[page.refresh.is_some()] {
            a.skip href="#main" { "Skip to the content" }
            header.top { div.top-inner {
                (brand())
                nav aria-label="Sections" {
                    @for (section, path, name) in SECTIONS {
                        a href=(path) aria-current=[(section == page.section).then_some("page")] {
                            (name)
                            @if section == Section::Inbox && held > 0 {
                                " " span.badge { (figures::count(held)) }
                            }
                        }
                    }
                }
                div.who {
                    span #link role="status" data-still {}
                    span.account title="The account whose work is shown" { (viewer.key.account) }
                    @if viewer.session.is_some() {
                        (parts::form(viewer, "/sign-out", html! { button.quiet { "Sign out" } }))
                    }
                }
            } }
            main #main tabindex="-1" { (page.body) }
        }
    }
}

/// A page for somebody who may not have signed in.
pub fn bare(title: &str, body: &Markup) -> Markup {
    document(
        title,
        &html! { main.bare { (brand()) div.card.stack { (body) } } },
    )
}

pub fn asset(media_type: &'static str, content: &'static str) -> Response {
    let headers = [
        (header::CONTENT_TYPE, format!("{media_type}; charset=utf-8")),
        (header::CACHE_CONTROL, "max-age=31536000, immutable".into()),
    ];
    (headers, content).into_response()
}

fn brand() -> Markup {
    html! { a.brand href="/" { img src={ "/assets/icon.svg?" (*EDITION) } alt="" width="24" height="24"; "tenderbus" } }
}

fn document(title: &str, body: &Markup) -> Markup {
    let [style, script, icon] = ASSETS.map(|it| format!("{}?{}", it.0, *EDITION));
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · tenderbus" }
                link rel="stylesheet" href=(style);
                link rel="icon" href=(icon);
                script src=(script) defer {}
            }
            body { (body) }
        }
    }
}
