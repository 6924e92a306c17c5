//! Wallets, budgets, and the decision tables that settle tasks.

use axum::http::StatusCode;
use axum::response::Redirect;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;
use tenderbus_core::reputation::counts;
use tenderbus_core::tables::credit_score;
use tenderbus_formats::Field;
use tenderbus_formats::overview::DecisionTable;
use tenderbus_proto::{Money, Overview, Standings, Timestamp, Wallet};

use super::Nothing;
use crate::account::TICK;
use crate::error::{Error, Result};
use crate::link;
use crate::view::figures::{money, span};
use crate::view::frame::{Page, Section};
use crate::view::{chart, parts};
use crate::viewer::{Posted, Viewer};

const BUDGETS_SHOWN: usize = 10;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Deposit {
    wallet: String,
    amount: String,
    nonce: String,
}

pub async fn show(viewer: Viewer, _: Nothing) -> Result<Page> {
    let overview = &viewer.overview;
    let tables: Vec<DecisionTable> = serde_json::from_str(&overview.tables)
        .map_err(|error| Error::new(StatusCode::BAD_GATEWAY, error))?;
    let standings = viewer.account.standings().await.unwrap_or_default();
    let purpose = "Money is set aside before work starts, and is released by the very tables that you see below.";
    let body = html! {
        (parts::heading("Risk", purpose, html! {}))
        section.card.flush #wallets {
            header { h2 { "Wallets" } @if viewer.key.is_operator { (funding(&viewer)) } }
            (wallets(&overview.wallets))
        }
        (budgets(overview))
        div.split {
            div.stack { @for table in &tables { (decisions(table)) } }
            (earnings(overview, &standings))
        }
    };
    Ok(Page::new(Section::Risk, "Risk", body).every(TICK))
}

/// A key that could fill its own wallet would have no budget.
pub async fn fund(Posted(viewer, deposit): Posted<Deposit>) -> Result<Redirect> {
    viewer.require_operator("fund a wallet")?;
    let wallet = Field::plain("wallet", &deposit.wallet).word()?;
    let amount = Field::plain("amount", &deposit.amount).money()?;
    let nonce = Some(&deposit.nonce).filter(|it| !it.is_empty());
    let key = format!("{} {amount} {wallet}", nonce.unwrap_or(&viewer.nonce));
    let key = blake3::hash(key.as_bytes()).to_string();
    viewer.client().deposit_once(wallet, amount, key).await?;
    Ok(Redirect::to("/risk"))
}

fn funding(viewer: &Viewer) -> Markup {
    let fields = html! {
        div.filters data-still {
            (parts::hidden("nonce", &viewer.nonce))
            input name="wallet" aria-label="Wallet" placeholder="Wallet" required;
            input name="amount" aria-label="Dollars" placeholder="Dollars" inputmode="decimal" required;
            button { "Fund" }
        }
    };
    parts::form(viewer, "/risk", fields)
}

fn wallets(wallets: &[Wallet]) -> Markup {
    if wallets.is_empty() {
        let advice = html! { "A wallet is a budget that many tasks share. A task names one as its " code { "payer" } "." };
        return parts::empty("No wallets yet", advice);
    }
    let row = |wallet: &Wallet| {
        let name = html! {
            (wallet.name)
            @if let Some(at) = wallet.renews_at { small { "renews in " (span(at - Timestamp::now())) } }
        };
        pots(name, [wallet.spent, wallet.held, wallet.available])
    };
    pots_table("Wallet", wallets.iter().map(row))
}

fn budgets(overview: &Overview) -> Markup {
    let rows = overview.batches.iter().filter_map(|batch| {
        let (spent, held) = (batch.totals.spent, batch.totals.reserved);
        let name =
            html! { a href=(link::to("/tasks", &[("batch", &batch.name)])) { (batch.name) } };
        Some(pots(name, [spent, held, batch.budget? - spent - held]))
    });
    let rows: Vec<_> = rows.take(BUDGETS_SHOWN).collect();
    html! {
        section.card.flush hidden[rows.is_empty()] {
            header { h2 { "The latest batches with a budget" } }
            (pots_table("Batch", rows.into_iter()))
        }
    }
}

fn pots_table(noun: &str, rows: impl Iterator<Item = Markup>) -> Markup {
    let content = html! {
        thead { tr {
            th { (noun) } th.wide.gauge { "Use" }
            th.number { span.key.busy {} "Spent" } th.number { span.key.warn {} "Held" } th.number { "Available" }
        } }
        tbody { @for row in rows { (row) } }
    };
    parts::table(noun, content)
}

fn pots(name: Markup, amounts: [Money; 3]) -> Markup {
    let [spent, held, available] = amounts.map(Money::dollars);
    html! { tr {
        th scope="row" { (name) }
        td.wide { (chart::bar(&[("busy", spent), ("warn", held)], spent + held + available)) }
        @for amount in amounts { td.number title=(amount) { (money(amount)) } }
    } }
}

fn decisions(table: &DecisionTable) -> Markup {
    let (title, purpose) = match table.table.as_str() {
        "settlement" => (
            "Settlement",
            "What follows a verdict. The first row that matches decides; if none does, you do.",
        ),
        "ceiling" => (
            "Auto-release ceiling",
            "The largest escrow that is released without asking you.",
        ),
        other => (other, ""),
    };
    let content = html! {
        thead { tr { @for column in table.columns() { th { (column.replace('_', " ")) } } } }
        tbody { @for (place, row) in table.rows.iter().enumerate() {
            tr id={ (table.table) "-" (place + 1) } {
                @for (column, value) in row {
                    td.any[value == "-"] data-name=(column.replace('_', " ")) { (cell(column, value)) }
                }
            }
        } }
    };
    html! {
        section.card.flush.rules id=(table.table) {
            header { div { h2 { (title) } small { (purpose) } } }
            (parts::table(title, content))
        }
    }
}

fn cell(column: &str, value: &Value) -> Markup {
    match (column, value.as_str()) {
        (_, Some("-")) => html! { span.muted { "any" } },
        ("action", Some(action @ "auto_release")) => parts::pill("good", action),
        ("action", Some(action @ "manual_review")) => parts::pill("warn", action),
        ("action", Some(action @ "fail")) => parts::pill("bad", action),
        ("action", Some(action)) => parts::pill("idle", action),
        (_, Some(text)) => html! { (text) },
        ("ceiling", _) => html! { "$" (value.as_f64().unwrap_or_default()) },
        _ => html! { span.muted { (value) } },
    }
}

fn earnings(overview: &Overview, standings: &Standings) -> Markup {
    let row = |name: &String| {
        let paid = overview.earnings.iter().find(|it| it.agent == *name);
        let record = standings.agents.iter().find(|it| it.agent == *name);
        let score = record
            .map(|it| counts(&it.overall))
            .map(|it| credit_score(it.0, it.1));
        html! { tr {
            th scope="row" { (name) }
            td.number { @match score { Some(score) => (score), None => "–" } }
            td.number { (money(paid.map_or(Money::ZERO, |it| it.amount))) }
        } }
    };
    let known = overview.agents.iter().map(|it| &it.profile.name);
    let paid = overview.earnings.iter().map(|it| &it.agent);
    let names: std::collections::BTreeSet<_> = known.chain(paid).collect();
    let content = html! {
        thead { tr { th { "Agent" } th.number { "Credit" } th.number { "Paid" } } }
        tbody { @for name in &names { (row(name)) } }
    };
    html! {
        section.card.flush {
            header { div { h2 { "Agents' credit" } small { "From 300 to 1,099, by verified passes." } } }
            @if names.is_empty() {
                (parts::empty("No agents yet", html! { "An agent's credit sets its ceiling." }))
            } @else {
                (parts::table("Agents' credit", content))
            }
        }
    }
}
