//! The pages, and where each is served.

pub mod add_agent;
mod agents;
mod auction;
mod bids;
mod draft;
mod inbox;
mod market;
mod plan;
mod plans;
mod risk;
mod rulings;
pub mod sign_in;
mod stages;
mod steps;
mod task;
mod tasks;
mod votes;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};

use crate::Dashboard;
use crate::live::page;
use crate::view::frame;

/// The query of a page that takes none.
#[derive(Clone, serde::Deserialize)]
pub struct Nothing {}

pub fn routes() -> Router<Arc<Dashboard>> {
    let pages = Router::new()
        .route("/", page(market::show))
        .route("/tasks", page(tasks::show))
        .route("/task", page(task::show).post(rulings::rule))
        .route("/text", get(task::text))
        .route("/auction", page(auction::show).post(auction::start))
        .route("/agents", page(agents::show))
        .route("/agents/add", page(add_agent::show).post(add_agent::add))
        .route("/agents/remove", post(add_agent::remove))
        .route("/plans", page(plans::show))
        .route("/plans/draft", page(draft::show).post(draft::start))
        .route("/plans/draft/again", post(draft::send_back))
        .route("/plans/new", page(plans::template).post(plans::confirm))
        .route("/votes", page(votes::list))
        .route("/inbox", page(inbox::show))
        .route("/risk", page(risk::show).post(risk::fund))
        .route("/sign-in", get(sign_in::by_link).post(sign_in::by_key))
        .route("/sign-out", post(sign_in::leave));
    (frame::ASSETS.into_iter()).fold(pages, |routes, (path, media_type, content)| {
        routes.route(path, get(async move || frame::asset(media_type, content)))
    })
}
