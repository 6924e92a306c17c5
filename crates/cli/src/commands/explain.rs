//! `tenderbus explain`.

use std::io;
use std::process::ExitCode;

use tenderbus_formats::explanation::{
    Auction, Bid, Explanation, Stakes, Try, Weights, dollars, percent, three_digits,
};
use tenderbus_proto::{Attempt, Rule, Span, Task};

use super::TaskArgs;
use crate::app::{App, Outcome};
use crate::market::failure;
use crate::terminal::{Output, counted, one_line};
use crate::verdicts;

/// A heading, and how to fill the cell below it.
type Column = (&'static str, fn(&Bid) -> String);

const AGENT: Column = ("AGENT", |bid| {
    format!("{} {}", bid.agent, if bid.won { "*" } else { "" })
});
const QUOTE: Column = ("QUOTE", |bid| dollars(bid.quote));
const CLAIM: Column = ("CLAIM", |bid| percent(bid.confidence));
const ETA: Column = ("ETA", |bid| match Span::from_secs_f64(bid.eta_seconds) {
    Span::ZERO => "-".into(),
    eta => eta.to_string(),
});
const CHANCE: Column = ("CHANCE", |bid| percent(bid.chance));
const GAIN: Column = ("GAIN", |bid| three_digits(bid.gain));
const COST: Column = ("COST", |bid| three_digits(bid.cost));
const DELAY: Column = ("DELAY", |bid| three_digits(bid.delay));
const SCORE: Column = ("SCORE", |bid| three_digits(bid.score));

const LEARNED: &[Column] = &[
    AGENT,
    QUOTE,
    CLAIM,
    ETA,
    ("PASSED", |bid| format!("{}/{}", bid.passes, bid.attempts)),
    ("PRIOR", |bid| percent(bid.prior)),
    ("RATE", |bid| percent(bid.rate)),
    ("GRACE", |bid| percent(bid.grace)),
    CHANCE,
    ("PRICE", |bid| dollars(bid.price)),
    GAIN,
    COST,
    ("RETRY", |bid| three_digits(bid.retry)),
    DELAY,
    SCORE,
];
const PENALTY: Column = ("PENALTY", |bid| percent(bid.penalty));
const UTILITY: &[Column] = &[
    AGENT, QUOTE, CLAIM, ETA, PENALTY, CHANCE, GAIN, COST, DELAY, SCORE,
];
const CONFIDENCE: &[Column] = &[AGENT, QUOTE, CLAIM, ETA, SCORE];

pub async fn run(app: &App, args: TaskArgs) -> Outcome {
    let task = app.with_market(async |market| {
        let target = args.target(app, &market.client).await?;
        market.client.task(target).await.map_err(failure)
    });
    let task = task.await?;
    let explanation = Explanation::new(&task)?;
    let mut output = Output::new();
    if app.json {
        output.json(&explanation)?;
    } else {
        print(&mut output, &task, &explanation)?;
    }
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn print(output: &mut Output, task: &Task, explanation: &Explanation) -> io::Result<()> {
    let Explanation {
        domain,
        state,
        attempts,
        unfilled,
        ..
    } = explanation;
    let id = one_line(&task.spec.id, usize::MAX);
    output.line(format_args!("{id} ({domain}): {state}, cost {}", task.cost))?;
    if let Some(reason) = &task.reason {
        output.line(format_args!("{}: {}", reason.code().name(), reason.message))?;
    }
    for ((attempt, explained), number) in task.attempts.iter().zip(attempts).zip(1..) {
        print_auction(output, &format!("Attempt {number}"), &explained.auction)?;
        print_result(output, attempt, explained)?;
    }
    match unfilled {
        Some(auction) => print_auction(output, "Last auction", auction),
        None if task.tally.is_some() => verdicts::describe(output, task),
        None if attempts.is_empty() => output.line("No auction has been decided for it."),
        None => Ok(()),
    }
}

fn print_auction(output: &mut Output, title: &str, auction: &Auction) -> io::Result<()> {
    output.line(format_args!("\n{title}: {}", auction.why))?;
    if !auction.bids.is_empty() {
        let (formula, columns) = match auction.rule {
            Rule::Learned => ("gain - cost - retry - delay, in dollars", LEARNED),
            Rule::Utility => ("gain - cost - delay", UTILITY),
            Rule::Confidence => ("claim", CONFIDENCE),
        };
        let (rule, Weights { alpha, beta, gamma }) = (auction.rule.name(), auction.weights);
        output.line(format_args!(
            "Rule {rule}, weights {alpha}, {beta}, {gamma}: score = {formula}."
        ))?;
        if let Some(stakes) = &auction.stakes {
            output.line(describe(stakes))?;
        }
        let header: Vec<_> = columns.iter().map(|column| column.0).collect();
        let row = |bid| columns.iter().map(move |column| column.1(bid));
        output.line("")?;
        output.table(&header, auction.bids.iter().map(row))?;
        output.line("")?;
    }
    let losers = auction
        .bids
        .iter()
        .filter(|bid| !bid.won)
        .map(|bid| &bid.why);
    let left_out = auction.excluded.iter().map(|agent| &agent.why);
    let mut sentences = losers.chain(left_out).chain(&auction.remarks);
    sentences.try_for_each(|sentence| output.line(one_line(sentence, usize::MAX)))
}

fn describe(stakes: &Stakes) -> String {
    let source = if stakes.derived {
        " (from the bids)"
    } else {
        ""
    };
    let ahead = match (stakes.checked, stakes.reposts_left) {
        (false, _) => "nothing will check the result".into(),
        (true, 0) => "this is the last try".into(),
        (true, left) => format!(
            "{} left, at about {} a pass",
            counted(left, "repost"),
            dollars(stakes.retry_price)
        ),
    };
    format!(
        "Value {}{source}, stake {}: {ahead}.",
        dollars(stakes.value),
        dollars(stakes.stake)
    )
}

fn print_result(output: &mut Output, attempt: &Attempt, explained: &Try) -> io::Result<()> {
    let Try {
        agent,
        complexity,
        rationale,
        note,
        ..
    } = explained;
    let aside = |text: &Option<String>| {
        text.as_ref()
            .map(|text| format!(": {}", one_line(text, usize::MAX)))
            .unwrap_or_default()
    };
    if complexity.is_some() || rationale.is_some() {
        let size = complexity.as_deref().unwrap_or("unknown");
        output.line(format_args!(
            "The model of {agent} put the size at {size}{}",
            aside(rationale)
        ))?;
    }
    let took = attempt
        .took
        .map(|took| format!(", took {took}"))
        .unwrap_or_default();
    let verdict = attempt.verdict().name();
    output.line(format_args!(
        "Verdict {verdict}, cost {}{took}{}",
        attempt.cost,
        aside(note)
    ))
}
