//! The front page: how work flows, the live figures, and the recent tasks.

use std::time::Duration;

use maud::{Markup, html};
use tenderbus_formats::explanation::three_digits;
use tenderbus_proto::{Activity, Money, Overview};

use super::Nothing;
use super::tasks::{self, Search};
use crate::account::{Sample, TICK};
use crate::error::Result;
use crate::view::figures::{count, counted, money, share, span};
use crate::view::frame::{Page, Section};
use crate::view::{chart, parts};
use crate::viewer::Viewer;

const RECENT_TASKS: u32 = 20;
/// A chart spans at least this long, so that a young one grows in from the right.
const SHORTEST_CHART: Duration = Duration::from_secs(30);
/// How many samples the rate in words is taken over.
const RATE_SAMPLES: usize = 5;

pub async fn show(viewer: Viewer, _: Nothing) -> Result<Page> {
    let search = Search::default();
    let recent = search.run(&viewer, RECENT_TASKS).await?;
    let purpose = "Agents bid on each task and the best bid wins. The result is checked, a failure \
                   is auctioned again, and each agent's record steers the next award.";
    let body = html! {
        (parts::heading("Market", purpose, html! { a.button.primary href="/auction" { "Run an auction" } }))
        (flow(&viewer.overview))
        (charts(&viewer.overview, &viewer.account.samples()))
        section.card.flush #tasks {
            header { h2 { "Recent tasks" } (search.form(&viewer)) }
            @if recent.tasks.is_empty() && recent.next.is_none() {
                (parts::empty("No tasks yet", html! {
                    a href="/auction" { "Run an auction" } " to see one unfold, or send a file with "
                    code { "tenderbus submit tasks.jsonl" } "."
                }))
            } @else {
                (tasks::listing(&viewer, &search, &recent))
            }
        }
    };
    Ok(Page::new(Section::Market, "Market", body).every(TICK))
}

/// A task's way through the market, with how many stand at each place.
fn flow(overview: &Overview) -> Markup {
    let totals = overview.totals;
    let online = overview.agents.iter().filter(|it| it.instances > 0).count();
    let bidders = format!("{} online", counted(online as u64, "agent"));
    let unfinished = format!(
        "{} failed, {} cancelled",
        count(totals.failed),
        count(totals.cancelled)
    );
    let places = [
        (
            "Up for bids",
            totals.queued,
            &*bidders,
            "/tasks?state=queued",
        ),
        (
            "At work",
            totals.working,
            "with the best bidder",
            "/tasks?state=working",
        ),
        (
            "In review",
            totals.reviewing,
            "by a check or a peer",
            "/tasks?state=reviewing",
        ),
        ("Held", totals.held, "for your decision", "/inbox"),
        ("Done", totals.done, &unfinished, "/tasks?state=done"),
    ];
    html! {
        ol.flow.card aria-label="Tasks by how they stand" {
            @for (name, tasks, detail, href) in places {
                li.calls[href == "/inbox" && tasks > 0] {
                    a href=(href) { span { (name) } strong { (count(tasks)) } small { (detail) } }
                }
            }
        }
    }
}

/// One figure, and its recent past.
struct Tile {
    name: &'static str,
    tone: &'static str,
    figure: String,
    detail: String,
    points: Vec<(f64, f64)>,
    /// The least that the chart's scale reaches.
    top: f64,
}

fn charts(overview: &Overview, samples: &[Sample]) -> Markup {
    let ends = samples.first().zip(samples.last());
    let length = ends.map_or(Duration::ZERO, |(first, last)| last.at - first.at);
    let length = length.max(SHORTEST_CHART);
    let place = |sample: &Sample| {
        let age = ends.map_or(Duration::ZERO, |(_, last)| last.at - sample.at);
        1.0 - age.as_secs_f64() / length.as_secs_f64()
    };
    let last = format!("the last {}", span(length.into()));
    html! {
        div.tiles {
            @for tile in tiles(overview, samples, &place) {
                section class={ "card tile " (tile.tone) } {
                    h2 { (tile.name) }
                    strong { (tile.figure) }
                    small { (tile.detail) }
                    (chart::area(&tile.points, tile.top, &format!("{} over {last}", tile.name)))
                }
            }
        }
        details.method {
            summary { "The charts show " (last) ". How is the saving worked out?" }
            p {
                "It covers verified results only. What you paid includes their failed attempts, bids and reviews. "
                "Against that stands the dearest bidder in each task's first auction, at its own price for the real "
                "length of the prompt and the result, as if it had passed at once with no review. Where that "
                "bidder won, nothing is saved. Tasks that failed for good, unverified work and the gateway's "
                "requests count in the spend, but not here."
            }
        }
    }
}

fn tiles(overview: &Overview, samples: &[Sample], place: &dyn Fn(&Sample) -> f64) -> [Tile; 5] {
    let (totals, activity) = (overview.totals, &overview.activity);
    let series = |value: fn(&Sample) -> f64| samples.iter().map(move |it| (place(it), value(it)));
    let pairs = samples.iter().zip(samples.iter().skip(1));
    let rates: Vec<_> = pairs.map(|(a, b)| (place(b), rate(a, b))).collect();
    let peak = rates.iter().map(|it| it.1).fold(0.0, f64::max);
    let lately = samples.iter().rev().take(RATE_SAMPLES + 1).next_back();
    let lately = lately.zip(samples.last()).map_or(0.0, |(a, b)| rate(a, b));
    let (tone, saving, saving_detail) = saving(activity);
    [
        Tile {
            name: "Throughput",
            tone: "busy",
            figure: format!("{}/s", per_second(lately)),
            detail: format!("tasks ended; peak {}/s", per_second(peak)),
            points: rates,
            top: 1.0,
        },
        Tile {
            name: "Backlog",
            tone: "busy",
            figure: count(totals.queued + totals.working + totals.reviewing),
            detail: "waiting or under way".into(),
            points: series(|it| it.backlog as f64).collect(),
            top: 1.0,
        },
        Tile {
            name: "Spend",
            tone: "busy",
            figure: money(totals.spent),
            detail: format!("{} more is set aside", money(totals.reserved)),
            points: series(|it| it.spent.dollars()).collect(),
            top: 0.0,
        },
        Tile {
            name: "Verified",
            tone: "good",
            figure: share(activity.verified, activity.results),
            detail: format!(
                "{} of {}",
                count(activity.verified),
                counted(activity.results, "result")
            ),
            points: series(|it| it.verified as f64 / it.results.max(1) as f64).collect(),
            top: 1.0,
        },
        Tile {
            name: "Saving on verified work",
            tone,
            figure: saving,
            detail: saving_detail,
            points: series(|it| it.saved.dollars()).collect(),
            top: 0.0,
        },
    ]
}

fn rate(earlier: &Sample, later: &Sample) -> f64 {
    let seconds = (later.at - earlier.at).max(TICK).as_secs_f64();
    later.ended.saturating_sub(earlier.ended) as f64 / seconds
}

fn per_second(rate: f64) -> String {
    match rate {
        ..10.0 => three_digits(rate).chars().take(3).collect(),
        _ => count(rate.round() as u64),
    }
}

fn saving(activity: &Activity) -> (&'static str, String, String) {
    let (paid, dearest) = (activity.paid, activity.at_dearest);
    if dearest <= Money::ZERO {
        return ("idle", "–".into(), "no priced, verified work yet".into());
    }
    let (tone, sign) = match paid > dearest {
        true => ("bad", "−"),
        false => ("good", ""),
    };
    let difference = (dearest - paid).nanos().unsigned_abs();
    let share = share(difference, dearest.nanos().unsigned_abs());
    let detail = format!(
        "{} against the dearest agent's {}",
        money(paid),
        money(dearest)
    );
    (tone, format!("{sign}{share}"), detail)
}
