//! Why a task went where it did. The fields are the public JSON of `explain`, in which money is
//! in dollars.

mod reasons;
#[cfg(test)]
mod tests;

use serde::Serialize;
use tenderbus_proto::{Attempt, Exclusion, Message, Rule, Scoreboard, ScoredBid, Task, Verdict};

use crate::record::ReasonRecord;

/// Every auction of a task, and what came of each.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation<'a> {
    /// The task's id.
    pub id: String,
    /// Its domain.
    pub domain: String,
    /// How it stands.
    pub state: &'static str,
    /// All that it has cost.
    pub cost: f64,
    /// Why it is held, failed or cancelled.
    reason: Option<ReasonRecord<'a>>,
    /// Oldest first.
    pub attempts: Vec<Try>,
    /// The auction that found no winner, if there was one.
    pub unfilled: Option<Auction>,
}

/// One attempt, and the auction that led to it.
#[derive(Clone, Debug, Serialize)]
pub struct Try {
    /// The winner.
    pub agent: String,
    /// Null while the attempt is under way.
    pub verdict: Option<&'static str>,
    /// What was charged.
    pub cost: f64,
    /// Why it failed or was lost.
    pub note: Option<String>,
    /// How large the winner's model took the task to be, if it was asked.
    pub complexity: Option<String>,
    /// Why the winner's model bid as it did.
    pub rationale: Option<String>,
    /// The auction.
    #[serde(flatten)]
    pub auction: Auction,
}

/// One auction.
#[derive(Clone, Debug, Serialize)]
pub struct Auction {
    /// One sentence on why the winner won.
    pub why: String,
    /// The rule that scored the bids.
    #[serde(serialize_with = "rule_name")]
    pub rule: Rule,
    /// What quality, price and time counted for.
    pub weights: Weights,
    /// Under the `learned` rule only.
    pub stakes: Option<Stakes>,
    /// Best first.
    pub bids: Vec<Bid>,
    /// The agents that had no bid.
    pub excluded: Vec<LeftOut>,
    /// Anything else that shaped the auction.
    pub remarks: Vec<String>,
}

/// See [`tenderbus_proto::Weights`].
#[derive(Clone, Copy, Debug, Serialize)]
#[expect(missing_docs, reason = "the schema describes each field")]
pub struct Weights {
    pub alpha: f64,
    pub beta: f64,
    pub gamma: f64,
}

/// See [`tenderbus_proto::Stakes`].
#[derive(Clone, Copy, Debug, Serialize)]
#[expect(missing_docs, reason = "the schema describes each field")]
pub struct Stakes {
    pub value: f64,
    pub derived: bool,
    pub going_price: f64,
    pub stake: f64,
    pub retry_price: f64,
    pub reposts_left: u32,
    pub checked: bool,
    pub seconds_left: f64,
}

/// See [`ScoredBid`]. A term that the rule does not use is 0.
#[derive(Clone, Debug, Serialize)]
#[expect(missing_docs, reason = "the schema describes each field")]
pub struct Bid {
    pub agent: String,
    pub won: bool,
    pub quote: f64,
    pub confidence: f64,
    pub eta_seconds: f64,
    pub passes: u64,
    pub attempts: u64,
    pub prior: f64,
    pub rate: f64,
    pub grace: f64,
    pub penalty: f64,
    pub chance: f64,
    pub price: f64,
    pub gain: f64,
    pub cost: f64,
    pub retry: f64,
    pub delay: f64,
    pub score: f64,
    /// One sentence on why it won or lost.
    pub why: String,
}

/// An agent that had no bid.
#[derive(Clone, Debug, Serialize)]
pub struct LeftOut {
    /// Its name.
    pub agent: String,
    /// The cause as a code, such as `failed_before`.
    pub cause: String,
    /// The cause as a sentence.
    pub why: String,
}

/// A stored auction that cannot be decoded.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the record of one of the task's auctions is damaged")]
pub struct Damaged;

impl<'a> Explanation<'a> {
    /// Explains a task from its record alone.
    pub fn new(task: &'a Task) -> Result<Self, Damaged> {
        let unfilled = (!task.unfilled.is_empty()).then(|| Auction::decode(&task.unfilled));
        Ok(Self {
            id: task.spec.id.clone(),
            domain: task.spec.domain.clone(),
            state: task.state().name(),
            cost: task.cost.dollars(),
            reason: task.reason.as_ref().map(ReasonRecord::new),
            attempts: task
                .attempts
                .iter()
                .map(Try::new)
                .collect::<Result<_, _>>()?,
            unfilled: unfilled.transpose()?,
        })
    }
}

impl Try {
    fn new(attempt: &Attempt) -> Result<Self, Damaged> {
        let said = |text: &String| (!text.is_empty()).then(|| text.clone());
        let appraisal = attempt.appraisal.as_deref();
        Ok(Self {
            agent: attempt.agent.clone(),
            verdict: (attempt.verdict() != Verdict::Pending).then(|| attempt.verdict().name()),
            cost: attempt.cost.dollars(),
            note: said(&attempt.note),
            complexity: appraisal.and_then(|appraisal| said(&appraisal.complexity)),
            rationale: appraisal.and_then(|appraisal| said(&appraisal.rationale)),
            auction: Auction::decode(&attempt.scoreboard)?,
        })
    }
}

impl Auction {
    fn decode(bytes: &[u8]) -> Result<Self, Damaged> {
        Scoreboard::decode(bytes)
            .map(Self::new)
            .map_err(|_| Damaged)
    }

    /// Explains one auction.
    pub fn new(board: Scoreboard) -> Self {
        let tenderbus_proto::Weights { alpha, beta, gamma } = board.ranking.weights;
        let bids = board.ranking.bids.iter();
        Self {
            why: reasons::for_winner(&board),
            rule: board.ranking.rule(),
            weights: Weights { alpha, beta, gamma },
            stakes: board.ranking.stakes.map(Stakes::new),
            bids: bids.map(|bid| Bid::new(bid, &board)).collect(),
            excluded: board.excluded.iter().map(LeftOut::new).collect(),
            remarks: board.remarks,
        }
    }
}

impl Stakes {
    fn new(stakes: tenderbus_proto::Stakes) -> Self {
        Self {
            value: stakes.value,
            derived: stakes.derived,
            going_price: stakes.going_price,
            stake: stakes.stake,
            retry_price: stakes.retry_price,
            reposts_left: stakes.reposts_left,
            checked: stakes.checked,
            seconds_left: stakes.time_left.secs_f64(),
        }
    }
}

impl Bid {
    fn new(bid: &ScoredBid, board: &Scoreboard) -> Self {
        let won = bid.agent == board.winner;
        Self {
            agent: bid.agent.clone(),
            won,
            quote: bid.quote.dollars(),
            confidence: bid.confidence,
            eta_seconds: bid.eta.secs_f64(),
            passes: bid.passes,
            attempts: bid.attempts,
            prior: bid.prior,
            rate: bid.rate,
            grace: bid.grace,
            penalty: bid.penalty,
            chance: bid.chance,
            price: bid.price,
            gain: bid.gain,
            cost: bid.cost,
            retry: bid.retry,
            delay: bid.delay,
            score: bid.score,
            why: if won {
                reasons::for_winner(board)
            } else {
                reasons::for_loser(bid, board)
            },
        }
    }
}

impl LeftOut {
    fn new(exclusion: &Exclusion) -> Self {
        let code = exclusion.cause().as_str_name().trim_start_matches("CAUSE_");
        Self {
            agent: exclusion.agent.clone(),
            cause: code.to_lowercase(),
            why: format!("{exclusion}, and was left out."),
        }
    }
}

fn rule_name<S: serde::Serializer>(rule: &Rule, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(rule.name())
}

/// A figure to three significant digits, with no exponent: `0.000123`, `45.6`, `1234`.
pub fn three_digits(figure: f64) -> String {
    if figure == 0.0 {
        return "0".into();
    }
    let decimals = (2.0 - figure.abs().log10().floor()).clamp(0.0, 12.0) as usize;
    format!("{figure:.decimals$}")
}

/// An estimate in dollars, to three significant digits.
pub fn dollars(amount: f64) -> String {
    format!("${}", three_digits(amount))
}

/// A share from 0 to 1, as a whole percentage.
pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}
