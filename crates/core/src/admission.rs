//! What makes a task fit to enter the market. Clients check a whole file with this before they
//! send any of it, and the solicitor checks again.

use tenderbus_proto::limits::{CHUNK, MAX_BODY, MAX_ID, MAX_NAME};
use tenderbus_proto::{Blob, Body, Catalog, Check, Message, Money, Span, TaskSpec, Terms};

use crate::domain::{self, DomainError};
use crate::plan::{self, PlanError};
use crate::review::{MAX_PANEL, MAX_TIERS};
use crate::vote::{self, VoteError};

/// The most times that a task may be auctioned again.
pub const MAX_REPOSTS: u32 = 10;
/// The most attachments on one task.
pub const MAX_FILES: usize = 20;
/// The most that all of a task but its prompt and expected value may take, in bytes. With it, any
/// one record fits a default broker's message.
pub const MAX_DETAILS: usize = 128 << 10;
/// The longest deadline.
pub const MAX_DEADLINE: Span = Span::from_secs(366 * 24 * 60 * 60);

/// Why a task is refused.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Invalid {
    /// There is nothing to do.
    #[error("the prompt is empty")]
    NoPrompt,
    /// A part is past its limit.
    #[error("{what} is {size} bytes, and the limit is {limit}")]
    TooLarge {
        /// The part.
        what: &'static str,
        /// Its size.
        size: u64,
        /// The most that it may be.
        limit: usize,
    },
    /// A setting is outside its range.
    #[error("{what} must be {range}")]
    OutOfRange {
        /// The setting.
        what: &'static str,
        /// What it may be.
        range: String,
    },
    /// It refers to something that the market does not have.
    #[error("there is no {kind} named {name:?}{}", suggestion(.nearest.as_deref()))]
    Unknown {
        /// What was looked for.
        kind: &'static str,
        /// The name that it gave.
        name: String,
        /// The most similar name that exists.
        nearest: Option<String>,
    },
    /// A reference to stored text does not add up.
    #[error("the stored chunks of {0} do not match its size")]
    BadBlob(&'static str),
    /// The domain is malformed.
    #[error(transparent)]
    Domain(#[from] DomainError),
    /// The pattern does not compile.
    #[error("the regex is invalid: {0}")]
    Regex(Box<regex_syntax::Error>),
    /// The vote's settings are unusable.
    #[error(transparent)]
    Vote(#[from] VoteError),
    /// The plan has an error.
    #[error(transparent)]
    Plan(#[from] Box<PlanError>),
}

pub(crate) fn suggestion(nearest: Option<&str>) -> String {
    nearest
        .map(|name| format!("; did you mean {name:?}?"))
        .unwrap_or_default()
}

/// The one of `known` that `name` is most likely a slip for, if it resembles any.
pub fn nearest<'a, S: AsRef<str> + ?Sized + 'a>(
    name: &str,
    known: impl IntoIterator<Item = &'a S>,
) -> Option<&'a str> {
    const LEAST_LIKENESS: f64 = 0.7;
    let fold = |name: &str| tenderbus_proto::limits::clip(name.to_lowercase(), MAX_ID);
    let name = fold(name);
    let likeness = |known: &str| {
        strsim::jaro_winkler(&name, known).max(strsim::normalized_damerau_levenshtein(&name, known))
    };
    (known.into_iter().map(AsRef::as_ref))
        .map(|known| (likeness(&fold(known)), known))
        .filter(|(likeness, _)| *likeness >= LEAST_LIKENESS)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, known)| known)
}

/// Checks `spec`, and brings its domain into its one spelling.
pub fn validate(spec: &mut TaskSpec, catalog: &Catalog) -> Result<(), Invalid> {
    at_most("the id", spec.id.len() as u64, MAX_ID)?;
    spec.domain = domain::normalize(&spec.domain)?;
    if spec.prompt.blob.is_none() && spec.prompt.text.trim().is_empty() && spec.relay.is_none() {
        return Err(Invalid::NoPrompt);
    }
    validate_body("the prompt", &spec.prompt)?;
    at_most(
        "all of the task but its prompt",
        details_size(spec) as u64,
        MAX_DETAILS,
    )?;
    if let Some(check) = &spec.check {
        validate_check(check, catalog)?;
    }
    if let Some(terms) = &spec.terms {
        validate_terms(terms, catalog)?;
    }
    if let Some(review) = &spec.review {
        up_to("tiers", review.tiers, MAX_TIERS)?;
        up_to("panel", review.panel, MAX_PANEL)?;
    }
    if let Some(vote) = &spec.vote {
        vote::validate(vote, catalog)?;
    }
    if let Some(error) = plan::errors(spec, Some(catalog)).into_iter().next() {
        return Err(Box::new(error).into());
    }
    if !spec.workspace.is_empty() {
        known("workspace", &spec.workspace, &catalog.workspaces)?;
    }
    up_to("the number of files", spec.files.len(), MAX_FILES)?;
    spec.files
        .iter()
        .try_for_each(|file| validate_blob("a file", &file.blob))
}

/// The size of what always travels inside the task's record.
fn details_size(spec: &TaskSpec) -> usize {
    let expected = spec.check.as_ref().and_then(|check| check.equals.as_ref());
    let storable = spec.prompt.text.len() + expected.map_or(0, |body| body.text.len());
    // A plan has a limit of its own.
    let plan = spec.plan.as_ref().map_or(0, Message::encoded_len);
    spec.encoded_len().saturating_sub(storable + plan)
}

fn validate_check(check: &Check, catalog: &Catalog) -> Result<(), Invalid> {
    if let Some(expected) = &check.equals {
        validate_body("the expected value", expected)?;
    }
    if let Some(pattern) = &check.regex {
        // Parsing finds every fault but excess size, at a small part of the cost of compiling.
        regex_syntax::parse(pattern).map_err(|error| Invalid::Regex(error.into()))?;
    }
    check
        .run
        .iter()
        .try_for_each(|name| known("check", name, &catalog.checks))
}

fn validate_terms(terms: &Terms, catalog: &Catalog) -> Result<(), Invalid> {
    validate_limits(terms)?;
    terms
        .payer
        .iter()
        .try_for_each(|payer| known("wallet", payer, &catalog.wallets))
}

/// Checks that each of `terms` is within its limits, which hold for a market's defaults too.
pub fn validate_limits(terms: &Terms) -> Result<(), Invalid> {
    for (what, amount) in [("max_cost", terms.max_cost), ("value", terms.value)] {
        ensure(amount.is_none_or(Money::is_valid), what, || {
            format!("from $0 to {}", Money::MAX)
        })?;
    }
    let is_usable = |deadline| deadline > Span::ZERO && deadline <= MAX_DEADLINE;
    ensure(terms.deadline.is_none_or(is_usable), "the deadline", || {
        "above zero and at most 366 days".into()
    })?;
    let weights = terms
        .weights
        .iter()
        .flat_map(|each| [each.alpha, each.beta, each.gamma]);
    ensure(
        weights
            .into_iter()
            .all(|weight| (0.0..=1e9).contains(&weight)),
        "each weight",
        || "from 0 to 1,000,000,000".into(),
    )?;
    up_to("reposts", terms.reposts.unwrap_or(0), MAX_REPOSTS)?;
    for name in terms.agents.iter().chain(&terms.role) {
        at_most("an agent's or role's name", name.len() as u64, MAX_NAME)?;
    }
    Ok(())
}

/// Checks that `body` is within the limit, and that a stored one is whole.
pub fn validate_body(what: &'static str, body: &Body) -> Result<(), Invalid> {
    at_most(what, body.text.len() as u64, MAX_BODY)?;
    body.blob
        .iter()
        .try_for_each(|blob| validate_blob(what, blob))
}

fn validate_blob(what: &'static str, blob: &Blob) -> Result<(), Invalid> {
    at_most(what, blob.size, MAX_BODY)?;
    let is_whole = blob.chunks.len() as u64 == blob.size.div_ceil(CHUNK as u64)
        && blob.chunks.iter().all(|hash| hash.len() == 32);
    if is_whole {
        Ok(())
    } else {
        Err(Invalid::BadBlob(what))
    }
}

fn known(kind: &'static str, name: &str, names: &[String]) -> Result<(), Invalid> {
    at_most("a name", name.len() as u64, MAX_NAME)?;
    if names.iter().any(|known| known == name) {
        return Ok(());
    }
    let nearest = nearest(name, names).map(str::to_owned);
    Err(Invalid::Unknown {
        kind,
        name: name.to_owned(),
        nearest,
    })
}

fn at_most(what: &'static str, size: u64, limit: usize) -> Result<(), Invalid> {
    if size <= limit as u64 {
        Ok(())
    } else {
        Err(Invalid::TooLarge { what, size, limit })
    }
}

fn up_to<N: Ord + std::fmt::Display>(what: &'static str, value: N, most: N) -> Result<(), Invalid> {
    ensure(value <= most, what, || format!("at most {most}"))
}

fn ensure(holds: bool, what: &'static str, range: impl Fn() -> String) -> Result<(), Invalid> {
    if holds {
        Ok(())
    } else {
        Err(Invalid::OutOfRange {
            what,
            range: range(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(change: impl Fn(&mut TaskSpec)) -> String {
        let catalog = Catalog {
            checks: vec!["unit-tests".into()],
            ..Catalog::default()
        };
        let mut spec = TaskSpec::new("17 * 3");
        change(&mut spec);
        validate(&mut spec, &catalog).unwrap_err().to_string()
    }

    #[test]
    fn only_a_name_that_is_alike_is_suggested() {
        let known = ["name", "Domains", "timeout", "slots"];
        assert_eq!(nearest("domian", known), Some("Domains"));
        assert_eq!(nearest("nmae", known), Some("name"));
        assert_eq!(nearest("xyz", known), None);
    }

    #[test]
    fn an_unknown_check_suggests_the_nearest() {
        let check = Check {
            run: Some("unit-test".into()),
            ..Check::default()
        };
        assert_eq!(
            refusal(|spec| spec.check = Some(check.clone())),
            r#"there is no check named "unit-test"; did you mean "unit-tests"?"#
        );
    }

    #[test]
    fn an_oversized_prompt_names_its_size_and_the_limit() {
        assert_eq!(
            refusal(|spec| spec.prompt = "x".repeat(MAX_BODY + 1).into()),
            "the prompt is 33554433 bytes, and the limit is 33554432"
        );
    }

    #[test]
    fn a_blank_prompt_and_a_broken_regex_are_refused() {
        assert_eq!(
            refusal(|spec| spec.prompt = " \n".into()),
            "the prompt is empty"
        );
        let check = Check {
            regex: Some("(".into()),
            ..Check::default()
        };
        assert!(refusal(|spec| spec.check = Some(check.clone())).contains("unclosed group"));
    }

    #[test]
    fn a_blob_cannot_claim_less_than_it_holds() {
        let blob = Blob {
            size: 10,
            chunks: vec![vec![0; 32].into(); 64],
        };
        assert!(refusal(|spec| spec.prompt.blob = Some(blob.clone().into())).contains("chunks"));
    }
}
