//! Serves a page as HTML or, to an `EventSource`, as a stream of its later states.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::Query;
use axum::http::{HeaderMap, HeaderName, StatusCode, Uri, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use futures::{StreamExt, stream};
use serde::de::DeserializeOwned;
use tokio::sync::OwnedSemaphorePermit;

use crate::error::{Error, Result};
use crate::view::frame::{self, Page};
use crate::viewer::Viewer;
use crate::{Dashboard, guard};

pub const MAX_STREAMS: usize = 256;
/// A stream rests this many times as long as its page took, so that a tab keeps the market busy
/// for about 2% of the time at most, whatever it shows.
const REST: u32 = 50;
const LONGEST_REST: Duration = Duration::from_secs(5);
const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");

/// The route of a page that `render` makes from the query string.
pub fn page<Q, R, F>(render: R) -> MethodRouter<Arc<Dashboard>>
where
    Q: DeserializeOwned + Clone + Send + Sync + 'static,
    R: Fn(Viewer, Q) -> F + Copy + Send + Sync + 'static,
    F: Future<Output = Result<Page>> + Send + 'static,
{
    get(
        move |viewer: Viewer, uri: Uri, headers: HeaderMap| async move {
            let query =
                Query::<Q>::try_from_uri(&uri).map_err(|it| Error::invalid(it.body_text()))?;
            let render = move |viewer| render(viewer, query.0.clone());
            if guard::text(&headers, header::ACCEPT).contains("text/event-stream") {
                return follow(viewer, render, guard::text(&headers, LAST_EVENT_ID));
            }
            Ok(render(viewer.clone()).await?.respond(&viewer))
        },
    )
}

/// One tab's stream.
struct Tab<R> {
    viewer: Viewer,
    render: R,
    /// The id of the last state that it was sent. Each event is a whole state, so that is all that
    /// a reconnect needs.
    shown: String,
    /// How long to wait before looking again; absent once the page will not change.
    rest: Option<Duration>,
    _place: OwnedSemaphorePermit,
}

fn follow<R, F>(viewer: Viewer, render: R, shown: &str) -> Result<Response>
where
    R: Fn(Viewer) -> F + Send + Sync + 'static,
    F: Future<Output = Result<Page>> + Send + 'static,
{
    let place = Arc::clone(&viewer.dashboard.streams).try_acquire_owned();
    let full = format!("{MAX_STREAMS} tabs are already following this dashboard.");
    let shutdown = viewer.dashboard.context.shutdown.clone();
    let tab = Tab {
        viewer,
        render,
        shown: shown.to_owned(),
        rest: Some(Duration::ZERO),
        _place: place.map_err(|_| Error::new(StatusCode::TOO_MANY_REQUESTS, full))?,
    };
    let events = stream::unfold(tab, |mut tab| async move {
        let event = tab.next().await?;
        Some((Ok::<_, Infallible>(event), tab))
    });
    let events = events.take_until(shutdown.cancelled_owned());
    let sse = Sse::new(events).keep_alive(KeepAlive::default());
    // nginx would otherwise hold the events back.
    Ok(([("x-accel-buffering", "no")], sse).into_response())
}

impl<R: Fn(Viewer) -> F, F: Future<Output = Result<Page>>> Tab<R> {
    /// The next state that differs. A failure ends the stream, and the browser's next try meets it.
    async fn next(&mut self) -> Option<Event> {
        loop {
            tokio::time::sleep(self.rest?).await;
            let viewer = self.viewer.again().await.ok()?;
            let began = Instant::now();
            let page = (self.render)(viewer.clone()).await.ok()?;
            let earned = (began.elapsed() * REST).min(LONGEST_REST);
            self.rest = page.refresh.map(|least| least.max(earned));

            let html = frame::changing_part(&viewer, &page).into_string();
            let id = format!("{:.16}", blake3::hash(html.as_bytes()).to_hex());
            if id != self.shown || self.rest.is_none() {
                self.shown.clone_from(&id);
                return Event::default().id(id).json_data(html).ok();
            }
        }
    }
}
