//! Finding tasks. An id is found at once; any other search reads back for a bounded time, and
//! says where it can go on.

use std::time::{Duration, Instant};

use maud::{Markup, html};
use serde::Deserialize;
use tenderbus_client::Error as Failed;
use tenderbus_formats::Field;
use tenderbus_proto::limits::MAX_ID;
use tenderbus_proto::{List, RefusalKind, State, Target, Task, TaskKind, TaskNumber, Totals};

use crate::error::{Error, Result};
use crate::link;
use crate::view::figures::{money, share};
use crate::view::frame::{Page, Section};
use crate::view::parts;
use crate::viewer::Viewer;

const PAGE_SIZE: u32 = 50;
/// How long one page may search.
const PATIENCE: Duration = Duration::from_millis(80);
const BATCHES_OFFERED: usize = 50;

const STATES: [(&str, &[State]); 7] = [
    ("queued", &[State::Queued, State::Bidding]),
    ("working", &[State::Working]),
    ("reviewing", &[State::Reviewing]),
    ("held", &[State::Held]),
    ("done", &[State::Done]),
    ("failed", &[State::Failed]),
    ("cancelled", &[State::Cancelled]),
];
const KINDS: [(&str, TaskKind); 3] = [
    ("task", TaskKind::Work),
    ("plan", TaskKind::Plan),
    ("vote", TaskKind::Vote),
];

type Cursor = tenderbus_proto::Page;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Search {
    q: String,
    state: String,
    kind: String,
    batch: String,
    /// Where the page before left off.
    pub from: String,
}

pub struct Found {
    pub tasks: Vec<Task>,
    pub next: Option<Cursor>,
    /// Whether time ran out before the page was full.
    is_cut_short: bool,
}

pub async fn show(viewer: Viewer, search: Search) -> Result<Page> {
    let exact = search.by_id(&viewer).await?;
    let mut found = search.run(&viewer, PAGE_SIZE).await?;
    if let Some(Ok(exact)) = &exact {
        found.tasks.retain(|task| task.number != exact.number);
        found.tasks.insert(0, exact.clone());
    }
    let purpose = "Unfinished tasks come first and then finished ones, each newest first.";
    let body = html! {
        (parts::heading("Tasks", purpose, html! {}))
        @if let Some(Err(ambiguity)) = &exact { p.note.warn { (ambiguity.message) } }
        section.card.flush #tasks {
            header { (search.form(&viewer)) }
            (listing(&viewer, &search, &found))
        }
    };
    Ok(Page::new(Section::Market, "Tasks", body))
}

impl Search {
    pub fn held(from: String) -> Self {
        Self {
            state: "held".into(),
            from,
            ..Self::default()
        }
    }

    pub async fn run(&self, viewer: &Viewer, limit: u32) -> Result<Found> {
        let (mut list, began) = (self.list()?, Instant::now());
        // Without this, an account with few tasks would search all that the others have done.
        let exist = self.most(viewer.overview.totals);
        let wanted = u64::from(limit).min(exist) as usize;
        let mut tasks: Vec<Task> = Vec::new();
        while tasks.len() < wanted {
            list.limit = (wanted - tasks.len()) as u32;
            list.patience = Some(PATIENCE.saturating_sub(began.elapsed()).into());
            let page = viewer.client().page(list.clone()).await?;
            for task in page.tasks {
                // One that ends meanwhile comes again among the finished.
                tasks.retain(|it| it.number != task.number);
                tasks.push(task);
            }
            list.page = page.next;
            if list.page.is_none() || began.elapsed() >= PATIENCE {
                break;
            }
        }
        Ok(Found {
            next: list.page.filter(|_| (tasks.len() as u64) < exist),
            is_cut_short: tasks.len() < wanted,
            tasks,
        })
    }

    /// How many tasks could match.
    fn most(&self, totals: Totals) -> u64 {
        let unfinished = totals.queued + totals.working + totals.reviewing + totals.held;
        match self.state.as_str() {
            "held" => totals.held,
            "done" => totals.done,
            "failed" => totals.failed,
            "cancelled" => totals.cancelled,
            "" => unfinished + totals.done + totals.failed + totals.cancelled,
            _ => unfinished,
        }
    }

    /// The task whose id is the whole text, or why there are several.
    async fn by_id(&self, viewer: &Viewer) -> Result<Option<Result<Task>>> {
        let list = self.list()?;
        if list.text.is_empty() || list.page.is_some() {
            return Ok(None);
        }
        let (id, batch) = (list.text.clone(), list.batch.clone());
        match viewer.client().task(Target { id, batch }).await {
            Ok(task) => {
                Ok((task.is_errand() || list.admits(&task, task.state())).then_some(Ok(task)))
            }
            Err(Failed::Refused(it)) if it.kind() == RefusalKind::NotFound => Ok(None),
            Err(several @ Failed::Refused(_)) => Ok(Some(Err(several.into()))),
            Err(error) => Err(error.into()),
        }
    }

    fn list(&self) -> Result<List> {
        if self.q.len() > MAX_ID {
            return Err(Error::invalid(format!(
                "A search takes at most {MAX_ID} bytes."
            )));
        }
        let given = |name, text| Some(Field::plain(name, text)).filter(|it| !it.is_absent());
        let states = given("state", &self.state).map(|it| it.choice(&STATES));
        let kind = given("kind", &self.kind).map(|it| it.choice(&KINDS));
        let states = states.transpose()?.unwrap_or_default();
        Ok(List {
            text: self.q.trim().to_owned(),
            states: states.iter().map(|&state| state.into()).collect(),
            kind: kind.transpose()?.map(i32::from),
            batch: Some(self.batch.clone()).filter(|batch| !batch.is_empty()),
            page: given("from", &self.from)
                .map(|it| read_cursor(it.source()))
                .transpose()?,
            ..List::default()
        })
    }

    fn link(&self, from: &str) -> String {
        let filters = [
            ("q", &*self.q),
            ("state", &self.state),
            ("kind", &self.kind),
            ("batch", &self.batch),
            ("from", from),
        ];
        link::to("/tasks", &filters)
    }

    pub fn form(&self, viewer: &Viewer) -> Markup {
        let named = viewer
            .overview
            .batches
            .iter()
            .map(|batch| batch.name.as_str());
        let mut batches: Vec<_> = named.take(BATCHES_OFFERED).collect();
        batches.extend(Some(&*self.batch).filter(|it| !batches.contains(it)));
        batches.retain(|name| !name.is_empty());
        html! {
            form.filters action="/tasks" role="search" data-still {
                input type="search" name="q" value=(self.q) maxlength=(MAX_ID) aria-label="Search" placeholder="Id, prompt, domain or agent";
                (select("state", &self.state, &STATES.map(|it| it.0)))
                (select("kind", &self.kind, &KINDS.map(|it| it.0)))
                @if !batches.is_empty() { (select("batch", &self.batch, &batches)) }
                button { "Search" }
            }
        }
    }
}

fn select(name: &str, chosen: &str, options: &[&str]) -> Markup {
    html! {
        select name=(name) aria-label=(name) {
            option value="" { "Any " (name) }
            @for option in options { option value=(option) selected[*option == chosen] { (option) } }
        }
    }
}

pub fn write_cursor(cursor: Cursor) -> String {
    format!("{}.{}.{}", cursor.live_below.0, cursor.entry, cursor.event)
}

fn read_cursor(text: &str) -> Result<Cursor> {
    let read = || {
        let (live_below, rest) = text.split_once('.')?;
        let (entry, event) = rest.split_once('.')?;
        Some(Cursor {
            live_below: TaskNumber(live_below.parse().ok()?),
            entry: entry.parse().ok()?,
            event: event.parse().ok()?,
        })
    };
    read().ok_or_else(|| Error::invalid("`from` is not a place in a listing."))
}

pub fn listing(viewer: &Viewer, search: &Search, found: &Found) -> Markup {
    let (is_first, position) = (search.from.is_empty(), viewer.overview.position);
    html! {
        @if !found.tasks.is_empty() {
            (table(&found.tasks))
        } @else if found.next.is_some() {
            (parts::empty("Nothing so far", html! { "No task in this part of the journal matches. A whole id is found at once, however old." }))
        } @else if is_first {
            (parts::empty("No task matches", html! { "A search reads ids, batches, domains, agents and the first 512 bytes of each prompt." }))
        } @else {
            (parts::empty("No older task matches", html! { "This is the start of the journal." }))
        }
        @if found.next.is_some() || !is_first {
            footer.row {
                @if !is_first { a.button href=(search.link("")) { "Newest" } }
                @if let Some(next) = found.next {
                    a.button rel="next" href=(search.link(&write_cursor(next))) data-onward[found.tasks.is_empty() && !is_first] {
                        @if found.is_cut_short { "Search further back" } @else { "Older" }
                    }
                    @if found.is_cut_short {
                        span.muted { "Searched the newest " (share(position.saturating_sub(next.entry), position)) " of the journal." }
                    }
                }
            }
        }
    }
}

fn table(tasks: &[Task]) -> Markup {
    let content = html! {
        thead { tr {
            th { "Task" } th { "State" } th.wide { "Agent" } th.number.wide { "Cost" } th.number.wide { "Submitted" }
        } }
        tbody { @for task in tasks { tr {
            td.main {
                a href=(link::task(task)) { (parts::title(task)) }
                small {
                    (task.spec.id) " · "
                    @match task.kind() {
                        TaskKind::Work => (task.spec.domain),
                        TaskKind::Plan => "plan",
                        TaskKind::Vote => "vote",
                    }
                    @if !task.batch.is_empty() { " · " (task.batch) }
                }
            }
            td { (parts::state(task)) }
            td.wide {
                (task.agent().unwrap_or("–"))
                @if task.attempts.len() > 1 { small { "attempt " (task.attempts.len()) } }
            }
            td.number.wide { (money(task.cost)) }
            td.number.wide { (parts::time(task.submitted_at)) }
        } } }
    };
    parts::table("Tasks", content)
}
